package weightedspread_test

import (
	"fmt"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

// pending returns the Deployment web, none of whose pods has a node yet.
func pending(replicas int, patches ...string) f.Objects {
	return f.Running(f.Deployment("web", int32(replicas), f.Multi, patches...), make([]string, replicas)...)
}

func strict(shares ...string) *v1alpha1.SchedulePolicy {
	return f.With(f.Policy("web", shares...), f.Strict)
}

func TestPlacement(t *testing.T) {
	ab, smallB := f.Nodes("a1", "b1"), f.Objects{f.Node("a1"), f.Node("b1", f.Holding(1))}
	const preferA = "spec: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [a1]}]}}]}}}"
	const pool = "spec: {nodeSelector: {matchLabels: {pool: web}}}"
	for name, tc := range map[string]struct {
		nodes        f.Objects
		policy       *v1alpha1.SchedulePolicy
		workload     f.Objects
		want, reason string
	}{
		"by weight":                    {ab, f.Policy("web", "a=30", "b=70"), pending(10), "a1:3 b1:7", ""},
		"against all other scores":     {ab, f.Policy("web", "a=0", "b=100"), pending(3, preferA), "b1:3", ""},
		"beside running pods":          {ab, f.Policy("web", "a=50", "b=50"), f.Running(f.Deployment("web", 4, f.Multi), "a1", "a1", "", ""), "a1:2 b1:2", ""},
		"a full domain spills":         {smallB, f.Policy("web", "a=50", "b=50"), pending(4), "a1:3 b1:1", ""},
		"to 0 % before outside":        {append(f.Nodes("c1"), smallB...), f.Policy("web", "c=0", "b=100"), pending(3, preferA), "b1:1 c1:2", ""},
		"evenly over 0 %":              {ab, f.Policy("web", "a=0", "b=0", "z=100"), pending(4, preferA), "a1:2 b1:2", ""},
		"outside as a last resort":     {smallB, f.Policy("web", "b=100"), pending(3), "a1:2 b1:1", ""},
		"a minimum comes first":        {ab, f.Policy("web", "a=100", "b=0, minReplicas: 2"), pending(3), "a1:1 b1:2", ""},
		"a maximum holds in a spill":   {smallB, f.Policy("web", "a=50, maxReplicas: 1", "b=50"), pending(3), "Pending:1 a1:1 b1:1", "at its maxReplicas"},
		"a strict split waits":         {smallB, strict("a=50", "b=50"), pending(4), "Pending:1 a1:2 b1:1", "make room on a node with topology.kubernetes.io/zone=b"},
		"and stays inside":             {smallB, strict("b=100"), pending(2), "Pending:1 b1:1", "are in no domain"},
		"with every domain full":       {ab, strict("a=100, maxReplicas: 1"), pending(2), "Pending:1 a1:1", "raise a maxReplicas"},
		"with no domain":               {ab, f.With(strict(), "spec: {spreadConstraints: {topologyKey: rack}}"), pending(1), "Pending:1", "label a usable node with rack"},
		"strict bare pods":             {smallB, strict("a=50", "b=50"), f.Objects{f.Pod("web-0", f.Multi), f.Pod("web-1", f.Multi), f.Pod("web-2", f.Multi), f.Pod("web-3", f.Multi)}, "Pending:1 a1:2 b1:1", "has its share"},
		"a node selector holds always": {f.Objects{f.Node("a1", f.Label("pool", "web"), f.Holding(1)), f.Node("a2")}, f.With(f.Policy("web", "a=100"), pool), pending(2), "Pending:1 a1:1", "do not match the nodeSelector"},
		"discovered where it can run": {
			append(f.Nodes("a1", "b1"), f.ARMNode("c1")), strict(), pending(4, "spec: {containers: [{image: amd64-only}]}"), "a1:2 b1:2", "",
		},
		"an annotation":    {ab, f.Policy("other"), pending(4, f.Annotation(apis.AnnotationSpreadOnto, "a=1,b=3")), "a1:1 b1:3", ""},
		"a bad annotation": {ab, f.Policy("other"), pending(1, f.Annotation(apis.AnnotationSpreadOnto, "a=many")), "Pending:1", "spread-onto is invalid"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f.Schedule(t, f.Cluster(tc.nodes, tc.workload, f.Objects{tc.policy})).Await("web", tc.want, tc.reason)
		})
	}
}

// slots returns each of web's pods as its slot, its deletion cost and its node, in order of slot.
func slots(s *f.Scheduler) string {
	var all []string
	for _, pod := range s.Pods("web") {
		all = append(all, fmt.Sprint(pod.Annotations[apis.AnnotationSlot], "/", pod.Annotations[v1.PodDeletionCost], "@", pod.Spec.NodeName))
	}
	slices.Sort(all)
	return fmt.Sprint(all)
}

func TestAPodTakesItsDomainsLowestFreeSlot(t *testing.T) {
	s := f.Schedule(t, f.Cluster(f.Nodes("a1", "b1"), pending(5), f.Objects{f.Policy("web", "a=80", "b=20")}))
	s.Await("web", "a1:4 b1:1")
	before := slots(s)
	f.Expect(t, before, "[1/-1@a1 2/-2@a1 3/-3@", "4/-4@", "5/-5@")
	first := s.Pods("web")[slices.IndexFunc(s.Pods("web"), func(pod v1.Pod) bool { return pod.Annotations[apis.AnnotationSlot] == "1" })]
	f.Must(t, s.CoreV1().Pods(first.Namespace).Delete(t.Context(), first.Name, metav1.DeleteOptions{}))
	s.Apply(f.Replica(f.Deployment("web", 5, f.Multi), 5))
	s.Await("web", "a1:4 b1:1")
	if after := slots(s); after != before {
		t.Errorf("the slots were %s, and are %s", before, after)
	}
	f.Expect(t, s.Events(), "!Spilled")
}

func TestAStatefulSetsPodGoesWhereItsOrdinalBelongs(t *testing.T) {
	set := f.With(f.StatefulSet("web", 4, f.Multi), "spec: {ordinals: {start: 10}}")
	for pod, want := range map[string]string{"web-10": "b1:1", "web-11": "a1:1"} {
		s := f.Schedule(t, f.Cluster(f.Nodes("a1", "b1"), f.Objects{
			set, f.Policy("web", "a=100", "b=0, minReplicas: 1"), f.Pod(pod, f.Multi, f.OwnedBy("apps/v1", "StatefulSet", "web")),
		}))
		s.Await("web", want)
	}
}

func TestASpillSaysWhy(t *testing.T) {
	for cause, nodes := range map[string]f.Objects{"none could take it": {f.Node("b1", f.Holding(0))}, "no node has that value": nil} {
		s := f.Schedule(t, f.Cluster(f.Nodes("a1"), nodes, pending(2), f.Objects{f.Policy("web", "a=50", "b=50")}))
		s.AwaitEvent(`Spilled: Spilled to node a1: SchedulePolicy "web" wanted a node with topology.kubernetes.io/zone=b, but ` + cause)
	}
}

func TestAPendingPodIsRetriedWhenThatMayHelp(t *testing.T) {
	web := f.Deployment("web", 2, f.Multi)
	bad := f.With(web.DeepCopy(), f.Annotation(apis.AnnotationSpreadOnto, "a=many"))
	atMaximum := append(f.Running(web, "a1", ""), strict("a=100, maxReplicas: 1"))
	prod := f.With(strict("b=100"), "spec: {namespaceSelector: {matchLabels: {tier: prod}}}")
	for name, tc := range map[string]struct {
		cluster       f.Objects
		change        workload.Object
		before, after string
	}{
		"a new node":          {append(pending(1), strict("b=100")), f.Node("b1"), "Pending:1", "b1:1"},
		"a node's label":      {append(pending(1), strict("b=100")), f.Node("a1", f.Label(v1.LabelTopologyZone, "b")), "Pending:1", "a1:1"},
		"a domain is lost":    {append(pending(2), strict(), f.Node("b1", f.Holding(0))), f.Node("b1", f.Holding(0), f.Tainted(v1.TaintEffectNoSchedule)), "Pending:1 a1:1", "a1:2"},
		"a peer is going":     {atMaximum, f.Replica(web, 0, f.On("a1"), f.Terminating), "Pending:1 a1:1", "a1:2"},
		"the pod's own edit":  {f.Objects{f.Pod("web", f.Multi, f.Annotation(apis.AnnotationSpreadOnto, "a=many"))}, f.Pod("web", f.Multi), "Pending:1", "a1:1"},
		"its workload's edit": {f.Running(bad, ""), web, "Pending:1", "a1:1"},
		"its namespace's":     {append(pending(1), prod, f.Namespace("default", f.Label("tier", "prod"))), f.Namespace("default"), "Pending:1", "a1:1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := f.Schedule(t, f.Cluster(f.Nodes("a1"), tc.cluster))
			s.Await("web", tc.before)
			s.Apply(tc.change.DeepCopyObject().(workload.Object))
			s.Await("web", tc.after)
		})
	}
}

func TestAPodWaitsForItsOwner(t *testing.T) {
	web := f.With(f.Deployment("web", 1, f.Multi), f.Annotation(apis.AnnotationSpreadOnto, "b"))
	s := f.Schedule(t, f.Cluster(f.Objects{f.Node("a1"), f.Node("b1", f.Tainted(v1.TaintEffectPreferNoSchedule))}, f.Running(web, "")[1:]))
	// A later pod that has been placed shows that the first has had its turn.
	s.Apply(f.Pod("later", f.Multi))
	s.Await("later", "a1:1")
	s.Apply(web)
	s.Await("web", "b1:1")
}

func TestASmallDomainIsFoundInALargeCluster(t *testing.T) {
	nodes := f.Objects{f.Node("b1", f.Holding(6)), f.Policy("web", "a=50", "b=50")}
	for i := range 400 {
		nodes = append(nodes, f.Node(fmt.Sprint("c", i)))
	}
	s := f.Schedule(t, f.Cluster(nodes, f.Nodes("a1"), pending(16)))
	s.Await("web", "a1:10 b1:6")
}
