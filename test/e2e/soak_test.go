package e2e

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/images"
	"github.com/berth-scheduler/berth/test/testbed/kubelet"
)

var (
	soakSteps = flag.Int("soak.steps", 30, "How many random steps the soak takes.")
	soakSeed  = flag.Uint64("soak.seed", 1, "The seed of the soak and of the model test.")
)

// model is a few split Deployments, what each should come to, and the random things that happen to them.
type model struct {
	*env
	rand        *rand.Rand
	deployments []*appsv1.Deployment
	weights     map[string][3]int
	lost        map[string]bool
}

var modelNodes = []string{"a1", "a2", "b1", "c1"}

func newModel(e *env, seed uint64, image string) *model {
	m := &model{env: e, rand: rand.New(rand.NewPCG(seed, 0)), weights: map[string][3]int{}, lost: map[string]bool{}}
	for _, node := range zoned(modelNodes...) {
		e.apply(node)
	}
	for surge, name := range []string{"evicting", "surging"} {
		m.reweigh(name)
		d := surging(surge, deployment(name, 6, image, pulled(v1.PullAlways), startingAfter("150ms")))
		m.deployments = append(m.deployments, d)
		e.apply(d)
	}
	return m
}

func (m *model) someDeployment() *appsv1.Deployment {
	return m.deployments[m.rand.IntN(len(m.deployments))]
}

func (m *model) reweigh(name string) {
	a := 10 * m.rand.IntN(11)
	b := 10 * m.rand.IntN(11-a/10)
	m.weights[name] = [3]int{a, b, 100 - a - b}
	m.apply(policy(name, fmt.Sprintf("a=%d,b=%d,c=%d", a, b, 100-a-b), noSettle, []string{strict, "{}"}[m.rand.IntN(2)]))
}

// everyday returns what happens to a healthy cluster.
func (m *model) everyday() []func() {
	return []func(){
		func() { m.scale(m.someDeployment(), 2+m.rand.Int32N(11)) },
		func() { m.reweigh(m.someDeployment().Name) },
		func() {
			name, pick := m.someDeployment().Name, m.rand.Int()
			if pods := m.pods(name); len(pods) > 0 {
				m.remove(&pods[pick%len(pods)])
			}
		},
		func() {
			name := modelNodes[m.rand.IntN(len(modelNodes))]
			m.lost[name] = !m.lost[name]
			if m.lost[name] {
				m.remove(zoned(name)[0])
			} else {
				m.apply(zoned(name)[0])
			}
		},
	}
}

func (m *model) steps(n int, actions []func()) {
	for range n {
		actions[m.rand.IntN(len(actions))]()
	}
}

// settle gives every domain room again, and wants every group to reach its target and then stay still.
func (m *model) settle() {
	m.Helper()
	for name, lost := range m.lost {
		if lost {
			m.apply(zoned(name)[0])
		}
	}
	clear(m.lost)
	for _, d := range m.deployments {
		m.expectRolledOut(d)
		m.until(func() error { return equal(strings.Contains(m.owned(d.Name), "(moving)"), false) })
		m.until(func() error {
			status := m.expectCondition(d.Name, "Balanced", "OnTarget")
			counts, n := m.placement(d.Name, zone), int(*d.Spec.Replicas)
			for i, weight := range m.weights[d.Name] {
				if miss := 100*counts[string(rune('a'+i))] - n*weight; miss >= 100 || miss <= -100 || counts["a"]+counts["b"]+counts["c"] != n {
					return fmt.Errorf("%s is at %v of %d, with weights %v", d.Name, counts, n, m.weights[d.Name])
				}
			}
			if len(status.Groups) != 1 || int(status.PodCount) != n || slices.ContainsFunc(status.Groups[0].Domains, func(d v1alpha1.DomainStatus) bool { return int(d.Actual) != counts[d.Value] }) {
				return fmt.Errorf("the status is behind: %+v", status)
			}
			return nil
		})
	}
	evictions := m.writes("pods/eviction")
	m.nudge()
	m.expectEvictions(evictions)
}

// calmEdit edits the weights of groups that have settled, lets something happen, and wants that no move cost availability.
func (m *model) calmEdit(meanwhile func()) {
	m.Helper()
	var measured []func() testbed.Extremes
	for _, d := range m.deployments {
		measured = append(measured, m.measure(d.Name, 0))
		m.reweigh(d.Name)
	}
	meanwhile()
	m.settle()
	for surge, d := range m.deployments {
		if got, n := measured[surge](), int(*d.Spec.Replicas); got.FewestAvailable < n-1+surge || got.MostPods > n+surge {
			m.Errorf("%s has %d replicas, and went to %+v", d.Name, n, got)
		}
	}
}

func TestGroupsWithRoomAlwaysSettle(t *testing.T) {
	e := setup(t).start()
	m := newModel(e, *soakSeed, multi)
	for range 8 {
		m.steps(1+m.rand.IntN(6), append(m.everyday(), e.restart))
		m.settle()
		m.calmEdit(func() { m.steps(1, []func(){func() {}, e.restart}) })
	}
	if e.writes("pods/eviction") < 10 {
		t.Errorf("only %d moves: the model hardly tried the rebalancer", e.writes("pods/eviction"))
	}
}

// soak is a model under faults.
type soak struct {
	*model
	flaky    *images.Registry
	replicas [2]*testbed.Process
	mend     func()
	rollouts int
}

// supervise does a Deployment's work, and finds the leader.
func (s *soak) supervise() error {
	for i, p := range s.replicas {
		if p == nil || p.Exited() {
			s.replicas[i] = s.replica()
		}
	}
	for _, p := range s.replicas {
		if leads, _ := s.Metric(s.ctx, p, "leader_election_master_status"); leads == 1 {
			s.berth = p
			return nil
		}
	}
	return errors.New("no leader")
}

// someLiveNode brings back the node that it picks, if that was deleted.
func (s *soak) someLiveNode() string {
	name := modelNodes[s.rand.IntN(len(modelNodes))]
	if s.lost[name] {
		s.apply(zoned(name)[0])
		s.lost[name] = false
	}
	return name
}

func (s *soak) troubles() []func() {
	return append(s.everyday(),
		func() {
			s.rollouts++
			d := s.someDeployment()
			image, _ := s.flaky.Push(fmt.Sprint("app:", s.rollouts), images.Index("linux/amd64"))
			s.edit(d, func() { d.Spec.Template.Spec.Containers[0].Image = image })
		},
		func() {
			s.flaky.SetFault([]images.Fault{nil, images.Hang, images.Fail(http.StatusInternalServerError), images.Fail(http.StatusTooManyRequests)}[s.rand.IntN(4)])
		},
		func() {
			s.annotateNode(s.someLiveNode(), kubelet.AnnotationFault, []string{kubelet.FaultPull, kubelet.FaultCrash}[s.rand.IntN(2)])
		},
		func() { s.must(s.SetReachable(s.ctx, s.someLiveNode(), false)) },
		func() {
			if s.mend == nil {
				s.mend = s.failBindings("object.metadata.name.matches('[b-m]$')")
			}
		})
}

// round takes some steps, mends every fault, and wants the cluster to recover.
func (s *soak) round(steps int, crash func(), leaderDies bool) {
	s.Helper()
	s.steps(steps/2, s.troubles())
	crash()
	s.steps(steps-steps/2, s.troubles())
	s.flaky.SetFault(nil)
	if s.mend != nil {
		s.mend()
		s.mend = nil
	}
	for _, name := range modelNodes {
		if !s.lost[name] {
			s.annotateNode(name, kubelet.AnnotationFault, "")
			s.must(s.SetReachable(s.ctx, name, true))
		}
	}
	s.until(s.supervise)
	s.settle()
	s.calmEdit(func() {
		if leaderDies {
			s.berth.Kill() // A restart of the API server would cut the measurement short.
			s.until(s.supervise)
		}
	})
}

// footprint returns the leader's goroutines and its live heap.
func (s *soak) footprint() (goroutines, heap float64) {
	_, err := s.Get(s.ctx, s.berth, "/debug/pprof/heap?gc=1")
	s.must(err)
	return s.metric("go_goroutines"), s.metric("go_gc_heap_live_bytes")
}

func TestSoak(t *testing.T) {
	e := setupAlone(t)
	e.mayBeForbidden = true // An API server that has just started forbids everything until it has read the rules.
	e.must(e.Install(e.ctx))
	flaky := e.registry(images.Bearer)
	image, _ := flaky.Push("app:0", images.Index("linux/amd64"))
	e.settings.Images.OnLookupFailure, e.settings.Images.LookupTimeout.Duration = config.Hold, time.Second
	for _, name := range []string{"a", "b", "c"} {
		e.apply(testbed.Node("trap-"+name, "linux/arm64", zone, name))
	}
	var trapped atomic.Pointer[v1.Pod]
	factory := informers.NewSharedInformerFactory(e.Client, 0)
	notice := func(obj any) {
		if pod, ok := obj.(*v1.Pod); ok && strings.HasPrefix(pod.Spec.NodeName, "trap-") && pod.Labels["app"] != "guarded" {
			trapped.Store(pod)
		}
	}
	_, err := factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: notice, UpdateFunc: func(_, obj any) { notice(obj) }})
	e.must(err)
	factory.Start(t.Context().Done())

	s := &soak{model: newModel(e, *soakSeed, image), flaky: flaky}
	s.until(s.supervise)
	// This one is off target throughout, and its budget allows no move.
	e.applyPolicy(policy("guarded", "a=100"))
	e.apply(closedBudget("guarded"), deployment("guarded", 3, arm64Only))
	e.expect("guarded", zone, "a:3")
	e.apply(policy("guarded", "b=100"))

	const stepsPerRound = 10
	crashes := []func(){func() { s.berth.Kill() }, func() { s.must(s.RestartAPIServer(s.ctx)) }}
	rounds := max(*soakSteps/stepsPerRound, 3)
	for i := range rounds * 2 / 3 {
		s.round(stepsPerRound, crashes[i%len(crashes)], true)
	}
	// A new process would hide a leak, so the last third is all one leader's.
	leader := s.berth
	goroutines, heap := s.footprint()
	for range rounds - rounds*2/3 {
		s.round(stepsPerRound, func() {}, false)
	}
	s.until(func() error {
		// Each event is remembered for six minutes, to fold its repeats, and each image in the cache.
		if g, h := s.footprint(); s.berth != leader || g > goroutines+10 || h > heap+8<<20 || heap == 0 {
			return fmt.Errorf("goroutines went from %v to %v, and the heap from %v to %v", goroutines, g, heap, h)
		}
		return nil
	})
	g, h := s.footprint()
	t.Logf("%d rounds, %d moves; goroutines %v to %v, live heap %.1f to %.1f MiB", rounds, e.writes("pods/eviction"), goroutines, g, heap/(1<<20), h/(1<<20))

	if pod := trapped.Load(); pod != nil {
		t.Errorf("%s was bound to %s, which cannot run it", pod.Name, pod.Spec.NodeName)
	}
	e.expectVerdict("guarded", "b:0", "BlockedByBudget")
	e.expect("guarded", zone, "a:3")
	if i := slices.IndexFunc(e.calls(), func(c testbed.Call) bool { return c.Resource == "pods" && c.Verb == "delete" }); i >= 0 {
		t.Errorf("a pod was deleted past its budget: %+v", e.calls()[i])
	}
}
