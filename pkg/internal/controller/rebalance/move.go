package rebalance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// stuckInterval is how often a group with no room is tried again though nothing that is watched has
// changed. A volume, a class or a registry may have.
const stuckInterval = 5 * time.Minute

// move evicts the first victim whose replacement a dry run puts in a domain that is short.
func (p *pass) move(ctx context.Context, g *group, victims []victim) (string, error) {
	began := time.Now()
	counts, err := p.placeUnplaced(ctx, g)
	if err != nil {
		return "", err
	}
	for _, v := range victims {
		placement, undo, err := p.dryRun(ctx, g, v.pod)
		if err != nil {
			return "", err
		}
		reason := v1alpha1.ReasonNoRoom
		if to, gains := p.gains(g, counts, v, placement); gains {
			reason = p.notYet(g, v.pod, placement, to)
			if reason == "" {
				// What the dry run did stays in the copy, where it takes room from the moves of later groups.
				return p.evict(ctx, g, v, to)
			}
		}
		if reason == v1alpha1.ReasonSettling {
			p.stuckFor += time.Since(began)
		}
		if err := undo(); err != nil || reason != v1alpha1.ReasonNoRoom {
			return reason, err
		}
	}
	if g.unplaced() > 0 {
		return p.whyNoVictim(g), nil
	}
	p.stuckFor += time.Since(began)
	p.againAt(p.now.Add(stuckInterval))
	return v1alpha1.ReasonNoRoom, nil
}

// load gives the simulator this pass's copy of the cluster, the first time that it is needed.
func (p *pass) load() error {
	if p.loaded {
		return nil
	}
	p.loaded = true
	// The cache has moved on since the groups were counted, and a dry run must see what the tallies saw.
	var pods []*v1.Pod
	counted, keys := map[types.UID]bool{}, map[spread.GroupKey]bool{}
	for _, g := range p.counted {
		pods, keys[g.Key] = append(pods, g.Pods...), true
		for _, pod := range g.Pods {
			counted[pod.UID] = true
		}
	}
	cached, _ := p.informers.Core().V1().Pods().Lister().List(labels.Everything())
	for _, pod := range cached {
		if counted[pod.UID] {
			continue
		}
		if key, ok := p.resolver.KeyOf(pod); ok && keys[key] {
			pod = p.leaving(pod) // It was just evicted, or is too new for the tally: it takes room but no slot.
		}
		pods = append(pods, pod)
	}
	return p.sim.Load(p.nodes, pods)
}

// placeUnplaced runs the moves under way to their end in the copy, and returns the counts after them.
func (p *pass) placeUnplaced(ctx context.Context, g *group) ([]int, error) {
	if err := p.load(); err != nil {
		return nil, err
	}
	counts := slices.Clone(g.Actual)
	for range g.unplaced() {
		placement, _, err := p.replace(ctx, g, g.Representative)
		if err != nil || placement.Node == nil {
			return counts, err
		}
		if d, ok := g.Layout.DomainOf(placement.Node); ok {
			counts[d]++
		}
	}
	return counts, nil
}

// dryRun evicts a pod and places its replacement, both in the copy.
func (p *pass) dryRun(ctx context.Context, g *group, pod *v1.Pod) (placement simulate.Placement, undo func() error, err error) {
	swapIn := func(state *v1.Pod) error { return errors.Join(p.sim.Remove(ctx, pod), p.sim.Add(state)) }
	if err := swapIn(p.leaving(pod)); err != nil {
		return placement, nil, err
	}
	placement, remove, err := p.replace(ctx, g, pod)
	return placement, func() error { return errors.Join(remove(), swapIn(pod)) }, err
}

// leaving returns a pod as it is while its replacement is scheduled: out of the split, but still taking its room.
func (p *pass) leaving(pod *v1.Pod) *v1.Pod {
	leaving := *pod
	leaving.DeletionTimestamp = &metav1.Time{Time: p.now}
	return &leaving
}

// replace places a new pod like the model in the copy. A pod is a better model than its template, which admission has not seen.
func (p *pass) replace(ctx context.Context, g *group, model *v1.Pod) (simulate.Placement, func() error, error) {
	pod := &v1.Pod{ObjectMeta: model.ObjectMeta, Spec: model.Spec}
	pod.UID, pod.Spec.NodeName = uuid.NewUUID(), g.Workload.ReplicaSet.Spec.Template.Spec.NodeName
	// A replacement gets ephemeral volumes of its own, wherever it lands.
	pod.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v v1.Volume) bool { return v.Ephemeral != nil })
	images, _ := g.images.get()
	placement, err := p.sim.Place(ctx, pod, images)
	if err != nil || placement.Node == nil {
		return placement, func() error { return nil }, err
	}
	pod.Spec.NodeName = placement.Node.Name
	return placement, func() error { return p.sim.Remove(ctx, pod) }, p.sim.Add(pod)
}

// gains returns the domain that a replacement lands in, and whether that brings the group nearer its target.
func (p *pass) gains(g *group, counts []int, v victim, placement simulate.Placement) (int, bool) {
	if placement.Node == nil || !p.provenOn(g, placement.Node) {
		return 0, false
	}
	to, ok := g.Layout.DomainOf(placement.Node)
	if !ok {
		return 0, false
	}
	after := slices.Clone(counts)
	after[to]++
	if v.domain != outside {
		after[v.domain]--
	}
	return to, g.distance(after) < g.distance(counts)
}

// provenOn reports whether the group's images are known to run on the node. The scheduler may place a
// pod on trust, but a working pod is not given up on it: an unknown image must be ready on the same platform.
func (p *pass) provenOn(g *group, node *v1.Node) bool {
	images, _ := g.images.get()
	if !slices.ContainsFunc(images, func(img image.Image) bool { return !img.Known() && img.Source != image.Skipped }) {
		return true
	}
	want := platform.NodeOf(node).Platform()
	return slices.ContainsFunc(g.Pods, func(pod *v1.Pod) bool {
		host := p.topology.Node(pod.Spec.NodeName)
		return host != nil && podutil.IsPodReady(pod) && platform.NodeOf(host).Platform() == want
	})
}

// notYet returns why a move that would gain must wait, or "".
func (p *pass) notYet(g *group, pod *v1.Pod, placement simulate.Placement, to int) string {
	if !g.urgent {
		longestReady := p.now
		for _, candidate := range placement.Candidates {
			if d, ok := g.Layout.DomainOf(candidate.Node()); ok && d == to {
				if since := readySince(candidate.Node()); !since.IsZero() && since.Before(longestReady) {
					longestReady = since
				}
			}
		}
		if settled := slices.MaxFunc([]time.Time{g.driftSince, longestReady}, time.Time.Compare).Add(g.Rule.SettleTime); settled.After(p.now) {
			p.againAt(settled)
			return v1alpha1.ReasonSettling
		}
	}
	if p.budgetForbids(pod) {
		return v1alpha1.ReasonBlockedByBudget
	}
	if wait := p.untilNextEviction(); wait > 0 {
		p.againAt(time.Now().Add(wait))
		return v1alpha1.ReasonRebalancing
	}
	return ""
}

// readySince returns when a node last became ready, or zero if it is not.
func readySince(node *v1.Node) time.Time {
	since := node.CreationTimestamp.Time
	for _, condition := range node.Status.Conditions {
		if condition.Type != v1.NodeReady {
			continue
		}
		if condition.Status != v1.ConditionTrue {
			return time.Time{}
		}
		if !condition.LastTransitionTime.IsZero() {
			since = condition.LastTransitionTime.Time
		}
	}
	return since
}

func (p *pass) untilNextEviction() time.Duration {
	return time.Duration((1 - p.limiter.Tokens()) / float64(p.limiter.Limit()) * float64(time.Second))
}

func (p *pass) evict(ctx context.Context, g *group, v victim, to int) (string, error) {
	p.limiter.Reserve()
	g.triedAt = p.now
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: v.pod.Namespace, Name: v.pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(v.pod.UID))},
	}
	// The typed client would sit out a refusal's Retry-After, and the whole pass with it.
	err := p.client.CoreV1().RESTClient().Post().Namespace(v.pod.Namespace).Resource("pods").Name(v.pod.Name).
		SubResource("eviction").MaxRetries(0).Body(eviction).Do(ctx).Error()
	switch {
	case apierrors.IsTooManyRequests(err):
		p.againAt(p.now.Add(retryInterval))
		return v1alpha1.ReasonBlockedByBudget, nil
	case apierrors.IsNotFound(err), apierrors.IsConflict(err):
		return v1alpha1.ReasonRebalancing, nil // It went by itself, which brings another pass.
	case apierrors.IsForbidden(err), apierrors.IsInternalError(err), apierrors.IsBadRequest(err):
		g.backOff(p.now) // An admission webhook objects, or two budgets cover the pod.
		fallthrough
	case err != nil:
		return "", fmt.Errorf("evicting %s: %w", v.pod.Name, err)
	}
	g.recordMove(v.pod)
	p.againAt(p.now) // There may be room under maxUnavailable for another.

	from := "outside the split"
	if v.domain != outside {
		from = g.Layout.Shares[v.domain].Domain
	}
	message := fmt.Sprintf("Evicted pod %s to move it from %s to %s=%s, for %s", v.pod.Name, from, g.Rule.TopologyKey, g.Layout.Shares[to].Domain, g.Rule)
	klog.FromContext(ctx).Info(message, "namespace", v.pod.Namespace)
	metrics.Moves.WithLabelValues(g.Rule.Policy).Inc()
	p.events.Eventf(v.pod, g.Workload.ReplicaSet, v1.EventTypeNormal, "Rebalanced", "Evicting", "%.1000s", message)
	return v1alpha1.ReasonRebalancing, nil
}
