package autoscaler

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
)

const (
	both     = "spot, on-demand"
	multi    = "multi:1"
	strict   = "whenUnsatisfiable: DoNotSchedule"
	noSettle = "settleTime: 0s"
	inZones  = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: " + zone + ", operator: In, values: [a, b, c]}]}]}}}"
	awaiting = "waiting for an autoscaler to add a node with " + capacityType + "=spot"
)

// addNode adds an on-demand node that is not Karpenter's, with room for all.
func (s *scene) addNode(name string) {
	s.Helper()
	node := testbed.Node(s.name+"-"+name, "linux/amd64", capacityType, "on-demand", zone, "a")
	node.Spec.Taints = []v1.Taint{{Key: s.name, Effect: v1.TaintEffectNoSchedule}}
	s.must(cluster.Apply(s.Context(), "", node))
}

func TestFromNoNodesAndScaledDown(t *testing.T) {
	s := newScene(t, both)
	s.split(70, "", "")
	s.deploy(20, multi, "")
	s.settles(outcome{at: "on-demand:6 spot:14", needs: 2, lost: 2})
	s.scale(10)
	s.until(func() error {
		if n := len(s.pods()); n != 10 {
			return fmt.Errorf("%d pods", n)
		}
		return nil
	})
	s.must(s.isAt(capacityType, "on-demand:3 spot:7"))
	s.settles(outcome{at: "on-demand:3 spot:7", needs: 1, lost: 10 + 3}) // The three on-demand pods fit a small node.
}

// Karpenter cannot keep twenty pods apart in three zones, and gives up their first required term before that preference.
func TestSoftAntiAffinity(t *testing.T) {
	s := newScene(t, both)
	s.key = apis.LabelCapacityType
	s.split(70, "", noSettle)
	s.deploy(20, multi, "affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, podAffinityTerm: {topologyKey: "+zone+", labelSelector: {matchLabels: {app: NAME}}}}]}}")
	// The first pods get a node in each zone, and a small node may then be consolidated within its domain.
	s.settles(outcome{at: "on-demand:6 spot:14", needs: 5, lost: 6})
}

func TestOneDomainHasRoomForAll(t *testing.T) {
	t.Parallel()
	// Karpenter would remove an empty node well within the longer one.
	for _, settleTime := range []string{"0s", "100s"} {
		t.Run(settleTime, func(t *testing.T) {
			s := newScene(t, both)
			s.key = apis.LabelCapacityType
			s.addNode("big")
			s.split(70, "", "settleTime: "+settleTime)
			held.Store(s.name, true)
			s.deploy(20, multi, "")
			s.expect("on-demand:20")
			held.Delete(s.name)
			s.settles(outcome{at: "on-demand:6 spot:14", needs: 1, lost: 14})
		})
	}
}

func TestADomainComesOnOffer(t *testing.T) {
	s := newScene(t, "on-demand")
	s.split(70, "", noSettle)
	s.deploy(10, multi, "")
	s.settles(outcome{at: "on-demand:10", needs: 1, waiting: 7})
	s.expectStatus(awaiting)
	s.capacities = both
	s.offer()
	s.settles(outcome{at: "on-demand:3 spot:7", needs: 2, lost: 7 + 3})
}

func TestStrictFromNoNodes(t *testing.T) {
	s := newScene(t, both)
	s.key = apis.LabelCapacityType
	s.split(70, strict, "")
	s.deploy(20, multi, "")
	s.settles(outcome{at: "on-demand:6 spot:14", needs: 2})
}

func TestEvenAcrossZones(t *testing.T) {
	s := newScene(t, both)
	s.key = apis.LabelCapacityType
	s.split(70, "evenAcross: "+zone, "")
	s.deploy(20, multi, inZones)
	for _, step := range []struct {
		replicas     int32
		want         outcome
		cells, zones []int
	}{
		{20, outcome{at: "on-demand:6 spot:14", needs: 6, lost: 2}, []int{2, 2, 2, 4, 5, 5}, []int{6, 7, 7}},
		{10, outcome{at: "on-demand:3 spot:7", lost: 10}, []int{1, 1, 1, 2, 2, 3}, []int{3, 3, 4}},
	} {
		s.scale(step.replicas)
		s.settles(step.want)
		s.expectCells(step.cells, step.zones)
	}
}

func TestCheaperArmComesOnOffer(t *testing.T) {
	s := newScene(t, "on-demand")
	s.deploy(6, "amd64-only:1", "")
	s.until(func() error { return s.isAt(v1.LabelArchStable, "amd64:6") })
	s.architectures = "amd64, arm64"
	s.offer()
	s.settles(outcome{at: "amd64:6", by: v1.LabelArchStable, needs: 1})
	s.scale(30)
	s.settles(outcome{at: "amd64:30", by: v1.LabelArchStable, needs: 1})
}

func TestPodsWithNoSlotKeepTheirNode(t *testing.T) {
	s := newScene(t, "on-demand")
	s.split(100, "", "mode: Never")
	s.deploy(3, multi, "")
	s.settles(outcome{at: "on-demand:3", needs: 1})
	for _, pod := range s.pods() {
		if pod.Annotations[apis.AnnotationSlot] != "" || pod.Annotations[v1.PodDeletionCost] == "" {
			t.Errorf("want a cost and no slot: %v", pod.Annotations)
		}
	}
}

func TestTheWeightsAreEdited(t *testing.T) {
	s := newScene(t, both)
	s.split(70, "", "")
	s.deploy(20, multi, "")
	s.expect("on-demand:6 spot:14")
	s.split(30, "", "")
	s.settles(outcome{at: "on-demand:14 spot:6", needs: 2, lost: 8})
}

// expectPinned waits for so many Pending and running pods to be pinned or gated.
func (s *scene) expectPinned(pending, running int) {
	s.Helper()
	s.until(func() error {
		counts := map[bool]int{}
		for _, pod := range s.pods() {
			if pod.Spec.NodeSelector[capacityType] != "" || len(pod.Spec.SchedulingGates) > 0 {
				counts[pod.Spec.NodeName == ""]++
			}
		}
		if counts[true] != pending || counts[false] != running {
			return fmt.Errorf("%d Pending and %d running pods are pinned, want %d and %d", counts[true], counts[false], pending, running)
		}
		return nil
	})
}

func TestPinnedPodsFollow(t *testing.T) {
	t.Parallel()
	for _, removed := range []string{"the rule", "the namespace"} {
		t.Run(removed, func(t *testing.T) {
			s := newScene(t, "on-demand")
			s.split(70, strict, "")
			s.deploy(14, multi, "")
			s.expect("Pending:10 on-demand:4")
			s.expectStatus(awaiting)
			s.split(50, strict, "")
			s.expect("Pending:7 on-demand:7")
			s.expectPinned(7, 7)
			want := outcome{at: "on-demand:14", needs: 1}
			if namespace := (&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.name}}); strings.HasSuffix(removed, "namespace") {
				s.must(cluster.Edit(t.Context(), namespace, func() { namespace.Labels[apis.LabelAutoscale] = "disabled" }))
				want.at = "Pending:7 on-demand:7"
			} else {
				s.must(cluster.Objects.Delete(t.Context(), &v1alpha1.SchedulePolicy{ObjectMeta: namespace.ObjectMeta}))
			}
			s.expectPinned(0, 7)
			s.settles(want)
		})
	}
}

func TestPodsThatNeedANodeEach(t *testing.T) {
	s := newScene(t, both)
	for i := range 6 {
		s.addNode(fmt.Sprint(i))
	}
	s.split(50, "", noSettle)
	s.deploy(6, multi, "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: NAME}}}]}}")
	s.settles(outcome{at: "on-demand:3 spot:3", needs: 3, lost: 3})
}

// Karpenter drops an on-demand home for the pod's own preference, and so undoes each repair until one is pinned.
func TestAPreferenceForSpotEndsInAPin(t *testing.T) {
	s := newScene(t, both)
	s.split(70, "", noSettle)
	s.deploy(10, multi, "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: "+capacityType+", operator: In, values: [spot]}]}}]}}")
	s.expectPinned(0, 3)
	s.settles(outcome{at: "on-demand:3 spot:7", needs: 1 + 3, lost: 5 * 3})
}

func TestAStrictRuleComesAfterItsPods(t *testing.T) {
	s := newScene(t, "reserved") // Nothing is on offer.
	s.deploy(10, multi, "")
	s.expect("Pending:10")
	s.expectPinned(0, 0)
	s.split(70, strict, "")
	s.addNode("big")
	s.expect("Pending:7 on-demand:3")
	s.capacities = both
	s.offer()
	// Having no home, the seven are consolidated onto the free node once. Their replacements are pinned.
	s.settles(outcome{at: "on-demand:3 spot:7", needs: 2, lost: 7})
}
