package shortlist

import (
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

// cycle is what the choice of one pod's shortlist works with. Nodes are known by their place in the snapshot's list.
type cycle struct {
	framework.Framework
	state   fwk.CycleState
	pod     *v1.Pod
	survey  *Survey
	memo    *memo
	weights map[string]int32
	nodes   []fwk.NodeInfo
	// related marks the nodes that hold a pod which some plugin counts, and the recent ones.
	related []bool
	// recent holds the nodes that the last cycles found, the latest first.
	recent []int
	// sample is how many feasible nodes upstream would score.
	sample int
}

// list is a shortlist. Each of its nodes has passed every filter in this cycle.
type list struct {
	nodes []fwk.NodeInfo
	// standsFor counts them, and the feasible nodes that are known to be no better.
	standsFor int
}

// class is the nodes that fit, of one class of a memo.
type class struct {
	// best is the best of the plain ones, which are those with no related or nominated pod. They differ only in their score.
	best, plain int
	others      []int
}

// member returns any one node of the class.
func (c class) member() (int, bool) {
	if len(c.others) > 0 {
		return c.others[0], true
	}
	return c.best, c.plain > 0
}

// choose asks about more nodes until the shortlist stands for as many as upstream would score, or for all.
// It returns an empty list if there is no short one.
func (c *cycle) choose(ctx context.Context, unasked []int) (list, error) {
	for {
		var err error
		if unasked, err = c.ask(ctx, unasked); err != nil {
			return list{}, err
		}
		classes := c.classes()
		if len(classes) > c.sample/2 {
			return list{}, nil
		}
		if l := c.pick(ctx, classes); l.standsFor >= c.sample || len(unasked) == 0 {
			return l, nil
		}
	}
}

// classes returns those that are wanted and have a node. It starts anywhere, so that of equals any may be the best.
func (c *cycle) classes() []class {
	answers, all := c.memo.answers, make([]class, len(c.memo.classes))
	start := rand.IntN(len(answers))
	for _, span := range [][2]int{{start, len(answers)}, {0, start}} {
		for i := span[0]; i < span[1]; i++ {
			if answers[i].class == refused {
				continue
			}
			own := &all[answers[i].class]
			better := own.plain == 0 || answers[i].score > answers[own.best].score
			if c.related[i] || (better && len(c.NominatedPodsForNode(c.nodes[i].Node().Name)) > 0) {
				own.others = append(own.others, i)
				continue
			}
			if own.plain++; better {
				own.best = i
			}
		}
	}
	return slices.DeleteFunc(all, func(own class) bool {
		member, has := own.member()
		return !has || !c.survey.wants(c.nodes[member].Node())
	})
}

// pick lets the best plain node of each class stand for them all. Of the other nodes that could beat it,
// it takes as large a share as upstream's sample would hold.
func (c *cycle) pick(ctx context.Context, classes []class) list {
	var l list
	admit := func(i, standsFor int) bool {
		feasible := c.RunFilterPluginsWithNominatedPods(ctx, c.state, c.pod, c.nodes[i]).IsSuccess()
		if feasible {
			l.nodes, l.standsFor = append(l.nodes, c.nodes[i]), l.standsFor+standsFor
		}
		return feasible
	}
	var contenders []int
	answers, attracts := c.memo.answers, c.survey.attracts()
	for _, own := range classes {
		feasible := own.plain > 0 && admit(own.best, own.plain)
		for _, i := range own.others {
			// A pod that can only count against its node neither makes that feasible nor adds to its score.
			beaten := own.plain > 0 && (!feasible || answers[i].score <= answers[own.best].score)
			if attracts || !beaten {
				contenders = append(contenders, i)
			}
		}
	}
	known := l.standsFor + len(contenders)
	passed := c.recent[:min(len(c.recent), lap(known, c.sample)-1)]
	if contenders = slices.DeleteFunc(contenders, func(i int) bool { return slices.Contains(passed, i) }); len(contenders) == 0 {
		return l
	}
	rand.Shuffle(len(contenders), func(i, j int) { contenders[i], contenders[j] = contenders[j], contenders[i] })
	// To round the share up would heap replicas on a roomy node, which upstream's sample holds only now and then.
	share := (len(contenders)*c.sample + rand.IntN(known)) / known
	if attracts {
		share += attractiveChoice
	}
	for _, i := range contenders {
		if share > 0 && admit(i, 1) {
			share--
		}
	}
	return l
}
