package spread_test

import (
	"fmt"
	"path"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func onto(split string) string { return f.Annotation(apis.AnnotationSpreadOnto, split) }

func selecting(selectors string) string {
	return "spec: {resourceSelectors: {labelSelectors: " + selectors + "}}"
}

// policy returns one that selects these pods and no others.
func policy(name, selectors string, patches ...string) *v1alpha1.SchedulePolicy {
	p := f.Policy(name, "a=100")
	p.Spec.ResourceSelectors.LabelSelectors = nil
	return f.With(f.With(p, selecting(selectors)), patches...)
}

const (
	everyPod = "[{}]"
	webPods  = "[{matchLabels: {app: web}}]"
)

func TestWhichRuleApplies(t *testing.T) {
	web, annotated := f.Deployment("web", 1, f.Multi), f.With(f.Deployment("web", 1, f.Multi), onto("x"))
	inherited := f.Running(web)
	inherited[1] = f.With(f.ReplicaSet("web", 1, f.Multi), f.OwnedBy("apps/v1", "Deployment", "web"), onto("x"))
	prod := policy("p", everyPod, "spec: {namespaceSelector: {matchLabels: {tier: prod}}}")
	for name, tc := range map[string]struct {
		cluster f.Objects
		pod     *v1.Pod
		// want has the policy, the key, the first domain and the policies that lost.
		want string
	}{
		"none":                       {f.Objects{policy("p", "[{matchLabels: {app: db}}]")}, f.Replica(web, 0), "none"},
		"a policy":                   {f.Objects{policy("p", webPods)}, f.Replica(web, 0), "p zone a []"},
		"all of a selector":          {f.Objects{policy("p", "[{matchLabels: {app: web, tier: front}}]")}, f.Replica(web, 0), "none"},
		"any selector, counted once": {f.Objects{policy("p", "[{matchLabels: {app: db}}, {matchLabels: {app: web}}, {}]")}, f.Replica(web, 0), "p zone a []"},
		"an expression":              {f.Objects{policy("p", "[{matchExpressions: [{key: app, operator: In, values: [db, web]}]}]")}, f.Replica(web, 0), "p zone a []"},
		"an expression against":      {f.Objects{policy("p", "[{matchExpressions: [{key: app, operator: NotIn, values: [web]}]}]")}, f.Replica(web, 0), "none"},
		"the first name":             {f.Objects{policy("q", everyPod), policy("p", webPods)}, f.Replica(web, 0), "p zone a [q]"},
		"the highest priority":       {f.Objects{policy("p", webPods), policy("q", everyPod, "spec: {priority: 1}")}, f.Replica(web, 0), "q zone a [p]"},
		"an invalid policy":          {f.Objects{policy("p", "[{matchExpressions: [{key: app, operator: Near}]}]"), policy("q", everyPod)}, f.Replica(web, 0), "none"},
		"a selected namespace":       {f.Objects{prod, f.Namespace("default", f.Label("tier", "prod"))}, f.Replica(web, 0), "p zone a []"},
		"another namespace":          {f.Objects{prod}, f.Replica(web, 0), "none"},
		"a namespace not yet cached": {
			f.Objects{policy("p", everyPod, "spec: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: new}}}")}, f.Pod("p", f.Multi, f.In("new")), "p zone a []",
		},
		"the pod's annotation":           {nil, f.Pod("p", f.Multi, onto(" x ")), " zone x []"},
		"with a key":                     {nil, f.Pod("p", f.Multi, onto("x"), f.Annotation(apis.AnnotationSpreadKey, "example.com/rack")), " rack x []"},
		"the workload's over the pod's":  {f.Running(annotated), f.Replica(web, 0, onto("y")), " zone x []"},
		"a policy over an annotation":    {append(f.Running(annotated), policy("p", webPods)), f.Replica(web, 0), "p zone a []"},
		"a bare ReplicaSet's":            {f.Objects{f.With(f.ReplicaSet("web", 1, f.Multi), onto("x"))}, f.Replica(web, 0), " zone x []"},
		"not an owned ReplicaSet's":      {inherited, f.Replica(web, 0), "none"},
		"not an earlier namesake's":      {f.Objects{f.With(f.ReplicaSet("web", 1, f.Multi), onto("x"), "metadata: {uid: new}")}, f.Replica(web, 0), "none"},
		"a StatefulSet's":                {f.Objects{f.With(f.StatefulSet("db", 1, f.Multi), onto("x"))}, f.Pod("db-0", f.Multi, f.OwnedBy("apps/v1", "StatefulSet", "db")), " zone x []"},
		"not for a custom kind so named": {f.Objects{f.With(f.StatefulSet("db", 1, f.Multi), onto("x"))}, f.Pod("db-0", f.Multi, f.OwnedBy("example.com/v1", "StatefulSet", "db")), "none"},
		"never a DaemonSet's pod":        {f.Objects{policy("p", everyPod)}, f.Pod("p", f.Multi, f.OwnedBy("apps/v1", "DaemonSet", "d")), "none"},
		"never a static pod":             {f.Objects{policy("p", everyPod)}, f.Pod("p", f.Multi, f.Annotation(v1.MirrorPodAnnotationKey, "x")), "none"},
		"a bad split":                    {nil, f.Pod("p", f.Multi, onto("a=many")), "annotation berth.dev/spread-onto is invalid"},
		"a bad key":                      {nil, f.Pod("p", f.Multi, onto("a"), f.Annotation(apis.AnnotationSpreadKey, "a b")), `"a b" is not a label name`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := "none"
			if g, err := f.Open(t, f.Cluster(tc.cluster)).Resolver.GroupOf(tc.pod); err != nil {
				f.Expect(t, err.Error(), tc.want)
				return
			} else if g != nil {
				got = fmt.Sprint(g.Rule.Policy, " ", path.Base(g.Rule.TopologyKey), " ", g.Rule.Shares[0].Domain, " ", g.Shadowed)
			}
			if got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func ruleOf(t *testing.T, policy *v1alpha1.SchedulePolicy, patches ...string) *spread.Rule {
	t.Helper()
	policy = f.With(policy, patches...)
	return f.Open(t, f.Cluster(f.Objects{policy})).Resolver.RuleOf(policy)
}

func TestAPolicysDefaults(t *testing.T) {
	type settings struct {
		automatic      bool
		settleTime     time.Duration
		maxUnavailable int
	}
	for name, tc := range map[string]struct {
		shares    []string
		rebalance string
		want      settings
	}{
		"listed":               {[]string{"a=100"}, "null", settings{true, 5 * time.Minute, 1}},
		"listed and Never":     {[]string{"a=100"}, "{mode: Never}", settings{false, 5 * time.Minute, 1}},
		"discovered":           {nil, "null", settings{false, 5 * time.Minute, 1}},
		"discovered, all said": {nil, "{mode: Automatic, settleTime: 0s, maxUnavailable: 3}", settings{true, 0, 3}},
	} {
		rule := ruleOf(t, f.Policy("p", tc.shares...), "spec: {rebalance: "+tc.rebalance+"}")
		if got := (settings{rule.Automatic, rule.SettleTime, rule.MaxUnavailable}); got != tc.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}

func TestOnlyAnEditThatMayCallForMovesChangesTheIdentity(t *testing.T) {
	before := ruleOf(t, f.Policy("p", "a=30", "b=70")).Identity
	for edit, changes := range map[string]bool{
		"spec: {priority: 3, rebalance: {settleTime: 1s}}":                                   false,
		"spec: {spreadConstraints: {percentageSplit: [{percentage: 70}, {percentage: 30}]}}": true,
		"spec: {spreadConstraints: {percentageSplit: [{maxReplicas: 2}, {}]}}":               true,
		"spec: {nodeSelector: {matchLabels: {pool: web}}}":                                   true,
		"spec: {rebalance: {mode: Never}}":                                                   true,
		f.ByHost:                                                                             true,
	} {
		if got := ruleOf(t, f.Policy("p", "a=30", "b=70"), edit).Identity != before; got != changes {
			t.Errorf("%s: changed is %t", edit, got)
		}
	}
}

func TestTheTextOfAnIdentityIsAStoredFormat(t *testing.T) {
	const want = "topology.kubernetes.io/zone[{b 70 0 2147483647} {a 30 0 2147483647}] pool=web true even across rack"
	if got := ruleOf(t, f.Policy("p", "a=30", "b=70"), "spec: {nodeSelector: {matchLabels: {pool: web}}}", f.EvenAcrossRacks).Identity; got != want {
		t.Errorf("got %q, want %q: after an upgrade, every stored rule would count as edited", got, want)
	}
}

func TestWhichPodsAreAGroup(t *testing.T) {
	web := f.Deployment("web", 3, f.Multi)
	job, team := f.OwnedBy("batch/v1", "Job", "j"), f.Label("team", "red")
	resolver := f.Open(t, f.Cluster(f.Running(web), f.Objects{policy("p", everyPod, "spec: {groupBy: {labelKey: team}}")})).Resolver
	for _, tc := range []struct {
		pod             *v1.Pod
		group, workload string
	}{
		{f.Replica(web, 0, team), "ReplicaSet/web", "Deployment/web"},
		{f.Pod("of-a-job", f.Multi, job), "Job/j", "Job/j"},
		{f.Pod("of-a-job-and-a-team", f.Multi, job, team), "Pods/team=red", "Pods/team=red"},
		{f.Pod("bare", f.Multi), "Pods/p", "Pods/p"},
	} {
		g, err := resolver.GroupOf(tc.pod)
		f.Must(t, err)
		if key, counts := resolver.KeyOf(tc.pod); g.Key.Name != tc.group || g.Workload.String() != tc.workload || key != g.Key || !counts {
			t.Errorf("%s is in %v of %s, and counts in %v", tc.pod.Name, g.Key, g.Workload, key)
		}
	}
	for _, patch := range []string{f.Terminating, f.Succeeded} {
		if key, counts := resolver.KeyOf(f.Replica(web, 0, patch)); counts {
			t.Errorf("a pod with %s counts in %v", patch, key)
		}
	}
}

func TestBarePodsOfDifferentSplitsOrNamespacesAreApart(t *testing.T) {
	resolver := f.Open(t, f.Cluster()).Resolver
	first, _ := resolver.KeyOf(f.Pod("p", f.Multi, onto("a,b")))
	for patch, same := range map[string]bool{onto("a,b"): true, onto("a=2,b=1"): false, f.In("shop"): false} {
		if key, _ := resolver.KeyOf(f.Pod("q", f.Multi, onto("a,b"), patch)); (key == first) != same {
			t.Errorf("with %s: %v beside %v", patch, key, first)
		}
	}
}

func TestCached(t *testing.T) {
	web := f.Deployment("web", 1, f.Multi)
	for name, tc := range map[string]struct {
		cluster f.Objects
		pod     *v1.Pod
		want    bool
	}{
		"everything":     {f.Running(web), f.Replica(web, 0), true},
		"no Deployment":  {f.Running(web)[1:], f.Replica(web, 0), false},
		"no ReplicaSet":  {f.Objects{web}, f.Replica(web, 0), false},
		"no StatefulSet": {nil, f.Pod("db-0", f.Multi, f.OwnedBy("apps/v1", "StatefulSet", "db")), false},
		"no namespace":   {nil, f.Pod("p", f.Multi, f.In("new")), false},
		"no Job":         {nil, f.Pod("p", f.Multi, f.OwnedBy("batch/v1", "Job", "j")), true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if got := f.Open(t, f.Cluster(tc.cluster)).Resolver.Cached(tc.pod); got != tc.want {
				t.Errorf("got %t", got)
			}
		})
	}
}
