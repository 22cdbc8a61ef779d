package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
)

const (
	mixedNamespace = "shop"
	// editedPolicy goes from spotBefore to spotPercentage as the race begins.
	editedPolicy = "edited"
	spotBefore   = 50
	// movingShare is the percentage of the race's pods that run under that policy beforehand.
	movingShare = 10
	// claimingShare is that of the pods with a claim.
	claimingShare = 10
	// Every other node that joins leaves again, when so many more pods have been bound.
	podsUntilLeaving = 60
)

// share is a kind's percentage of the race's pods.
type share struct {
	kind    kind
	percent int
}

var (
	// The shares of the new workloads and of those that roll out add up to 100.
	newShares     = []share{{large, 15}, {threes, 15}, {ones, 10}, {twenties, 6}, {claiming, claimingShare}, {cheap, 16}, {amd64Only, 2}, {ownSpread, 2}, {softlyApart, 2}, {strictlyApart, 2}}
	rollingShares = []share{{twenties, 10}, {cheap, 10}}
	// moving keeps off the nodes that leave, since a move that loses its replacement backs off for minutes.
	moving = kind{replicas: 10, distinct: true, newImage: true, forStock: hardSpread, shape: func(pod *v1.PodTemplateSpec) {
		pod.Labels[policyLabel], pod.Spec.NodeSelector = editedPolicy, map[string]string{poolLabel: steadyPool}
	}}
)

// mix is a race of Deployments of every kind, of which some roll out and some are moved, while nodes come and go.
type mix struct {
	*race
	created, rolling, moving []*workload
	joiners, leavers         []*v1.Node
	pods                     corelisters.PodLister
}

func mixed(ctx context.Context, r *race) (play, error) {
	m := &mix{race: r, created: r.drawShares(newShares), rolling: r.drawShares(rollingShares), joiners: r.drawJoiners()}
	m.moving = r.draw(moving, max(*pods*movingShare/100/moving.replicas, 1)*moving.replicas)
	m.joiners = m.joiners[:m.planned()/podsForEachJoin] // The shares are rounded down.
	for i := 0; i < len(m.joiners)-podsUntilLeaving/podsForEachJoin; i += 2 {
		m.leavers = append(m.leavers, m.joiners[i])
	}
	r.afterwards(m.clear)
	var err error
	if m.pods, err = r.startControllers(ctx, &r.running, mixedNamespace); err != nil {
		return nil, err
	}
	if err := m.handOver(ctx); err != nil {
		return nil, err
	}
	standing := slices.Concat(m.rolling, m.moving)
	if err := inParallel(ctx, standing, m.createDeployment); err != nil {
		return nil, err
	}
	if err := testbed.Until(ctx, func(context.Context) error { return m.serve(standing, nil) }); err != nil {
		return nil, err
	}
	for _, w := range m.rolling {
		w.template.Spec.Containers[0].Image, _ = r.push(w.name + ":2")
	}
	return m.play, nil
}

func (r *race) drawShares(shares []share) (drawn []*workload) {
	for _, s := range shares {
		s.kind.newImage = s.kind.distinct
		drawn = append(drawn, r.draw(s.kind, *pods*s.percent/100)...)
	}
	return drawn
}

// handOver labels the namespace for Berth, or takes the label off, and waits until the API server goes by that.
func (m *mix) handOver(ctx context.Context) error {
	var label map[string]string
	if m.contender == berth {
		label = map[string]string{apis.LabelSchedule: "enabled"}
	}
	if err := m.CreateNamespace(ctx, mixedNamespace, label); err != nil {
		return err
	}
	return testbed.Until(ctx, func(ctx context.Context) error {
		spec, err := m.admitted(ctx, mixedNamespace, v1.DefaultSchedulerName)
		if err == nil && spec.SchedulerName != m.contender.schedulerName() {
			return fmt.Errorf("a new pod goes to %s", spec.SchedulerName)
		}
		return err
	})
}

func (m *mix) createDeployment(ctx context.Context, w *workload) error {
	template := w.template
	template.Spec.SchedulerName = "" // It is for the webhook to name Berth.
	_, err := m.Client.AppsV1().Deployments(mixedNamespace).Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: w.name, Labels: template.Labels},
		Spec:       appsv1.DeploymentSpec{Replicas: ptr.To(int32(w.replicas)), Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
	}, metav1.CreateOptions{})
	return err
}

// deploy creates a new workload, or gives a standing one its new image.
func (m *mix) deploy(ctx context.Context, w *workload) error {
	if !slices.Contains(m.rolling, w) {
		return m.createDeployment(ctx, w)
	}
	patch := fmt.Appendf(nil, `[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": %q}]`, w.template.Spec.Containers[0].Image)
	_, err := m.Client.AppsV1().Deployments(mixedNamespace).Patch(ctx, w.name, types.JSONPatchType, patch, metav1.PatchOptions{})
	return err
}

func (m *mix) planned() (pods int) {
	for _, w := range slices.Concat(m.created, m.rolling) {
		pods += w.replicas
	}
	return pods
}

// play counts the pods of new and rolled-out workloads, and those that were lost with a node. A move's replacement is only a cost.
func (m *mix) play(ctx context.Context) (int, error) {
	asked, changing := m.planned(), slices.Concat(m.created, m.rolling)
	m.random.Shuffle(len(changing), func(i, j int) { changing[i], changing[j] = changing[j], changing[i] })
	group, during := errgroup.WithContext(ctx)
	m.join(during, group, m.joiners, m.leavers)
	group.Go(func() error { return m.Apply(during, "", spotPolicy(editedPolicy, spotPercentage)) })
	group.Go(func() error { return inParallel(during, changing, m.deploy) })
	group.Go(func() error { return m.tracker.await(during, asked) })
	if err := group.Wait(); err != nil {
		return 0, err
	}
	if err := testbed.Until(ctx, func(ctx context.Context) error {
		if m.contender != berth {
			return m.serve(slices.Concat(changing, m.moving), nil)
		}
		if err := errors.Join(m.serve(changing, nil), m.serve(m.moving, mostlyOnSpot)); err != nil {
			return err
		}
		return m.countMoves(ctx)
	}); err != nil {
		return 0, err
	}
	for _, b := range m.tracker.bound() {
		if m.hasLeft(b.pod.Spec.NodeName) {
			asked++
		}
	}
	return asked, nil
}

func (m *mix) hasLeft(node string) bool {
	return slices.Contains(m.leavers, m.nodes[node])
}

// serve returns an error unless each workload has just its replicas, up to date, ready on nodes that stay, and as a check wants them.
func (m *mix) serve(workloads []*workload, check func([]placed) error) error {
	all, err := m.pods.List(labels.Everything())
	byApp := map[string][]placed{}
	for _, pod := range all {
		byApp[pod.Labels[appLabel]] = append(byApp[pod.Labels[appLabel]], placed{pod, m.nodes[pod.Spec.NodeName]})
	}
	for _, w := range workloads {
		if len(byApp[w.name]) != w.replicas {
			return fmt.Errorf("%s has %d of %d pods", w.name, len(byApp[w.name]), w.replicas)
		}
		for _, p := range byApp[w.name] {
			switch node, image := p.pod.Spec.NodeName, p.pod.Spec.Containers[0].Image; {
			case m.hasLeft(node):
				return fmt.Errorf("%s is on %s, which has left", p.pod.Name, node)
			case image != w.template.Spec.Containers[0].Image:
				return fmt.Errorf("%s still has %s", p.pod.Name, image)
			case !podutil.IsPodReady(p.pod):
				return fmt.Errorf("%s is not ready, on node %q: %v", p.pod.Name, node, p.pod.Status.Conditions)
			}
		}
		if check != nil {
			err = errors.Join(err, check(byApp[w.name]))
		}
	}
	return err
}

// countMoves returns an error unless all moves have ended, and at least as many have succeeded as the edit calls for.
func (m *mix) countMoves(ctx context.Context) error {
	moves := &v1alpha1.PodMoveList{}
	if err := m.Objects.List(ctx, moves, client.InNamespace(mixedNamespace)); err != nil {
		return err
	}
	phases := map[v1alpha1.MovePhase]int{}
	for _, move := range moves.Items {
		phases[move.Status.Phase]++
	}
	m.result.moves = phases[v1alpha1.MoveSucceeded]
	if due := len(m.moving) * moving.replicas * (spotPercentage - spotBefore) / 100; phases[v1alpha1.MoveRunning] > 0 || m.result.moves < due {
		return fmt.Errorf("%d moves are due, and there are %v", due, phases)
	}
	return nil
}

func (m *mix) clear(ctx context.Context) error {
	return errors.Join(
		m.Apply(ctx, "", spotPolicy(editedPolicy, spotBefore)),
		inParallel(ctx, slices.Concat(m.created, m.rolling, m.moving), func(ctx context.Context, w *workload) error {
			return m.Client.AppsV1().Deployments(mixedNamespace).Delete(ctx, w.name, metav1.DeleteOptions{})
		}),
		m.Objects.DeleteAllOf(ctx, &v1alpha1.PodMove{}, client.InNamespace(mixedNamespace)))
}
