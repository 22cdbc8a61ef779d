package simulate

import (
	"fmt"
	"iter"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/controller"
	"k8s.io/kubernetes/pkg/controller/daemon"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// Expansion stands in for a workload's controllers.
type Expansion struct {
	workload.Workload
	// Model is an admitted pod that all the others are like, and Refusal why admission would not let it in.
	Model   *v1.Pod
	Refusal error
	// Created holds what the controllers would make on the way: a Deployment's ReplicaSet.
	Created []runtime.Object
}

// Expand returns a workload's expansion. The workload must have a UID.
func (a *Admission) Expand(w workload.Workload) *Expansion {
	e := &Expansion{Workload: w, Model: w.Pod()}
	model := e.Model
	model.Name, model.UID = w.GetName(), uuid.NewUUID()
	ownedBy := func(owner metav1.Object, apiVersion, kind string) []metav1.OwnerReference {
		return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: owner.GetName(), UID: owner.GetUID(), Controller: ptr.To(true)}}
	}
	switch o := w.Object.(type) {
	case *v1.Pod:
		model.OwnerReferences = o.OwnerReferences
	case *appsv1.Deployment:
		hash := controller.ComputeHash(&o.Spec.Template, nil)
		revision := labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: hash}
		set := &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name + "-" + hash, UID: uuid.NewUUID(), OwnerReferences: ownedBy(o, "apps/v1", w.Kind)},
			Spec:       appsv1.ReplicaSetSpec{Replicas: o.Spec.Replicas, Selector: o.Spec.Selector.DeepCopy(), Template: o.Spec.Template},
		}
		set.Spec.Selector.MatchLabels = labels.Merge(set.Spec.Selector.MatchLabels, revision)
		e.Created = append(e.Created, set)
		model.Labels, model.OwnerReferences = labels.Merge(model.Labels, revision), ownedBy(set, "apps/v1", workload.ReplicaSet)
	case *batchv1.Job, *batchv1.CronJob:
		model.Labels = labels.Merge(model.Labels, labels.Set{"job-name": w.GetName(), batchv1.JobNameLabel: w.GetName()})
		model.OwnerReferences = ownedBy(w, "batch/v1", workload.Job)
	case *appsv1.DaemonSet:
		daemonutil.AddOrUpdateDaemonPodTolerations(&model.Spec)
		model.OwnerReferences = ownedBy(w, "apps/v1", w.Kind)
	default:
		model.OwnerReferences = ownedBy(w, "apps/v1", w.Kind)
	}
	e.Refusal = a.Admit(model)
	return e
}

// Pods yields the workload's pods. They share what they do not differ in with the model.
func (e *Expansion) Pods(logger klog.Logger, nodes []*v1.Node) iter.Seq[*v1.Pod] {
	named := func(name string) *v1.Pod {
		pod := *e.Model
		pod.Name, pod.UID = name, uuid.NewUUID()
		return &pod
	}
	return func(yield func(*v1.Pod) bool) {
		if set, ok := e.Object.(*appsv1.DaemonSet); ok {
			for _, node := range nodes {
				if should, _ := daemon.NodeShouldRunDaemonPod(logger, node, set); !should {
					continue
				}
				pod := named(set.Name + "-" + node.Name)
				pod.Spec.Affinity = daemonutil.ReplaceDaemonSetPodNodeNameNodeAffinity(pod.Spec.Affinity.DeepCopy(), node.Name)
				if !yield(pod) {
					return
				}
			}
			return
		}
		for i := range e.Replicas {
			pod := named(fmt.Sprintf("%s-%d", e.GetName(), i))
			switch o := e.Object.(type) {
			case *v1.Pod:
				pod.Name = o.Name
			case *appsv1.StatefulSet:
				ordinal := strconv.Itoa(i + int(ptr.Deref(o.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start))
				pod.Name = o.Name + "-" + ordinal
				pod.Labels = labels.Merge(pod.Labels, labels.Set{appsv1.StatefulSetPodNameLabel: pod.Name, appsv1.PodIndexLabel: ordinal})
				workload.MountClaims(pod, o)
			}
			if !yield(pod) {
				return
			}
		}
	}
}
