// Package history keeps the PodMoves: it writes them, answers from a cache that shows its own writes at once, and deletes the old ones.
package history

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apiserver/pkg/storage/names"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/custom"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
)

// What is kept of finished moves. One whose back-off still lasts is always kept.
const (
	maxAge           = 7 * 24 * time.Hour
	maxPerController = 500
	maxPerCluster    = 10_000
)

// Client reads and writes a namespace's PodMoves, or with no namespace reads all.
type Client = custom.Namespaced[*v1alpha1.PodMove, *v1alpha1.PodMoveList]

// NewClient returns a client. It makes no request.
func NewClient(config *rest.Config) (Client, error) {
	return custom.NewNamespaced[v1alpha1.PodMove, v1alpha1.PodMoveList](config, "podmoves")
}

// controllerKey keeps a PodMove from speaking of another namespace's pods.
type controllerKey struct {
	namespace string
	uid       types.UID
}

func keyOf(m *v1alpha1.PodMove) controllerKey {
	return controllerKey{m.Namespace, m.Spec.Controller.UID}
}

// Store is the leader's. It is safe for concurrent use.
type Store struct {
	client Client
	clock  clock.PassiveClock

	mu sync.Mutex
	// moves holds each controller's in the order in which they started. A slice is replaced, and never changed.
	moves map[controllerKey][]*v1alpha1.PodMove
	// unsaved holds the outcomes that the API server has not taken yet.
	unsaved sets.Set[*v1alpha1.PodMove]
}

// New returns an empty store.
func New(client Client, clock clock.PassiveClock) *Store {
	return &Store{client: client, clock: clock, moves: map[controllerKey][]*v1alpha1.PodMove{}, unsaved: sets.New[*v1alpha1.PodMove]()}
}

// Watch follows the cluster's PodMoves until the context ends, and returns once it has them all. It calls a
// function with each that is deleted.
func (s *Store) Watch(ctx context.Context, deleted func(*v1alpha1.PodMove)) error {
	informer := s.client.Informer()
	handler, err := informer.AddEventHandler(watch.Everything(func(before, after *v1alpha1.PodMove) {
		if after != nil && custom.FaultOf(after) == nil {
			s.put(after)
		} else if after == nil {
			s.remove(before)
			deleted(before)
		}
	}))
	if err != nil {
		return err
	}
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), handler.HasSynced)
	return ctx.Err()
}

// Of returns a controller's moves, in the order in which they started.
func (s *Store) Of(namespace string, controller types.UID) []*v1alpha1.PodMove {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.moves[controllerKey{namespace, controller}]
}

// Running returns all moves under way.
func (s *Store) Running() []*v1alpha1.PodMove {
	return slices.DeleteFunc(s.all(), func(m *v1alpha1.PodMove) bool { return m.Status.Phase != v1alpha1.MoveRunning })
}

func (s *Store) all() []*v1alpha1.PodMove {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Concat(slices.Collect(maps.Values(s.moves))...)
}

// put keeps the later state of a move. None runs again once it has ended.
func (s *Store) put(m *v1alpha1.PodMove) {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := slices.Clone(s.moves[keyOf(m)])
	switch i := slices.IndexFunc(all, func(other *v1alpha1.PodMove) bool { return other.Name == m.Name }); {
	case i < 0:
		all = append(all, m)
		slices.SortStableFunc(all, ByStart)
	case m.Status.Phase != v1alpha1.MoveRunning || all[i].Status.Phase == v1alpha1.MoveRunning:
		all[i] = m
	}
	s.moves[keyOf(m)] = all
}

func (s *Store) remove(m *v1alpha1.PodMove) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.moves[keyOf(m)] = slices.DeleteFunc(slices.Clone(s.moves[keyOf(m)]), func(other *v1alpha1.PodMove) bool { return other.Name == m.Name })
	if len(s.moves[keyOf(m)]) == 0 {
		delete(s.moves, keyOf(m))
	}
}

// ByStart orders moves as a history has them.
func ByStart(a, b *v1alpha1.PodMove) int {
	return a.Status.StartTime.Compare(b.Status.StartTime.Time)
}

// Named returns a copy of a move that has a name, made from its workload's.
func Named(m *v1alpha1.PodMove) *v1alpha1.PodMove {
	if m = m.DeepCopy(); m.Name == "" {
		_, workload, _ := strings.Cut(m.Spec.Workload, "/")
		if len(validation.IsDNS1123Subdomain(workload)) > 0 {
			workload = "move"
		}
		m.Name = names.SimpleNameGenerator.GenerateName(workload + "-")
	}
	return m
}

// Start stores a move, which must not begin unless that succeeds.
func (s *Store) Start(ctx context.Context, m *v1alpha1.PodMove) (*v1alpha1.PodMove, error) {
	stored, err := s.client(m.Namespace).Create(ctx, Named(m), metav1.CreateOptions{})
	if err == nil {
		s.put(stored)
	}
	return stored, err
}

// HandsOver reports whether the API server reaches the webhook for a move's namespace, and that would hand a new pod to Berth. It stores nothing.
func (s *Store) HandsOver(ctx context.Context, m *v1alpha1.PodMove) (bool, error) {
	answer, err := s.client(m.Namespace).Create(ctx, Named(m), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err == nil && metav1.HasAnnotation(answer.ObjectMeta, apis.AnnotationHandsOver), err
}

// Delete is for a move that did not begin after all, and for an old one.
func (s *Store) Delete(ctx context.Context, m *v1alpha1.PodMove) error {
	err := client.IgnoreNotFound(s.client(m.Namespace).Delete(ctx, m.Name, metav1.DeleteOptions{}))
	if err == nil {
		s.remove(m)
	}
	return err
}

// Close stores what came of a move, whether or not its start was stored. If that fails it counts all the same, and Sweep tries again.
func (s *Store) Close(ctx context.Context, m *v1alpha1.PodMove) error {
	m = Named(m)
	s.put(m)
	return s.save(ctx, m)
}

func (s *Store) save(ctx context.Context, m *v1alpha1.PodMove) (err error) {
	if m.ResourceVersion == "" {
		_, err = s.client(m.Namespace).Create(ctx, m, metav1.CreateOptions{})
	} else {
		err = s.update(ctx, m)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unsaved.Insert(m); err == nil || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
		s.unsaved.Delete(m)
	}
	return err
}

// update overwrites a change by another, such as a label, unless that has ended the move too.
func (s *Store) update(ctx context.Context, m *v1alpha1.PodMove) error {
	moves := s.client(m.Namespace)
	_, err := moves.Update(ctx, m, metav1.UpdateOptions{})
	if !apierrors.IsConflict(err) {
		return err
	}
	current, err := moves.Get(ctx, m.Name, metav1.GetOptions{})
	if err == nil && current.Status.Phase == v1alpha1.MoveRunning {
		current.Spec, current.Status = m.Spec, m.Status
		_, err = moves.Update(ctx, current, metav1.UpdateOptions{})
	}
	return err
}

// Sweep stores the outcomes that are unsaved, and deletes the moves that are too old or too many.
func (s *Store) Sweep(ctx context.Context) error {
	s.mu.Lock()
	unsaved := s.unsaved.UnsortedList()
	s.mu.Unlock()
	var errs []error
	for _, m := range unsaved {
		errs = append(errs, s.save(ctx, m))
	}
	for _, m := range expired(s.all(), s.clock.Now()) {
		if err := s.Delete(ctx, m); err != nil {
			return errors.Join(append(errs, err)...)
		}
		s.mu.Lock()
		s.unsaved.Delete(m)
		s.mu.Unlock()
	}
	return errors.Join(errs...)
}

// expired returns the moves that are not to be kept.
func expired(all []*v1alpha1.PodMove, now time.Time) (old []*v1alpha1.PodMove) {
	kept, ofController := 0, map[controllerKey]int{}
	slices.SortFunc(all, ByStart)
	for _, m := range slices.Backward(all) {
		needed := m.Status.Phase == v1alpha1.MoveRunning || now.Before(m.Status.BackoffUntil.Time)
		if !needed && (now.Sub(m.Status.CompletionTime.Time) > maxAge || kept >= maxPerCluster || ofController[keyOf(m)] >= maxPerController) {
			old = append(old, m)
			continue
		}
		kept++
		ofController[keyOf(m)]++
	}
	return old
}
