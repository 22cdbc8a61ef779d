package plan

import (
	"context"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
	ft "github.com/berth-scheduler/berth/pkg/internal/test/fleettest"
)

func TestOnHub(t *testing.T) {
	deployment := func(name string, replicas int32, patches ...string) *appsv1.Deployment {
		return ft.Selected(f.Deployment(name, replicas, f.AMD64Only, patches...))
	}
	web, even := deployment("web", 4), ft.Policy("a=50", "b=50")
	withB := func(b ...runtime.Object) ft.Members { return ft.Members{"a": f.Nodes("a1"), "b": b} }
	roomy, noB := withB(f.Node("b1")), ft.Members{"a": f.Nodes("a1")}
	fullOfWeb := withB(append(ft.Running(web, "b1", "b1"), f.Node("b1", f.Holding(2)))...)
	bound := ft.Binding(web, clusters.Counts{"a": 2, "b": 2}, nil)
	first, set := ft.Selected(f.Pod("first", f.Multi)), ft.Selected(f.StatefulSet("db", 4, f.Multi))
	inPool := func(r *clusters.Report) { r.Name = "Pods/shop" }
	tainted, inEU := ft.Cluster("b", f.Tainted(v1.TaintEffectNoSchedule)), f.Label("region", "eu")
	closed := f.With(&policyv1.PodDisruptionBudget{}, "{metadata: {name: guard}, spec: {selector: {}, maxUnavailable: 0}}", f.In(web.Namespace))
	agent := ft.Selected(f.DaemonSet("agent", f.AMD64Only))
	for name, tc := range map[string]struct {
		members        ft.Members
		hub, manifests f.Objects
		// want counts the pods by workload and node, and text is for what is printed and then the notes.
		want string
		text []string
	}{
		"the hub's policy":                  {roomy, f.Objects{even}, f.Objects{web}, "web@a1:2 web@b1:2", []string{"FIT   a   b\n", "OnTarget", "4 of 4 pods fit."}},
		"the files' over it":                {roomy, f.Objects{even}, f.Objects{web, ft.Policy("a=25", "b=75")}, "web@a1:1 web@b1:3", nil},
		"an annotation, in a new namespace": {roomy, nil, f.Objects{f.With(web.DeepCopy(), ft.Onto("a=3,b=1"), f.In("new"))}, "web@a1:3 web@b1:1", []string{"!has no effect"}},
		"by region": {
			roomy, f.Objects{ft.Cluster("a", inEU), ft.Cluster("b", inEU)}, f.Objects{web, f.With(ft.Policy(), "spec: {spreadConstraints: {topologyKey: region}}")},
			"web@a1:2 web@b1:2", []string{"  eu ", "4/4", "    a ", "2/2"},
		},
		"a full member passes the rest on":        {withB(f.Node("b1", f.Holding(1))), f.Objects{even}, f.Objects{web}, "web@a1:3 web@b1:1", []string{"OffTarget", "b: has room for 1"}},
		"unless the rule is strict":               {withB(f.ARMNode("b1")), f.Objects{f.With(even.DeepCopy(), f.Strict)}, f.Objects{web}, "web@a1:2 web@none:2", []string{"member b has no node that can run the pod"}},
		"an unfit member is no discovered domain": {withB(f.ARMNode("b1")), f.Objects{ft.Policy()}, f.Objects{web}, "web@a1:4", []string{"OnTarget", "b: has no node"}},
		"a lost member":                           {noB, f.Objects{even, ft.Cluster("b", ft.NotReady)}, f.Objects{web}, "web@a1:4", []string{"b: has not been Ready"}},
		"a tainted member":                        {roomy, f.Objects{even, tainted}, f.Objects{web}, "web@a1:4", []string{"untolerated taint"}},
		"which keeps what it has":                 {roomy, f.Objects{even, tainted, web, bound}, f.Objects{deployment("web", 6)}, "web@a1:4 web@b1:2", nil},
		"an unreadable member's share waits":      {noB, f.Objects{even}, f.Objects{web}, "web@a1:2 web@none:2", []string{"member b cannot be read", "!has room"}},
		"and all of a Job":                        {noB, f.Objects{even}, f.Objects{ft.Selected(f.Job("j", 2, f.Multi))}, "j@none:2", []string{"member b cannot be read"}},
		"earlier workloads take room":             {withB(f.Node("b1", f.Holding(3))), f.Objects{even}, f.Objects{web, deployment("api", 4)}, "api@a1:3 api@b1:1 web@a1:2 web@b1:2", nil},
		"a namesake is not in its way":            {fullOfWeb, f.Objects{even, web, bound}, f.Objects{deployment("web", 4, f.Requesting("1"))}, "web@a1:2 web@b1:2", nil},
		"but in that of others":                   {fullOfWeb, f.Objects{even, web, bound}, f.Objects{deployment("api", 2)}, "api@a1:2", nil},
		"until it has shrunk":                     {fullOfWeb, f.Objects{even, web, bound}, f.Objects{deployment("web", 2), deployment("api", 4)}, "api@a1:3 api@b1:1 web@a1:1 web@b1:1", nil},
		"or left":                                 {fullOfWeb, f.Objects{even, web, bound}, f.Objects{f.With(f.Deployment("web", 1, f.Multi), ft.Onto("a")), deployment("api", 4)}, "api@a1:2 api@b1:2 web@a1:1", nil},
		"a pool counts what runs": {
			roomy, f.Objects{even, first, ft.Binding(first, clusters.Counts{"a": 1}, inPool)}, f.Objects{ft.Selected(f.Pod("p", f.Multi))}, "p@b1:1", []string{"Pods/shop", "a   1/1", "b   1/1"},
		},
		"and what is planned":        {roomy, f.Objects{even}, f.Objects{ft.Selected(f.Pod("p", f.Multi)), ft.Selected(f.Pod("q", f.Multi))}, "", []string{"a   1/1", "b   1/1"}},
		"an Indexed Job goes whole":  {withB(f.Node("b1", f.Holding(2))), f.Objects{ft.Policy("a=10", "b=90")}, f.Objects{ft.Selected(f.Job("j", 3, f.Multi), "spec: {completionMode: Indexed}")}, "j@a1:3", nil},
		"a StatefulSet is not moved": {roomy, f.Objects{even, set, ft.Binding(set, clusters.Counts{"a": 4}, nil)}, f.Objects{set}, "db@a1:2 db@b1:2", []string{"as if it were new: it now has a=4"}},
		"an edit is previewed":       {roomy, f.Objects{even, web, bound}, f.Objects{ft.Policy("a=0", "b=100")}, "", []string{"4/4", "2 running pods would move; the counts now are a 2, b 2"}},
		"within the room":            {fullOfWeb, f.Objects{even, web, bound}, f.Objects{ft.Policy("a=0", "b=100")}, "", []string{"0 running pods would move", "member b has room for 2"}},
		"and the budgets":            {roomy, f.Objects{even, web, bound, closed}, f.Objects{ft.Policy("a=0", "b=100")}, "", []string{"0 running pods would move", "PodDisruptionBudget guard"}},
		"with its workload too":      {roomy, f.Objects{even, web, bound}, f.Objects{web, ft.Policy("a=25", "b=75")}, "web@a1:1 web@b1:3", []string{"1 running pod would move"}},
		"and one that lets a workload go": {
			roomy, f.Objects{even, web, bound}, f.Objects{f.With(even.DeepCopy(), "spec: {resourceSelectors: {kinds: [Job]}}")}, "", []string{"would keep its replicas (a=2, b=2)"},
		},
		"a DaemonSet goes to each":     {withB(f.Node("b1"), f.ARMNode("b2")), f.Objects{even}, f.Objects{agent}, "agent@a1:1 agent@b1:1 agent@none:1", []string{"in member b:", "linux/arm64"}},
		"even one that cannot be read": {noB, f.Objects{even}, f.Objects{agent}, "agent@a1:1 agent@none:1", []string{"member b cannot be read"}},
		"no rule":                      {roomy, nil, f.Objects{web, agent}, "agent@none:1 web@none:4", []string{"no rule selects it"}},
		"a bad annotation":             {roomy, nil, f.Objects{f.With(web.DeepCopy(), ft.Onto("a=x"))}, "web@none:4", []string{"spread-clusters is invalid"}},
		"a claimed namesake":           {roomy, f.Objects{even, web, f.With(bound.DeepCopy(), ft.ClaimedBy("mine"))}, f.Objects{web}, "web@none:4", []string{"mine has claimed it"}},
		"no such cluster":              {roomy, nil, f.Objects{f.With(web.DeepCopy(), ft.Onto("x"))}, "web@none:4", []string{"with the value x"}},
		"maxima":                       {roomy, f.Objects{ft.Policy("a=50, maxReplicas: 1", "b=50, maxReplicas: 1")}, f.Objects{web}, "web@a1:1 web@b1:1 web@none:2", []string{"raise a maxReplicas"}},
		"a caution":                    {withB(f.Node("b1"), f.ARMNode("b2")), f.Objects{even}, f.Objects{deployment("web", 2, f.Stock)}, "web@a1:1 web@b1:1", []string{"Deployment/web: member b also has nodes that cannot"}},
		"what a hub does not read":     {roomy, f.Objects{even}, f.Objects{web, f.Policy("zones"), f.Class("spin")}, "web@a1:2 web@b1:2", []string{"SchedulePolicy/zones has no effect: it has no clusterSelector", "left out: rc"}},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := OnHub(f.Context(t), ft.Hub(tc.members, tc.hub...), input(t, nil, tc.manifests))
			f.Must(t, err)
			if got := places(result); tc.want != "" && (got != tc.want || result.Fits() == strings.Contains(tc.want, "none")) {
				t.Errorf("got %s, and fits %v; want %s", got, result.Fits(), tc.want)
			}
			for _, pod := range result.Pods {
				if pod.Cluster == nil || (pod.Node != "" && *pod.Cluster != pod.Node[:1]) || (pod.Node == "") != (len(pod.Reasons) > 0) {
					t.Errorf("the cluster, node and reasons of %+v do not agree", pod)
				}
			}
			f.Expect(t, printed(result)+strings.Join(result.Notes, "\n"), tc.text...)
		})
	}
}

func TestOnHubWaitsOnlyForTheMembersThatItWants(t *testing.T) {
	hub := ft.Hub(ft.Members{"a": f.Nodes("a1")}, ft.Policy("a=100"))
	read := hub.ReadMember
	hub.ReadMember = func(ctx context.Context, name string) (*simulate.Cluster, error) {
		if name == "c" {
			t.Error("read a member that is not selected")
		}
		if name == "b" {
			<-ctx.Done()
		}
		return read(ctx, name)
	}
	result, err := OnHub(f.Context(t), hub, input(t, nil, f.Objects{ft.Selected(f.Deployment("web", 2, f.Multi))}))
	f.Must(t, err)
	f.Expect(t, places(result), "web@a1:2")
}

func TestOneClusterNotesWhatOnlyAHubReads(t *testing.T) {
	web := f.With(f.Deployment("web", 1, f.Multi, f.Annotation(apis.AnnotationNovaSpreadOnto, "a")), ft.Onto("a,b"))
	result := run(t, input(t, f.Nodes("a1"), f.Objects{web, ft.Policy(), f.Policy("zones")}))
	f.Expect(t, strings.Join(result.Notes, "\n"), "berth.dev/spread-clusters has no effect: only a hub reads it",
		"nova.elotl.co/spread-onto has no effect: only a hub reads it", "SchedulePolicy/shop has no effect: it has a clusterSelector", "!zones has no effect")
	if result.Pods[0].Cluster != nil {
		t.Errorf("%+v has a cluster", result.Pods[0])
	}
}

func TestAHubPassesOverKindsThatOnlyTheirTemplateMakesKnown(t *testing.T) {
	clones := &workload.Templated{Replicas: 2}
	clones.APIVersion, clones.Kind, clones.Name = "apps.kruise.io/v1alpha1", "CloneSet", "web"
	result, err := OnHub(f.Context(t), ft.Hub(ft.Members{"a": f.Nodes("a1")}), input(t, nil, f.Objects{clones}))
	f.Must(t, err)
	f.Expect(t, strings.Join(result.Notes, "\n"), "passed over", "CloneSet.apps.kruise.io (1)")
}
