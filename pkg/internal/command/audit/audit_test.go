package audit

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

var mixed = f.Objects{f.Node("amd"), f.ARMNode("arm")}

// run returns an audit, and what it prints with each run of spaces as one.
func run(t *testing.T, target *platform.Platform, objects ...f.Objects) (*Result, string) {
	t.Helper()
	cluster := f.Cluster(objects...)
	result, err := Run(f.Context(t), f.Open(t, cluster), cluster, "tools", target, f.NoProgress)
	f.Must(t, err)
	var out strings.Builder
	result.Print(render.NewPrinter(&out))
	return result, strings.Join(strings.Fields(out.String()), " ")
}

func TestFindings(t *testing.T) {
	const atRisk = "yes no could land on linux/arm64"
	stock := f.Deployment("web", 1, f.AMD64Only, f.Stock)
	labelled := func(label string) *v1.Namespace { return f.Namespace("default", f.Label(label, "enabled")) }
	operators := f.OwnedBy("example.com/v1", "Cluster", "db")
	for name, tc := range map[string]struct {
		objects f.Objects
		// row has the workload, its pods, whether it runs on amd64 and on arm64, and the finding.
		row string
	}{
		"built for both":             {f.Objects{f.Deployment("web", 1, f.Multi, f.Stock)}, "Deployment/web 0 yes yes ok"},
		"guarded by Berth":           {f.Running(f.Deployment("web", 1, f.AMD64Only), "amd"), "Deployment/web 1 yes no ok"},
		"of another scheduler":       {f.Running(stock, "amd"), "Deployment/web 1 " + atRisk},
		"steered by a selector":      {f.Objects{f.Deployment("web", 1, f.AMD64Only, f.Stock, "spec: {nodeSelector: {kubernetes.io/arch: amd64}}")}, "Deployment/web 0 yes no ok"},
		"too large, for now":         {f.Objects{f.Deployment("web", 1, f.AMD64Only, f.Stock, f.Requesting("64"))}, "Deployment/web 0 " + atRisk},
		"constrained by the webhook": {f.Objects{labelled(apis.LabelConstrain), stock}, "Deployment/web 0 yes no ok"},
		"handed over by the webhook": {f.Objects{labelled(apis.LabelSchedule), stock}, "Deployment/web 0 yes no ok"},
		"a DaemonSet of Berth's":     {f.Objects{labelled(apis.LabelConstrain), f.DaemonSet("d", f.AMD64Only)}, "DaemonSet/d 0 " + atRisk},
		"a template with nodeName":   {f.Objects{f.Deployment("web", 1, f.AMD64Only, f.On("arm"))}, "Deployment/web 0 " + atRisk},
		"misplaced":                  {f.Running(stock, "amd", "arm"), "Deployment/web 2 yes no 1 pod on a node that cannot run it"},
		"misplaced and going":        {append(f.Running(stock), f.Replica(stock, 0, f.On("arm"), f.Terminating)), "Deployment/web 0 " + atRisk},
		"misplaced by an old template": {
			append(f.Running(f.Deployment("web", 1, f.Multi)), f.Replica(stock, 0, f.On("arm"))), "Deployment/web 1 yes yes 1 pod on a node that cannot run it",
		},
		"changed by other webhooks": {
			append(f.Running(stock), f.Replica(stock, 0, f.On("amd"), "spec: {nodeSelector: {kubernetes.io/arch: amd64}}")), "Deployment/web 1 yes no ok",
		},
		"an operator's pods": {
			f.Objects{f.Pod("db-0", f.AMD64Only, f.Stock, f.On("amd"), operators), f.Pod("db-1", f.AMD64Only, f.Stock, f.On("amd"), operators)}, "Cluster/db 2 " + atRisk,
		},
		"a misspelt scheduler": {f.Objects{f.Deployment("web", 1, f.Multi, "spec: {schedulerName: brth}")}, `Deployment/web 0 yes yes its scheduler "brth" has placed no pod`},
		"a third scheduler":    {f.Running(f.Deployment("web", 1, f.Multi, "spec: {schedulerName: batch}"), "amd"), "Deployment/web 1 yes yes ok"},
		"with no shim":         {f.Objects{f.Class("spin"), f.Deployment("web", 1, f.Wasm, f.OfClass)}, "Deployment/web 0 no no can run on no node"},
		"an unknown image":     {f.Objects{f.Pod("p", f.Unknown)}, "Pod/p 1 ? ? an image is unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, text := run(t, nil, mixed, tc.objects)
			f.Expect(t, text, "PODS linux/amd64 linux/arm64 FINDING default "+tc.row, "Of 1 workload")
		})
	}
}

func TestWhatCanRunNowhereIsNotOK(t *testing.T) {
	web := func(image string, patches ...string) f.Objects {
		return f.Objects{f.Deployment("web", 1, image, patches...)}
	}
	const gpu = "spec: {containers: [{resources: {requests: {example.com/gpu: 1}}}]}"
	down := f.Objects{f.Node("amd", "spec: {taints: [{key: node.kubernetes.io/unreachable, effect: NoSchedule}]}"), f.ARMNode("arm")}
	for name, tc := range map[string]struct {
		nodes, objects f.Objects
		why            string
	}{
		"no node of its platform":   {f.Nodes("amd"), web(f.ARM64Only), "as for amd, it is linux/amd64, but"},
		"a selector for another":    {mixed, web(f.AMD64Only, "spec: {nodeSelector: {kubernetes.io/arch: arm64}}"), "matches no node that can run its images"},
		"a node that is not there":  {mixed, web(f.Multi, f.On("gone")), "matches no node"},
		"its only node is down":     {down, web(f.AMD64Only), "is down, cordoned or tainted"},
		"larger than every node":    {mixed, web(f.Multi, f.Requesting("64")), "even when empty"},
		"a device that none has":    {mixed, web(f.Multi, gpu), "even when empty"},
		"a driver's device":         {mixed, f.Running(f.Deployment("web", 1, f.Multi, gpu), "amd"), ""},
		"a missing class":           {mixed, web(f.Multi, f.OfClass), `RuntimeClass "rc" not found`},
		"a bad annotation":          {mixed, web(f.Multi, f.Annotation(apis.AnnotationSpreadOnto, "a=x")), apis.AnnotationSpreadOnto},
		"full nodes will do":        {mixed, append(web(f.AMD64Only, f.Requesting("4")), f.Pod("z", f.Multi, f.On("amd"), f.Requesting("4"))), ""},
		"a taint on its named node": {f.Objects{f.Node("amd", f.Tainted(v1.TaintEffectNoSchedule))}, f.Objects{f.Pod("static", f.Multi, f.On("amd"))}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result, text := run(t, nil, tc.nodes, tc.objects)
			want := []string{"can run on no node Deployment/web in default can run on no node:", tc.why, "1 workload can run on no node"}
			if tc.why == "" {
				want = []string{"!no node"}
			}
			f.Expect(t, text, want...)
			if w := result.Workloads[0]; (w.Finding == "ok") != (tc.why == "") {
				t.Errorf("the finding is %q", w.Finding)
			}
		})
	}
}

func TestWhatWasNotCheckedIsNotOK(t *testing.T) {
	_, text := run(t, nil, mixed, f.Running(f.Deployment("web", 1, f.Multi)), f.Objects{f.Replica(f.Deployment("web", 1, f.Unknown), 0, f.On("arm"))})
	f.Expect(t, text, "Deployment/web 1 yes yes an image is unknown", "1 workload could not be checked")

	cluster := f.Cluster(mixed, f.Objects{f.Class("spin"), f.Deployment("web", 1, f.Wasm, f.OfClass)})
	for _, plugin := range []string{"ImagePlatform", "WasmShim"} {
		config := f.Config(t)
		enabled := &config.Profiles[0].Plugins.MultiPoint.Enabled
		*enabled = slices.DeleteFunc(*enabled, func(p schedconfig.Plugin) bool { return p.Name == plugin })
		sim, err := simulate.Open(f.Context(t), cluster, config, registry.Options{})
		f.Must(t, err)
		result, err := Run(f.Context(t), sim, cluster, "tools", nil, f.NoProgress)
		f.Must(t, err)
		f.Expect(t, result.Workloads[0].Finding, "not checked, since "+plugin+" is disabled")
	}
}

// BenchmarkAudit has two workloads for every five nodes. Ten times the cluster should take about ten times as long.
func BenchmarkAudit(b *testing.B) {
	for _, nodes := range []int{500, 5000} {
		var objects f.Objects
		for i := range nodes / 2 {
			objects = append(objects, f.Node(fmt.Sprint("amd", i)), f.ARMNode(fmt.Sprint("arm", i)))
		}
		for i := range 2 * nodes / 5 {
			objects = append(objects, f.Running(f.Deployment(fmt.Sprint("d", i), 1, []string{f.Multi, f.AMD64Only}[i%2]), fmt.Sprint("amd", i))...)
		}
		cluster := f.Cluster(objects)
		sim := f.Open(b, cluster)
		b.Run(fmt.Sprint(nodes, " nodes"), func(b *testing.B) {
			for b.Loop() {
				_, err := Run(f.Context(b), sim, cluster, "", nil, f.NoProgress)
				f.Must(b, err)
			}
		})
	}
}

func TestTotals(t *testing.T) {
	_, text := run(t, nil, mixed, f.Running(f.Deployment("z", 1, f.AMD64Only, f.Stock), "arm"), f.Objects{f.DaemonSet("a", f.AMD64Only), f.DaemonSet("b", f.ARM64Only)})
	f.Expect(t, text, "DaemonSet/a", "DaemonSet/b", "Deployment/z", "default/z-0 is on arm: it is linux/arm64, but",
		"Of 3 workloads, 1 with pods on a node that cannot run them, and 2 more could land on one.")
	_, text = run(t, nil, mixed, f.Objects{f.Job("done", 1, f.Multi), f.Pod("done", f.Multi, f.Succeeded)})
	f.Expect(t, text, "No workloads found.")
	_, text = run(t, nil, f.Objects{f.Pod("p", f.Multi)})
	f.Expect(t, text, "no node is known", "!Of 1")
}

func TestWhatCouldMoveToAPlatform(t *testing.T) {
	const sidecar = "spec: {initContainers: [{name: init, image: amd64-only}]}"
	target := &platform.Platform{OS: "linux", Arch: "arm64"}
	result, text := run(t, target, f.Nodes("amd"), f.Running(f.Deployment("free", 2, f.Multi, f.Requesting("2500m")), "amd", "amd"), f.Objects{
		f.Pod("twice", f.AMD64Only, sidecar, f.Requesting("1")), f.Pod("beside", f.Unknown, sidecar, f.Requesting("2")), f.Pod("private", f.Unknown, f.Requesting("2")),
	})
	move := result.Move
	if got := fmt.Sprint(move.MovableMilliCPU, move.BlockedMilliCPU, move.UnknownMilliCPU); got != "5000 3000 2000" {
		t.Errorf("movable, blocked and unknown are %s", got)
	}
	if len(move.Blockers) != 1 || move.Blockers[0].MilliCPU != 3000 || !slices.Equal(move.Blockers[0].Workloads, []string{"default/Pod/beside", "default/Pod/twice"}) {
		t.Errorf("the blockers are %+v", move.Blockers)
	}
	f.Expect(t, text, "amd64-only 3 linux/amd64", "50% of requested CPU (5 of 10 cores) could move to linux/arm64 today; 30% is blocked and 20% unknown.")

	result, text = run(t, target, mixed, f.Running(f.Deployment("free", 4, f.Multi, f.Requesting("1")), "arm", "arm", "amd", ""),
		f.Objects{f.Pod("private", f.Unknown, f.On("arm"), f.Requesting("1")), f.Pod("misplaced", f.AMD64Only, f.On("arm"), f.Requesting("5"))})
	f.Expect(t, text, "30% of requested CPU (3 of 10 cores) is on linux/arm64 already.", "20% of requested CPU (2 of 10 cores) could move", "50% is blocked and 0% unknown")
	if result.Move.AlreadyMilliCPU != 3000 {
		t.Errorf("%+v", result.Move)
	}

	_, text = run(t, &platform.Platform{OS: "linux", Arch: "s390x"}, mixed, f.Objects{f.Pod("a", f.Multi, f.Requesting("1")), f.Pod("b", f.ARM64Only, f.Requesting("2"))})
	f.Expect(t, text, "IMAGE THAT LACKS linux/s390x", "arm64-only 2", "multi 1")
	_, text = run(t, target, mixed, f.Objects{f.Pod("p", f.Multi)})
	f.Expect(t, text, "No pod requests CPU", "!IMAGE")
}
