package simulate

import (
	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
)

// CannotRun returns why a pod would fail to start on a node, whoever put it there: the objections of
// ImagePlatform and WasmShim that are facts about the two. It needs no cycle, and so costs little.
func (s *Simulator) CannotRun(pod *v1.Pod, images image.Images, node *v1.Node) []string {
	var reasons []string
	if unrunnable := images.Unrunnable(); unrunnable != nil {
		return []string{reason.Message(unrunnable)}
	}
	if kind := platform.NodeOf(node); !images.AdmittedBy(kind) {
		return []string{"it " + images.Refusals(kind)[0].Words().OfOne()}
	}
	for _, img := range images {
		if kind := platform.NodeOf(node); img.Known() && !img.Fits(kind) {
			reasons = append(reasons, "it is "+kind.String()+", but "+img.BuiltFor())
		}
	}
	if need, _ := s.Checks(pod).Shim(pod, images); need != nil {
		if refusal := need.Refusal(node); refusal != nil {
			reasons = append(reasons, reason.Message(refusal))
		}
	}
	return reasons
}

// Unfit returns those of the nodes on which the pod would fail to start.
func (s *Simulator) Unfit(pod *v1.Pod, images image.Images, nodes []fwk.NodeInfo) []fwk.NodeInfo {
	need, _ := s.Checks(pod).Shim(pod, images)
	verdicts := map[platform.Node]bool{}
	var unfit []fwk.NodeInfo
	for _, node := range nodes {
		kind := platform.NodeOf(node.Node())
		fails, ok := verdicts[kind]
		if !ok || need != nil { // A shim is a matter of more than the platform.
			fails = len(s.CannotRun(pod, images, node.Node())) > 0
			verdicts[kind] = fails
		}
		if fails {
			unfit = append(unfit, node)
		}
	}
	return unfit
}
