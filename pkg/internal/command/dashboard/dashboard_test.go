package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/html"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/command/price"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

var noon = time.Date(2026, 5, 4, 12, 0, 0, 0, time.UTC)

// rig is a dashboard, and the cluster that it follows.
type rig struct {
	testing.TB
	*Dashboard
	handler http.Handler
	clock   *clocktesting.FakeClock

	copied live.Copy
	// version is the cluster's, and copies counts the reports. Each takes a second.
	version, copies uint64
	lost            error
}

func (r *rig) Copy() live.Copy {
	r.copies++
	r.clock.Step(time.Second)
	return r.copied
}

func (r *rig) Version() uint64          { return r.version }
func (r *rig) Lost() (time.Time, error) { return noon, r.lost }

func newRig(t testing.TB, objects ...f.Objects) *rig {
	r := &rig{TB: t, clock: clocktesting.NewFakeClock(noon)}
	r.copied = live.Copy{Cluster: f.Cluster(objects...), Installation: live.Installation{Now: noon, Leader: live.Leader{State: live.HasLeader, Lease: "berth"}}}
	r.Dashboard = &Dashboard{
		Source: r, Config: f.Config(t), Registry: registry.Options{Background: registry.NewBackground(t.Context())},
		NamedItsNode: func(context.Context, *v1.Pod) bool { return false },
	}
	r.handler = NewServer(f.Context(t), r.Dashboard, r.clock, "my-context")
	return r
}

func (r *rig) request(method, address, version string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, address, nil), httptest.NewRecorder()
	request.Header.Set("If-None-Match", version)
	r.handler.ServeHTTP(response, request)
	return response
}

func (r *rig) get(path string) string {
	r.Helper()
	response := r.request(http.MethodGet, "http://localhost"+path, "")
	if response.Code != http.StatusOK {
		r.Fatalf("%s: %d\n%s", path, response.Code, response.Body)
	}
	return response.Body.String()
}

// change makes the next request see what the test has done to the cluster.
func (r *rig) change() {
	r.version++
	r.clock.Step(pauseFactor * time.Second)
}

// words returns a page's text.
func words(t testing.TB, page string) string {
	root, err := html.Parse(strings.NewReader(page))
	f.Must(t, err)
	var all []string
	for n := range root.Descendants() {
		if n.Type == html.TextNode && n.Parent.Data != "script" && n.Parent.Data != "style" {
			all = append(all, strings.Fields(n.Data)...)
		}
	}
	return strings.Join(all, " ")
}

func moved(name string, ago time.Duration, phase v1alpha1.MovePhase, message string) *v1alpha1.PodMove {
	then := metav1.NewMicroTime(noon.Add(-ago))
	return &v1alpha1.PodMove{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name + ago.String()},
		Spec:       v1alpha1.PodMoveSpec{Workload: "Deployment/" + name, Cause: v1alpha1.MoveForDrift, From: "a", To: "b"},
		Status:     v1alpha1.PodMoveStatus{Phase: phase, Message: message, StartTime: then, CompletionTime: then},
	}
}

// shop has api on target, and web off target for its image. Each pod requests one CPU.
func shop() f.Objects {
	return slices.Concat(
		f.Objects{f.Node("a1"), f.ARMNode("b1", f.Label(apis.LabelCapacityType, "spot")), f.Policy("api", "a=50", "b=50"), f.Policy("web", "a=50", "b=50")},
		f.Running(f.Deployment("api", 2, f.Multi, f.Requesting("1")), "a1", "b1"), f.Running(f.Deployment("web", 2, f.AMD64Only, f.Requesting("1")), "a1", "a1"),
		f.Objects{moved("api", time.Hour, v1alpha1.MoveSucceeded, ""), moved("gone", 48*time.Hour, v1alpha1.MoveUndone, "it never became ready")})
}

func TestOverview(t *testing.T) {
	r := newRig(t, shop())
	f.Expect(t, words(t, r.get("/")), "my-context", "1 of 2 workloads is off target", "4 pods, 0 not managed by Berth", "Berth has a leader",
		"25% on spot", "25% on arm64", "1 in the last day",
		"Berth never guesses a price", "!a month", "What blocks the rest", "amd64-only",
		"on-demand · 1 node, 75% full a linux/amd64 a1 75%", "spot · 1 node, 25% full b linux/arm64 b1 25%",
		"Deployment/web default · policy web a 2 of 1 b 0 of 1 No room", "amd64-only", "Deployment/api default · policy api a 1 of 1 b 1 of 1 On target",
		"2 on record", "Deployment/api default", "Succeeded a → b Drift", "Deployment/gone default", "Undone a → b Drift it never became ready", "!Split your first")

	var err error
	r.Prices, err = price.ReadFile("../../../../manifests/examples/prices.yaml")
	f.Must(t, err)
	r.change()
	f.Expect(t, words(t, r.get("/")), "27.74 a month (19%) below the baseline", "Baseline 146 0.2000 Now 118 0.1620", price.Caveat)
}

func TestNothingIsGreenThatWasNotChecked(t *testing.T) {
	heading := regexp.MustCompile(`<h1><span class="(\w+)">.*</span>(.*)</h1>`)
	for _, tc := range []struct {
		change func(*rig)
		want   string
	}{
		{func(*rig) {}, "good 1 of 1 workload is on target"},
		{func(r *rig) { r.copied.Installation.Leader.State = live.NoLeader }, "bad Berth has no leader"},
		{func(r *rig) { r.copied.Installation.Leader.State = live.LeaderUnknown }, "soft 1 of 1"},
		{func(r *rig) { r.lost = errors.New("gone") }, "soft 1 of 1"},
		{func(r *rig) { r.copied.Cluster.Nodes = nil }, "soft 1 of 1 workload is not known to be on target"},
		{func(r *rig) { r.copied.Installation.PodsHidden = true }, "soft You may not list pods"},
		{func(r *rig) { r.copied.Cluster = f.Cluster() }, "soft No workload is split yet"},
		{func(r *rig) { r.copied.Cluster, r.copied.Installation.PoliciesHidden = f.Cluster(), true }, "soft No split is known"},
	} {
		r := newRig(t, f.Nodes("a1"), f.Objects{f.Policy("web", "a=100")}, f.Running(f.Deployment("web", 1, f.Multi), "a1"))
		tc.change(r)
		f.Expect(t, strings.Join(heading.FindStringSubmatch(r.get("/"))[1:], ""), tc.want)
	}
}

func TestWorkloadPage(t *testing.T) {
	custom := f.Pod("custom-1", f.Multi, f.On("b1"), f.OwnedBy("example.com/v1", "Widget", "custom"))
	r := newRig(t, shop(), f.Running(f.Deployment("big", 1, f.Multi, f.Requesting("2")), ""), f.Objects{custom})
	f.Expect(t, words(t, r.get("/workloads/default/Deployment/web")), "a 2 of 1", "amd64-only linux/amd64 Known from: an override",
		"1 linux/amd64 node can take the pod", "1 linux/arm64 node cannot take the pod: b1 is linux/arm64", "To mend that",
		"web-0 Not ready a1 on-demand a linux/amd64", "!Deployment/api")
	// To explain web, one of its pods was taken off a1. That must not have made room.
	f.Expect(t, words(t, r.get("/workloads/default/Deployment/big")), "Berth does not split it", "a1 has insufficient cpu", "big-0 Pending")
	f.Expect(t, words(t, r.get("/workloads/default/Widget/custom")), "Pod custom-1 is on node b1")
	f.Expect(t, words(t, r.get("/workloads/default/Deployment/gone")), "no such workload any more", "Undone")
}

func TestOneNamespace(t *testing.T) {
	r := newRig(t, shop(), f.Objects{f.Namespace("team")}, f.Running(f.With(f.Deployment("mine", 1, f.Multi, f.Requesting("1")), f.In("team")), "a1"))
	r.Namespace = "team"
	file, err := r.File(f.Context(t), time.Minute)
	f.Must(t, err)
	f.Expect(t, words(t, string(file)), "namespace team", "1 pod,", "kubectl label namespace team", "Deployment/mine", "a1 100%", "!Deployment/api", "!Deployment/gone")
	if code := r.request(http.MethodGet, "http://localhost/workloads/default/Deployment/api", "").Code; code != http.StatusNotFound {
		t.Errorf("another namespace's workload: %d", code)
	}
}

func TestServerOnlyReadsAndOnlyAsLoopback(t *testing.T) {
	r := newRig(t, shop())
	for request, want := range map[string]int{
		"GET http://127.0.0.1:8000/": 200, "GET http://LocalHost/": 200, "GET http://[::1]:1/": 200, "HEAD http://localhost/": 200,
		"GET http://example.test/": 403, "GET http://localhost.example.test:8000/": 403, "GET http://127.0.0.1.example.test/": 403,
		"POST http://localhost/": 405, "DELETE http://localhost/workloads/default/Deployment/web": 405,
		"GET http://localhost/other": 404, "GET http://localhost/workloads/default/Deployment/none": 404,
	} {
		method, address, _ := strings.Cut(request, " ")
		response := r.request(method, address, "")
		if response.Code != want || (want != 200 && strings.Contains(response.Body.String(), "Deployment/web")) {
			t.Errorf("%s: got %d, want %d", request, response.Code, want)
		}
		f.Expect(t, response.Header().Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'", "!unsafe")
	}
}

func TestReportsAreMadeOnlyWhenDue(t *testing.T) {
	r, version := newRig(t, shop()), ""
	for _, step := range []struct {
		name   string
		do     func()
		code   int
		copies uint64
		want   string
	}{
		{"at first", func() {}, 200, 1, "!Lost the cluster"},
		{"nothing changes", func() { r.clock.Step(maxAge / 2) }, 304, 1, ""},
		{"a change", r.change, 200, 2, ""},
		{"another at once", func() { r.version++ }, 304, 2, ""},
		{"after the pause", func() { r.clock.Step(pauseFactor * time.Second) }, 200, 3, ""},
		{"lost", func() { r.lost = errors.New("connection refused") }, 200, 3, "connection refused"},
		{"found again", func() { r.lost = nil }, 200, 3, "!Lost the cluster"},
		{"old", func() { r.clock.Step(maxAge) }, 200, 4, ""},
	} {
		step.do()
		response := r.request(http.MethodGet, "http://localhost/", version)
		if version = response.Header().Get("ETag"); response.Code != step.code || r.copies != step.copies {
			t.Fatalf("%s: got %d after %d reports, want %d after %d", step.name, response.Code, r.copies, step.code, step.copies)
		}
		f.Expect(t, response.Body.String(), step.want)
	}
}

func TestTextStaysTextAndSecretsStayOut(t *testing.T) {
	const markup = `"'><blink onload=x>` + "\u202e"
	pod := f.Pod("odd", "", f.On("a1"), f.Annotation("note", "hunter2"), `spec: {containers: [{env: [{name: PASSWORD, value: hunter2}], args: [hunter2]}]}`)
	pod.Name, pod.Spec.Containers[0].Image = markup, markup
	node := f.Node("c1")
	node.Name, node.Labels[v1.LabelTopologyZone], node.Labels[apis.LabelCapacityType] = markup, markup, markup
	r := newRig(t, shop(), f.Objects{pod, node, moved(markup, time.Minute, v1alpha1.MovePhase(markup), markup)})
	r.copied.Notes, r.lost, r.PricesName = []string{markup}, errors.New(markup), markup
	file, err := r.File(f.Context(t), time.Minute)
	f.Must(t, err)
	for _, page := range []string{string(file), r.get("/"), r.get("/" + workloadName{"default", "Pod/" + markup}.Path())} {
		f.Expect(t, page, "!<blink", "!\u202e", "!hunter2", "! style=", "! src=")
		f.Expect(t, words(t, page), `"'><blink onload=x>\u202e`)
	}
	f.Expect(t, string(file), `http-equiv="Content-Security-Policy"`, "!my-context", `!href="/`, `!href="http`)
}

func TestFileLinksOnlyToWhatItHolds(t *testing.T) {
	objects := shop()
	for i := range maxPacked {
		objects = append(objects, f.Running(f.Deployment(fmt.Sprint("larger", i), 1, f.Multi, f.Requesting("3")), "b1")...)
	}
	file, err := newRig(t, objects).File(f.Context(t), time.Minute)
	f.Must(t, err)
	page := string(file)
	for _, link := range regexp.MustCompile(`href="#([^"]*)"`).FindAllStringSubmatch(page, -1) {
		if strings.Count(page, ` id="`+link[1]+`"`) != 1 {
			t.Errorf("%s leads nowhere, or to two places", link[0])
		}
	}
	f.Expect(t, page, `id="workloads/default/Deployment/web"`, `!id="workloads/default/Deployment/api"`, "the pages of 50 workloads")
}

func TestAHungRegistryHoldsUpNoPage(t *testing.T) {
	hung, release := images.Start(images.Open, false), make(chan struct{})
	t.Cleanup(hung.Close)
	name, _ := hung.Push("app:1", images.Single("linux/amd64"))
	hung.SetFault(func(_ http.ResponseWriter, r *http.Request) bool {
		select {
		case <-release:
		case <-r.Context().Done():
		}
		return false
	})
	r := newRig(t, shop(), f.Running(f.Deployment("slow", 1, name, f.Requesting("1")), "a1"))
	r.Config = trusting(t, hung)
	const page, waiting = "/workloads/default/Deployment/slow", "No registry has answered yet for 1 image"
	f.Expect(t, words(t, r.get(page)), waiting, "its registry has not answered yet")
	file, err := r.File(f.Context(t), time.Millisecond)
	f.Must(t, err)
	f.Expect(t, string(file), waiting)

	close(release)
	r.clock.Step(pauseFactor * time.Second)
	f.Must(t, testbed.Until(t.Context(), func(context.Context) error {
		if text := words(t, r.get(page)); !strings.Contains(text, "linux/amd64 Known from: its registry") || strings.Contains(text, waiting) {
			return errors.New(text)
		}
		return nil
	}))
}

func TestFileWaitsForTheImagesOfItsPages(t *testing.T) {
	source := images.Start(images.Open, false)
	t.Cleanup(source.Close)
	name, _ := source.Push("app:1", images.Single("linux/s390x"))
	// With no node to be seen, neither status nor savings need ask for the image.
	r := newRig(t, f.Objects{f.Policy("web", "a=100")}, f.Running(f.Deployment("web", 1, name), ""))
	r.Config = trusting(t, source)
	file, err := r.File(f.Context(t), time.Minute)
	f.Must(t, err)
	f.Expect(t, words(t, string(file)), "linux/s390x Known from: its registry", "!answered yet")
}

func trusting(t *testing.T, r *images.Registry) *configfile.Config {
	return f.Config(t, fmt.Sprintf("{allowedRegistries: [%q], registries: [{host: %[1]q, plainHTTP: true}], lookupTimeout: 2m}", r.Host))
}

// BenchmarkOverview gives each workload ten pods, and the cluster five nodes for every two workloads.
func BenchmarkOverview(b *testing.B) {
	for _, workloads := range []int{200, 2000} {
		b.Run(fmt.Sprint(workloads), func(b *testing.B) {
			var names []string
			for i := range workloads * 5 / 2 {
				names = append(names, fmt.Sprint("ab"[i%2:][:1], i))
			}
			objects := append(f.Nodes(names...), f.With(f.Policy("all", "a=50", "b=50"), "spec: {resourceSelectors: {labelSelectors: [{matchLabels: null}]}}"))
			for i := range workloads {
				objects = append(objects, f.Running(f.Deployment(fmt.Sprint("app", i), 10, f.Multi, f.Requesting("100m")), names[i*10%len(names):][:10]...)...)
			}
			r := newRig(b, objects)
			b.ReportAllocs()
			for b.Loop() {
				r.change()
				b.ReportMetric(float64(len(r.get("/"))), "B/page")
			}
		})
	}
}
