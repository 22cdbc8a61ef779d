package admission

import (
	"context"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// Schedules reports whether the installed webhook is asked to hand a workload's pods to Berth, given its namespace's labels.
func Schedules(namespace map[string]string, w workload.Workload) bool {
	return namespace[apis.LabelSchedule] == enabled && w.PodSpec.SchedulerName == v1.DefaultSchedulerName &&
		w.Kind != workload.DaemonSet && !disables(w, apis.LabelSchedule)
}

// schedule hands a new pod of the default scheduler to Berth, and gives one of Berth's the tolerations of its rule.
func (s *server) schedule(ctx context.Context, c *change) {
	spec := c.PodSpec
	// A file that spells out the default scheduler would be refused when it is applied again.
	if c.Kind == workload.Pod && c.old != nil && spec.SchedulerName == v1.DefaultSchedulerName && s.Config.Serves(c.old.PodSpec.SchedulerName) {
		spec.SchedulerName = c.old.PodSpec.SchedulerName
	}
	pod, isPod := c.Object.(*v1.Pod)
	if isPod && c.old != nil {
		keepTolerations(c.old.Object.(*v1.Pod), pod)
	}
	if !isPod || c.old != nil || spec.NodeName != "" || workload.IsMirror(c) || workload.IsDaemon(c) {
		return
	}
	stock := spec.SchedulerName == "" || spec.SchedulerName == v1.DefaultSchedulerName
	if (!stock && !s.Config.Serves(spec.SchedulerName)) || s.cluster.optedOut(ctx, c.Workload, apis.LabelSchedule) {
		return
	}
	// The name cannot be changed later, so a pod given to a scheduler that is down would be stranded.
	if stock && !s.hasLeader(ctx) {
		c.warn("the scheduler has no leader, so the pod keeps %s", v1.DefaultSchedulerName)
		return
	}
	if stock {
		spec.SchedulerName = s.Config.Profile(apis.SchedulerName).SchedulerName
	}
	s.tolerate(ctx, c, pod)
}

// hasLeader is always true where there is no election, and so no lease to tell.
func (s *server) hasLeader(ctx context.Context) bool {
	election := s.Config.LeaderElection
	return !election.LeaderElect || s.cluster.leaseIsHeld(ctx, election.ResourceNamespace, election.ResourceName)
}

// answerProbe tells the rebalancer, which dry-runs a PodMove, that the replacement of a default scheduler's pod would come to Berth.
func (s *server) answerProbe(ctx context.Context, response *admissionv1.AdmissionResponse) *admissionv1.AdmissionResponse {
	if s.hasLeader(ctx) {
		response.PatchType = ptr.To(admissionv1.PatchTypeJSONPatch)
		response.Patch = fmt.Appendf(nil, `[{"op": "add", "path": "/metadata/annotations", "value": {%q: "true"}}]`, apis.AnnotationHandsOver)
	}
	return response
}
