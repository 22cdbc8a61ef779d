package fleet

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/test/testbed"
)

func TestTheViewsShowAFleetByMember(t *testing.T) {
	a := newAsker(t)
	a.runHub()
	a.create(a.policy(50, 50), a.deployment("web", 4, "multi"))
	a.await("status", "", 0, "OnTarget")
	a.create(a.policy(25, 75))
	a.await("status", "", 0, "Ready, given 1 replica, target 1", "Ready, given 3 replicas, target 3", "1 in the last day: 1 succeeded")

	prices := filepath.Join(t.TempDir(), "prices.yaml")
	a.must(os.WriteFile(prices, []byte("[{nodeSelector: {}, perCPUHour: 1}]"), 0o600))
	savings := "savings --prices " + prices
	a.await(savings, "", 0, "4 CPU is requested by 4 pods in 1 workload", "\na        1 ", "\nb        3 ", "2920.00", "!left out", "!note:")

	// The page is drawn from the members' copies, so it is fetched until they are there.
	ports, err := testbed.FreePorts(1)
	a.must(err)
	serve := func(more ...string) *testbed.Process {
		args := append([]string{"dashboard", "--kubeconfig", a.kubeconfig, "-n", a.ns, "--config", a.config, "--prices", prices, "--port", ports[0]}, more...)
		server, err := a.Hub.Spawn("dashboard", filepath.Join(root, "bin/berth"), args...)
		a.must(err)
		t.Cleanup(server.Stop)
		return server
	}
	shows := func(path string, texts ...string) {
		t.Helper()
		a.until(func() error { return fetch(a.ctx, "http://127.0.0.1:"+ports[0]+path).is(http.StatusOK, texts...) })
	}
	page := "/workloads/" + a.ns + "/Deployment/web"
	server := serve()
	shows("/", "4 CPU requested", `data-member="a"`, `data-member="b"`, "a → b", "!is left out")
	shows(page, "It can run 3 replicas", "<td>b</td><td>b-")
	a.create(a.deployment("api", 4, "amd64-only"))
	shows("/", "of 2 workloads")
	server.Stop()

	a.must(a.Member("b").Hang())
	server = serve("--request-timeout=10m")
	shows("/", "Member b is left out", `data-member="a"`, `!data-member="b"`)
	shows(page, "It can run 1 replica")
	server.Stop()
	a.await(savings+" --request-timeout=5s", "", 0, "Member b is left out", "\na  ", "!\nb  ")
	file := a.ask("dashboard --output - --request-timeout=5s --prices "+prices, "")
	a.must(file.is(0, "Member b is left out", `data-member="a"`, "It can run 1 replica"))

	a.Member("b").Cut()
	a.must(a.Member("b").AwaitReady(a.ctx, false))
	a.await("status", "", 0, "not Ready, given")
	a.await("savings -o json", "", 0, `"leftOut": "has not been Ready`)
}

// fetch gives a page as the output of a command, with its status for the exit code.
func fetch(ctx context.Context, address string) commandOutput {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return commandOutput{command: address, stderr: err.Error()}
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return commandOutput{command: address, stderr: err.Error()}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return commandOutput{command: address, stderr: err.Error()}
	}
	_, main, _ := strings.Cut(string(body), "<main")
	return commandOutput{command: address, stdout: main, code: response.StatusCode}
}
