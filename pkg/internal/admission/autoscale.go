package admission

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/weightedspread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

// autoscale serves a namespace that says that an autoscaler buys its nodes, whichever scheduler its pods name.
func (s *server) autoscale(ctx context.Context, c *change) {
	if pod := s.toShow(ctx, c); pod != nil {
		s.constrain(ctx, c, forAutoscalers)
		s.gate(ctx, c, pod)
	}
}

// autodetect serves Berth's own pods in every other namespace. They are constrained in any case, since an autoscaler
// may have gone unnoticed, and gated only if one was found and a rule splits them.
func (s *server) autodetect(ctx context.Context, c *change) {
	if !s.Config.Serves(c.PodSpec.SchedulerName) {
		return
	}
	pod := s.toShow(ctx, c)
	if pod == nil {
		return
	}
	found, namespace := s.autoscalers(), ptr.Deref(s.cluster.namespace(ctx, pod.Namespace), v1.Namespace{}).Labels
	switch {
	case namespace[apis.LabelConstrain] == enabled || namespace[jeopardyLabel] == enabled: // Their routes have done it, each in its way.
	case found.Karpenter:
		s.constrain(ctx, c, forAutoscalers)
	case found.Any():
		s.constrain(ctx, c, asAffinity)
	default:
		// What nodes have shown expires, and a pod's terms do not. With nobody to buy another platform, it is left to the scheduler.
		uninformed := *s
		uninformed.evidence = nil
		uninformed.constrain(ctx, c, asAffinity)
	}
	// A caller that may be anyone learns nothing of policies.
	if found.Any() && (!c.fromAPIServer || s.ruleFor(ctx, pod, namespace) != nil) {
		s.gate(ctx, c, pod)
	}
}

// toShow returns the request's pod, if that is new and has not opted out.
func (s *server) toShow(ctx context.Context, c *change) *v1.Pod {
	pod, ok := c.Object.(*v1.Pod)
	if !ok || workload.IsMirror(pod) || workload.IsDaemon(pod) {
		return nil
	}
	if c.old != nil {
		c.keepHome()
		return nil
	}
	// A second call finds the gate of the first, and a copy of a pod has the original's home.
	home.Strip(pod)
	if s.cluster.optedOut(ctx, c.Workload, apis.LabelAutoscale) {
		return nil
	}
	return pod
}

// gate holds a pod of Berth's until the leader has given it a home.
func (s *server) gate(ctx context.Context, c *change, pod *v1.Pod) {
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
		if pod, ok := c.old.Object.(*v1.Pod); ok && equality.Semantic.DeepEqual(preferredTerms(&home.Stripped(pod).Spec), preferredTerms(c.PodSpec)) {
			c.PodSpec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution = preferredTerms(&pod.Spec)
		}
	}
}

func preferredTerms(spec *v1.PodSpec) []v1.PreferredSchedulingTerm {
	return ptr.Deref(ptr.Deref(spec.Affinity, v1.Affinity{}).NodeAffinity, v1.NodeAffinity{}).PreferredDuringSchedulingIgnoredDuringExecution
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
