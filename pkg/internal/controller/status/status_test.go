package status

import (
	"fmt"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

func TestStatusOf(t *testing.T) {
	report := func(name, reason, policy string, shadowed ...string) *Report {
		return &Report{GroupStatus: v1alpha1.GroupStatus{Namespace: "shop", Name: name, Reason: reason, Message: "because " + name}, Policy: policy, Shadowed: shadowed, Pods: 2}
	}
	reports := []*Report{report("lost", v1alpha1.ReasonNoRoom, "first", "web"), report("slow", v1alpha1.ReasonSettling, "web", "last"), report("stuck", v1alpha1.ReasonBackingOff, "web")}
	for i := range maxListedGroups {
		reports = append(reports, report(fmt.Sprint("fine-", i), v1alpha1.ReasonOnTarget, "web"))
	}
	policy := &v1alpha1.SchedulePolicy{ObjectMeta: metav1.ObjectMeta{Name: "web", Generation: 3}}
	describe := func(s v1alpha1.SchedulePolicyStatus) (lines []string) {
		for _, c := range s.Conditions {
			lines = append(lines, fmt.Sprintf("%s=%s %s: %s", c.Type, c.Status, c.Reason, c.Message))
		}
		return lines
	}

	got := statusOf(policy, reports, "no zone c", spread.LabelFault{})
	if got.ObservedGeneration != 3 || got.GroupCount != 22 || got.PodCount != 44 || len(got.Groups) != maxListedGroups || got.Groups[0].Name != "stuck" || got.Groups[1].Name != "slow" {
		t.Errorf("%+v", got)
	}
	if want := []string{
		"Balanced=False BackingOff: 2 of 22 group(s) are off target; stuck in shop: because stuck",
		"Overlapping=True SamePods: Some pods are also selected by first (wins), last (loses)",
		"DomainsMissing=True NoSuchNode: no zone c",
	}; !slices.Equal(describe(got), want) {
		t.Errorf("%q", describe(got))
	}
	if got := describe(statusOf(policy, reports[3:], "", spread.LabelFault{})); !slices.Equal(got, []string{"Balanced=True OnTarget: ", "Overlapping=False NoOverlap: ", "DomainsMissing=False AllFound: "}) {
		t.Errorf("%q", got)
	}
}

func TestAReportKeepsTheDomainsThatAreOffTarget(t *testing.T) {
	var nodes []*v1.Node
	for i := range 2 * maxListedDomains {
		nodes = append(nodes, &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i), Labels: map[string]string{"host": fmt.Sprint("n", i)}}})
	}
	pod := &v1.Pod{Spec: v1.PodSpec{NodeName: "n99"}}
	members := spread.Members{Group: &spread.Group{Choice: spread.Choice{Rule: &spread.Rule{TopologyKey: "host", NodeSelector: labels.Everything()}}}, Pods: []*v1.Pod{pod, pod, pod}}
	r := ReportOf(spread.Count(members, spread.NewTopology(nodes), func(*v1.Node) bool { return true }), v1alpha1.ReasonNoRoom, "")
	if len(r.Domains) != maxListedDomains || r.Domains[0] != (v1alpha1.DomainStatus{Value: "n99", Actual: 3, Target: 1}) || r.Skew != 2 || r.Pods != 3 {
		t.Errorf("%+v", r)
	}
}
