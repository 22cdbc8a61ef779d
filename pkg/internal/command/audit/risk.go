package audit

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/admission"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
)

// bare returns a family's next pod without what Berth does to each new one. What it has written into a template stays.
func bare(next *v1.Pod, family *simulate.Family, isBerth func(scheduler string) bool) *v1.Pod {
	pod := home.Stripped(next).DeepCopy()
	spread.Admission{}.Tolerate(pod)
	view, _ := workload.Of(pod)
	admission.Strip(view)
	if family.Kind == workload.Pod { // Its controller's template is unknown.
		return pod
	}
	template := family.PodSpec
	if family.PodMeta.Annotations[apis.AnnotationConstrained] != "" {
		workload.SetRequiredTerms(&pod.Spec, workload.RequiredTerms(template))
		pod.Spec.NodeSelector, pod.Spec.Tolerations = labels.Merge(pod.Spec.NodeSelector, template.NodeSelector), append(pod.Spec.Tolerations, template.Tolerations...)
	}
	if isBerth(pod.Spec.SchedulerName) && template.SchedulerName == v1.DefaultSchedulerName {
		pod.Spec.SchedulerName = template.SchedulerName
	}
	return pod
}

// examine says whether the next pod could land on one of a platform's unfit nodes, now or once Berth is gone.
func (rev *revision) examine(logger klog.Logger, sim *simulate.Simulator, images image.Images, name string, unfit []fwk.NodeInfo) {
	pod, steering := rev.bare, steeringOf(logger, rev.bare)
	// Berth puts no pod there. But it has no say over nodeName, nor over which nodes a DaemonSet makes pods for.
	guarded := (rev.adopted || sim.Config.Serves(pod.Spec.SchedulerName)) && pod.Spec.NodeName == "" && !workload.IsDaemon(pod)
	leftOpen := images.Constraint()
	switch {
	case !anyNode(unfit, steering.open):
	case !guarded && anyNode(unfit, func(node *v1.Node) bool { return (!rev.constrained || leftOpen(node)) && steering.open(node) }):
		rev.of.AtRiskOn = append(rev.of.AtRiskOn, name)
	default:
		rev.of.AtRiskWithoutBerth = append(rev.of.AtRiskWithoutBerth, name)
	}
}

// steering is what keeps any scheduler's pod off a node, however empty that is.
type steering struct {
	logger   klog.Logger
	pod      *v1.Pod
	affinity nodeaffinity.RequiredNodeAffinity
}

func steeringOf(logger klog.Logger, pod *v1.Pod) steering {
	return steering{logger, pod, nodeaffinity.GetRequiredNodeAffinity(pod)}
}

func (s steering) selects(node *v1.Node) bool {
	matches, _ := s.affinity.Match(node)
	return matches && (s.pod.Spec.NodeName == "" || s.pod.Spec.NodeName == node.Name)
}

// open also counts taints, but not for a pod that has its node, which passes no scheduler.
func (s steering) open(node *v1.Node) bool {
	return s.selects(node) && (s.pod.Spec.NodeName != "" || len(upstream.Untolerated(s.logger, s.pod, node)) == 0)
}

func anyNode(nodes []fwk.NodeInfo, test func(*v1.Node) bool) bool {
	return slices.ContainsFunc(nodes, func(node fwk.NodeInfo) bool { return test(node.Node()) })
}
