package move

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

const (
	// The replacements are pinned once a group's repair has been undone this often.
	maxUndone = 2
	// repairMemory is long, since Cluster Autoscaler takes ten minutes and more to undo one.
	repairMemory = 6 * time.Hour
)

// Repairs counts how often drift has been repaired of late. An autoscaler that does not heed homes undoes each repair.
type Repairs struct {
	Count int
	Last  time.Time
	// Open is true from a repair's first move until the group is on target.
	Open bool
}

// countRepair is called for a move that starts. It reports whether the replacement is to be pinned.
func (d *decider) countRepair() bool {
	r := &d.Memory.Repairs
	if !d.Autoscaled || d.Memory.Due() {
		return false
	}
	if d.Now.Sub(r.Last) > repairMemory {
		*r = Repairs{}
	}
	if !r.Open {
		r.Count++
	}
	r.Last, r.Open = d.Now, true
	return r.Count > maxUndone
}

// nearness is 0 for a pod outside its home's domain, 1 for one outside its zone, and otherwise 2. To move a pod that
// is at home, and keep one that is not, would leave the autoscaler to move that one too.
func (g *Group) nearness(pod *v1.Pod) int {
	h, node := home.Of(pod), g.nodeOf(pod)
	domain, _, ok := g.Layout.HomeIn(h)
	switch {
	case !ok || h.Holds(node):
		return 2
	case g.placeOf(node).domain == domain:
		return 1
	}
	return 0
}
