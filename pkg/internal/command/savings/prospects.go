package savings

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/internal/command/price"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
)

// outlook is how a pod stands to one target.
type outlook struct {
	there bool
	// open holds the nodes that it could move to. With none, the obstacle says why.
	open []judgedClass
	obstacle
}

// prospects is how a pod stands to both.
type prospects struct {
	spot, arm64 outlook
	// rate is that of the cheapest tier that it could move to, and priced is false if none has a price.
	rate   price.Amount
	priced bool
}

// origin is all that tells the prospects of a set's pods apart.
type origin struct {
	tier
	unread bool
	held   obstacle
	place  place
}

func (s *survey) prospectsOf(p *replica) (*prospects, error) {
	from := origin{unread: p.node == nil, held: p.held, place: p.place}
	if p.node != nil {
		from.tier = kindOf(p.node).tier
	}
	if known := p.set.prospects[from]; known != nil {
		return known, nil
	}
	all := &prospects{spot: outlook{there: from.spot}, arm64: outlook{there: from.arm64, obstacle: unfitFor(p.set.images, platform.NodeFor(linuxARM64))}}
	p.set.prospects[from] = all
	stays := from.held
	if from.unread { // It may be there already.
		stays = obstacle{UnknownNode, "the pod's node could not be read; -f can give a file of Nodes"}
	}
	all.spot.obstacle, all.arm64.obstacle = stays, cmp.Or(all.arm64.obstacle, stays)
	if stays.reason != "" || (from.spot && from.arm64) {
		return all, nil
	}
	classes, err := s.judge(p.set)
	if err != nil {
		return nil, err
	}
	if !from.spot {
		all.spot = p.set.seek(classes, from.place, "spot node", func(t tier) bool { return t.spot })
	}
	if !from.arm64 && all.arm64.reason == "" {
		noun := "arm64 node"
		if from.spot {
			noun = "spot arm64 node"
		}
		all.arm64 = p.set.seek(classes, from.place, noun, func(t tier) bool { return t.arm64 && (t.spot || !from.spot) })
	}
	for _, o := range []*outlook{&all.spot, &all.arm64} {
		if s.rulesHidden && len(o.open) > 0 {
			*o = outlook{obstacle: obstacle{UnknownRules, "the budgets, policies or workloads that may hold the pod could not be read"}}
		}
	}
	all.consider(all.spot)
	all.consider(all.arm64)
	for _, to := range []tier{{spot: true}, {arm64: true}, {spot: true, arm64: true}} {
		if (to.spot && len(all.spot.open) > 0) || (to.arm64 && len(all.arm64.open) > 0 && (to.spot || !from.spot)) {
			all.consider(p.set.seek(classes, from.place, "", func(t tier) bool { return t == to }))
		}
	}
	return all, nil
}

// seek looks for the nodes of some tiers that a pod could use in its place. The noun names one of them.
func (set *replicaSet) seek(classes []judgedClass, at place, noun string, wanted func(tier) bool) outlook {
	nodes := keep(classes, func(c judgedClass) bool { return wanted(c.tier) })
	if len(nodes) == 0 {
		return outlook{obstacle: obstacle{NoNode, "the cluster has no " + noun}}
	}
	allowed := keep(nodes, func(c judgedClass) bool { return at.has(c.example()) })
	if len(allowed) == 0 {
		return outlook{obstacle: at.obstacle(nodes, noun)}
	}
	open := keep(allowed, isOpen)
	if len(open) == 0 {
		nearest := slices.MaxFunc(allowed, func(a, b judgedClass) int {
			return cmp.Compare(slices.Index(progress, a.reason), slices.Index(progress, b.reason))
		})
		return outlook{obstacle: nearest.obstacle}
	}
	// Pods that must be spread cannot all leave a value of the key. Some of them might, and that is not counted on.
	rivals := keep(classes, func(c judgedClass) bool { return isOpen(c) && at.has(c.example()) })
	for _, key := range spreadKeysOf(set.model) {
		if !valuesOf(open, key).IsSuperset(valuesOf(rivals, key)) {
			return outlook{obstacle: obstacle{Constraint, fmt.Sprintf("the pods must be spread over %s, and not every value of it has a usable %s", key, noun)}}
		}
	}
	return outlook{open: open}
}

func isOpen(c judgedClass) bool {
	return c.reason == ""
}

func keep(classes []judgedClass, test func(judgedClass) bool) []judgedClass {
	var kept []judgedClass
	for _, c := range classes {
		if test(c) {
			kept = append(kept, c)
		}
	}
	return kept
}

func valuesOf(classes []judgedClass, key string) sets.Set[string] {
	values := sets.New[string]()
	for _, c := range classes {
		if value, ok := c.example().Labels[key]; ok {
			values.Insert(value)
		}
	}
	return values
}

// consider takes some nodes at their mean rate, since a pod does not choose among them.
func (p *prospects) consider(o outlook) {
	var mean price.Mean
	for _, c := range o.open {
		mean = mean.Plus(c.mean)
	}
	if rate, ok := mean.Rate(); ok && (!p.priced || rate < p.rate) {
		p.rate, p.priced = rate, true
	}
}
