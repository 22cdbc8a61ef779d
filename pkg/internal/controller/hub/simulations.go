package hub

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/simulate/member"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// imagesMaxAge is how long a workload's images are taken as they were, before they are looked up again aside.
const imagesMaxAge = 15 * time.Second

type imagesAnswer struct {
	images image.Images
	at     time.Time
}

// simulations measures one workload's room in the members that a decision asks about. Its user holds Hub.deciding.
type simulations struct {
	ctx      context.Context
	hub      *Hub
	subject  *subject
	workload workload.Workload
	builtIn  bool
	begun    map[string]*member.Simulation
	// answer is nil while the images are not known.
	answer func() *imagesAnswer
}

func (h *Hub) newSimulations(ctx context.Context, s *subject) *simulations {
	t := &simulations{ctx: ctx, hub: h, subject: s, begun: map[string]*member.Simulation{}}
	t.workload, t.builtIn = s.workload()
	t.answer = sync.OnceValue(t.lookUp)
	return t
}

// lookUp returns what is known of the images, and has the object queued when more is.
func (t *simulations) lookUp() *imagesAnswer {
	if !t.builtIn {
		return &imagesAnswer{}
	}
	h, key, cache := t.hub, t.subject.Key, &t.subject.images
	account, _ := h.informers.Core().V1().ServiceAccounts().Lister().ServiceAccounts(key.Namespace).Get(cmp.Or(t.workload.PodSpec.ServiceAccountName, "default"))
	pod := member.PodOf(t.workload, account)
	cacheKey := image.CacheKey(pod)
	last := cache.Last(cacheKey)
	if last == nil || h.Clock.Since(last.at) > imagesMaxAge {
		cache.Renew(cacheKey, func() imagesAnswer { return imagesAnswer{h.images.Check(t.ctx, pod), h.Clock.Now()} }, func() { h.queue.Add(key) })
	}
	return last
}

func (t *simulations) room(name string, n int) *clusters.Obstacle {
	m := t.hub.members[name]
	switch {
	case m == nil:
		return notRead
	case m.cache == nil:
		return m.doubt
	case t.answer() == nil:
		return &clusters.Obstacle{Kind: clusters.Unread, Detail: "the pod's images are being looked up"}
	}
	if t.begun[name] == nil {
		t.begun[name] = m.cache.Simulate(t.ctx, t.owner(), t.workload, t.answer().images)
	}
	obstacle := t.begun[name].Room(n - t.unseen(name))
	// A scheduler that may bind the pod to a node which cannot run it leaves the autoscaler nothing to see.
	if obstacle.Is(clusters.Full) && !obstacle.Autoscaled && m.autoscalers.Found().Any() {
		obstacle.Autoscaled = t.begun[name].Caution() == ""
	}
	return obstacle
}

// owner is the workload as the members' pods name it. Those of a kind that is not built in cannot be told from others.
func (t *simulations) owner() clusters.Key {
	key := t.subject.Key
	if !t.builtIn {
		key.Kind = t.subject.kind.GroupKind().String()
	}
	return key
}

// unseen counts the replicas that a member has and that a simulation takes for somebody else's.
func (t *simulations) unseen(name string) int {
	if t.builtIn {
		return 0
	}
	return clusters.CountsOf(t.subject.binding.Spec.Clusters)[name]
}

func (t *simulations) imagesInDoubt() string {
	answer := t.answer()
	if answer == nil {
		return t.workload.PodSpec.Containers[0].Image
	}
	return answer.images.Unconfirmed()
}

// end reserves the room of the new counts, and returns what can go wrong in the members that had no replica before.
func (t *simulations) end(before, after clusters.Counts, now time.Time) (cautions []string) {
	for _, name := range slices.Sorted(maps.Keys(t.begun)) {
		simulation := t.begun[name]
		if before[name] == 0 && after[name] > 0 {
			if caution := simulation.Caution(); caution != "" {
				cautions = append(cautions, "Member "+name+" "+caution)
			}
		}
		simulation.End(after[name]-t.unseen(name), now)
	}
	return cautions
}
