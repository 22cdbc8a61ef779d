// Package workload gives Pods and the kinds that make them one shape.
package workload

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
)

// The kinds of workload.
const (
	Pod         = "Pod"
	Deployment  = "Deployment"
	ReplicaSet  = "ReplicaSet"
	StatefulSet = "StatefulSet"
	DaemonSet   = "DaemonSet"
	Job         = "Job"
	CronJob     = "CronJob"
)

// Object is any Kubernetes object.
type Object interface {
	metav1.Object
	runtime.Object
}

// Workload is a view of an object. PodMeta and PodSpec point into it.
type Workload struct {
	Object
	Kind    string
	PodMeta *metav1.ObjectMeta
	PodSpec *v1.PodSpec
	// Path leads to the template, and is nil for a Pod.
	Path *field.Path
	// Replicas is how many pods run at once. It is 0 for a DaemonSet, whose nodes decide.
	Replicas int
	Selector *metav1.LabelSelector
}

// Of returns the view of an object, or false if it is no workload.
func Of(obj runtime.Object) (Workload, bool) {
	view := func(obj Object, kind string, template *v1.PodTemplateSpec, replicas int32, selector *metav1.LabelSelector) (Workload, bool) {
		path := field.NewPath("spec", "template")
		if _, ok := obj.(*batchv1.CronJob); ok {
			path = field.NewPath("spec", "jobTemplate", "spec", "template")
		}
		return Workload{obj, kind, &template.ObjectMeta, &template.Spec, path, int(replicas), selector}, true
	}
	switch o := obj.(type) {
	case *v1.Pod:
		return Workload{Object: o, Kind: Pod, PodMeta: &o.ObjectMeta, PodSpec: &o.Spec, Replicas: 1}, true
	case *appsv1.Deployment:
		return view(o, Deployment, &o.Spec.Template, ptr.Deref(o.Spec.Replicas, 1), o.Spec.Selector)
	case *appsv1.ReplicaSet:
		return view(o, ReplicaSet, &o.Spec.Template, ptr.Deref(o.Spec.Replicas, 1), o.Spec.Selector)
	case *appsv1.StatefulSet:
		return view(o, StatefulSet, &o.Spec.Template, ptr.Deref(o.Spec.Replicas, 1), o.Spec.Selector)
	case *appsv1.DaemonSet:
		return view(o, DaemonSet, &o.Spec.Template, 0, o.Spec.Selector)
	case *batchv1.Job:
		return view(o, Job, &o.Spec.Template, parallelism(&o.Spec), nil)
	case *batchv1.CronJob:
		return view(o, CronJob, &o.Spec.JobTemplate.Spec.Template, parallelism(&o.Spec.JobTemplate.Spec), nil)
	case *Templated:
		w, _ := view(o, o.Kind, &o.Template, o.Replicas, nil)
		if w.OnEveryNode() {
			w.Replicas = 0
		}
		return w, true
	}
	return Workload{}, false
}

// ReplicasField returns spec.replicas of the kinds that have it, or nil.
func ReplicasField(obj runtime.Object) *int32 {
	switch o := obj.(type) {
	case *appsv1.Deployment:
		return o.Spec.Replicas
	case *appsv1.ReplicaSet:
		return o.Spec.Replicas
	case *appsv1.StatefulSet:
		return o.Spec.Replicas
	case *Templated:
		return &o.Replicas
	}
	return nil
}

func parallelism(job *batchv1.JobSpec) int32 {
	n := ptr.Deref(job.Parallelism, 1)
	return min(n, ptr.Deref(job.Completions, n))
}

// String returns the workload as kubectl names it.
func (w Workload) String() string {
	return w.Kind + "/" + w.GetName()
}

// Pod returns a new pod with the template's content, and no name or owner.
func (w Workload) Pod() *v1.Pod {
	meta := w.PodMeta.DeepCopy()
	return &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.GetNamespace(), Labels: meta.Labels, Annotations: meta.Annotations},
		Spec:       *w.PodSpec.DeepCopy(),
	}
}

// IsMirror reports whether a pod stands for a static pod, which a kubelet runs from a file.
func IsMirror(pod metav1.Object) bool {
	_, mirror := pod.GetAnnotations()[v1.MirrorPodAnnotationKey]
	return mirror
}

// IsDaemon reports whether a pod belongs to a DaemonSet.
func IsDaemon(pod metav1.Object) bool {
	ref := metav1.GetControllerOfNoCopy(pod)
	return ref != nil && ref.Kind == DaemonSet
}

// OwnerOf returns the workload behind a pod's controller. A Deployment is told by its ReplicaSet's name, so that nobody need read those.
func OwnerOf(pod *v1.Pod, controller *metav1.OwnerReference) (kind, name string) {
	for _, label := range []string{appsv1.DefaultDeploymentUniqueLabelKey, apis.LabelMoving} {
		if name, ok := strings.CutSuffix(controller.Name, "-"+pod.Labels[label]); ok && controller.Kind == ReplicaSet {
			return Deployment, name
		}
	}
	return controller.Kind, controller.Name
}

// Finished reports whether a pod has run to its end.
func Finished(pod *v1.Pod) bool {
	return pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed
}

// MountClaims gives a StatefulSet's pod, which must have its name, the volumes of its claim templates.
func MountClaims(pod *v1.Pod, set *appsv1.StatefulSet) {
	volumes := slices.Clone(pod.Spec.Volumes)
	for i := range set.Spec.VolumeClaimTemplates {
		name := set.Spec.VolumeClaimTemplates[i].Name
		volumes = append(slices.DeleteFunc(volumes, func(v v1.Volume) bool { return v.Name == name }), v1.Volume{
			Name:         name,
			VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: name + "-" + pod.Name}},
		})
	}
	pod.Spec.Volumes = volumes
}
