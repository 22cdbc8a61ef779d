package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/test/testbed/images"
)

var dashboardAddress = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)

// serveDashboard starts berth dashboard, and returns what it has printed. At the end of the test it must stop cleanly at Ctrl-C.
func (e *env) serveDashboard(cmd *exec.Cmd) (printed string) {
	e.Helper()
	log, err := os.CreateTemp(e.Dir, "dashboard-*.log")
	e.must(err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	e.must(cmd.Start())
	e.Cleanup(func() { e.must(errors.Join(cmd.Process.Signal(syscall.SIGINT), cmd.Wait())) })
	e.until(func() error {
		text, _ := os.ReadFile(log.Name())
		printed = string(text)
		return contains(printed, "Ctrl-C")
	})
	return printed
}

// expectPage waits until a page of the dashboard that has printed its address holds all the texts.
func (e *env) expectPage(printed, path string, texts ...string) (page string) {
	e.Helper()
	e.until(func() error {
		response, err := http.Get(dashboardAddress.FindString(printed) + path)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		_, page, _ = strings.Cut(string(body), "</head>")
		return errors.Join(err, contains(page, texts...))
	})
	return page
}

func TestDashboard(t *testing.T) {
	e := setupAlone(t) // It restarts the API server.
	e.must(e.Install(e.ctx))
	for _, node := range zoned("a1", "b1") {
		e.apply(node)
	}
	registry := e.registry(images.Basic)
	registry.SetPassword("ann", "hunter2")
	private, _ := registry.Push(images.PrivatePrefix+"app:1", images.Index("linux/amd64", "linux/arm64"))
	e.start()
	web := onto("a=50,b=50", deployment("web", 4, private, spec("imagePullSecrets: [{name: login}]")))
	web.Spec.Template.Spec.Containers[0].Env = []v1.EnvVar{{Name: "PASSWORD", Value: "hunter2"}}
	e.apply(pullSecret("login", registry.Host, "hunter2"), web)
	e.in(e.namespace()).apply(onto("a,b", deployment("other", 2, multi)))
	serve := func(args ...string) string {
		cmd := exec.Command(options.Berth, append([]string{"dashboard"}, args...)...)
		cmd.Env = []string{"KUBECONFIG=" + e.Kubeconfig, "HOME=" + e.Dir}
		return e.serveDashboard(cmd)
	}

	all := serve()
	e.expectPage(all, "/", "2 of 2 workloads are on target", "Deployment/other")
	e.edit(web, func() { onto("a=25,b=75", web) })
	e.expectPage(all, "/workloads/"+e.ns+"/Deployment/web", "3 of 3", "a → b", "Succeeded", "<li>linux/arm64</li>", "its registry", "can take the pod")

	file := e.cli("dashboard", "-n", e.ns, "--output", "-")
	e.expectExit(file, 0, "Deployment/web", "<li>linux/arm64</li>")
	for _, secret := range []string{"hunter2", e.Config.BearerToken, strings.TrimPrefix(e.Config.Host, "https://"), "Deployment/other"} {
		if strings.Contains(file.stdout, secret) {
			t.Errorf("the file holds %q", secret)
		}
	}
	e.expectExit(e.cli("dashboard", "-o", "json"), 2, "want a file's name")
	e.expectExit(e.cli("dashboard", "--output", e.Path("missing/berth.html")), 2, "--output", "no such file")
	e.expectExit(e.cli("dashboard", "--port", strings.Split(dashboardAddress.FindString(all), ":")[2]), 2, "--port", "already in use")

	// Someone with one namespace's rights follows that, with one list and no write.
	own := serve("--kubeconfig", e.tenant("view"), "-n", e.ns)
	e.scale(web, 8)
	if page := e.expectPage(own, "/", "8 pods", "Deployment/web", "no permission to list nodes"); strings.Contains(page, "Deployment/other") {
		t.Error("the page shows another namespace")
	}
	e.until(func() error {
		verbs := map[string]int{}
		calls, err := e.Calls(e.auditFrom)
		for _, call := range calls {
			if call.Account == "view" && (call.Writes() || (call.Resource == "pods" && call.Status == http.StatusOK && call.Verb != "watch")) {
				verbs[call.Verb]++
			}
		}
		if got := format(verbs); got != "list:1" {
			return fmt.Errorf("its writes, and its reads of pods, are %s", got)
		}
		return err
	})

	e.berth.Kill()
	e.must(e.RestartAPIServer(e.ctx))
	e.scale(web, 12)
	e.expectPage(all, "/", "</svg>Live", "14 pods")
	e.expectPage(own, "/", "</svg>Live", "12 pods")
}
