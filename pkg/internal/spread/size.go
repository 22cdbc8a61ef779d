package spread

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// kinIndex gathers the pods of each ReplicaSet and StatefulSet, and each namespace's other pods. Unlike a group,
// that depends on the pod alone.
const kinIndex = "berth.dev/kin"

func kinOf(pod *v1.Pod) (string, bool) {
	if ref := metav1.GetControllerOfNoCopy(pod); isReplicaGroup(ref) {
		return pod.Namespace + "/" + string(ref.UID), IsCounted(pod)
	}
	return pod.Namespace, IsCounted(pod) && !neverSplit(pod)
}

func (r *Resolver) kin(name string) []*v1.Pod {
	pods, _ := r.pods.GetIndexer().ByIndex(kinIndex, name) // It fails only if there is no such index.
	return watch.Typed[*v1.Pod](pods)
}

// Size returns how many pods the group of a pod is heading for: the larger of its live and Pending
// pods and its workload's replicas. In a pool every workload counts with its replicas.
func (r *Resolver) Size(g *Group, pod *v1.Pod) int {
	switch {
	case g.Key.Pool:
		replicas, _ := r.PoolOf(g, pod)
		return max(replicas+r.countLoose(g.Key, pod), 1)
	case !isReplicaGroup(metav1.GetControllerOfNoCopy(pod)):
		return max(r.countLoose(g.Key, pod), 1)
	}
	name, _ := kinOf(pod)
	return max(len(r.kin(name)), g.Workload.Replicas, 1)
}

// looseIndex holds the pods of no ReplicaSet or StatefulSet. It is nil if the informer has stopped.
type looseIndex struct {
	*Index
	cache.ResourceEventHandlerRegistration
}

// indexLoose is called on first use, since only strict splits and spills ask for a size.
func (r *Resolver) indexLoose() *looseIndex {
	index := NewIndex(r)
	loose := func(pod *v1.Pod) *v1.Pod {
		if pod == nil || isReplicaGroup(ControllerOf(pod)) {
			return nil
		}
		return pod
	}
	registration, err := r.pods.AddEventHandler(watch.Everything(func(before, after *v1.Pod) { index.Update(loose(before), loose(after)) }))
	if err != nil {
		return nil
	}
	return &looseIndex{index, registration}
}

// countLoose counts a group's pods that belong to no ReplicaSet or StatefulSet. The index hears of pods in order, and
// a moment late. So it is trusted once it has the pod that asks, and otherwise the namespace is searched.
func (r *Resolver) countLoose(key GroupKey, asking *v1.Pod) int {
	if index := r.loose(); index != nil && index.HasSynced() {
		if n, has := index.count(key, asking.UID); has || isReplicaGroup(ControllerOf(asking)) {
			return n
		}
	}
	n := 0
	// A Job's pods follow one rule, which is found once for them all.
	byController := map[types.UID]*Group{}
	for _, pod := range r.kin(key.Namespace) {
		controller := ptr.Deref(metav1.GetControllerOfNoCopy(pod), metav1.OwnerReference{}).UID
		if key.UID != "" && controller != key.UID {
			continue
		}
		g, found := byController[controller]
		if !found || controller == "" || g == nil || g.Rule.GroupBy != "" {
			g, _ = r.GroupOf(pod)
			byController[controller] = g
		}
		if g != nil && g.Key == key {
			n++
		}
	}
	return n
}

// PendingReplicas returns those pods of a pod's ReplicaSet that have no node. A pod of anything else has none.
func (r *Resolver) PendingReplicas(pod *v1.Pod) []*v1.Pod {
	if !isApps(metav1.GetControllerOfNoCopy(pod), workload.ReplicaSet) {
		return nil
	}
	name, _ := kinOf(pod)
	return slices.DeleteFunc(r.kin(name), func(peer *v1.Pod) bool { return peer.Spec.NodeName != "" })
}
