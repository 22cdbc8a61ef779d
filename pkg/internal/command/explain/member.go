package explain

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/fleet"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/simulate/member"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// Member is how one member cluster stands to a workload.
type Member struct {
	Name string `json:"name"`
	// Actual is how many replicas it has been given, and Target how many it should have, if the hub has said.
	Actual int  `json:"actual"`
	Target *int `json:"target,omitempty"`
	// Verdict says what it can take, or why it is passed over. It is worded to follow the name.
	Verdict string `json:"verdict,omitempty"`
	// Open is true if it is known to have room for its replicas, or for one if it has none.
	Open bool   `json:"open"`
	Fix  string `json:"fix,omitempty"`
	// Remarks holds what else bears on it, the hub's own message among them.
	Remarks []string `json:"remarks,omitempty"`
	// NodeGroups says why its nodes take no further replica, if that is what is wrong.
	NodeGroups []NodeGroup `json:"nodeGroups,omitempty"`
}

// judge examines members for one workload that has a rule.
type judge struct {
	subject *fleet.Subject
	// report is empty if the workload has none.
	report fleet.Report
	images image.Images
	config *configfile.Config
	caches *fleet.Caches
}

func (j *judge) judge(ctx context.Context, m clusters.Member) (Member, error) {
	s, counts := j.subject, j.subject.Counts()
	result := Member{Name: m.Name, Actual: counts[m.Name]}
	var reported v1alpha1.ClusterStatus
	if i := slices.IndexFunc(j.report.Clusters, func(c v1alpha1.ClusterStatus) bool { return c.Name == m.Name }); i >= 0 {
		reported = j.report.Clusters[i]
		result.Target = new(int(reported.Target))
	}
	if !m.SelectedBy(s.Rule) {
		result.Verdict, result.Fix = unselected(s.Rule)
	} else if err := j.measure(ctx, m, max(result.Actual, int(reported.Target), 1), &result); err != nil {
		return result, err
	}
	if _, has := counts[m.Name]; has && !clusters.Divided(s.Workload) {
		result.Remarks = append(result.Remarks, "it has been given a copy")
	}
	if reported.Message != "" && reported.Message != result.Verdict {
		result.Remarks = append(result.Remarks, "the hub last reported: "+reported.Message)
	}
	return result, nil
}

func unselected(rule *spread.Rule) (verdict, fix string) {
	if rule.Policy == "" {
		return "is not selected: the annotation does not name it", "add it to the " + rule.String()
	}
	return "is not selected: its labels do not match " + rule.ClusterSelector.String(), "label the Cluster to match, or widen the policy's clusterSelector"
}

// measure says whether a selected member can hold n replicas.
func (j *judge) measure(ctx context.Context, m clusters.Member, n int, result *Member) error {
	s := j.subject
	if remark := shareless(s.Rule, m); remark != "" && clusters.Divided(s.Workload) {
		result.Remarks = append(result.Remarks, remark)
	}
	var cached *fleet.Cache
	obstacle := m.Closed
	if obstacle == nil {
		cached, obstacle = j.caches.Of(m.Name)
	}
	if obstacle != nil {
		result.Verdict, result.Fix = obstacle.String(), memberFixes[obstacle.Kind]
		return nil
	}
	simulation := cached.Simulate(ctx, s.Key, s.Workload, j.images)
	if obstacle = simulation.Room(n); !obstacle.Is(clusters.Unfit) {
		if caution := simulation.Caution(); caution != "" {
			result.Remarks = append(result.Remarks, "it "+caution)
		}
	}
	if obstacle == nil {
		result.Verdict, result.Open = "can run "+phrase.Count(n, "replica"), true
		if !clusters.Divided(s.Workload) {
			result.Verdict = "can run its pod"
		}
		return nil
	}
	result.Verdict = obstacle.String()
	if obstacle.InDoubt() {
		return nil
	}
	return j.describeNodes(ctx, cached.Objects, simulation.Nodes(), result)
}

var memberFixes = map[clusters.ObstacleKind]string{
	clusters.NoAPI:      "have the member serve that API",
	clusters.Tainted:    "remove the taint from the Cluster's spec.taints",
	clusters.Draining:   "remove the taint from the Cluster's spec.taints",
	clusters.Lost:       "see the conditions of its Cluster with kubectl describe cluster",
	clusters.Unreadable: "see that it answers (--request-timeout waits longer), that you may get clusters/proxy on the hub, and that you may list nodes, pods, namespaces, runtimeclasses and priorityclasses in it",
}

// shareless says why a selected member is in no domain, or is empty.
func shareless(rule *spread.Rule, m clusters.Member) string {
	effect := "it gets only the replicas that no domain has room for"
	if rule.Strict {
		effect = "under DoNotSchedule it gets no replica"
	}
	value, labelled := rule.ValueIn(m.Labels)
	switch {
	case !labelled:
		return fmt.Sprintf("its Cluster lacks the label %s, so %s", rule.TopologyKey, effect)
	case !rule.Discovered() && !rule.Lists(value):
		return fmt.Sprintf("the split has no share for %s, so %s", value, effect)
	}
	return ""
}

// describeNodes says why a member takes no further replica once it has one on each of these nodes.
func (j *judge) describeNodes(ctx context.Context, objects *simulate.Cluster, nodes []string, result *Member) error {
	admission := simulate.NewAdmission(objects)
	expansion := admission.Expand(j.subject.Workload)
	if expansion.Refusal != nil {
		result.Fix = "give the member the class that the pod needs: classes do not follow a workload from the hub"
		return nil //nolint:nilerr // The refusal is the answer.
	}
	next := expansion.Model
	next.Spec.SchedulingGroup = nil
	admission.DropUnmade(next)
	filled := *objects
	filled.Pods = slices.DeleteFunc(slices.Clone(objects.Pods), func(pod *v1.Pod) bool { return member.OwnerOf(pod) == j.subject.Key })
	for _, node := range nodes {
		replica := *next
		replica.UID, replica.Spec.NodeName = uuid.NewUUID(), node
		replica.Name = string(replica.UID)
		filled.Pods = append(filled.Pods, &replica)
	}
	sim, err := simulate.Open(ctx, &filled, j.config, registry.Options{})
	if err == nil {
		result.NodeGroups, err = nodeGroups(ctx, sim, next, j.images.Informed(sim.Evidence, next))
	}
	return err
}
