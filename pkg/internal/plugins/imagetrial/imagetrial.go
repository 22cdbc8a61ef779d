// Package imagetrial places the pods of images that no registry vouches for.
//
// Score sends such a pod to the platform that is likeliest to run it, unless a split or a preference asks for another.
// There Permit lets one pod of the workload try, and holds the rest, with their room reserved, until its node has reported.
package imagetrial

import (
	"context"
	"fmt"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
	"github.com/berth-scheduler/berth/pkg/internal/upstream/shortlist"
)

// Name is the plugin's name in a configuration.
const Name = "ImageTrial"

const stateKey fwk.StateKey = "PreFilter" + Name

type plugin struct {
	// ctx ends the goroutines that follow trials.
	ctx    context.Context
	handle fwk.Handle
	checks *image.Checks
	clock  clock.Clock

	mu     sync.Mutex
	trials map[trialKey]*trial
}

var (
	_ fwk.EnqueueExtensions = &plugin{}
	_ fwk.SignPlugin        = &plugin{}
	_ fwk.PreFilterPlugin   = &plugin{}
	_ fwk.FilterPlugin      = &plugin{}
	_ fwk.PreScorePlugin    = &plugin{}
	_ fwk.ScorePlugin       = &plugin{}
	_ fwk.PermitPlugin      = &plugin{}
)

// New builds the plugin. Package profile calls it.
func New(ctx context.Context, _ runtime.Object, handle fwk.Handle, checks *image.Checks) (fwk.Plugin, error) {
	return &plugin{ctx: ctx, handle: handle, checks: checks, clock: clock.RealClock{}, trials: map[trialKey]*trial{}}, nil
}

func (*plugin) Name() string { return Name }

// SignPod adds nothing to ImagePlatform's signature. A batch can only reuse scores, and its pods still pass Permit.
func (*plugin) SignPod(context.Context, *v1.Pod) ([]fwk.SignFragment, *fwk.Status) { return nil, nil }

// EventsToRegister needs no more than new nodes, since a trial that ends retries its workload's pods itself.
func (*plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add | fwk.UpdateNodeLabel}}}, nil
}

// cycle is the state for a pod whose images are in doubt.
type cycle struct {
	*ranking
	// overdue holds, by platform, the refusals for those whose trial has not been heard of in time.
	overdue map[string]*reason.Refusal
}

func (c *cycle) Clone() fwk.StateData { return c }

func (p *plugin) PreFilter(_ context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	var r *ranking
	if images, _ := p.checks.Images(state, pod); images.InDoubt() && !upstream.IsResizing(pod) {
		if kinds := p.checks.NodeKinds(); evidence.Mixed(kinds) {
			r = newRanking(images, kinds, p.checks.Evidence.RanBefore(pod))
		}
	}
	if r == nil {
		shortlist.SurveyOf(state).Relate(Name, shortlist.Relation{})
		return nil, fwk.NewStatus(fwk.Skip)
	}
	relation := r.images.Relation()
	if len(p.checks.Checker.Args.PreferredPlatforms)+len(preferredTerms(pod)) == 0 {
		relation.Wants = func(node *v1.Node) bool { return r.of(node) == r.best }
	}
	shortlist.SurveyOf(state).Relate(Name, relation)
	c := &cycle{ranking: r, overdue: p.overdue(pod, r)}
	if state.Write(stateKey, c); len(c.overdue) == 0 {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	return nil, nil
}

func (*plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

func (*plugin) Filter(_ context.Context, state fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	c, err := upstream.Read[*cycle](state, stateKey)
	if err != nil {
		return fwk.AsStatus(err)
	}
	return c.overdue[evidence.PlatformOfKind(platform.NodeOf(node.Node()))].Status()
}

// unheard is a trial that has taken too long.
type unheard struct{ platform, pod string }

// Words implements reason.Reason.
func (u unheard) Words() reason.Words {
	return reason.Words{
		Verb: reason.Are, Problem: fmt.Sprintf("%s, where pod %s has yet to show that its images run", u.platform, u.pod),
		Fix: "see why that pod does not start",
	}
}
