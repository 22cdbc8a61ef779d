package admission

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/weightedspread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

// autoscale constrains a new pod to its platforms, and gates one of Berth's until the leader has given it a home.
func (s *server) autoscale(ctx context.Context, c *change) {
	pod, ok := c.Object.(*v1.Pod)
	if !ok || workload.IsMirror(pod) || workload.IsDaemon(pod) {
		return
	}
	if c.old != nil {
		c.keepHome()
		return
	}
	// A second call finds the gate of the first, and a copy of a pod has the original's home.
	home.Strip(pod)
	if s.cluster.optedOut(ctx, c.Workload, apis.LabelAutoscale) {
		return
	}
	s.constrain(ctx, c, forAutoscalers)
	if pod.Spec.NodeName != "" || !s.splits(pod.Spec.SchedulerName) {
		return
	}
	if !s.hasLeader(ctx) || s.cluster.isHeld(ctx, s.Namespace) {
		c.warn("the scheduler has no leader, or is about to be removed, so the pod is not gated and autoscalers will not see its split")
		return
	}
	home.Gate(pod)
}

// splits reports whether a profile has WeightedSpread, without which there may be nobody to lift a gate.
func (s *server) splits(schedulerName string) bool {
	return s.Config.Serves(schedulerName) && slices.ContainsFunc(s.Config.Profile(schedulerName).Plugins.MultiPoint.Enabled,
		func(plugin schedconfig.Plugin) bool { return plugin.Name == weightedspread.Name })
}

// keepHome lets the file of a pod be applied again, which would otherwise change its terms and be refused.
func (c *change) keepHome() {
	stored := workload.RequiredTerms(c.old.PodSpec)
	old, _ := workload.Of(c.old.DeepCopyObject())
	workload.SetRequiredTerms(old.PodSpec, home.Undouble(stored))
	was, _ := usersTemplate(old, "")
	if equality.Semantic.DeepEqual(workload.RequiredTerms(&was.Spec), workload.RequiredTerms(c.PodSpec)) && len(stored) > 0 {
		workload.SetRequiredTerms(c.PodSpec, stored)
	}
}

// aroundGate lets another route work on a pod that is already gated as on one that is not.
func aroundGate(inner route) route {
	return func(ctx context.Context, c *change) {
		if pod, ok := c.Object.(*v1.Pod); ok && c.old == nil && home.IsGated(pod) {
			home.Strip(pod)
			defer home.Gate(pod)
		}
		inner(ctx, c)
	}
}
