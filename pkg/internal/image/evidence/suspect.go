package evidence

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
)

type suspectKey struct {
	controller types.UID
	image      string
}

type suspicion struct {
	Finding
	until time.Time
}

// Suspect notes an exit at once whose cause could not be read, so that the controller's next pod tries another platform.
// It reports whether the exit is not the first there.
func (l *Ledger) Suspect(pod *v1.Pod, r Report) (repeated bool) {
	ref, p := metav1.GetControllerOfNoCopy(pod), PlatformOf(l.cluster.Node(pod.Spec.NodeName))
	if ref == nil || p == "" {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	all := l.suspicions(pod, r.Image)
	s := suspicion{Finding{Platform: p, Standing: Suspected, Reason: v1alpha1.ExitsAtOnce, Pod: pod.Name, Node: pod.Spec.NodeName, Digest: r.Digest()}, l.now().Add(minClosed)}
	if i := slices.IndexFunc(all, func(other suspicion) bool { return other.Platform == p }); i >= 0 {
		repeated, all[i].until = all[i].Pod != pod.Name, s.until
	} else {
		all = append(all, s)
	}
	l.suspects.Add(suspectKey{ref.UID, r.Image}, all)
	return repeated || r.Status.RestartCount > 0
}

// suspicions returns a copy of those that hold for a pod's image.
func (l *Ledger) suspicions(pod *v1.Pod, image string) []suspicion {
	ref := metav1.GetControllerOfNoCopy(pod)
	if ref == nil {
		return nil
	}
	all, _ := l.suspects.Peek(suspectKey{ref.UID, image})
	return slices.DeleteFunc(slices.Clone(all), func(s suspicion) bool { return !l.now().Before(s.until) })
}
