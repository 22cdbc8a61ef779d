package simulate

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
)

// CannotRun returns why a pod would fail to start on a node, whoever put it there: the objections of
// ImagePlatform and WasmShim that are facts about the two. It needs no cycle, and so costs little.
func (s *Simulator) CannotRun(pod *v1.Pod, images image.Images, node *v1.Node) []string {
	if unrunnable := images.UnrunnableOn(s.only(node)); unrunnable != nil {
		return []string{reason.Message(unrunnable)}
	}
	var reasons []string
	for _, why := range images.Facts().Verdicts().Of(node).Reasons() {
		reasons = append(reasons, "it "+why.Words().OfOne())
	}
	if need, _ := s.Checks(pod).Shim(pod, images); need != nil {
		if refusal := need.Refusal(node); refusal != nil {
			reasons = append(reasons, reason.Message(refusal))
		}
	}
	return reasons
}

func (s *Simulator) only(node *v1.Node) []fwk.NodeInfo {
	if info := s.Node(node.Name); info != nil {
		return []fwk.NodeInfo{info}
	}
	return nil
}

// NodeKind is the nodes that are alike in all that an image's verdict depends on, but for the images that they hold.
type NodeKind struct {
	platform.Node
	nodes  []fwk.NodeInfo
	listed sets.Set[string]
}

// NodeKinds returns those of the simulator's nodes. Even a large cluster has few.
func (s *Simulator) NodeKinds() []*NodeKind {
	var kinds []*NodeKind
	index := map[platform.Node]*NodeKind{}
	for _, node := range s.Nodes() {
		key := platform.NodeOf(node.Node())
		if index[key] == nil {
			index[key] = &NodeKind{Node: key, listed: sets.New[string]()}
			kinds = append(kinds, index[key])
		}
		kind := index[key]
		kind.nodes = append(kind.nodes, node)
		for name := range node.GetImageStates() {
			kind.listed.Insert(name)
		}
	}
	return kinds
}

// Fit divides the nodes of some kinds into those on which the pod would start and those on which it would not.
func (s *Simulator) Fit(pod *v1.Pod, images image.Images, kinds []*NodeKind) (fit, unfit []fwk.NodeInfo) {
	need, _ := s.Checks(pod).Shim(pod, images)
	verdicts := images.Facts().Verdicts()
	for _, kind := range kinds {
		runnable, alike := images.UnrunnableOn(kind.nodes) == nil, 1
		if need == nil && verdicts.Uniform(kind.Node, kind.listed.Has) {
			alike = len(kind.nodes)
		}
		for nodes := range slices.Chunk(kind.nodes, alike) {
			if runnable && verdicts.For(nodes[0]) == nil && (need == nil || need.Refusal(nodes[0].Node()) == nil) {
				fit = append(fit, nodes...)
			} else {
				unfit = append(unfit, nodes...)
			}
		}
	}
	return fit, unfit
}
