package upstream

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

func TestTheSchedulerEmulatesTheServerUnlessTold(t *testing.T) {
	for name, tc := range map[string]struct{ minor, flag, want string }{
		"an older server": {"35", "", "1.35"},
		"the same":        {"37", "", ""},
		"a flag":          {"33", "1.36", "1.36"},
		"too old":         {"33", "", "supports 1.34 to 1.37"},
	} {
		flags := pflag.NewFlagSet("", pflag.PanicOnError)
		emulated := flags.String(emulatedVersionFlag, "", "")
		if tc.flag != "" {
			_ = flags.Set(emulatedVersionFlag, tc.flag)
		}
		_, err := followVersion(t.Context(), flags, apiServer{minor: tc.minor}.start(t))
		if (err == nil && *emulated != tc.want) || (err != nil && !strings.Contains(err.Error(), tc.want)) {
			t.Errorf("%s: it emulates %q, %v", name, *emulated, err)
		}
	}
}

func TestUpstreamReadsAPlainCopyOfAnOddFile(t *testing.T) {
	const text = "\nkind: KubeSchedulerConfiguration\n"
	for saved, copied := range map[string]bool{text: false, "---" + text: false, "\ufeff" + text: true} {
		path := filepath.Join(t.TempDir(), "config.yaml")
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		opts := &options.Options{ConfigFile: path}
		remove, err := useCleanCopy(opts, []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if read, _ := os.ReadFile(opts.ConfigFile); (opts.ConfigFile != path) != copied || (copied && string(read) != text) {
			t.Errorf("for %q upstream reads %q from %s", saved, read, opts.ConfigFile)
		}
		remove()
		if _, err := os.Stat(opts.ConfigFile); (err != nil) != copied {
			t.Errorf("for %q, afterwards: %v", saved, err)
		}
	}
}

func TestLeadingStartsWithTheFirstPodTaken(t *testing.T) {
	taken, started := 0, 0
	s := &Server{Scheduler: &scheduler.Scheduler{NextEntity: func(klog.Logger) (framework.QueuedEntityInfo, error) { taken++; return nil, nil }}}
	s.OnLeading(func() { started++ })
	for i := range 3 {
		if taken != i || started != min(i, 1) {
			t.Errorf("after %d pods it has taken %d, and started %d times", i, taken, started)
		}
		_, _ = s.Scheduler.NextEntity(logr.Discard())
	}
}
