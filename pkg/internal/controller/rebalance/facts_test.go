package rebalance

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
)

func TestEveryImageThatMayBePulledIsRevalidated(t *testing.T) {
	pod := func(policy v1.PullPolicy) *v1.Pod {
		return &v1.Pod{Spec: v1.PodSpec{
			InitContainers: []v1.Container{{ImagePullPolicy: policy}},
			Containers:     []v1.Container{{ImagePullPolicy: policy}},
			Volumes:        []v1.Volume{{Name: "scratch"}, {VolumeSource: v1.VolumeSource{Image: &v1.ImageVolumeSource{PullPolicy: policy}}}},
		}}
	}
	for policy, want := range map[v1.PullPolicy]v1.PullPolicy{"": v1.PullAlways, v1.PullIfNotPresent: v1.PullAlways, v1.PullNever: v1.PullNever} {
		got := pod(policy)
		pullAlways(got)
		if diff := cmp.Diff(pod(want), got); diff != "" {
			t.Errorf("%q (-want +got):\n%s", policy, diff)
		}
	}
}
