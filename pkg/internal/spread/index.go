package spread

import (
	"maps"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// Index files pods by group, one change at a time. It is safe for concurrent use.
type Index struct {
	resolver *Resolver

	mu     sync.Mutex
	groups map[GroupKey]map[types.UID]*v1.Pod
	// onNode holds the same pods by the name of their node.
	onNode map[string][]*v1.Pod
	// loose holds the pods that are not filed under a ReplicaSet or StatefulSet. All are filed by the rules as of version.
	loose   map[types.UID]loosePod
	version int64
}

type loosePod struct {
	pod *v1.Pod
	// key is zero if no rule splits the pod.
	key GroupKey
}

// NewIndex returns an empty index.
func NewIndex(resolver *Resolver) *Index {
	return &Index{
		resolver: resolver, groups: map[GroupKey]map[types.UID]*v1.Pod{}, onNode: map[string][]*v1.Pod{}, loose: map[types.UID]loosePod{}, version: resolver.Version(),
	}
}

// Update files a change to a pod, and returns the groups that it touches. Either state may be nil.
func (x *Index) Update(before, after *v1.Pod) []GroupKey {
	x.mu.Lock()
	defer x.mu.Unlock()
	var left, joined GroupKey
	if before != nil {
		left = x.remove(before)
	}
	if after != nil {
		joined = x.add(after)
	}
	return slices.DeleteFunc(slices.Compact([]GroupKey{left, joined}), func(key GroupKey) bool { return key == GroupKey{} })
}

func (x *Index) add(pod *v1.Pod) (key GroupKey) {
	if (DetachedFrom(pod) == nil && !IsCounted(pod)) || workload.Finished(pod) || neverSplit(pod) {
		return key
	}
	if key = x.resolver.keyOf(pod); key.Pool || !isReplicaGroup(ControllerOf(pod)) {
		x.loose[pod.UID] = loosePod{pod, key}
	}
	if key != (GroupKey{}) {
		if x.groups[key] == nil {
			x.groups[key] = map[types.UID]*v1.Pod{}
		}
		x.groups[key][pod.UID] = pod
		if node := pod.Spec.NodeName; node != "" {
			x.onNode[node] = append(x.onNode[node], pod)
		}
	}
	return key
}

// filedUnder returns the key that a pod has in the index, if it is there.
func (x *Index) filedUnder(pod *v1.Pod) GroupKey {
	key := x.loose[pod.UID].key
	if ref := ControllerOf(pod); isReplicaGroup(ref) && !key.Pool {
		return keyOfController(pod, ref)
	}
	return key
}

func (x *Index) remove(pod *v1.Pod) GroupKey {
	key := x.filedUnder(pod)
	delete(x.loose, pod.UID)
	filed := x.groups[key][pod.UID]
	if filed == nil {
		return GroupKey{}
	}
	node := filed.Spec.NodeName
	if x.onNode[node] = slices.DeleteFunc(x.onNode[node], func(other *v1.Pod) bool { return other.UID == pod.UID }); len(x.onNode[node]) == 0 {
		delete(x.onNode, node)
	}
	delete(x.groups[key], pod.UID)
	if len(x.groups[key]) == 0 {
		delete(x.groups, key)
	}
	return key
}

// refile follows a change of the rules.
func (x *Index) refile() {
	version := x.resolver.Version()
	if version == x.version {
		return
	}
	x.version = version
	pods := make([]*v1.Pod, 0, len(x.loose))
	for _, loose := range x.loose {
		pods = append(pods, loose.pod)
	}
	if t := x.resolver.currentTable(); len(t.poolLabels) > 0 {
		for _, group := range x.groups {
			for uid, pod := range group {
				if x.loose[uid].pod == nil && t.mayPool(pod.Namespace, pod.Labels) {
					pods = append(pods, pod)
				}
			}
		}
	}
	for _, pod := range pods {
		x.remove(pod)
		x.add(pod)
	}
}

// Keys returns the keys of all groups, and of the ReplicaSets and StatefulSets that no rule splits.
func (x *Index) Keys() []GroupKey {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.refile()
	return slices.Collect(maps.Keys(x.groups))
}

// Has reports whether any pod is filed under a key.
func (x *Index) Has(key GroupKey) bool {
	pods, _ := x.count(key, "")
	return pods > 0
}

// On returns the key of each pod on a node.
func (x *Index) On(node string) []GroupKey {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.refile()
	keys := make([]GroupKey, len(x.onNode[node]))
	for i, pod := range x.onNode[node] {
		keys[i] = x.filedUnder(pod)
	}
	return keys
}

// count returns how many pods a group has, and whether one is among them.
func (x *Index) count(key GroupKey, pod types.UID) (int, bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.refile()
	return len(x.groups[key]), x.groups[key][pod] != nil
}

// Members returns the pods of a key. Their rule is that of the pods which the function wants.
func (x *Index) Members(key GroupKey, wanted func(*v1.Pod) bool) Members {
	x.mu.Lock()
	x.refile()
	pods := slices.AppendSeq(make([]*v1.Pod, 0, len(x.groups[key])), maps.Values(x.groups[key]))
	x.mu.Unlock()
	members := x.resolver.membersOf(pods, wanted)
	switch {
	case key.Pool && members.Group != nil && members.Key == key:
		return x.resolver.pooled(members, wanted)
	case key.Pool || (members.Group != nil && members.Key.Pool):
		return Members{} // A rule has just changed, and the pods are about to be filed anew.
	}
	return members
}
