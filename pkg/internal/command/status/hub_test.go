package status

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
	ft "github.com/berth-scheduler/berth/pkg/internal/test/fleettest"
)

func TestOnHub(t *testing.T) {
	web, policy, even := ft.Selected(f.Deployment("web", 4, f.Multi)), ft.Policy("a=50", "b=50"), clusters.Counts{"a": 2, "b": 2}
	bound := func(patches ...string) runtime.Object { return ft.Binding(web, even, nil, patches...) }
	noReport, unseen := f.Annotation(apis.AnnotationSplitStatus, ""), "metadata: {generation: 2}"
	agent := ft.Selected(f.DaemonSet("agent", f.Multi))
	one, two := ft.Selected(f.Pod("one", f.Multi)), ft.Selected(f.Pod("two", f.Multi))
	pooled := func(r *clusters.Report) { r.Name = "Pods/shop" }
	full := ft.Binding(web, clusters.Counts{"a": 3, "b": 1}, func(r *clusters.Report) {
		r.Reason, r.Message, r.Domains[0].Target, r.Domains[1].Target = v1alpha1.ReasonNoRoom, "member b has room for 1", 2, 2
		r.Clusters[0].Message, r.Clusters[1].Message, r.Missing = "is \x1b[31mred", "has room for 1", []string{"d"}
	})
	byRegion := ft.Binding(web, clusters.Counts{"a": 1, "b": 2, "c": 1}, func(r *clusters.Report) {
		r.Reason = v1alpha1.ReasonSettling
		r.TopologyKey, r.Domains, r.Outside = "region", []v1alpha1.DomainStatus{{Value: "eu", Actual: 3, Target: 3}}, 1
	})
	inEU := f.Label("region", "eu")
	for name, tc := range map[string]struct {
		hub f.Objects
		// want is for the text, then the notes, then whether each split is balanced.
		want []string
	}{
		"on target":                  {f.Objects{web, policy, bound()}, []string{"1 on target", "!Pods", "0 in the last day", "Deployment/web in default, by kubernetes.io/metadata.name (policy shop): OnTarget   a 2/2, b 2/2\n[] [true]"}},
		"no clusterSelector":         {f.Objects{web, f.Policy("web")}, []string{"SchedulePolicy web has no effect on a hub"}},
		"nothing is selected":        {f.Objects{web}, []string{"No split workloads found.\n[] []"}},
		"each member's message once": {f.Objects{web, policy, full}, []string{"NoRoom", "3/2   ██▓", "1/2   █░", "member b has room for 1", `a: is \u001b[31mred`, "!b: has", "no selected cluster has the value d", "[false]"}},
		"clusters under their regions": {
			f.Objects{web, policy, byRegion, ft.Cluster("a", inEU), ft.Cluster("b", inEU)},
			[]string{"\n  eu ", "3/3", "\n    a ", "1/1", "\n    b ", "2/2", "\n  (elsewhere)", "\n    c "},
		},
		"no binding":                                {f.Objects{web, policy}, []string{"Unknown", "no ResourceBinding for it yet", "berth hub is running", "[false]"}},
		"the binding of a deleted namesake":         {f.Objects{web, policy, bound("spec: {resource: {uid: old}}")}, []string{"no ResourceBinding", "!2/2", "[false]"}},
		"no report":                                 {f.Objects{web, policy, bound(noReport)}, []string{"has not reported on it", "[false]"}},
		"an unseen binding":                         {f.Objects{web, policy, bound(unseen)}, []string{"Unknown", "2/2", "not yet seen its latest change", "[false]"}},
		"an unseen policy":                          {f.Objects{web, f.With(policy.DeepCopy(), unseen), bound()}, []string{`not yet applied SchedulePolicy "shop"`, "[false]"}},
		"an unseen scaling":                         {f.Objects{web, policy, bound("spec: {replicas: 3}")}, []string{"scaling from 3 to 4", "[false]"}},
		"an unseen loss":                            {f.Objects{web, policy, bound(), ft.Cluster("b", ft.NotReady)}, []string{"member b has not been Ready", "[false]"}},
		"the loss of a member that it does not use": {f.Objects{web, policy, bound(), ft.Cluster("c", ft.NotReady)}, []string{"[true]"}},
		"an unseen deletion of the policy":          {f.Objects{web, bound()}, []string{"is gone or cannot be read", "[false]"}},
		"suspended":                                 {f.Objects{web, policy, bound("spec: {suspension: {scheduling: true}}")}, []string{"RebalanceOff", "suspended", "[false]"}},
		"absurd counts":                             {f.Objects{web, policy, bound("spec: {clusters: [{name: a, replicas: 2147483647}]}")}, []string{"NotPropagated", "its ResourceBinding is invalid", "[false]"}},
		"claimed":                                   {f.Objects{web, policy, bound(ft.ClaimedBy("mine"))}, []string{"NotPropagated", "PropagationPolicy mine has claimed it", "[false]"}},
		"released":                                  {f.Objects{web, bound(ft.ClaimedBy(""), noReport, f.Annotation(apis.AnnotationSplitState, "{}"))}, []string{"No split", "its copies stay (a=2, b=2)"}},
		"a bad annotation":                          {f.Objects{f.With(web.DeepCopy(), ft.Onto("a=x")), bound()}, []string{"Deployment/web in default: InvalidAnnotation", "spread-clusters is invalid", "[false]"}},
		"a kind that is not read":                   {f.Objects{policy, bound("spec: {resource: {kind: Rollout}}", ft.ClaimedBy("berth-web-rollout"))}, []string{"2/2", "[true]"}},
		"a DaemonSet is no split":                   {f.Objects{agent, policy, ft.Binding(agent, nil, nil, noReport)}, []string{"No split"}},
		"unless it has gone nowhere":                {f.Objects{agent, policy}, []string{"DaemonSet/agent", "[false]"}},
		"a finished pod":                            {f.Objects{f.With(one.DeepCopy(), f.Succeeded), policy}, []string{"No split"}},
		"a pool is summed": {
			f.Objects{one, two, policy, ft.Binding(one, clusters.Counts{"a": 1}, pooled), ft.Binding(two, clusters.Counts{"a": 1}, pooled)},
			[]string{"Pods/shop in default", "a 2/2", "[true]"},
		},
		"a pool waits for all of it": {f.Objects{one, two, policy, ft.Binding(one, clusters.Counts{"a": 1}, pooled)}, []string{"a   1/1", "Pod/two: the hub has no", "[false]"}},
	} {
		t.Run(name, func(t *testing.T) {
			hub := ft.Hub(nil, tc.hub...)
			hub.ReadMember = nil // It reads no member.
			result := OnHub(hub, led)
			var balanced []bool
			for _, split := range result.Splits {
				balanced = append(balanced, split.Balanced)
			}
			f.Expect(t, printed(result)+fmt.Sprint(result.Notes, balanced), tc.want...)
		})
	}
}

func TestAHubsTotals(t *testing.T) {
	web, api := ft.Selected(f.Deployment("web", 4, f.Multi)), ft.Selected(f.Deployment("api", 3, f.Multi))
	step := func(ago time.Duration) *v1alpha1.PodMove {
		then := metav1.NewMicroTime(now.Add(-ago))
		return &v1alpha1.PodMove{
			Spec:   v1alpha1.PodMoveSpec{Workload: "Deployment/web", Cause: v1alpha1.MoveForFailover, From: "b=2", To: "a=2"},
			Status: v1alpha1.PodMoveStatus{Phase: v1alpha1.MoveSucceeded, StartTime: then, CompletionTime: then},
		}
	}
	hub := ft.Hub(nil, web, api, ft.Policy("a=50", "b=50"), ft.Cluster("b", ft.NotReady), step(time.Hour), step(25*time.Hour),
		ft.Binding(web, clusters.Counts{"a": 3, "b": 1}, func(r *clusters.Report) { r.Clusters[0].Target, r.Clusters[1].Target = 2, 2 }),
		ft.Binding(api, clusters.Counts{"a": 2, "gone": 1}, func(r *clusters.Report) { r.Clusters = r.Clusters[1:] }))
	hub.ReadMember = nil
	result := OnHub(hub, led)
	f.Expect(t, printed(result), "Ready, given 5 replicas, target 4", "not Ready, given 1 replica, target 2", "1 in the last day: 1 succeeded")
	text, err := json.Marshal(result)
	f.Must(t, err)
	f.Expect(t, string(text), `"members":[{"name":"a","ready":true,"actual":5,"target":4},`+
		`{"name":"b","ready":false,"actual":1,"target":2},{"name":"c","ready":true,"actual":0,"target":0},{"name":"gone","actual":1,"target":1}]`,
		`"from":"b=2","to":"a=2","cause":"Failover"`)

	hidden := led
	hidden.MovesHidden = true
	f.Expect(t, printed(OnHub(hub, hidden)), "!Moves")
}
