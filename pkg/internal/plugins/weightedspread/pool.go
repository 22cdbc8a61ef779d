package weightedspread

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
)

// peersInPool leaves out the pods that rollouts are replacing, so that their successors take their slots. A pod that
// is itself of an old revision has no slot in the pool, and is split with its own ReplicaSet's.
func (p *plugin) peersInPool(all peers, pod *v1.Pod) peers {
	pods := []*v1.Pod{pod}
	for _, inPlace := range all {
		for peer := range inPlace {
			pods = append(pods, peer.GetPod())
		}
	}
	revisions := p.profile.Resolver.NewRevisions(pods)
	if !revisions.Rolling() {
		return all
	}
	counts := func(peer *v1.Pod) bool { return !revisions.Superseded(peer) }
	if revisions.Superseded(pod) {
		set := &metav1.ObjectMeta{UID: metav1.GetControllerOfNoCopy(pod).UID}
		counts = func(peer *v1.Pod) bool { return metav1.IsControlledBy(peer, set) }
	}
	counted := make(peers, len(all))
	for place, inPlace := range all {
		counted[place] = sets.New[fwk.PodInfo]()
		for peer := range inPlace {
			if counts(peer.GetPod()) {
				counted[place].Insert(peer)
			}
		}
	}
	return counted
}
