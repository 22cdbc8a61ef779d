package move

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/controller"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

const hashLabel = appsv1.DefaultDeploymentUniqueLabelKey

// world is a cluster with one workload. It plays the ReplicaSet controller, the scheduler, the kubelets, a budget
// and the rebalancer's own controller, each in a few lines.
type world struct {
	t   testing.TB
	now time.Time

	nodes []*v1.Node
	// room limits the pods of a node.
	room map[string]int
	pods []*v1.Pod
	set  *appsv1.ReplicaSet
	// deployment is nil for a bare ReplicaSet.
	deployment *appsv1.Deployment
	// stateful makes the pods if it is not nil. It has the set's replicas.
	stateful   *appsv1.StatefulSet
	history    []*v1alpha1.PodMove
	rule       *spread.Rule
	autoscaled bool
	// minAvailable is a budget's, if it is above 0.
	minAvailable int
	// group holds what is observed besides.
	group Group

	// These decide the fate of new pods.
	startAfter, grace time.Duration
	refusal, landOn   string
	gated, broken     bool
	// startsAt is by pod.
	startsAt map[string]time.Time
	created  int

	// alterSimulation and refuse stand for what the dry run and the API server may do otherwise.
	alterSimulation func(*Simulation)
	refuse          map[Verb]Refusal

	noToken bool
	memory  Memory
	last    Decision
	done    []Action
	tried   []string
	lookUp  []LookUp
	// changed is true when something has happened that the controller would hear of.
	changed bool
	// check is called with each decision, before its actions are taken. What it returns is called after them.
	check func(Decision) func()
}

// newWorld returns a Deployment on target at 50/50, over one node in each of the zones a, b and c unless more are named.
// The rest of a node's name is its rack, which is the second key.
func newWorld(t testing.TB, replicas int32, moreNodes ...string) *world {
	w := &world{t: t, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), room: map[string]int{}, startsAt: map[string]time.Time{}}
	for _, name := range append([]string{"a1", "b1", "c1"}, moreNodes...) {
		w.nodes = append(w.nodes, &v1.Node{ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{"zone": name[:1], "rack": name[1:], v1.LabelOSStable: "linux", v1.LabelArchStable: "amd64"},
		}})
		w.setReady(name, true)
	}
	w.deployment = &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: appsv1.DeploymentSpec{ProgressDeadlineSeconds: ptr.To[int32](60)}}
	w.surge(10)
	w.newSet(replicas)
	w.scale(replicas)
	w.rule = &spread.Rule{TopologyKey: "zone", NodeSelector: labels.Everything(), Automatic: true, SettleTime: 5 * time.Minute, MaxUnavailable: 1, MaxSurge: 1}
	w.group = Group{SetDeletionCost: true, Simulate: w.simulate, TakeToken: func() bool { return !w.noToken }}
	w.edit("a=1,b=1")
	w.run(time.Hour)
	return w
}

func (w *world) newSet(replicas int32) {
	hash := fmt.Sprint("h", w.created)
	w.history = nil
	w.set = &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: "web-" + hash, UID: types.UID(hash)},
		Spec:       appsv1.ReplicaSetSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: map[string]string{hashLabel: hash}}},
	}
}

func (w *world) editRule(change func(*spread.Rule)) {
	rule := *w.rule
	change(&rule)
	rule.Identity = fmt.Sprint(rule.TopologyKey, rule.Shares, rule.StatefulSets, rule.DiscardEmptyDirs, rule.Automatic, rule.Observe, rule.EvenAcross)
	w.rule, w.changed = &rule, true
}

func (w *world) edit(onto string) {
	shares, err := split.Parse(onto)
	if err != nil {
		w.t.Fatal(err)
	}
	w.editRule(func(r *spread.Rule) { r.Shares = shares })
}

func (w *world) scale(replicas int32) {
	w.set.Spec.Replicas, w.changed = &replicas, true
	if w.deployment != nil {
		w.deployment.Spec.Replicas = &replicas
	}
}

func (w *world) surge(pods int) {
	w.deployment.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &appsv1.RollingUpdateDeployment{
		MaxSurge: ptr.To(intstr.FromInt(pods)), MaxUnavailable: ptr.To(intstr.FromInt(1)),
	}}
}

func (w *world) node(name string) *v1.Node {
	return w.nodes[slices.IndexFunc(w.nodes, func(node *v1.Node) bool { return node.Name == name })]
}

func (w *world) setReady(name string, ready bool) {
	w.node(name).Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: statusOf(ready), LastTransitionTime: metav1.NewTime(w.now)}}
	w.group.Room++
	w.changed = true
}

func (w *world) isUp(node string) bool {
	return node != "" && w.node(node).Status.Conditions[0].Status == v1.ConditionTrue
}

func statusOf(holds bool) v1.ConditionStatus {
	return map[bool]v1.ConditionStatus{true: v1.ConditionTrue, false: v1.ConditionFalse}[holds]
}

func (w *world) setCondition(pod *v1.Pod, conditionType v1.PodConditionType, holds bool, reason string) {
	pod.Status.Conditions = append(slices.DeleteFunc(pod.Status.Conditions, func(c v1.PodCondition) bool { return c.Type == conditionType }),
		v1.PodCondition{Type: conditionType, Status: statusOf(holds), Reason: reason, Message: reason, LastTransitionTime: metav1.NewTime(w.now)})
	w.changed = true
}

func (w *world) crash(pod *v1.Pod) {
	delete(w.startsAt, pod.Name)
	w.setCondition(pod, v1.PodReady, false, "")
}

func (w *world) terminate(pod *v1.Pod) {
	pod.DeletionTimestamp, w.changed = &metav1.Time{Time: w.now.Add(w.grace)}, true
}

// live returns the pods that are not terminating and pass the tests.
func (w *world) live(tests ...func(*v1.Pod) bool) []*v1.Pod {
	return slices.DeleteFunc(slices.Clone(w.pods), func(pod *v1.Pod) bool {
		return pod.DeletionTimestamp != nil || slices.ContainsFunc(tests, func(test func(*v1.Pod) bool) bool { return !test(pod) })
	})
}

func in(zone string) func(*v1.Pod) bool {
	return func(pod *v1.Pod) bool { return strings.HasPrefix(pod.Spec.NodeName, zone) }
}

func owned(pod *v1.Pod) bool { return !detached(pod) }

func detached(pod *v1.Pod) bool { return spread.IsDetached(pod) }

func (w *world) serves(pod *v1.Pod) bool {
	return w.isUp(pod.Spec.NodeName) && podutil.IsPodAvailable(pod, w.set.Spec.MinReadySeconds, metav1.NewTime(w.now))
}

func (w *world) newest() *v1.Pod { return w.pods[len(w.pods)-1] }

// reconcile is the ReplicaSet controller.
func (w *world) reconcile() {
	if w.stateful != nil {
		w.reconcileStateful()
		return
	}
	pods, want := w.live(owned), int(*w.set.Spec.Replicas)
	if len(pods) > want {
		sort.Sort(controller.ActivePodsWithRanks{Pods: pods, Rank: make([]int, len(pods))})
		for _, pod := range pods[:len(pods)-want] {
			w.terminate(pod)
		}
	}
	refused := len(pods) < want && w.refusal != ""
	if refused != (spread.ConditionOf(w.set, appsv1.ReplicaSetReplicaFailure) != nil) {
		w.set.Status.Conditions, w.changed = nil, true
		if refused {
			w.set.Status.Conditions = []appsv1.ReplicaSetCondition{{Type: appsv1.ReplicaSetReplicaFailure, Status: v1.ConditionTrue, Message: w.refusal}}
		}
	}
	for i := len(pods); i < want && !refused; i++ {
		w.create(fmt.Sprintf("web-%03d", w.created+1))
	}
}

// reconcileStateful is the StatefulSet controller, with the policy Parallel.
func (w *world) reconcileStateful() {
	for ordinal := range 10 {
		name := fmt.Sprint("web-", ordinal)
		i := slices.IndexFunc(w.pods, func(pod *v1.Pod) bool { return pod.Name == name })
		switch wanted := ordinal < int(*w.set.Spec.Replicas); {
		case wanted && i < 0 && w.refusal == "":
			w.create(name)
		case !wanted && i >= 0 && w.pods[i].DeletionTimestamp == nil:
			w.terminate(w.pods[i])
		}
	}
}

// becomeStateful replaces the Deployment with a StatefulSet whose pods the rule moves.
func (w *world) becomeStateful() {
	w.pods, w.deployment, w.memory = nil, nil, Memory{}
	w.stateful = &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "web", UID: w.set.UID}}
	w.editRule(func(r *spread.Rule) { r.StatefulSets = true })
	w.run(time.Hour)
}

func (w *world) create(name string) {
	w.created++
	pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{
		Name: name, UID: types.UID(fmt.Sprint(name, "/", w.created)), CreationTimestamp: metav1.NewTime(w.now), Labels: map[string]string{}, Annotations: map[string]string{},
	}}
	pod.Status.Phase = v1.PodPending
	if w.gated {
		pod.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: "wait"}}
	}
	w.adopt(pod)
	w.pods, w.changed = append(w.pods, pod), true
}

func (w *world) adopt(pod *v1.Pod) {
	pod.Labels[hashLabel], pod.OwnerReferences = string(w.set.UID), []metav1.OwnerReference{{Kind: "ReplicaSet", Name: w.set.Name, UID: w.set.UID, Controller: ptr.To(true)}}
}

// place is the scheduler: it returns the nodes with room, the emptiest of the domain with the lowest next slot first.
// The leaving pod takes room and no slot, and a StatefulSet's pod of the name goes to its ordinal's domain first.
func (w *world) place(name string, leaving *v1.Pod) []*v1.Node {
	layout, inZone, onNode := split.New("web", w.rule.Shares), map[string]int{}, map[string]int{}
	for _, pod := range w.pods {
		if pod != leaving || w.stateful == nil {
			onNode[pod.Spec.NodeName]++
		}
		if pod != leaving && pod.DeletionTimestamp == nil && owned(pod) && pod.Spec.NodeName != "" {
			inZone[pod.Spec.NodeName[:1]]++
		}
	}
	rackRank := w.rackRanks(leaving)
	rank := func(node *v1.Node) int {
		if d, listed := layout.Index(node.Name[:1]); listed {
			if w.stateful != nil {
				if own, _, ok := layout.Owner(int(name[len(name)-1]-'0') + 1); ok && own == d {
					return 0
				}
			}
			if slot, ok := layout.Slot(d, inZone[node.Name[:1]]); ok {
				return slot
			}
		}
		return math.MaxInt32
	}
	nodes := slices.DeleteFunc(slices.Clone(w.nodes), func(node *v1.Node) bool {
		room, limited := w.room[node.Name]
		return !w.usable(node) || (limited && onNode[node.Name] >= room)
	})
	preference := func(node *v1.Node) int { return int(w.rule.PreferredPlatforms.WeightOf(platform.NodeOf(node))) }
	slices.SortStableFunc(nodes, func(a, b *v1.Node) int {
		return cmp.Or(rank(a)-rank(b), rackRank[a.Name]-rackRank[b.Name], preference(b)-preference(a), onNode[a.Name]-onNode[b.Name])
	})
	return nodes
}

func (w *world) usable(node *v1.Node) bool {
	return w.isUp(node.Name) && !node.Spec.Unschedulable
}

func (w *world) layout() spread.Layout {
	return (&spread.Group{Choice: spread.Choice{Rule: w.rule}, Workload: spread.Workload{Name: "web"}}).Layout(spread.NewTopology(w.nodes), w.usable)
}

// rackRanks returns, by node, the rank of its rack within its domain. With one key there are none.
func (w *world) rackRanks(leaving *v1.Pod) map[string]int {
	if w.rule.EvenAcross == "" {
		return nil
	}
	members := w.members()
	members.Pods = slices.DeleteFunc(members.Pods, func(pod *v1.Pod) bool { return pod == leaving })
	counts, byNode := spread.Count(members, spread.NewTopology(w.nodes), w.usable), map[string]int{}
	ranks := counts.Layout.CellRanks(counts.Actual, counts.Cells.Actual, int(*w.set.Spec.Replicas), 0)
	for _, node := range w.nodes {
		if cell := counts.Layout.CellOf(node); cell != split.NoCell {
			byNode[node.Name] = ranks[cell]
		}
	}
	return byNode
}

func (w *world) bind(pod *v1.Pod, node *v1.Node) {
	layout, number := w.layout(), spread.NoSlot
	if d, ok := layout.DomainOf(node); ok {
		peers := w.live(owned, in(node.Name[:1]))
		number = layout.FreeNumber(d, layout.CellOf(node), int(*w.set.Spec.Replicas), func(n spread.Number) bool {
			return slices.ContainsFunc(peers, func(p *v1.Pod) bool { return spread.NumberOf(p) == n })
		})
	}
	annotate(pod, number.Annotations(pod, w.group.SetDeletionCost))
	pod.Spec.NodeName = node.Name
	w.setCondition(pod, v1.PodScheduled, true, "")
	if !w.broken {
		w.startsAt[pod.Name] = w.now.Add(w.startAfter)
	}
}

func annotate(pod *v1.Pod, changes map[string]string) {
	maps.Copy(pod.Annotations, changes)
	maps.DeleteFunc(pod.Annotations, func(_, value string) bool { return value == "" })
}

// settle lets everything but the rebalancer do what it can now.
func (w *world) settle() {
	w.pods = slices.DeleteFunc(w.pods, func(pod *v1.Pod) bool {
		gone := pod.DeletionTimestamp != nil && !w.now.Before(pod.DeletionTimestamp.Time) && (pod.Spec.NodeName == "" || w.isUp(pod.Spec.NodeName))
		if gone {
			w.group.Room++
			w.changed = true
		}
		return gone
	})
	w.reconcile()
	for _, pod := range w.live() {
		if pod.Spec.NodeName == "" && len(pod.Spec.SchedulingGates) == 0 {
			if nodes := w.place(pod.Name, nil); w.landOn != "" {
				w.bind(pod, w.node(w.landOn))
			} else if len(nodes) > 0 {
				w.bind(pod, nodes[0])
			} else if workload.Unschedulable(pod) == nil {
				w.setCondition(pod, v1.PodScheduled, false, v1.PodReasonUnschedulable)
			}
		}
		if at, starting := w.startsAt[pod.Name]; starting && !w.now.Before(at) && w.isUp(pod.Spec.NodeName) {
			delete(w.startsAt, pod.Name)
			pod.Status.Phase = v1.PodRunning
			w.setCondition(pod, v1.PodReady, true, "")
		}
	}
}

func (w *world) members() spread.Members {
	workload := spread.Workload{Kind: "ReplicaSet", Name: "web", ReplicaSet: w.set, Object: w.set, Annotations: w.set.Annotations, Replicas: int(*w.set.Spec.Replicas)}
	if d := w.deployment; d != nil {
		workload.Kind, workload.Object, workload.Annotations, workload.Replicas = "Deployment", d, d.Annotations, int(*d.Spec.Replicas)
	}
	if s := w.stateful; s != nil {
		s.Spec.Replicas, s.Spec.MinReadySeconds = w.set.Spec.Replicas, w.set.Spec.MinReadySeconds
		workload.Kind, workload.Object, workload.ReplicaSet = "StatefulSet", s, nil
	}
	members := spread.Members{Group: &spread.Group{Choice: spread.Choice{Rule: w.rule}, Workload: workload, Autoscaled: w.autoscaled}, Pods: w.live(owned), Representative: &v1.Pod{}}
	for _, pod := range w.pods {
		if pod.Spec.SchedulerName == "other" {
			members.Foreign = members.Foreign.Union(sets.New(pod.UID))
		}
		if spread.DetachedFrom(pod) != nil {
			members.Detached = append(members.Detached, pod)
		}
	}
	return members
}

func (w *world) observe() *Group {
	g := w.group
	g.Topology, g.History = spread.NewTopology(w.nodes), w.history
	g.Counts = spread.Count(w.members(), g.Topology, w.usable)
	g.Set, g.Stateful = g.Workload.ReplicaSet, w.stateful
	if healthy := int32(len(w.live(podutil.IsPodReady))); w.minAvailable > 0 {
		g.Budgets = append(slices.Clip(g.Budgets), &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
			Status: policyv1.PodDisruptionBudgetStatus{
				DisruptionsAllowed: healthy - int32(w.minAvailable), CurrentHealthy: healthy, DesiredHealthy: int32(w.minAvailable), ExpectedPods: int32(len(w.pods)),
			},
		})
	}
	return &g
}

// decide answers the look-ups that decisions ask for, until one has nothing left to do.
func (w *world) decide() Decision {
	for range 100 {
		d := Decide(w.observe(), w.memory, w.now)
		if w.memory = d.Memory; d.LookUp != NoLookUp {
			w.group.Facts.CacheKey = image.CacheKey(d.Subject.Representative)
			w.group.Facts.At, w.group.Facts.Confirmed, w.lookUp = w.now, d.LookUp == Confirmed, append(w.lookUp, d.LookUp)
		} else if !d.Next.Equal(w.now) || len(d.Actions) > 0 {
			return d
		}
	}
	w.t.Fatal("the decisions never stop asking")
	return Decision{}
}

func (w *world) simulate(g *Group, candidates []*v1.Pod) (all []Simulation) {
	for _, old := range candidates {
		simulation := Simulation{Old: old, Rivals: w.place(old.Name, old)}
		if len(simulation.Rivals) > 0 {
			simulation.Node = simulation.Rivals[0]
		}
		if w.alterSimulation != nil {
			w.alterSimulation(&simulation)
		}
		all, w.tried = append(all, simulation), append(w.tried, old.Spec.NodeName)
		if _, failed := g.Judge(simulation); !failed {
			break
		}
	}
	return all
}

// act is the API server.
func (w *world) act(actions []Action) {
	for _, action := range actions {
		if refusal, refused := w.refuse[action.Verb]; refused {
			instead, waits := w.memory.Refused(action, refusal, "no", w.now)
			w.changed = waits
			w.act(instead)
			return
		}
		if action.Starts() || action.Verb == Close {
			w.store(action.Move.DeepCopy())
		}
		switch pod := action.Pod; action.Verb {
		case Detach:
			pod.Annotations[apis.AnnotationDetachedFrom] = w.set.Name + "/" + string(w.set.UID)
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Controller: ptr.To(true)}}
		case Restore:
			delete(pod.Annotations, apis.AnnotationDetachedFrom)
			delete(pod.Annotations, apis.AnnotationMove)
			w.adopt(pod)
		case Demote, Renumber:
			annotate(pod, action.Annotations)
		case EvictFirst, Finish, Discard, Remove:
			w.terminate(pod)
		case Close:
		}
		w.done, w.changed = append(w.done, action), true
	}
}

func (w *world) store(record *v1alpha1.PodMove) {
	w.history = slices.Clone(w.history)
	if record.Name == "" {
		record.Name, w.history = fmt.Sprint(len(w.history)), append(w.history, record)
	}
	w.history[slices.IndexFunc(w.history, func(m *v1alpha1.PodMove) bool { return m.Name == record.Name })] = record
}

// phases lists those of the history.
func (w *world) phases() string {
	var phases []string
	for _, m := range w.history {
		phases = append(phases, string(m.Status.Phase))
	}
	return strings.Join(phases, " ")
}

func (w *world) backoff() Backoff {
	return w.observe().backoff()
}

// run lets time pass. The rebalancer decides only when something has changed or when it asked to.
func (w *world) run(d time.Duration) {
	w.changed = true
	for end, spins := w.now.Add(d), 0; ; spins++ {
		w.settle()
		if w.changed || (!w.last.Next.IsZero() && !w.now.Before(w.last.Next)) {
			if spins > 500 {
				w.t.Fatalf("it never comes to rest: %v, %s", w.last.Cause, w.story())
			}
			w.changed, w.last = false, w.decide()
			after := func() {}
			if w.check != nil {
				after = w.check(w.last)
			}
			w.act(w.last.Actions)
			w.decideBeforeTheReplicaSetAnswers()
			after()
			continue
		}
		if !w.now.Before(end) {
			return
		}
		w.now, spins = w.nextEvent(end), 0
	}
}

// decideBeforeTheReplicaSetAnswers shows the rebalancer the pod too many that an undone move leaves for a moment.
func (w *world) decideBeforeTheReplicaSetAnswers() {
	if memory := w.memory; len(w.live(owned)) > int(*w.set.Spec.Replicas) && len(w.decide().Actions) > 0 {
		w.memory = memory
	}
}

func (w *world) nextEvent(next time.Time) time.Time {
	times := append(slices.Collect(maps.Values(w.startsAt)), w.last.Next)
	for _, pod := range w.pods {
		times = append(times, ptr.Deref(pod.DeletionTimestamp, metav1.Time{}).Time)
	}
	for _, at := range times {
		if at.After(w.now) && at.Before(next) {
			next = at
		}
	}
	return next
}

// restart is a new leader, which finds only what was stored.
func (w *world) restart() {
	w.set.Status.Conditions = slices.DeleteFunc(w.set.Status.Conditions, func(c appsv1.ReplicaSetCondition) bool { return c.Type == spread.ConditionEditDue })
	if w.memory.Due() && w.stateful == nil {
		w.set.Status.Conditions = append(w.set.Status.Conditions, appsv1.ReplicaSetCondition{Type: spread.ConditionEditDue})
	}
	w.memory, w.last, w.group.Facts.At, w.changed = Memory{}, Decision{}, time.Time{}, true
}

// story lists the actions so far, but for renumbering and records.
func (w *world) story() string {
	var verbs []string
	for _, action := range w.done {
		if action.Verb != Renumber && action.Verb != Close {
			verbs = append(verbs, string(action.Verb))
		}
	}
	return strings.Join(verbs, " ")
}

// counts is the live pods of the zones a, b and c.
func (w *world) counts() string {
	return fmt.Sprintf("%d/%d/%d", len(w.live(in("a"))), len(w.live(in("b"))), len(w.live(in("c"))))
}

// expect wants the last cause, with these texts in its message, and the actions so far.
func (w *world) expect(kind Kind, story string, texts ...string) {
	w.t.Helper()
	cause := w.last.Cause
	if cause.Kind == BackingOff && strings.HasPrefix(cause.Detail, strings.Split(wording[kind].message, "{")[0]) {
		kind = BackingOff
	}
	if cause.Kind != kind || w.story() != story || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(cause.Message(), text) }) {
		w.t.Fatalf("at %s the cause is %d (%s) after %q\nwant %d (%s) with %q after %q",
			w.counts(), cause.Kind, cause.Message(), w.story(), kind, wording[kind].message, texts, story)
	}
}

func times(n int, story string) string {
	return strings.TrimSpace(strings.Repeat(story+" ", n))
}
