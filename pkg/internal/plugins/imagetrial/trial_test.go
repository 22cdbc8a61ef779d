package imagetrial

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
)

func TestATrialOverTime(t *testing.T) {
	began := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	pulling := v1.ContainerState{Waiting: &v1.ContainerStateWaiting{Reason: "ContainerCreating"}}
	unready := v1.ContainerState{Running: &v1.ContainerStateRunning{StartedAt: metav1.NewTime(began)}}
	exited := v1.ContainerState{Terminated: &v1.ContainerStateTerminated{Reason: "Error", ExitCode: 255}}
	for name, tc := range map[string]struct {
		state       v1.ContainerState
		phase       v1.PodPhase
		standing    evidence.Standing
		firstChoice bool
		after       time.Duration
		want        outcome
	}{
		"a slow pull":                    {state: pulling, after: holdTimeout - 1, want: undecided},
		"one that takes too long":        {state: pulling, after: holdTimeout, want: overdue},
		"on a Job's first choice":        {state: pulling, firstChoice: true, after: holdTimeout, want: passed},
		"one that never ends":            {state: pulling, after: trialTimeout, want: abandoned},
		"another workload proves it":     {state: pulling, standing: evidence.Runs, want: passed},
		"another workload fails":         {state: pulling, standing: evidence.Closed, want: refused},
		"just started":                   {state: unready, after: time.Second, want: undecided},
		"running, and waiting for peers": {state: unready, after: evidence.Steady, want: passed},
		"an exit that is being read":     {state: exited, after: diagnosisTimeout - 1, want: undecided},
		"an ordinary crash":              {state: exited, after: diagnosisTimeout, want: passed},
		"a Job's, that cannot be read":   {state: exited, phase: v1.PodFailed, standing: evidence.Suspected, want: abandoned},
	} {
		trial := &trial{since: began, kind: platform.NodeFor(platform.New("linux", "arm64", "", "")), firstChoice: tc.firstChoice}
		pod := &v1.Pod{
			Spec:   v1.PodSpec{Containers: []v1.Container{{Name: "main"}}},
			Status: v1.PodStatus{Phase: tc.phase, ContainerStatuses: []v1.ContainerStatus{{Name: "main", State: tc.state}}},
		}
		images := image.Images{{Source: image.Unknown, Platforms: platform.Of(), Evidence: evidence.Findings{{Platform: "linux/arm64", Standing: tc.standing}}}}
		trial.judge(pod, images, began)
		if got := trial.judge(pod, images, began.Add(tc.after)); got != tc.want {
			t.Errorf("%s: got %d, want %d", name, got, tc.want)
		}
	}
}
