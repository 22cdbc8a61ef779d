package shortlist

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// attractiveChoice is how many more nodes than its share a pod is offered when other pods attract it. With
// fewer, BenchmarkPlacement finds its zones less even than under stock. With more, a Job's pods heap up on the roomiest.
const attractiveChoice = 5

// unique marks a related node that stands for no other.
const unique = -1

// cycle is what the choice of one pod's shortlist works with. Nodes are known by their rows.
type cycle struct {
	framework.Framework
	*Shortlister
	profile *profile
	state   fwk.CycleState
	pod     *v1.Pod
	survey  *Survey
	// sample is how many feasible nodes upstream would score.
	sample int
	list   list
}

// list is a shortlist. Each of its nodes has passed every filter in this cycle.
type list struct {
	nodes []fwk.NodeInfo
	// standsFor counts them, and the feasible nodes that are known to be no better.
	standsFor int
	// refused holds why the other nodes that were judged did not pass.
	refused map[fwk.NodeInfo]*fwk.Status
}

// class is the nodes with room, of one class of the partition.
type class struct {
	seen, wanted, feasible bool
	// best is the best of the plain ones, which are those that are not related. They differ only in their score.
	best, plain int
}

// choose leaves the list empty if there is no short one.
func (c *cycle) choose(ctx context.Context, all []fwk.NodeInfo) {
	c.surveyInTree(ctx)
	demand := demandOf(c.pod)
	if !c.profile.coveredBy(c.survey, c.state.GetSkipFilterPlugins()) || !c.profile.formula.ranks(demand) {
		return
	}
	if c.nodes == nil {
		c.nodes = newNodes(c.survey.table)
	}
	c.nodes.Sync(c.state, all)
	c.nodes.catchUp()
	if c.partition.divide(c.nodes, c.survey) && c.partition.count <= c.sample/2 {
		c.markRelated()
		c.pick(ctx, c.rank(demand))
	}
}

func (c *cycle) markRelated() {
	c.related = zeroed(c.related, c.nodes.Rows())
	for _, relation := range c.survey.relations {
		for node, peers := range relation.Peers {
			row := c.nodes.RowOf(node)
			c.related[row] = cmp.Or(c.related[row], int32(peers))
		}
		if relation.Nodes != nil {
			for node := range relation.Nodes {
				c.related[c.nodes.RowOf(node)] = unique
			}
		}
	}
	for _, name := range c.recent {
		if row, exists := c.nodes.Row(name); exists {
			c.related[row] = cmp.Or(c.related[row], unique)
		}
	}
}

// rank scores the wanted nodes, and rules out those with no room. It starts anywhere, so that of equals any may be the best.
func (c *cycle) rank(d *demand) []class {
	c.scores, c.others = zeroed(c.scores, c.nodes.Rows()), c.others[:0]
	all, classes, scores, formula := make([]class, c.partition.count), c.partition.classes, c.scores, &c.profile.formula
	start := rand.IntN(len(classes))
	for _, span := range [][2]int{{start, len(classes)}, {0, start}} {
		for row := span[0]; row < span[1]; row++ {
			own, load := &all[classes[row]], &c.nodes.loads[row]
			if classes[row] == 0 || (own.seen && !own.wanted) {
				continue
			}
			if !load.holds(d) || (d.all != nil && !holdsRest(c.nodes.Info(row), d.all)) {
				classes[row] = 0
				continue
			}
			if !own.seen {
				if own.seen, own.wanted = true, c.survey.wants(c.nodes.Info(row).Node()); !own.wanted {
					continue
				}
			}
			if scores[row] = formula.score(load, d); c.related[row] != 0 {
				c.others = append(c.others, row)
			} else if own.plain++; own.plain == 1 || scores[row] > scores[own.best] {
				own.best = row
			}
		}
	}
	return all
}

// pick lets the best plain node of each class stand for them all. Of the other nodes that could beat it,
// it takes as large a share as upstream's sample would hold.
func (c *cycle) pick(ctx context.Context, classes []class) {
	for i := range classes {
		if classes[i].feasible = c.admitBest(ctx, &classes[i]); c.inVain() {
			return
		}
	}
	attracts := c.survey.attracts()
	contenders := slices.DeleteFunc(c.others, func(row int) bool {
		// A pod that can only count against its node neither makes that feasible nor adds to its score.
		own := &classes[c.partition.classes[row]]
		return !attracts && own.plain > 0 && (!own.feasible || c.scores[row] <= c.scores[own.best])
	})
	known := c.list.standsFor + len(contenders)
	passed := c.recent[:min(len(c.recent), lap(known, c.sample)-1)]
	for _, name := range passed {
		if row, exists := c.nodes.Row(name); exists {
			contenders = slices.DeleteFunc(contenders, func(contender int) bool { return contender == row })
		}
	}
	if len(contenders) == 0 {
		return
	}
	rand.Shuffle(len(contenders), func(i, j int) { contenders[i], contenders[j] = contenders[j], contenders[i] })
	// To round the share up would heap replicas on a roomy node, which upstream's sample holds only now and then.
	share := (len(contenders)*c.sample + rand.IntN(known)) / known
	if attracts {
		share += attractiveChoice
	}
	c.admitShare(ctx, contenders, share, attracts)
}

// admitShare admits the first of some related nodes. Of those that are alike, it admits only the best.
func (c *cycle) admitShare(ctx context.Context, rows []int, share int, attracts bool) {
	type kind struct {
		class uint16
		peers int32
	}
	admitted := map[kind]int32{}
	slices.SortStableFunc(rows[:min(share, len(rows))], c.bestFirst)
	for _, row := range rows {
		if share == 0 || c.inVain() {
			return
		}
		own := kind{c.partition.classes[row], c.related[row]}
		if best, known := admitted[own]; known && own.peers != unique && best >= c.scores[row] {
			c.list.standsFor++
		} else if c.admit(ctx, row, 1).IsSuccess() {
			admitted[own] = c.scores[row]
		} else if attracts || len(c.list.nodes) == 0 {
			continue
		}
		share--
	}
}

func (c *cycle) bestFirst(a, b int) int {
	return cmp.Compare(c.scores[b], c.scores[a])
}

// admitBest admits the best plain node of a class that passes the filters. It gives up at a refusal that holds for them all.
func (c *cycle) admitBest(ctx context.Context, own *class) bool {
	var runnersUp []int
	for own.plain > 0 && !c.inVain() {
		status, node := c.admit(ctx, own.best, own.plain), c.nodes.Info(own.best)
		if status.IsSuccess() {
			return true
		}
		singular := c.survey.relations[status.Plugin()].Singular
		if (singular == nil || !singular(node)) && len(c.NominatedPodsForNode(node.Node().Name)) == 0 {
			return false
		}
		if runnersUp == nil {
			runnersUp = c.runnersUpTo(own.best)
		}
		if own.plain--; own.plain > 0 {
			own.best, runnersUp = runnersUp[0], runnersUp[1:]
		}
	}
	return false
}

// inVain reports whether many nodes have been judged and none has passed. The usual search then does better, since it works in parallel.
func (c *cycle) inVain() bool {
	return len(c.list.nodes) == 0 && len(c.list.refused) >= leastSample
}

// runnersUpTo returns the other plain nodes of a node's class, the best first.
func (c *cycle) runnersUpTo(best int) []int {
	var rows []int
	for row, class := range c.partition.classes {
		if class == c.partition.classes[best] && row != best && c.related[row] == 0 {
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, c.bestFirst)
	return rows
}

// admit puts a node on the list if it passes every filter.
func (c *cycle) admit(ctx context.Context, row, standsFor int) *fwk.Status {
	status := c.RunFilterPluginsWithNominatedPods(ctx, c.state, c.pod, c.nodes.Info(row))
	if status.IsSuccess() {
		c.list.nodes, c.list.standsFor = append(c.list.nodes, c.nodes.Info(row)), c.list.standsFor+standsFor
	} else {
		c.list.refused[c.nodes.Info(row)] = status
	}
	return status
}
