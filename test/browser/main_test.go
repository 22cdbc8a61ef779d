// Package browser tests berth dashboard in headless Chromium. Only "make test-dashboard" and "make bench-dashboard" run it.
package browser

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/berth-scheduler/berth/test/testbed"
)

const (
	berthProgram   = "../../bin/berth"
	sandboxProgram = "../../bin/berth-sandbox"
	screenshots    = "../../bin/screenshots"
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start runs a program until the test ends or stop is called. It waits for output that matches a pattern, and returns the pattern's group.
func start(t testing.TB, pattern, program string, args ...string) (found string, stop func()) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"TMPDIR=" + t.TempDir(), "HOME=" + t.TempDir(), "TZ=UTC"}, log, log
	must(t, cmd.Start())
	stop = sync.OnceFunc(func() {
		if err := errors.Join(cmd.Process.Signal(syscall.SIGINT), cmd.Wait()); err != nil {
			t.Errorf("%s: %v", cmd, err)
		}
	})
	t.Cleanup(stop)
	must(t, testbed.Until(t.Context(), func(context.Context) error {
		text, _ := os.ReadFile(log.Name())
		match := regexp.MustCompile(pattern).FindSubmatch(text)
		if match == nil {
			return fmt.Errorf("%s has printed only:\n%s", cmd, text)
		}
		found = string(match[1])
		return nil
	}))
	return found, stop
}

func startDashboard(t testing.TB, kubeconfig string, args ...string) (address string, stop func()) {
	t.Helper()
	return start(t, `(http://\S+/) `, berthProgram, append([]string{"dashboard", "--kubeconfig", kubeconfig}, args...)...)
}

// startBrowser returns a context in which tabs can be opened.
func startBrowser(t testing.TB) context.Context {
	t.Helper()
	if os.Getenv("BERTH_TEST_BROWSER") == "" {
		t.Skip("make test-dashboard runs this test")
	}
	program, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	if err != nil {
		t.Fatalf("%v (Debian's package chromium has it, and CHROMIUM names another)", err)
	}
	ctx, cancel := chromedp.NewContext(context.Background(), chromedp.WithAllocatorOptions(chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")))
	t.Cleanup(cancel)
	must(t, chromedp.Do(ctx))
	return ctx
}

// tab fails its test if the page breaks its Content-Security-Policy, throws, or asks anyone else for anything.
type tab struct {
	testing.TB
	ctx context.Context
}

func open(browser context.Context, t testing.TB, address string) *tab {
	t.Helper()
	p := newTab(browser, t, address)
	p.do(chromedp.Navigate(address))
	return p
}

// newTab returns an empty one, for pages under an address.
func newTab(browser context.Context, t testing.TB, address string) *tab {
	t.Helper()
	ctx, cancel := chromedp.NewContext(browser)
	var listeners sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		listeners.Wait()
	})
	p := &tab{t, ctx}
	// The tab lasts as long as the context of its first use, so these come before any step that has a timeout.
	messages, requests := chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	p.look(1280, "light")
	listeners.Go(func() {
		for message, err := range messages {
			if err == nil && !strings.HasPrefix(message.Text, "Failed to load resource") { // Some tests stop the server.
				t.Errorf("the console has: %s", message.Text)
			}
		}
	})
	listeners.Go(func() {
		for sent, err := range requests {
			if err == nil && !strings.HasPrefix(sent.Request.URL, address) && !strings.HasPrefix(sent.Request.URL, "data:") {
				t.Errorf("the page asked for %s", sent.Request.URL)
			}
		}
	})
	return p
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, testbed.Timeout)
	defer cancel()
	must(p, chromedp.Do(ctx, steps...))
}

func (p *tab) press(keys string) {
	p.Helper()
	p.do(chromedp.KeyEvent(keys))
}

// search presses the slash, and types. That key is one event, as from a keyboard, where press sends its character apart.
func (p *tab) search(keys string) {
	p.Helper()
	_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	must(p, err)
	p.press(keys)
}

func (p *tab) look(width int64, scheme string) {
	p.Helper()
	p.do(chromedp.EmulateViewport(width, 800))
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	must(p, err)
}

// expect waits until an expression, as a text with its white space folded, matches a pattern.
func (p *tab) expect(expression, pattern string) {
	p.Helper()
	must(p, testbed.Until(p.ctx, func(ctx context.Context) error {
		got, err := chromedp.Run(ctx, chromedp.Evaluate[string]("String("+expression+")"))
		if got = strings.Join(strings.Fields(got), " "); err == nil && !regexp.MustCompile(pattern).MatchString(got) {
			err = fmt.Errorf("%.100s is %.2000q, which does not match %s", expression, got, pattern)
		}
		return err
	}))
}

// shown is an expression for the text of those elements that can be seen.
func shown(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText).join(" | ")`, selector)
}

// faintText is an expression for the texts whose contrast with what is behind them is under WCAG's 4.5.
const faintText = `(() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const luminance = (colours) => {
    for (const colour of colours) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(v => v / 255).map(v => v <= .04045 ? v / 12.92 : ((v + .055) / 1.055) ** 2.4);
    return .2126 * r + .7152 * g + .0722 * b + .05;
  };
  const behind = (e) => e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : [];
  return [...document.querySelectorAll("body *")]
    .filter(e => [...e.childNodes].some(n => n.nodeType === Node.TEXT_NODE && n.data.trim()) && e.checkVisibility())
    .filter(e => Math.abs(Math.log(luminance(behind(e)) / luminance([getComputedStyle(e).color]))) < Math.log(4.5))
    .map(e => e.textContent);
})()`

// inspect checks the page in light and dark, wide and narrow, and leaves a screenshot of each.
func (p *tab) inspect(name string) {
	p.Helper()
	must(p, os.MkdirAll(screenshots, 0o755))
	for _, width := range []int64{360, 1280} {
		for scheme, background := range map[string]string{"light": `^rgb\(2\d\d,`, "dark": `^rgb\(\d\d,`} {
			p.look(width, scheme)
			p.expect(`getComputedStyle(document.body).backgroundColor`, background)
			p.expect(`document.documentElement.scrollWidth - document.documentElement.clientWidth`, `^0$`)
			p.expect(faintText, `^$`)
			picture, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
			must(p, errors.Join(err, os.WriteFile(fmt.Sprintf("%s/%s-%s-%d.png", screenshots, name, scheme, width), picture, 0o644)))
		}
	}
}
