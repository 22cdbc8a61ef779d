package savings

import (
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

var linuxARM64 = platform.Platform{OS: "linux", Arch: "arm64"}

// thrifty stands for the policy that pods with no rule could be given: all on spot, arm64 preferred, and the default terms of a move.
var thrifty = spread.Rule{
	TopologyKey: apis.LabelCapacityType, Shares: []split.Share{{Domain: apis.CapacitySpot, Weight: 1, Max: split.Unbounded}}, NodeSelector: labels.Everything(),
	PreferredPlatforms: platform.Preferences{{Platform: linuxARM64, Weight: 1}}, Automatic: true, MaxSurge: 1,
}

// replica is a pod that has a node.
type replica struct {
	*v1.Pod
	set *replicaSet
	// node is nil if it could not be read.
	node *v1.Node
	// held is what keeps the pod on its node, or zero.
	held obstacle
	// place is where its rule wants it.
	place place
}

// replicaSet is the pods that the same pod could replace: a controller's, unless they have volumes of their own.
type replicaSet struct {
	// name is the workload's.
	name  string
	group *move.Group
	// rule is nil if the pods have none.
	rule *spread.Rule
	// model is the replacement, and nil for pods that belong to their nodes.
	model  *v1.Pod
	images image.Images

	// judged holds the nodes as the model finds them, and prospects what follows, once they have been asked for.
	judged    []judgedClass
	prospects map[origin]*prospects
}

func (s *survey) replicasOf(pods []*v1.Pod) []*replica {
	all, byOwner := make([]*replica, len(pods)), map[types.UID]*replicaSet{}
	for i, pod := range pods {
		key := pod.UID
		if ref := spread.ControllerOf(pod); ref != nil && ref.UID != "" && ref.Kind != "Node" {
			key = ref.UID
		}
		set := byOwner[key]
		if set == nil {
			set = s.newReplicaSet(pod)
			// Each pod of a StatefulSet that may move has its own volumes to take along.
			if g := set.group; g.Stateful == nil || len(g.Stateful.Spec.VolumeClaimTemplates) == 0 || !g.Rule.StatefulSets {
				byOwner[key] = set
			}
		}
		all[i] = &replica{Pod: pod, set: set, node: s.topology.Node(pod.Spec.NodeName), held: s.holdOn(pod, set)}
	}
	return all
}

func (s *survey) newReplicaSet(pod *v1.Pod) *replicaSet {
	w := s.sim.Resolver.WorkloadOf(pod)
	set, choice := &replicaSet{name: s.nameOf(pod, w), prospects: map[origin]*prospects{}}, spread.Choice{Rule: &thrifty}
	if group, _ := s.sim.Resolver.GroupOf(pod); group != nil {
		set.rule, choice = group.Rule, group.Choice
	}
	set.group = &move.Group{
		Counts: &spread.Counts{Members: spread.Members{Group: &spread.Group{Choice: choice, Workload: w}, Foreign: sets.New[types.UID]()}},
		Owner:  move.OwnerOf(w), Budgets: s.budgets[pod.Namespace], Switches: move.Switches{Disabled: !s.sim.Rebalances(pod)},
		Claims: s.sim.Informers().Core().V1().PersistentVolumeClaims().Lister().PersistentVolumeClaims(pod.Namespace),
	}
	switch {
	case workload.IsDaemon(pod) || workload.IsMirror(pod):
	case set.group.Remakes():
		set.model = set.group.Replacement(pod)
	default:
		set.model = pod // It is held, and only its images are asked about.
	}
	return set
}

// nameOf shows the runs of a CronJob together.
func (s *survey) nameOf(pod *v1.Pod, w spread.Workload) string {
	if w.Kind == workload.Job {
		if job, err := s.sim.Informers().Batch().V1().Jobs().Lister().Jobs(pod.Namespace).Get(w.Name); err == nil {
			if owner := metav1.GetControllerOfNoCopy(job); owner != nil {
				return owner.Kind + "/" + owner.Name
			}
		}
	}
	return w.String()
}

// holdOn asks the rebalancer's rules, as if the pod's namespace had been handed to Berth.
func (s *survey) holdOn(pod *v1.Pod, set *replicaSet) obstacle {
	if set.model == nil {
		return obstacle{OnEveryNode, "the pods of DaemonSets, and static pods, belong to their nodes"}
	}
	if !s.sim.CouldSplit(pod) {
		set.group.Foreign.Insert(pod.UID)
	}
	if cause, held := set.group.LastingHold(pod); held {
		return obstacle{NotMovable, strings.Replace(cause.Message(), "pod "+pod.Name+" ", "the pod ", 1)}
	}
	if name := set.model.Spec.NodeName; name != "" {
		return obstacle{NodeAffinity, "the pod's template sets nodeName"}
	}
	return obstacle{}
}

// lookUp finds the sets' images, and gives their models the tolerations that a policy for spot and arm64 would add.
func (s *survey) lookUp(all []*replica, progress func(done, total int)) {
	if progress == nil {
		progress = func(int, int) {}
	}
	var distinct []*replicaSet
	var models []*v1.Pod
	seen := sets.New[*replicaSet]()
	for _, p := range all {
		if p.set.model != nil && !seen.Has(p.set) {
			seen.Insert(p.set)
			distinct, models = append(distinct, p.set), append(models, p.set.model)
		}
	}
	spotTaints := s.sim.Resolver.SpotTaints()
	for i, images := range s.sim.CheckAll(s.ctx, models, progress) {
		set, wish, model := distinct[i], thrifty, *models[i]
		wish.Tolerations = set.group.Rule.Tolerations
		spread.Admission{Rule: &wish, Namespace: s.sim.Resolver.Namespace(model.Namespace), SpotTaints: spotTaints, Fits: images.Fit}.Tolerate(&model)
		set.model, set.images = &model, images
	}
}
