// Package explain says why a pod is where it is, or is Pending.
//
// Whether something is an obstacle is the word of the scheduler's plugins. This package adds the
// particulars that their reasons leave out, and gathers alike nodes.
package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/admission"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/command/status"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

// Result is the answer. Its JSON form is a public interface.
type Result struct {
	Namespace string `json:"namespace"`
	Workload  string `json:"workload"`
	// Pod is the one that was examined, or empty if the workload has none and its template was.
	Pod       string `json:"pod,omitempty"`
	Node      string `json:"node,omitempty"`
	Scheduler string `json:"scheduler"`
	// Summary says what state the pod is in, and how it got there.
	Summary []string       `json:"summary"`
	Images  []image.Report `json:"images"`
	Split   *render.Split  `json:"split,omitempty"`
	// NodeGroups is in order of how close the nodes come to taking the pod.
	NodeGroups []NodeGroup `json:"nodeGroups"`
	Notes      []string    `json:"notes,omitempty"`
}

// NodeGroup is the nodes of one platform that have the same obstacles.
type NodeGroup struct {
	Platform string   `json:"platform"`
	Nodes    []string `json:"nodes"`
	// Obstacles is empty if the nodes can take the pod.
	Obstacles []Obstacle `json:"obstacles"`
}

// key is the same for groups that read the same.
func (g NodeGroup) key() string {
	parts := []string{g.Platform}
	for _, o := range g.Obstacles {
		parts = append(parts, o.Plugin, o.Reason, o.Fix)
	}
	return strings.Join(parts, "\n")
}

// distance counts the obstacles. The control plane's taint counts double, since to tolerate it is seldom the answer.
func (g NodeGroup) distance() int {
	if g.isControlPlane() {
		return len(g.Obstacles) + 1
	}
	return len(g.Obstacles)
}

func (g NodeGroup) isControlPlane() bool {
	return slices.ContainsFunc(g.Obstacles, func(o Obstacle) bool {
		taint, ok := o.cause.(untolerated)
		return ok && taint.Key == "node-role.kubernetes.io/control-plane"
	})
}

// Obstacle is one thing in the way, and what to do about it.
type Obstacle struct {
	Plugin string `json:"plugin"`
	Reason string `json:"reason"`
	Fix    string `json:"fix,omitempty"`

	cause reason.Reason
}

// About words the obstacle for a number of nodes.
func (o Obstacle) About(nodes int) string {
	if nodes == 1 {
		return o.cause.Words().OfOne()
	}
	return o.Reason
}

// Explainer answers any number of questions about one copy of a cluster. It is not safe for concurrent use.
type Explainer struct {
	// Families holds the cluster's workloads.
	Families []*simulate.Family

	sim     *simulate.Simulator
	cluster *simulate.Cluster
	byName  map[string][]relative
	// groups and topology are made for the first pod that is split.
	groups   *spread.Index
	topology *spread.Topology
}

// New takes a simulator, and the cluster that it was opened on.
func New(sim *simulate.Simulator, cluster *simulate.Cluster) *Explainer {
	families := simulate.Families(cluster.Objects())
	return &Explainer{Families: families, sim: sim, cluster: cluster, byName: relativesIn(families)}
}

// Run explains the pod, or the one of the workload's pods that most needs it.
func (e *Explainer) Run(ctx context.Context, target Target, progress func(done, total int)) (*Result, error) {
	sim := e.sim
	s, err := e.find(target)
	if err != nil {
		return nil, err
	}
	if err := sim.RecordOwners(s.created); err != nil {
		return nil, err
	}
	pod := s.pod
	r := &Result{Namespace: pod.Namespace, Workload: s.workload, Node: pod.Spec.NodeName, Scheduler: pod.Spec.SchedulerName}
	if s.exists {
		r.Pod = pod.Name
	}
	images := sim.CheckAll(ctx, []*v1.Pod{pod}, progress)[0]
	r.Images = images.Report()
	r.Summary = s.summary(sim, images)

	if group, _ := sim.Resolver.GroupOf(pod); group != nil && s.exists && sim.Splits(pod) {
		r.Split = e.splitOf(ctx, pod, images)
	}

	if home.IsPlaceholder(pod) {
		r.NodeGroups = []NodeGroup{}
		return r, nil
	}
	// The question is where the pod could go if it had to be placed now, so it must not be in its own way.
	if err := sim.Remove(ctx, pod); err != nil {
		return nil, err
	}
	// The advice is about the spec that the user wrote. The annotation alone tells the scheduler the home.
	fresh := &v1.Pod{ObjectMeta: pod.ObjectMeta, Spec: home.Stripped(pod).Spec, Status: v1.PodStatus{ResourceClaimStatuses: pod.Status.ResourceClaimStatuses}}
	fresh.Spec.NodeName, fresh.Spec.SchedulingGroup = "", nil // The copy of the cluster has no PodGroups.
	if sim.Config.Serves(pod.Spec.SchedulerName) {            // The webhook's terms would only repeat what the images say.
		fresh = fresh.DeepCopy()
		own, _ := workload.Of(fresh)
		admission.Strip(own)
	}
	if s.daemonSet != nil {
		fresh.Spec.Affinity = s.daemonSet.Affinity
	}
	// A pod that is Pending must make do with the tolerations that it has.
	if admitted := sim.Admitted(fresh, images); !s.exists || pod.Spec.NodeName != "" {
		fresh = admitted
	} else if slices.ContainsFunc(admitted.Spec.Tolerations, func(t v1.Toleration) bool { return !spread.Matches(pod.Spec.Tolerations, t) }) {
		r.Summary = append(r.Summary, "It was admitted without tolerations that its split now gives. A new pod would have them.")
	}
	if why := sim.Withheld(klog.FromContext(ctx), fresh, func() image.Images { return images }); why != "" {
		r.Summary = append(r.Summary, "Some nodes are closed to the workload: "+why+".")
	}
	if r.NodeGroups, err = nodeGroups(ctx, sim, fresh, images); err != nil {
		return nil, err
	}
	return r, nil
}

// splitOf counts the group of one of the cluster's pods, by that pod's rule. It returns nil if there is none.
func (e *Explainer) splitOf(ctx context.Context, pod *v1.Pod, images image.Images) *render.Split {
	if e.groups == nil {
		e.groups, e.topology = spread.NewIndex(e.sim.Resolver), e.sim.Topology()
		for _, other := range e.cluster.Pods {
			e.groups.Update(nil, other)
		}
	}
	for _, key := range e.groups.Update(pod, pod) {
		if members := e.groups.Members(key, func(other *v1.Pod) bool { return other.UID == pod.UID }); members.Group != nil {
			if !members.Rule.DependsOnUsableNodes() {
				images = nil
			}
			counts := spread.Count(members, e.topology, e.sim.Usable(klog.FromContext(ctx), members.Representative, images))
			return new(status.SplitOf(counts, e.sim.Resolver.Policy(counts.Rule.Policy)))
		}
	}
	return nil
}

// nodeGroups says what keeps a pod that has no node off each kind of node, the closest first.
func nodeGroups(ctx context.Context, sim *simulate.Simulator, pod *v1.Pod, images image.Images) ([]NodeGroup, error) {
	obstacles, err := sim.Obstacles(ctx, pod, images, sim.Nodes())
	if err != nil {
		return nil, err
	}
	d := newDescriber(ctx, sim, pod, images)
	all, groups := []NodeGroup{}, map[string]int{}
	for i, node := range sim.Nodes() {
		group := NodeGroup{Platform: platform.NodeOf(node.Node()).String(), Obstacles: d.describe(node, obstacles[i])}
		key := group.key()
		if _, ok := groups[key]; !ok {
			groups[key], all = len(all), append(all, group)
		}
		all[groups[key]].Nodes = append(all[groups[key]].Nodes, node.Node().Name)
	}
	slices.SortStableFunc(all, func(a, b NodeGroup) int {
		return cmp.Or(cmp.Compare(a.distance(), b.distance()), cmp.Compare(len(b.Nodes), len(a.Nodes)))
	})
	return all, nil
}

func (s *subject) summary(sim *simulate.Simulator, images image.Images) []string {
	pod, lines := s.pod, slices.Clone(s.remarks)
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	_, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
	switch {
	case !s.exists:
	case workload.IsMirror(pod):
		say("Pod %s is a static pod: the kubelet of %s runs it from a file, and it passed no scheduler.", pod.Name, pod.Spec.NodeName)
	case s.namedItsNode:
		say("Pod %s set nodeName: %s, so it passed no scheduler and none of Berth's checks.", pod.Name, pod.Spec.NodeName)
	case pod.Spec.NodeName != "":
		say("Pod %s is on node %s, where %s put it.", pod.Name, pod.Spec.NodeName, pod.Spec.SchedulerName)
	case home.IsPlaceholder(pod):
		say("Pod %s is a placeholder, and never runs. It asks an autoscaler for room for %s.", pod.Name, pod.Annotations[apis.AnnotationPlaceholderFor])
	case home.IsGated(pod):
		say("Pod %s is Pending until Berth's leader lifts the scheduling gate %s. If that has failed, the pod's events say why (kubectl events -n %s --for pod/%[1]s); otherwise, is the scheduler running?", pod.Name, apis.GateHome, pod.Namespace)
	case len(pod.Spec.SchedulingGates) > 0:
		say("Pod %s is Pending until its scheduling gate %s is removed.", pod.Name, pod.Spec.SchedulingGates[0].Name)
	case scheduled == nil && images.InDoubt():
		say("Pod %s is Pending. It may be waiting for another pod to try its images on a platform, as its events would say; otherwise, is %s running?", pod.Name, pod.Spec.SchedulerName)
	case scheduled == nil:
		say("Pod %s is Pending, and no scheduler has reported on it: is %s running?", pod.Name, pod.Spec.SchedulerName)
	case pod.Status.NominatedNodeName != "":
		say("Pod %s is Pending until the pods that it has preempted on node %s are gone.", pod.Name, pod.Status.NominatedNodeName)
	case len(sim.Nodes()) == 0:
		say("Pod %s is Pending. The scheduler says: %s", pod.Name, scheduled.Message)
	default:
		say("Pod %s is Pending.", pod.Name)
	}
	if h := home.Of(pod); h.Key != "" && s.exists {
		say("%s", describeHome(pod, h))
	}
	if held := status.Held(sim, pod); held != "" {
		say("%s.", held)
	}
	if pod.Spec.SchedulingGroup != nil {
		say("It is in a PodGroup, which may hold it back until enough of its pods fit. What follows is about this pod alone.")
	}
	if spread.IsDetached(pod) {
		say("It is being moved%s, and has left ReplicaSet %s until its replacement is available.", sim.Moves.Destination(pod), spread.DetachedFrom(pod).Name)
	}
	if node := sim.Node(pod.Spec.NodeName); node != nil {
		if outage, down := outageOf(node.Node()); down {
			say("That node is %s.", outage.is)
		}
		if reasons := sim.CannotRun(pod, images, node.Node()); len(reasons) > 0 {
			say("That node cannot run it: %s.", strings.Join(reasons, "; "))
			if sim.Config.Serves(pod.Spec.SchedulerName) && len(images.Learnt(evidence.Closed)) > 0 {
				say("Berth deletes such a pod if the next will do better, and is not paused. The pod's event WrongPlatform says why it stays.")
			}
		}
	}
	if sim.Adopts(pod) && !s.namedItsNode {
		say("Its namespace is labelled %s=enabled, so its replacement would come to Berth.", apis.LabelSchedule)
	} else if !sim.Config.Serves(pod.Spec.SchedulerName) && !s.namedItsNode {
		say("%s does not check platforms, shims or splits. What follows is Berth's view.", pod.Spec.SchedulerName)
	}
	return lines
}

func describeHome(pod *v1.Pod, h home.Home) string {
	line := "Its home is " + h.String()
	if why := home.PinOf(pod); why != home.Unpinned {
		line += fmt.Sprintf(", to which it is pinned (%s)", why)
	}
	if pod.Spec.NodeName == "" {
		return line + ". It waits for an autoscaler to add a node there."
	}
	return line + "."
}
