package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/berth-scheduler/berth/test/testbed"
)

// sandbox is a running berth-sandbox, by its folder.
type sandbox string

func (s sandbox) path(name string) string { return filepath.Join(string(s), name) }

// run runs the sandbox's kubectl or berth. No argument may have a space.
func (s sandbox) run(t *testing.T, command string) string {
	t.Helper()
	words := strings.Fields(command)
	cmd := exec.Command(s.path("bin/"+words[0]), words[1:]...)
	cmd.Env, cmd.Stderr = []string{"KUBECONFIG=" + s.path("kubeconfig"), "HOME=" + string(s)}, t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, out)
	}
	return string(out)
}

// awaitSplits waits for the moves to end, which take longer than any other wait may.
func (s sandbox) awaitSplits(t *testing.T) {
	for _, name := range []string{"web", "billing", "checkout", "ingest"} {
		must(t, testbed.Until(t.Context(), func(context.Context) error {
			if status := s.run(t, "berth status -A --off-target"); strings.Contains(status, "Deployment/"+name+" ") {
				return fmt.Errorf("%s is off target:\n%s", name, status)
			}
			return nil
		}))
	}
}

// TestSandbox follows a team from its first look to the morning after. Each step builds on those before.
func TestSandbox(t *testing.T) {
	browser := startBrowser(t)
	dir, stopSandbox := start(t, `(?s)cd (\S+).*Ctrl-C`, sandboxProgram, "--cloud=eks")
	s := sandbox(dir)
	prices := s.path("made-up-prices.yaml")
	must(t, os.Link(s.path("examples/prices.yaml"), prices))
	address, stopDashboard := startDashboard(t, s.path("kubeconfig"), "--prices", prices)
	step := func(name string, check func(t *testing.T, p *tab)) {
		if !t.Run(name, func(t *testing.T) { check(t, open(browser, t, address)) }) {
			t.FailNow()
		}
	}
	const splits = "#splits .split b > a"

	step("the first steps work, and the page follows", func(t *testing.T, p *tab) {
		p.expect(shown("h1"), `^No workload is split yet$`)
		p.inspect("empty")
		commands, err := chromedp.Run(p.ctx, chromedp.Evaluate[string](shown(".steps pre")))
		must(t, err)
		s.run(t, "kubectl apply -f testdata/workloads.yaml")
		for command := range strings.SplitSeq(strings.ReplaceAll(commands, `\`, ""), "|") {
			s.run(t, command)
		}
		p.expect(shown("#splits .split"), `^Deployment/web shop · annotation .*spot 7 of 7.* On target$`)

		s.run(t, "kubectl annotate deployment web -n shop berth.dev/spread-key- berth.dev/spread-onto-")
		s.run(t, "kubectl apply -f "+s.path("examples/clouds/policy.yaml"))
		s.run(t, `kubectl patch schedulepolicy cheap --type=merge -p {"spec":{"rebalance":{"settleTime":"2s"}}}`)
		p.expect(shown(splits), `^(Deployment/\w+( \| )?){5}$`)
		s.awaitSplits(t)
		p.expect(shown("h1, #splits .split:first-child"), `^1 of 5 workloads is off target \| Deployment/search .* Blocked by budget`)
		p.expect(shown("#savings"), `a month \(\d+%\) below the baseline.* off arm64 image "registry.berth.test/amd64-only:1" is built only for linux/amd64`)
		p.expect(shown("#moves .lanes > span, .move"), `^New or edited split \d+ .* Succeeded .* → `)
		p.inspect("overview")
	})

	step("by keyboard", func(t *testing.T, p *tab) {
		p.press(kb.Tab)
		p.expect(`document.activeElement.innerText`, `^Skip to the content$`)
		p.do(chromedp.Focus("#savings > details > summary"))
		p.press(kb.Tab + kb.End)
		p.expect(shown("#readout"), `^on-demand-a-amd64: \d+% of 32 CPU`)

		p.search("blocked")
		p.expect(shown(splits+", #splits .shown"), `^Deployment/search \| 1 of 5 matches\.$`)
		p.press(strings.Repeat(kb.Backspace, len("blocked")) + kb.Tab + "s")
		p.expect(shown(splits), `^Deployment/billing \| Deployment/checkout \| Deployment/web$`)

		// An update that puts the rows in another order keeps the filter and the focus.
		p.press(kb.Tab + kb.Tab + kb.Tab)
		s.run(t, "berth pause")
		s.run(t, "kubectl apply -f testdata/web-on-demand.yaml")
		p.expect(shown(splits), `^Deployment/web \| Deployment/billing \| Deployment/checkout$`)
		p.expect(shown("#overview > .alert"), `Moves have been paused`)
		p.expect(`document.activeElement.innerText`, `^Deployment/web$`)

		p.press(kb.Enter)
		p.expect(shown("h1, .chips li"), `^Deployment/web \| linux/amd64 \| linux/arm64 \| linux/arm/v7$`)
		p.expect(shown("main"), `its registry.*Deployment/web has 10 pods.*can take the pod.*web-\S+ Ready.*Succeeded.*→`)
		p.inspect("workload")
		p.do(chromedp.Evaluate[chromedp.Void]("history.back()"))
		p.expect(shown(splits), `^(Deployment/(billing|checkout|web)( \| )?){3}$`)
	})

	t.Run("as a file", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "berth.html")
		s.run(t, "berth dashboard --output "+file)
		p := open(browser, t, "file://"+file)
		p.expect(shown("#state, #savings"), `^As of .* Berth never guesses a price`)
		p.search("search" + kb.Tab + kb.Tab + kb.Enter)
		p.expect(shown("h1, .chips li"), `^Deployment/search \| linux/amd64$`)
		p.inspect("file")
	})

	step("lost", func(_ *testing.T, p *tab) {
		p.expect(shown(".state, #alerts .alert"), `^Live$`)
		stopSandbox()
		p.expect(shown(".state, #alerts .alert"), `^Not live \| Lost the cluster at`)
		p.expect(shown(splits), `Deployment/search`)
		p.inspect("lost")
		stopDashboard()
		p.expect(shown(".state, #alerts .alert"), `^Not live \| berth dashboard does not answer`)
	})
}
