package kubelet

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// conditionFailure tells the demo and the tests why a pod fails. Berth does not know it, and has only the fields that real kubelets fill.
const conditionFailure v1.PodConditionType = "sandbox.berth.dev/Failure"

// Failure returns why a pod fails on its node, or "".
func Failure(pod *v1.Pod) string {
	if i := indexOf(pod, conditionFailure); i >= 0 {
		return pod.Status.Conditions[i].Message
	}
	return ""
}

func indexOf(pod *v1.Pod, condition v1.PodConditionType) int {
	return slices.IndexFunc(pod.Status.Conditions, func(c v1.PodCondition) bool { return c.Type == condition })
}

// report fills in a pod's status, as kubelet 1.34 does over containerd 2 and runc 1.4. test/node shows the originals.
func report(pod *v1.Pod, start func(*v1.Container) result) {
	status, problem, blocked := &pod.Status, "", false
	each := func(containers []v1.Container, last []v1.ContainerStatus, init bool) (next []v1.ContainerStatus) {
		for i := range containers {
			c := &containers[i]
			s := v1.ContainerStatus{Name: c.Name, Image: c.Image, Resources: &v1.ResourceRequirements{}} // Without those the API server refuses a resize.
			if blocked {
				s.State.Waiting = &v1.ContainerStateWaiting{Reason: "PodInitializing"}
			} else {
				own := start(c)
				if i < len(last) {
					s.ImageID, s.State, s.LastTerminationState = last[i].ImageID, last[i].State, last[i].LastTerminationState
				}
				own.describe(pod, &s, init && c.RestartPolicy == nil)
				problem, blocked = cmp.Or(problem, own.problem), init && own.problem != ""
			}
			next = append(next, s)
		}
		return next
	}
	status.InitContainerStatuses = each(pod.Spec.InitContainers, status.InitContainerStatuses, true)
	status.ContainerStatuses = each(pod.Spec.Containers, status.ContainerStatuses, false)
	switch ended := problem == ExecFormat || problem == exited; {
	case problem == WrongOS:
		status.Phase, status.Reason, status.InitContainerStatuses, status.ContainerStatuses = v1.PodFailed, "PodOSNotSupported", nil, nil
	case ended && pod.Spec.RestartPolicy == v1.RestartPolicyNever:
		status.Phase = v1.PodFailed
	case problem == "", ended && !blocked:
		status.Phase = v1.PodRunning
	}
	ready := v1.PodCondition{Type: v1.PodReady, Status: v1.ConditionFalse}
	if problem == "" && pod.Annotations[AnnotationReady] != "false" {
		ready.Status = v1.ConditionTrue
	}
	setCondition(pod, ready)
	// A scheduler's word on an earlier try can arrive after the binding.
	setCondition(pod, v1.PodCondition{Type: v1.PodScheduled, Status: v1.ConditionTrue})
	if problem != "" && problem != starting {
		setCondition(pod, v1.PodCondition{Type: conditionFailure, Status: v1.ConditionTrue, Message: problem})
	} else if i := indexOf(pod, conditionFailure); i >= 0 {
		status.Conditions = slices.Delete(status.Conditions, i, i+1)
	}
}

func setCondition(pod *v1.Pod, condition v1.PodCondition) {
	condition.LastTransitionTime = metav1.Now()
	if i := indexOf(pod, condition.Type); i < 0 {
		pod.Status.Conditions = append(pod.Status.Conditions, condition)
	} else if has := &pod.Status.Conditions[i]; has.Status != condition.Status || has.Message != condition.Message {
		*has = condition
	}
}

// describe brings a container's status up to date. It keeps the times of one that has not changed.
func (r result) describe(pod *v1.Pod, s *v1.ContainerStatus, completes bool) {
	now, last, lastEnded := metav1.Now(), s.State, s.LastTerminationState.Terminated
	s.ImageID, s.State, s.LastTerminationState = cmp.Or(r.imageID, s.ImageID), v1.ContainerState{}, v1.ContainerState{}
	wait := func(reason, format, subject string) {
		s.State.Waiting = &v1.ContainerStateWaiting{Reason: reason, Message: fmt.Sprintf(format, subject)}
	}
	const backOff, pull = "back-off 10s restarting failed container=%s", "rpc error: code = NotFound desc = failed to pull and unpack image %q: "
	switch r.problem {
	case "":
		if s.Ready = completes || pod.Annotations[AnnotationReady] != "false"; completes {
			s.State.Terminated = cmp.Or(last.Terminated, &v1.ContainerStateTerminated{Reason: "Completed", StartedAt: now, FinishedAt: now})
		} else {
			s.State.Running = cmp.Or(last.Running, &v1.ContainerStateRunning{StartedAt: now})
		}
	case ExecFormat, exited:
		// The cause is only in the log.
		ended := cmp.Or(lastEnded, &v1.ContainerStateTerminated{Reason: "Error", ExitCode: 255, StartedAt: now, FinishedAt: now})
		if pod.Spec.RestartPolicy == v1.RestartPolicyNever {
			s.State.Terminated = ended
			break
		}
		s.LastTerminationState.Terminated, s.RestartCount = ended, 1
		wait("CrashLoopBackOff", backOff, s.Name)
	case crashed:
		wait("CrashLoopBackOff", backOff, s.Name)
	case NoMatch:
		wait("ErrImagePull", pull+"no match for platform in manifest: not found", s.Image)
	case NoImage, pullFailed:
		wait("ErrImagePull", pull+r.problem, s.Image)
	default:
		s.State.Waiting = &v1.ContainerStateWaiting{Reason: "ContainerCreating"}
	}
}
