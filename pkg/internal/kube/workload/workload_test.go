package workload_test

import (
	"fmt"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestOf(t *testing.T) {
	nightly := f.With(&batchv1.CronJob{}, "metadata: {namespace: default, name: w}")
	nightly.Spec.JobTemplate.Spec = f.Job("w", 4, f.Multi).Spec
	// Each is written as its name, how many pods run at once, the path to its spec, and whether it can be scaled.
	for want, obj := range map[string]runtime.Object{
		"Pod/w 1 spec false":                                    f.Pod("w", f.Multi),
		"Deployment/w 3 spec.template.spec true":                f.Deployment("w", 3, f.Multi),
		"Deployment/w 1 spec.template.spec false":               f.With(f.Deployment("w", 3, f.Multi), "spec: {replicas: null}"),
		"ReplicaSet/w 2 spec.template.spec true":                f.ReplicaSet("w", 2, f.Multi),
		"StatefulSet/w 0 spec.template.spec true":               f.StatefulSet("w", 0, f.Multi),
		"DaemonSet/w 0 spec.template.spec false":                f.DaemonSet("w", f.Multi),
		"Job/w 2 spec.template.spec false":                      f.With(f.Job("w", 5, f.Multi), "spec: {completions: 2}"),
		"CronJob/w 4 spec.jobTemplate.spec.template.spec false": nightly,
	} {
		w, _ := workload.Of(obj)
		if got := fmt.Sprintf("%s %d %s %t", w, w.Replicas, w.Path.Child("spec"), workload.ReplicasField(obj) != nil); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		pod := w.Pod()
		if pod.Namespace != "default" || pod.Labels["app"] != "w" || pod.Spec.Containers[0].Image != f.Multi {
			t.Errorf("%s makes the pod %v", w, pod)
		}
		pod.Labels["app"], pod.Spec.Containers[0].Image = "changed", "changed"
		if w.PodMeta.Labels["app"] != "w" || w.PodSpec.Containers[0].Image != f.Multi {
			t.Errorf("%s changed with its pod", w)
		}
	}
	if w, ok := workload.Of(f.Node("a1")); ok {
		t.Errorf("a node is the workload %v", w)
	}
}

func TestKindsOfPod(t *testing.T) {
	type kind struct{ mirror, daemon, finished bool }
	for patch, want := range map[string]kind{
		"status: {phase: Running}":                  {},
		f.OwnedBy("apps/v1", "ReplicaSet", "web"):   {},
		f.Annotation(v1.MirrorPodAnnotationKey, ""): {mirror: true},
		f.OwnedBy("apps/v1", "DaemonSet", "d"):      {daemon: true},
		f.Succeeded:                                 {finished: true},
		"status: {phase: Failed}":                   {finished: true},
	} {
		pod := f.Pod("p", f.Multi, patch)
		if got := (kind{workload.IsMirror(pod), workload.IsDaemon(pod), workload.Finished(pod)}); got != want {
			t.Errorf("%s: got %+v", patch, got)
		}
	}
}

func TestAClaimTemplateReplacesTheVolumeOfItsName(t *testing.T) {
	pod := f.Pod("db-0", f.Multi, "spec: {volumes: [{name: data, emptyDir: {}}, {name: other, emptyDir: {}}]}")
	shared := pod.Spec.Volumes
	workload.MountClaims(pod, f.With(f.StatefulSet("db", 1, f.Multi), "spec: {volumeClaimTemplates: [{metadata: {name: data}}]}"))
	if v := pod.Spec.Volumes; len(v) != 2 || v[0].Name != "other" || v[1].PersistentVolumeClaim.ClaimName != "data-db-0" || shared[0].Name != "data" {
		t.Errorf("got %v, and the template's are now %v", v, shared)
	}
}
