package simulate

import (
	"context"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
)

// sampleSize is how many feasible nodes are scored. It is the least that the scheduler ever takes.
const sampleSize = 100

// Obstacle is one reason why a pod cannot go on a node.
type Obstacle struct {
	Plugin string
	// Cause is the reason as the plugin gave it, and Reason the scheduler's message for it.
	Cause  reason.Reason
	Reason string
	// Everywhere is true if the reason lies in the pod alone.
	Everywhere bool
}

// cycle is one pod's pass through PreFilter, and what follows from it.
type cycle struct {
	*upstream.Pipeline
	pod   *v1.Pod
	state fwk.CycleState
	// refusals holds what PreFilter objected to, and pending the plugins whose Filter may have more to say.
	refusals []Obstacle
	pending  []fwk.FilterPlugin
	// narrowed holds, by plugin, the only nodes that it leaves open.
	narrowed map[string]sets.Set[string]
}

func (s *Simulator) begin(ctx context.Context, pod *v1.Pod, images image.Images, offer *upstream.PreemptionOffer, only []string) (*cycle, error) {
	profile := s.profileOf(pod)
	profile.last = pod
	c := &cycle{Pipeline: profile.Pipeline, pod: pod, state: upstream.NewCycleState(), narrowed: map[string]sets.Set[string]{}}
	image.Pin(c.state, images)
	if offer != nil {
		offer.MakeIn(c.state)
	}
	done := sets.New[string]()
	for _, plugin := range c.Filters {
		if len(only) > 0 && !slices.Contains(only, plugin.Name()) {
			done.Insert(plugin.Name())
		}
	}
	for _, plugin := range c.PreFilters {
		if done.Has(plugin.Name()) {
			continue
		}
		result, status := plugin.PreFilter(ctx, c.state, pod, s.Nodes())
		switch {
		case status.IsSuccess():
			if !result.AllNodes() {
				c.narrowed[plugin.Name()] = result.NodeNames
			}
			continue
		case status.IsRejected():
			refusal := Obstacle{Plugin: plugin.Name(), Cause: reason.Text(status.Message()), Reason: status.Message(), Everywhere: true}
			if causes := reason.In(status); len(causes) == 1 {
				refusal.Cause = causes[0]
			}
			c.refusals = append(c.refusals, refusal)
		case !status.IsSkip():
			return nil, fmt.Errorf("%s: %w", plugin.Name(), status.AsError())
		}
		done.Insert(plugin.Name())
	}
	c.state.SetSkipFilterPlugins(done)
	c.pending = slices.DeleteFunc(slices.Clone(c.Filters), func(plugin fwk.FilterPlugin) bool { return done.Has(plugin.Name()) })
	return c, nil
}

// filter returns the objections to a node: the first plugin's, as in the scheduler, or every plugin's.
func (c *cycle) filter(ctx context.Context, node fwk.NodeInfo, every bool) ([]Obstacle, error) {
	var obstacles []Obstacle
	for _, plugin := range c.pending {
		name := plugin.Name()
		status := plugin.Filter(ctx, c.state, c.pod, node)
		if open, ok := c.narrowed[name]; ok && status.IsSuccess() && !open.Has(node.Node().Name) {
			status = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) didn't satisfy plugin "+name)
		}
		if status.IsSuccess() {
			continue
		}
		if !status.IsRejected() {
			return nil, fmt.Errorf("%s: %w", name, status.AsError())
		}
		messages := status.Reasons()
		for i, cause := range reason.In(status) {
			obstacles = append(obstacles, Obstacle{Plugin: name, Cause: cause, Reason: messages[i]})
		}
		if !every {
			break
		}
	}
	return obstacles, nil
}

// best returns the node with the highest score, and of equals the first.
func (c *cycle) best(ctx context.Context, nodes []fwk.NodeInfo) (fwk.NodeInfo, error) {
	skipped := sets.New[string]()
	for _, plugin := range c.PreScores {
		if status := plugin.PreScore(ctx, c.state, c.pod, nodes); status.IsSkip() {
			skipped.Insert(plugin.Name())
		} else if !status.IsSuccess() {
			return nil, fmt.Errorf("%s: %w", plugin.Name(), status.AsError())
		}
	}
	totals, scores := make([]int64, len(nodes)), make(fwk.NodeScoreList, len(nodes))
	for _, plugin := range c.Scores {
		if skipped.Has(plugin.Name()) {
			continue
		}
		if err := c.score(ctx, plugin, nodes, scores); err != nil {
			return nil, fmt.Errorf("%s: %w", plugin.Name(), err)
		}
		for i := range scores {
			totals[i] += scores[i].Score * c.Weights[plugin.Name()]
		}
	}
	return nodes[slices.Index(totals, slices.Max(totals))], nil
}

func (c *cycle) score(ctx context.Context, plugin fwk.ScorePlugin, nodes []fwk.NodeInfo, scores fwk.NodeScoreList) error {
	for i, node := range nodes {
		score, status := plugin.Score(ctx, c.state, c.pod, node)
		if !status.IsSuccess() {
			return status.AsError()
		}
		scores[i] = fwk.NodeScore{Name: node.Node().Name, Score: score}
	}
	if extensions := plugin.ScoreExtensions(); extensions != nil {
		return extensions.NormalizeScore(ctx, c.state, c.pod, scores).AsError()
	}
	return nil
}

// Placement is the outcome of one scheduling cycle.
type Placement struct {
	// Node is nil if the pod fits nowhere, and Reasons then says why, as the scheduler would.
	Node    *v1.Node
	Reasons []string
	// Candidates holds the nodes that were scored.
	Candidates []fwk.NodeInfo
	// Victims holds the pods that it would preempt there for its split.
	Victims []*v1.Pod
}

// Place returns where the scheduler would put a pod. It does not put the pod there.
func (s *Simulator) Place(ctx context.Context, pod *v1.Pod, images image.Images) (Placement, error) {
	if len(s.Nodes()) == 0 {
		return Placement{Reasons: []string{"no nodes available to schedule pods"}}, nil
	}
	offer := &upstream.PreemptionOffer{}
	c, err := s.begin(ctx, pod, images, offer, nil)
	if err != nil {
		return Placement{}, err
	}
	placement, err := s.search(ctx, c)
	if err != nil || placement.Node != nil || offer.Preemptor == nil || len(c.refusals) > 0 {
		return placement, err
	}
	if name, victims := offer.Preemptor.DryRun(ctx, c.state, pod, s.openTo(c), offer.Choice); name != "" {
		return Placement{Node: s.Node(name).Node(), Candidates: []fwk.NodeInfo{s.Node(name)}, Victims: victims}, nil
	}
	if c, err = s.begin(ctx, pod, images, nil, nil); err != nil {
		return Placement{}, err
	}
	return s.search(ctx, c)
}

// search filters a sample of the nodes and scores it.
func (s *Simulator) search(ctx context.Context, c *cycle) (Placement, error) {
	if len(c.refusals) > 0 {
		return Placement{Reasons: []string{c.refusals[0].Reason}}, nil
	}
	var placement Placement
	refused := map[string]int{}
	nodes, turnedDown := s.openTo(c), s.newTurnedDown(c)
	for range nodes {
		position := s.start % len(nodes)
		node := nodes[position]
		s.start++
		if len(placement.Candidates) > 0 && turnedDown.covers(position, node) {
			continue
		}
		obstacles, err := c.filter(ctx, node, false)
		if err != nil {
			return Placement{}, err
		}
		for _, obstacle := range obstacles {
			refused[obstacle.Reason]++
			turnedDown.note(position, node, obstacle)
		}
		if len(obstacles) == 0 {
			placement.Candidates = append(placement.Candidates, node)
			if s.hasEnough(c, len(placement.Candidates)) {
				break
			}
		}
	}
	if len(placement.Candidates) == 0 {
		for _, message := range slices.Sorted(maps.Keys(refused)) {
			placement.Reasons = append(placement.Reasons, fmt.Sprintf("%d %s", refused[message], message))
		}
		return placement, nil
	}
	best, err := c.best(ctx, placement.Candidates)
	if err != nil {
		return Placement{}, err
	}
	placement.Node = best.Node()
	return placement, nil
}

// openTo returns the nodes worth filtering: all, unless PreFilter named some that exist, as for a DaemonSet's pod.
// If all will be scored they stay in order of name, so that of equals a reader finds the first.
func (s *Simulator) openTo(c *cycle) []fwk.NodeInfo {
	for _, plugin := range slices.Sorted(maps.Keys(c.narrowed)) {
		var nodes []fwk.NodeInfo
		for _, name := range sets.List(c.narrowed[plugin]) {
			if node := s.Node(name); node != nil {
				nodes = append(nodes, node)
			}
		}
		if len(nodes) > 0 {
			return nodes
		}
	}
	if s.Hurry || len(s.Nodes()) > sampleSize {
		return s.Shuffled()
	}
	return s.Nodes()
}

// Obstacles returns, for each of the nodes, every reason why the pod cannot go there.
// If plugins are named, only those are asked.
func (s *Simulator) Obstacles(ctx context.Context, pod *v1.Pod, images image.Images, nodes []fwk.NodeInfo, plugins ...string) ([][]Obstacle, error) {
	c, err := s.begin(ctx, pod, images, nil, plugins)
	if err != nil {
		return nil, err
	}
	c.state = c.state.Clone() // A clone asks "what if", and so holds no node back.
	all := make([][]Obstacle, len(nodes))
	for i, node := range nodes {
		obstacles, err := c.filter(ctx, node, true)
		if err != nil {
			return nil, err
		}
		all[i] = slices.Concat(c.refusals, obstacles)
	}
	return all, nil
}
