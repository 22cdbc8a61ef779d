package savings

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/price"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

const spotLabel = "karpenter.sh/capacity-type"

var spot = f.Label(spotLabel, "spot")

// tiers has a node of each, all in the zone a.
func tiers() f.Objects {
	return f.Objects{f.Node("a-od"), f.ARMNode("a-od-arm"), f.Node("a-spot", spot), f.ARMNode("a-spot-arm", spot)}
}

// app is a Deployment of the default scheduler's that may surge. Each pod requests one CPU.
func app(name, image string, replicas int, patches ...string) *appsv1.Deployment {
	d := f.Deployment(name, int32(replicas), image, slices.Concat([]string{f.Stock, f.Requesting("1")}, patches)...)
	return f.With(d, "spec: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}")
}

func on(node string, n int) []string { return slices.Repeat([]string{node}, n) }

func byCapacity(name string, shares ...string) *v1alpha1.SchedulePolicy {
	return f.With(f.Policy(name, shares...), "spec: {spreadConstraints: {topologyKey: berth.dev/capacity-type}}")
}

func run(t testing.TB, prices string, objects ...f.Objects) *Result {
	t.Helper()
	var opts Options
	var err error
	if prices != "" {
		opts.Prices, err = price.Parse([]byte(prices))
		f.Must(t, err)
	}
	cluster := f.Cluster(objects...)
	result, err := Run(f.Context(t), f.Open(t, cluster), cluster, opts)
	f.Must(t, err)
	return result
}

func printed(r *Result) string {
	var out strings.Builder
	r.Print(render.NewPrinter(&out))
	return out.String()
}

// digest gives the CPUs that are there, movable, blocked and unknown, for spot and then for arm64.
func digest(t Totals) string {
	var parts []string
	for _, s := range []Share{t.Spot, t.ARM64} {
		parts = append(parts, strings.Join([]string{Cores(s.MilliCPU), Cores(s.MovableMilliCPU), Cores(s.BlockedMilliCPU), Cores(s.UnknownMilliCPU)}, "/"))
	}
	return strings.Join(parts, " ")
}

func TestWhatCouldMove(t *testing.T) {
	const free, held, noARM, noSpot = "0/2/0/0 0/2/0/0", "0/0/2/0 0/0/2/0", "0/2/0/0 0/0/2/0", "0/0/2/0 0/2/0/0"
	web := func(patches ...string) f.Objects {
		return f.Running(app("web", f.Multi, 2, patches...), on("a-od", 2)...)
	}
	of := func(image string, patches ...string) f.Objects {
		return f.Running(app("web", image, 2, patches...), on("a-od", 2)...)
	}
	ten := func(nodes ...[]string) f.Objects {
		return f.Running(app("web", f.Multi, 10), slices.Concat(nodes...)...)
	}
	owned := func(kind string, patches ...string) f.Objects {
		pod := func(name string) *v1.Pod {
			return f.With(f.Pod(name, f.Multi, f.On("a-od"), f.Requesting("1"), f.OwnedBy("apps/v1", kind, "web")), patches...)
		}
		return f.Objects{pod("web-0"), pod("web-1")}
	}
	const (
		gkeTaints = "{metadata: {labels: {cloud.google.com/gke-spot: 'true'}}, spec: {taints: [{key: cloud.google.com/gke-spot, value: 'true', effect: NoSchedule}, {key: kubernetes.io/arch, value: arm64, effect: NoSchedule}]}}"
		claiming  = "spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}"
		scratch   = "spec: {volumes: [{name: tmp, emptyDir: {}}]}"
		ready     = "status: {phase: Running, containerStatuses: [{name: main, image: unknown, ready: true, state: {running: {startedAt: '2020-01-01T00:00:00Z'}}}]}"
	)
	gke := f.Objects{f.Node("a-od"), f.ARMNode("a-spot-arm", gkeTaints)}
	dedicated := f.Objects{f.Node("a-od"), f.ARMNode("a-spot-arm", spot, f.Tainted(v1.TaintEffectNoSchedule))}
	stateful := func(patches ...string) f.Objects {
		return append(owned("StatefulSet", patches...), f.StatefulSet("web", 2, f.Multi, append(patches, f.Requesting("1"))...))
	}
	volume := func(mode, zone string) f.Objects {
		return f.Objects{
			f.With(&v1.PersistentVolumeClaim{}, "metadata: {namespace: default, name: data, annotations: {pv.kubernetes.io/bind-completed: 'yes'}}", "spec: {volumeName: pv, accessModes: ["+mode+"]}"),
			f.With(&v1.PersistentVolume{}, "{metadata: {name: pv}, spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: ["+zone+"]}]}]}}}}"),
		}
	}
	proven := app("web", f.Unknown, 2)
	const constrained = `{metadata: {annotations: {berth.dev/constrained: "{}"}}, spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
  {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]}]}}}}}`
	allSpot := func(patch string) f.Objects { return f.Objects{f.With(byCapacity("web", "spot=100"), patch)} }
	seventy := f.Objects{byCapacity("web", "spot=70", "on-demand=30")}
	elsewhere := f.Objects{f.Node("a-od"), f.ARMNode("b-spot-arm", spot)}

	for name, tc := range map[string]struct {
		objects []f.Objects
		want    string
		because []string
	}{
		"nothing in the way": {[]f.Objects{tiers(), web()}, free, nil},
		"there already":      {[]f.Objects{tiers(), f.Running(app("web", f.Multi, 2), "a-spot-arm", "a-od-arm")}, "1/1/0/0 2/0/0/0", nil},
		"pods that have no part": {
			[]f.Objects{tiers(), f.Running(app("web", f.Multi, 3), "a-od", "a-od", ""), {f.Pod("x", f.Multi, f.On("a-od"), f.Requesting("1"), f.Succeeded), f.Pod("y", f.Multi, f.On("a-od"), f.Requesting("1"), f.Terminating)}}, free, nil,
		},

		"an image for amd64":     {[]f.Objects{tiers(), of(f.AMD64Only)}, noARM, []string{`arm64 Image: image "amd64-only" is built only for linux/amd64`}},
		"a sidecar for amd64":    {[]f.Objects{tiers(), web("spec: {initContainers: [{name: init, image: amd64-only}]}")}, noARM, []string{`arm64 Image: image "amd64-only"`}},
		"spot is all arm64":      {[]f.Objects{gke, of(f.AMD64Only)}, held, []string{`spot Image: image "amd64-only"`, "arm64 Image"}},
		"an unknown image":       {[]f.Objects{tiers(), of(f.Unknown)}, "0/0/0/2 0/0/0/2", []string{`spot UnknownImage: the platforms of image "unknown" are unknown: `, "arm64 UnknownImage"}},
		"one that runs on amd64": {[]f.Objects{tiers(), f.Running(proven), {f.Replica(proven, 0, f.On("a-od"), ready), f.Replica(proven, 1, f.On("a-od"))}}, "0/2/0/0 0/0/0/2", []string{"arm64 UnknownImage"}},
		"one that failed on arm64": {
			[]f.Objects{tiers(), of(f.Unknown), {f.Evidence(f.Unknown, "failures: [{platform: linux/arm64, reason: NoMatchingManifest, pod: old, expires: 2999-01-01T00:00:00Z}]")}},
			"0/0/0/2 0/0/2/0", []string{"spot UnknownImage", `arm64 Image: image "unknown" `},
		},
		"an image that is never pulled": {[]f.Objects{tiers(), web("spec: {containers: [{imagePullPolicy: Never}]}")}, held, []string{"spot Constraint: image \"multi\" has the pull policy Never", "arm64 Constraint"}},

		"no cheaper node":       {[]f.Objects{f.Nodes("a-od"), web()}, held, []string{"spot NoNode: the cluster has no spot node", "arm64 NoNode: the cluster has no arm64 node"}},
		"arm64 would cost spot": {[]f.Objects{tiers()[:3], f.Running(app("web", f.Multi, 2), on("a-spot", 2)...)}, "2/0/0/0 0/0/2/0", []string{"arm64 NoNode: the cluster has no spot arm64 node"}},
		"the webhook's affinity": {
			[]f.Objects{tiers(), f.Running(proven), {f.Replica(proven, 0, f.On("a-od"), ready, constrained), f.Replica(proven, 1, f.On("a-od"), constrained)}}, "0/2/0/0 0/0/0/2", []string{"arm64 UnknownImage"},
		},
		"a selector":             {[]f.Objects{tiers(), web("spec: {nodeSelector: {kubernetes.io/arch: amd64}}")}, noARM, []string{"arm64 NodeAffinity"}},
		"a selector for one":     {[]f.Objects{tiers(), {f.ARMNode("z", spot, f.Label("disk", "ssd"))}, web("spec: {nodeSelector: {disk: ssd}}")}, free, nil},
		"an affinity":            {[]f.Objects{tiers(), web("spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: " + spotLabel + ", operator: DoesNotExist}]}]}}}}")}, noSpot, []string{"spot NodeAffinity"}},
		"nodeName":               {[]f.Objects{tiers(), web(f.On("a-od"))}, held, []string{"spot NodeAffinity: the pod's template sets nodeName", "arm64"}},
		"a cloud's own taints":   {[]f.Objects{gke, web()}, free, nil},
		"a namespace's ban":      {[]f.Objects{gke, web(), {f.Namespace("default", f.Annotation("scheduler.alpha.kubernetes.io/tolerationsWhitelist", `[{"key": "x"}]`))}}, held, []string{"spot Taint", "arm64 Taint"}},
		"another taint":          {[]f.Objects{dedicated, web()}, held, []string{"spot Taint: the pod does not tolerate the taint team=db:NoSchedule", "arm64 Taint"}},
		"a policy's toleration":  {[]f.Objects{dedicated, web(), allSpot("spec: {tolerations: [{key: team, operator: Exists}]}")}, free, nil},
		"a cordon":               {[]f.Objects{{f.Node("a-od"), f.ARMNode("a-spot-arm", spot, "spec: {unschedulable: true}")}, web()}, held, []string{"spot Taint", "arm64 Taint"}},
		"a GPU":                  {[]f.Objects{tiers(), web(f.NeedingGPU)}, held, []string{"spot Constraint: the pod requests more example.com/gpu than", "arm64"}},
		"a shim":                 {[]f.Objects{tiers(), of(f.Wasm, f.OfClass), {f.Class("spin")}}, held, []string{"spot Constraint: ", "arm64"}},
		"a pod to be near":       {[]f.Objects{tiers(), web(f.Hard("podAffinity", v1.LabelHostname, "db")), {f.Pod("db", f.Multi, f.On("a-od"))}}, held, []string{"spot Constraint: node(s) didn't match pod affinity", "arm64"}},
		"one in the same zone":   {[]f.Objects{elsewhere, {f.ARMNode("c", spot, f.Label(v1.LabelTopologyZone, "a"))}, web(f.Hard("podAffinity", v1.LabelTopologyZone, "db")), {f.Pod("db", f.Multi, f.On("a-od"))}}, free, nil},
		"one pod to a host":      {[]f.Objects{tiers(), web(f.Hard("podAntiAffinity", v1.LabelHostname, "web"))}, free, nil},
		"a zone with no spot":    {[]f.Objects{elsewhere, web(f.SpreadOver(v1.LabelTopologyZone, "DoNotSchedule", "web"))}, held, []string{"spot Constraint: the pods must be spread over topology.kubernetes.io/zone", "arm64"}},
		"zones that all have it": {[]f.Objects{tiers(), web(f.SpreadOver(v1.LabelTopologyZone, "DoNotSchedule", "web"))}, free, nil},

		"a DaemonSet":           {[]f.Objects{tiers(), owned("DaemonSet")}, held, []string{"spot OnEveryNode", "arm64 OnEveryNode"}},
		"a Job":                 {[]f.Objects{tiers(), owned("Job")}, held, []string{"spot NotMovable: only the pods of a live ReplicaSet", "arm64"}},
		"a StatefulSet":         {[]f.Objects{tiers(), stateful()}, held, []string{"spot NotMovable: ", "arm64"}},
		"one that may move":     {[]f.Objects{tiers(), stateful(), allSpot("spec: {rebalance: {statefulSets: true}}")}, free, nil},
		"a mark":                {[]f.Objects{tiers(), web(f.Annotation("karpenter.sh/do-not-disrupt", "true"))}, held, []string{"spot NotMovable: the pod is marked karpenter.sh/do-not-disrupt: true", "arm64"}},
		"an emptyDir":           {[]f.Objects{tiers(), web(scratch)}, held, []string{"spot NotMovable: the pod has data in the emptyDir volume tmp", "arm64"}},
		"one that may be lost":  {[]f.Objects{tiers(), web(scratch), allSpot("spec: {rebalance: {discardEmptyDirs: true}}")}, free, nil},
		"a claim for one node":  {[]f.Objects{tiers(), web(claiming), volume("ReadWriteOnce", "a")}, held, []string{"spot NotMovable: the pod has the PersistentVolumeClaim data", "arm64"}},
		"a claim for many":      {[]f.Objects{tiers(), web(claiming), volume("ReadWriteMany", "a")}, free, nil},
		"a volume left behind":  {[]f.Objects{elsewhere, web(claiming), volume("ReadWriteMany", "a")}, held, []string{"spot Constraint: node(s) didn't match PersistentVolume's node affinity", "arm64"}},
		"a budget of none":      {[]f.Objects{tiers(), web(), {f.With(&policyv1.PodDisruptionBudget{}, "{metadata: {namespace: default, name: b}, spec: {maxUnavailable: 0, selector: {}}}")}}, held, []string{"spot NotMovable: the PodDisruptionBudget b", "arm64"}},
		"a lone pod, recreated": {[]f.Objects{tiers(), f.Running(f.Deployment("web", 1, f.Multi, f.Requesting("2")), "a-od")}, held, []string{"spot NotMovable: the move would evict the last", "arm64"}},
		"another scheduler":     {[]f.Objects{tiers(), web("spec: {schedulerName: volcano}")}, held, []string{"spot NotMovable: the pod belongs to the scheduler volcano", "arm64"}},
		"kept from Berth":       {[]f.Objects{tiers(), web(f.Label(apis.LabelSchedule, "disabled"))}, held, []string{"spot NotMovable: the pod belongs to the scheduler default-scheduler", "arm64"}},
		"the mode Never":        {[]f.Objects{tiers(), web(), allSpot("spec: {rebalance: {mode: Never}}")}, held, []string{"spot NotMovable: rebalancing is off", "arm64"}},
		"the mode Observe":      {[]f.Objects{tiers(), web(), allSpot("spec: {rebalance: {mode: Observe}}")}, free, nil},

		"a policy's share": {
			[]f.Objects{tiers(), seventy, ten(on("a-od", 8), on("a-spot", 2))}, "2/5/3/0 0/10/0/0",
			[]string{`spot Policy: SchedulePolicy "web" keeps this share where berth.dev/capacity-type is on-demand`},
		},
		"a share that is met": {[]f.Objects{tiers(), seventy, ten(on("a-od-arm", 3), on("a-spot-arm", 7))}, "7/0/3/0 10/0/0/0", []string{"spot Policy"}},
		"too many on spot":    {[]f.Objects{tiers(), seventy, ten(on("a-spot-arm", 10))}, "10/0/0/0 10/0/0/0", nil},
		"a floor":             {[]f.Objects{tiers(), {byCapacity("web", "spot=100", "on-demand=0, minReplicas: 4")}, ten(on("a-od", 10))}, "0/6/4/0 0/10/0/0", []string{"spot Policy"}},
		"arm64 only on spot":  {[]f.Objects{gke, seventy, ten(on("a-od", 10))}, "0/7/3/0 0/7/3/0", []string{"spot Policy", "arm64 Policy"}},
		"a split by zone":     {[]f.Objects{elsewhere, {f.Policy("web", "a=40", "b=60")}, ten(on("a-od", 10))}, "0/6/4/0 0/6/4/0", []string{"spot Policy: ", "arm64 Policy: SchedulePolicy \"web\" keeps this share where topology.kubernetes.io/zone is a"}},
		"a policy's selector": {[]f.Objects{tiers(), web(), allSpot("spec: {nodeSelector: {matchLabels: {kubernetes.io/arch: amd64}}}")}, noARM, []string{`arm64 Policy: the nodeSelector of SchedulePolicy "web" admits no arm64 node`}},
		"arm64 in one zone": {
			[]f.Objects{tiers(), {f.Node("b-spot", spot)}, web(), allSpot("spec: {spreadConstraints: {evenAcross: topology.kubernetes.io/zone}}")},
			"0/2/0/0 0/1/1/0", []string{"arm64 Policy: SchedulePolicy \"web\" keeps this share where topology.kubernetes.io/zone is b, which has no arm64 node"},
		},

		"no node can be read": {[]f.Objects{of(f.AMD64Only)}, "0/0/0/2 0/0/2/0", []string{"spot UnknownNode", "arm64 Image"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := run(t, "", tc.objects...)
			var because []string
			for _, b := range r.Blockers {
				because = append(because, fmt.Sprint(b.Target, " ", b.Reason, ": ", b.Message))
			}
			if got := digest(r.Totals); got != tc.want || !slices.EqualFunc(because, tc.because, strings.HasPrefix) {
				t.Errorf("got %s %q\nwant %s %q", got, because, tc.want, tc.because)
			}
		})
	}
}

func TestACronJobsRunsAreOneWorkload(t *testing.T) {
	objects := tiers()
	for _, name := range []string{"report-1", "report-2"} {
		objects = append(objects, f.With(f.Job(name, 1, f.Multi), f.OwnedBy("batch/v1", "CronJob", "report")), f.Pod(name, f.Multi, f.On("a-od"), f.OwnedBy("batch/v1", "Job", name)))
	}
	if r := run(t, "", objects); len(r.Workloads) != 1 || r.Workloads[0].Workload != "CronJob/report" || r.Pods != 2 {
		t.Errorf("got %+v", r.Workloads)
	}
}
