// Package cloud tests the built programs against mocks of the clouds, in a network namespace that has only loopback.
package cloud

import (
	"log"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/berth-scheduler/berth/test/cloud/mock"
)

const private = "/private/app:1"

var berth, sandbox string

// clouds holds a registry of each, and what Berth says when that refuses access.
var clouds = []struct{ name, host, service, grant, login string }{
	{"aws", mock.ECR, "Amazon ECR", "AmazonEC2ContainerRegistryPullOnly", "aws sso login"},
	{"google", mock.ArtifactRegistry, "Google Artifact Registry", "roles/artifactregistry.reader", "gcloud auth application-default login"},
	{"azure", mock.ACR, "Azure Container Registry", "AcrPull", "az login"},
}

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
	root, err := filepath.Abs("../..")
	if err != nil {
		log.Fatal(err)
	}
	berth, sandbox = filepath.Join(root, "bin/berth"), filepath.Join(root, "bin/berth-sandbox")
	if !mock.Isolated() {
		if out, err := exec.Command("make", "-C", root, "build").CombinedOutput(); err != nil {
			log.Fatalf("building: %v\n%s", err, out)
		}
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run runs a command of Berth's, and wants an exit status and some texts.
func run(t *testing.T, args []string, status int, texts ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), berth, args...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		t.Errorf("%v: %v, want exit status %d:\n%s", args, err, status, out)
	}
	expectTexts(t, string(out), texts...)
}

func expectTexts(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("want %q in:\n%s", text, got)
		}
	}
	if strings.Contains(got, mock.TokenPrefix) {
		t.Errorf("a token shows in:\n%s", got)
	}
}
