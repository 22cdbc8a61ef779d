package cli

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
)

func TestATimeoutLeavesThePodsServiceAccountInReach(t *testing.T) {
	t.Setenv(clientcmd.RecommendedConfigPathEnvVar, filepath.Join(t.TempDir(), "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for _, tc := range []struct {
		args    string
		want    time.Duration
		wantErr string
	}{
		{"", requestTimeout, ""},
		{"--request-timeout=2m", 2 * time.Minute, ""},
		{"--request-timeout=3", 3 * time.Second, ""},
		{"--request-timeout=0", 0, ""},
		{"--request-timeout=", 0, ""},
		{"--request-timeout=soon", 0, "--request-timeout: "},
	} {
		t.Run(tc.args, func(t *testing.T) {
			cmd, kube := &cobra.Command{}, newKubeFlags(requestTimeout)
			kube.addTo(cmd)
			if err := cmd.ParseFlags(strings.Fields(tc.args)); err != nil {
				t.Fatal(err)
			}
			// Only if this is the default does client-go try the service account.
			rules := clientcmd.ClientConfigLoadingRules{DefaultClientConfig: &clientcmd.DefaultClientConfig}
			if found, err := kube.ToRESTConfig(); err != nil || !rules.IsDefaultConfig(found) {
				t.Errorf("client-go found %v, %v, want the default", found, err)
			}
			switch config, err := kube.restConfig(); {
			case tc.wantErr != "":
				if err == nil || !strings.Contains(err.Error(), tc.wantErr) {
					t.Errorf("got the error %v, want %q", err, tc.wantErr)
				}
			case err != nil:
				t.Error(err)
			case config.Timeout != tc.want:
				t.Errorf("got the timeout %v, want %v", config.Timeout, tc.want)
			}
		})
	}
}
