package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

// confined runs berth with 4 GB of address space and a minute, after more words for the shell.
func (e *env) confined(shell string, args ...string) outcome {
	e.Helper()
	script := fmt.Sprintf(`ulimit -v 3906250; PATH=/usr/bin:/bin; %s timeout 60 "$@"`, shell)
	return e.run("", "/bin/sh", append([]string{"-c", script, "sh", filepath.Join(root, "bin/berth")}, args...)...)
}

func TestInputPastALimitIsRefused(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux limits the address space")
	}
	e := setup(t)
	nodes, web := e.file("nodes.yaml", e.manifest(zoned("a1")[0])), e.file("web.yaml", e.manifest(pod("web", multi)))
	ones := func(megabytes int) string { return "x: [" + strings.Repeat("1,", megabytes*500_000) + "1]\n" }
	dense, small := e.file("dense.yaml", ones(40)), e.file("small.yaml", ones(3))
	folder := filepath.Dir(e.file("folder/b.yaml", e.manifest(pod("web", multi))))
	pipe := filepath.Join(folder, "a.yaml")
	e.must(syscall.Mkfifo(pipe, 0o600))
	linked := filepath.Dir(e.file("linked/b.yaml", ""))
	e.must(os.Symlink("/dev/zero", filepath.Join(linked, "a.yaml")))
	wide := statefulSet("wide", 100_000, multi)
	for i := range 2000 {
		wide.Spec.Template.Labels[fmt.Sprint("label-", i)] = "x"
	}

	for name, tc := range map[string]struct{ shell, flag, path, want string }{
		"40 MB of numbers":       {"", "-f", dense, "limit of 10000000 values"},
		"as the nodes":           {"", "--nodes", dense, "limit of 10000000 values"},
		"3 MB of them":           {"", "-f", small, "limit of 250000 values"},
		"as the configuration":   {"", "--config", small, "limit of 250000 values"},
		"as the kubeconfig":      {"", "--kubeconfig", small, "limit of 250000 values"},
		"an endless kubeconfig":  {"KUBECONFIG=/dev/zero", "-f", web, "limit of 16 MiB"},
		"endless input":          {"yes |", "-f", "-", "limit of 256 MiB"},
		"a pipe in a folder":     {"", "-f", folder, "a.yaml: not a regular file"},
		"a link to a device":     {"", "-f", linked, "a.yaml: not a regular file"},
		"a pipe with no writer":  {"", "-f", pipe, "no program writes to it"},
		"replicas of a template": {"GOMEMLIMIT=256MiB", "-f", e.file("wide.yaml", e.manifest(wide)), "limit of 256 MiB of memory"},
	} {
		t.Log(name)
		e.expectExit(e.confined(tc.shell, "plan", "--config", e.file("config.yaml", e.offlineConfig()), "--nodes", nodes, "-f", web, tc.flag, tc.path), 2, tc.want)
	}
	e.expectExit(e.confined("cat "+web+" |", "plan", "--config", e.Path(filepath.Join(e.ns, "config.yaml")), "--nodes", nodes, "-f", "/dev/stdin"), 0)
}

func (e *env) offlineConfig() string {
	text, err := e.settings.YAML()
	e.must(err)
	return string(text)
}
