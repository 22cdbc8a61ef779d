package simulate

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/image"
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

// Unfit returns those of the nodes on which the pod would fail to start.
func (s *Simulator) Unfit(pod *v1.Pod, images image.Images, nodes []fwk.NodeInfo) []fwk.NodeInfo {
	if images.UnrunnableOn(nodes) != nil {
		return slices.Clone(nodes)
	}
	need, _ := s.Checks(pod).Shim(pod, images)
	verdicts := images.Facts().Verdicts()
	var unfit []fwk.NodeInfo
	for _, node := range nodes {
		if verdicts.For(node) != nil || (need != nil && need.Refusal(node.Node()) != nil) {
			unfit = append(unfit, node)
		}
	}
	return unfit
}
