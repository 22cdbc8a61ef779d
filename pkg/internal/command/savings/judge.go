package savings

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/wasmshim"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
)

// obstacle is a blocker of one pod. The zero value is none.
type obstacle struct {
	reason  Reason
	message string
}

// progress orders the reasons by how near a node came to taking the pod.
var progress = []Reason{Image, NodeAffinity, Taint, Constraint, UnknownImage}

// judgedClass is a class, and what keeps a set's model off all its nodes even if they have room.
type judgedClass struct {
	*class
	obstacle
}

// judge holds a set's model against the classes of nodes.
func (s *survey) judge(set *replicaSet) ([]judgedClass, error) {
	if set.judged != nil {
		return set.judged, nil
	}
	classes := s.nodes.by(s.keysOf(set))
	examples := make([]fwk.NodeInfo, len(classes))
	for i, c := range classes {
		examples[i] = c.nodes[0]
	}
	unselected, err := s.sim.Obstacles(s.ctx, set.model, set.images, examples, names.NodeAffinity)
	if err != nil {
		return nil, err
	}
	requests := upstream.Requests(set.model)
	unfit, unproven := map[platform.Node]obstacle{}, map[platform.Node]obstacle{}
	for i, c := range classes {
		if _, seen := unfit[c.platform]; !seen {
			unfit[c.platform], unproven[c.platform] = unfitFor(set.images, c.platform), unprovenOn(set.images, c.platform)
		}
		why := unfit[c.platform]
		if why.reason == "" {
			why = s.barsClass(set.model, c, len(unselected[i]) > 0, requests)
		}
		if why.reason == "" && (c.spot || c.arm64) {
			if why, err = s.barsEachNode(set, c); err != nil {
				return nil, err
			}
		}
		// The webhook's own affinity says only what it knew of the images.
		if why.reason == "" || (why.reason == NodeAffinity && set.model.Annotations[apis.AnnotationConstrained] != "" && unproven[c.platform].reason != "") {
			why = unproven[c.platform]
		}
		set.judged = append(set.judged, judgedClass{c, why})
	}
	return set.judged, nil
}

// keysOf returns the labels that a set's model, its rule and its profile read of a node.
func (s *survey) keysOf(set *replicaSet) sets.Set[string] {
	keys := sets.KeySet(set.model.Spec.NodeSelector).Insert(spreadKeysOf(set.model)...)
	keys.Insert(slices.DeleteFunc(nearKeysOf(set.model), isHostname)...)
	if set.rule != nil {
		keys.Insert(set.rule.Keys()...)
	}
	affinities := []*v1.NodeAffinity{ptr.Deref(set.model.Spec.Affinity, v1.Affinity{}).NodeAffinity}
	if args, ok := configfile.Args(s.sim.Config.Profile(set.model.Spec.SchedulerName), names.NodeAffinity).(*schedconfig.NodeAffinityArgs); ok {
		affinities = append(affinities, args.AddedAffinity)
	}
	for _, affinity := range affinities {
		required := ptr.Deref(affinity, v1.NodeAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution
		for _, term := range ptr.Deref(required, v1.NodeSelector{}).NodeSelectorTerms {
			for _, requirement := range term.MatchExpressions {
				keys.Insert(requirement.Key)
			}
			if len(term.MatchFields) > 0 {
				keys.Insert(nodeName)
			}
		}
	}
	return keys
}

// spreadKeysOf returns the labels over whose values a pod must be spread. To be spread over hosts only takes more nodes.
func spreadKeysOf(pod *v1.Pod) []string {
	var keys []string
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == v1.DoNotSchedule {
			keys = append(keys, constraint.TopologyKey)
		}
	}
	apart := ptr.Deref(ptr.Deref(pod.Spec.Affinity, v1.Affinity{}).PodAntiAffinity, v1.PodAntiAffinity{})
	for _, term := range apart.RequiredDuringSchedulingIgnoredDuringExecution {
		keys = append(keys, term.TopologyKey)
	}
	return slices.DeleteFunc(keys, isHostname)
}

// nearKeysOf returns the labels in which a pod's node must agree with those of other pods.
func nearKeysOf(pod *v1.Pod) []string {
	var keys []string
	near := ptr.Deref(ptr.Deref(pod.Spec.Affinity, v1.Affinity{}).PodAffinity, v1.PodAffinity{})
	for _, term := range near.RequiredDuringSchedulingIgnoredDuringExecution {
		keys = append(keys, term.TopologyKey)
	}
	return keys
}

func isHostname(key string) bool {
	return key == v1.LabelHostname
}

// unfitFor returns what is known to keep some images from starting on a new node of a kind.
func unfitFor(images image.Images, node platform.Node) obstacle {
	if lacking := images.Lacking(node); len(lacking) > 0 {
		return obstacle{Image, lacking[0].BuiltFor()}
	}
	if !images.AdmittedBy(node) {
		return obstacle{Image, "the pod asks for another OS than " + node.OS()}
	}
	if i := slices.IndexFunc(images, func(img image.Image) bool { return img.Known() && img.Missing() }); i >= 0 {
		return obstacle{Image, move.Cause{Kind: move.ImageMissing, Subject: images[i].Name}.Message()}
	}
	return obstacle{}
}

// unprovenOn returns what is not known of images that may fit a kind of node.
func unprovenOn(images image.Images, node platform.Node) obstacle {
	if images.KnownToRun(node) {
		return obstacle{}
	}
	switch unproven := images.Unproven(node); {
	case len(unproven) == 0:
		return obstacle{UnknownImage, "the platforms of images are not checked"}
	case unproven[0].Failure != "":
		return obstacle{UnknownImage, unproven[0].WhyUnknown()}
	default:
		return obstacle{UnknownImage, fmt.Sprintf("the platforms of image %.200q are unknown", unproven[0].Name)}
	}
}

// barsClass asks what the nodes of a class have in common.
func (s *survey) barsClass(model *v1.Pod, c *class, unselected bool, requests v1.ResourceList) obstacle {
	if unselected {
		return obstacle{NodeAffinity, "the pod's nodeSelector or node affinity rules those nodes out"}
	}
	if taints := upstream.Untolerated(klog.FromContext(s.ctx), model, c.example()); len(taints) > 0 {
		return obstacle{Taint, "the pod does not tolerate the taint " + taints[0].ToString()}
	}
	var short []v1.ResourceName
	for resource, request := range requests {
		if request.Cmp(c.largest[resource]) > 0 {
			short = append(short, resource)
		}
	}
	if len(short) > 0 {
		return obstacle{Constraint, fmt.Sprintf("the pod requests more %s than any of those nodes has", slices.Min(short))}
	}
	return obstacle{}
}

// barsEachNode asks what may differ within a class, if the pod depends on it: a shim, volumes, devices, other pods, or a node's copy of an image.
func (s *survey) barsEachNode(set *replicaSet, c *class) (obstacle, error) {
	nodes := c.nodes
	for _, img := range set.images {
		if !img.NeverPulled() {
			continue
		}
		if nodes = slices.DeleteFunc(slices.Clone(nodes), func(node fwk.NodeInfo) bool { return !img.HeldBy(node.Node()) }); len(nodes) == 0 {
			return obstacle{Constraint, fmt.Sprintf("image %.200q has the pull policy Never, and none of those nodes lists it", img.Name)}, nil
		}
	}
	model := *set.model
	var plugins []string
	if need, err := s.sim.Checks(&model).Shim(&model, set.images); need != nil || err != nil {
		plugins = append(plugins, wasmshim.Name)
	}
	if slices.ContainsFunc(model.Spec.Volumes, func(v v1.Volume) bool { return v.PersistentVolumeClaim != nil }) {
		plugins = append(plugins, names.VolumeBinding, names.VolumeZone)
	}
	if len(model.Spec.ResourceClaims) > 0 {
		plugins = append(plugins, names.DynamicResources)
	}
	if keys := nearKeysOf(&model); len(keys) > 0 {
		if len(plugins) == 0 && !slices.ContainsFunc(keys, isHostname) {
			nodes = nodes[:1] // They agree in those keys.
		}
		// Only the pods that it must be near count. Those that it must avoid, or that avoid it, are a matter of room.
		model.Labels, model.Spec.Affinity, plugins = nil, &v1.Affinity{PodAffinity: model.Spec.Affinity.PodAffinity}, append(plugins, names.InterPodAffinity)
	}
	if len(plugins) == 0 {
		return obstacle{}, nil
	}
	var why obstacle
	for some := range slices.Chunk(nodes, 256) { // As a rule one of the first will do.
		obstacles, err := s.sim.Obstacles(s.ctx, &model, set.images, some, plugins...)
		if err != nil {
			return obstacle{}, err
		}
		for _, found := range obstacles {
			if len(found) == 0 {
				return obstacle{}, nil
			}
			why = obstacle{Constraint, found[0].Reason}
		}
	}
	return why, nil
}
