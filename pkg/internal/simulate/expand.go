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
	// Created holds what the controllers would make on the way: the ReplicaSet of a Deployment or a Rollout, the Job of a CronJob.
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
	throughReplicaSet := func(apiVersion, hashLabel string, template *v1.PodTemplateSpec, selector *metav1.LabelSelector) {
		hash := controller.ComputeHash(template, nil)
		revision := labels.Set{hashLabel: hash}
		set := &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: w.GetNamespace(), Name: w.GetName() + "-" + hash, UID: uuid.NewUUID(), OwnerReferences: ownedBy(w, apiVersion, w.Kind)},
			Spec:       appsv1.ReplicaSetSpec{Replicas: workload.ReplicasField(w.Object), Selector: selector.DeepCopy(), Template: *template},
		}
		if w.IsTemplated() { // A Deployment of the same name may have lent it the same template.
			set.Name += "-rollout"
		}
		set.Spec.Selector.MatchLabels = labels.Merge(set.Spec.Selector.MatchLabels, revision)
		e.Created = append(e.Created, set)
		model.Labels, model.OwnerReferences = labels.Merge(model.Labels, revision), ownedBy(set, "apps/v1", workload.ReplicaSet)
	}
	switch o := w.Object.(type) {
	case *v1.Pod:
		model.OwnerReferences = o.OwnerReferences
	case *appsv1.Deployment:
		throughReplicaSet("apps/v1", appsv1.DefaultDeploymentUniqueLabelKey, &o.Spec.Template, o.Spec.Selector)
	case *workload.Templated:
		model.OwnerReferences = ownedBy(w, o.APIVersion, w.Kind)
		if o.IsRollout() {
			throughReplicaSet(o.APIVersion, "rollouts-pod-template-hash", &o.Template, &metav1.LabelSelector{MatchLabels: o.Template.Labels})
		} else if w.OnEveryNode() {
			daemonutil.AddOrUpdateDaemonPodTolerations(&model.Spec)
		}
	case *batchv1.Job, *batchv1.CronJob:
		model.Labels = labels.Merge(model.Labels, labels.Set{"job-name": w.GetName(), batchv1.JobNameLabel: w.GetName()})
		model.OwnerReferences = ownedBy(w, "batch/v1", workload.Job)
		if w.Kind == workload.CronJob {
			job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{
				Namespace: w.GetNamespace(), Name: w.GetName() + "-next", UID: uuid.NewUUID(), OwnerReferences: ownedBy(w, "batch/v1", w.Kind),
			}}
			e.Created, model.OwnerReferences = append(e.Created, job), ownedBy(job, "batch/v1", workload.Job)
		}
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
		if e.OnEveryNode() {
			set := &appsv1.DaemonSet{
				ObjectMeta: metav1.ObjectMeta{Namespace: e.GetNamespace(), Name: e.GetName()},
				Spec:       appsv1.DaemonSetSpec{Template: v1.PodTemplateSpec{ObjectMeta: *e.PodMeta, Spec: *e.PodSpec}},
			}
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
