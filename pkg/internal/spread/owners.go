package spread

import (
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// OwnerReader returns the object that a reference in a namespace is to, or nil.
type OwnerReader func(namespace string, ref *metav1.OwnerReference) metav1.Object

// lineage is what a pod's owners have to say about its rule.
type lineage struct {
	// kind is the top-level owner's, or Pod.
	kind string
	// annotations are the workload's.
	annotations map[string]string
	// incomplete is true if an owner could not be read.
	incomplete bool
}

// maxOwners is a ReplicaSet and its Deployment. It also ends a circle of references.
const maxOwners = 2

// lineageOf follows a pod's controllers through ReplicaSets, Deployments, StatefulSets and Jobs. Any other kind is taken to be the top.
func lineageOf(pod *v1.Pod, read OwnerReader) lineage {
	ref := ControllerOf(pod)
	if ref == nil || ref.Kind == "Node" {
		return lineage{kind: workload.Pod}
	}
	l := lineage{kind: ref.Kind}
	for range maxOwners {
		if !isReplicaGroup(ref) && !isApps(ref, workload.Deployment) && !isJob(ref) {
			break
		}
		owner := read(pod.Namespace, ref)
		if l.incomplete = owner == nil; l.incomplete {
			break
		}
		next := metav1.GetControllerOfNoCopy(owner)
		if !isJob(ref) && (next == nil || ref.Kind != workload.ReplicaSet) {
			l.annotations = owner.GetAnnotations()
		}
		if ref = next; ref != nil {
			l.kind = ref.Kind
		}
	}
	return l
}

func isJob(ref *metav1.OwnerReference) bool {
	return ref != nil && ref.Kind == workload.Job && ref.APIVersion == batchv1.SchemeGroupVersion.String()
}

// cachedOwner is an OwnerReader.
func (r *Resolver) cachedOwner(namespace string, ref *metav1.OwnerReference) metav1.Object {
	var owner metav1.Object
	var err error
	switch ref.Kind {
	case workload.ReplicaSet:
		owner, err = r.replicaSets.ReplicaSets(namespace).Get(ref.Name)
	case workload.Deployment:
		owner, err = r.deployments.Deployments(namespace).Get(ref.Name)
	case workload.StatefulSet:
		owner, err = r.statefulSets.StatefulSets(namespace).Get(ref.Name)
	default:
		owner, err = r.jobs.Jobs(namespace).Get(ref.Name)
	}
	if err != nil || owner.GetUID() != ref.UID {
		return nil
	}
	return owner
}

// trimJob keeps of a Job only who it is and who owns it.
func trimJob(obj any) (any, error) {
	job, ok := obj.(*batchv1.Job)
	if !ok {
		return obj, nil
	}
	return &batchv1.Job{ObjectMeta: metav1.ObjectMeta{
		Namespace: job.Namespace, Name: job.Name, UID: job.UID, ResourceVersion: job.ResourceVersion, OwnerReferences: job.OwnerReferences,
	}}, nil
}
