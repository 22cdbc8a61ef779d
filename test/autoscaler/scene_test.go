package autoscaler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
)

const (
	// timeout is long, since Karpenter consolidates for one test at a time and takes most of a minute for each.
	timeout = 15 * time.Minute
	// spared is how long Karpenter leaves a node alone after it has counted on it for a pod, with a margin.
	spared = 25 * time.Second
)

// scene is one test's namespace, NodePool and policy, which all have its name.
type scene struct {
	*testing.T
	name string
	// capacities and architectures are what the pool offers.
	capacities, architectures string
	// key is the policy's, and Karpenter's own label unless it is set.
	key string
	// startAfter is how long a pod takes to start.
	startAfter time.Duration
	// bought and lost are the history at the last check.
	bought, lost int
}

var scenes, nudges atomic.Int64

func newScene(t *testing.T, capacities string) *scene {
	t.Parallel()
	return soleScene(t, capacities)
}

// soleScene is for a test that must not run beside the others.
func soleScene(t *testing.T, capacities string) *scene {
	s := &scene{T: t, name: fmt.Sprint("test-", scenes.Add(1)), capacities: capacities, architectures: "amd64"}
	t.Log("is", s.name)
	s.must(cluster.CreateNamespace(t.Context(), s.name, map[string]string{apis.LabelSchedule: "enabled"}))
	s.offer()
	return s
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) apply(text string) {
	s.Helper()
	s.must(cluster.ApplyYAML(s.Context(), s.name, []byte(strings.ReplaceAll(text, "NAME", s.name))))
}

// nudge makes Karpenter look at the cluster afresh, by an edit of a NodePool that no pod tolerates. It must not be the
// test's own: Karpenter ignores a pool for a moment after an edit, and would take its pods to have no home on offer.
func (s *scene) nudge() {
	s.Helper()
	(&scene{T: s.T, name: "unused", capacities: "on-demand", architectures: "amd64"}).offer()
}

// offer applies the NodePool. Its limit is new each time.
func (s *scene) offer() {
	s.Helper()
	s.apply(fmt.Sprintf(`
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: NAME}
spec:
  limits: {cpu: %d}
  disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 3s, budgets: [{nodes: 100%%}]}
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      taints: [{key: NAME, effect: NoSchedule}]
      startupTaints: [{key: %s, effect: NoSchedule}]
      requirements:
      - {key: %s, operator: In, values: [%s]}
      - {key: kubernetes.io/arch, operator: In, values: [%s]}`, 1000+nudges.Add(1), startupTaint, capacityType, s.capacities, s.architectures))
}

// split applies the policy, with more for its spreadConstraints, and waits until the scheduler has it.
func (s *scene) split(spot int, constraints, rebalance string) {
	s.Helper()
	s.apply(fmt.Sprintf(`
apiVersion: berth.dev/v1alpha1
kind: SchedulePolicy
metadata: {name: NAME}
spec:
  resourceSelectors: {labelSelectors: [{matchLabels: {app: NAME}}]}
  rebalance: {%s}
  spreadConstraints:
    topologyKey: %s
    percentageSplit: [{topologyValue: spot, percentage: %d}, {topologyValue: on-demand, percentage: %d}]
    %s`, rebalance, cmp.Or(s.key, capacityType), spot, 100-spot, constraints))
	s.expectStatus("")
}

// deploy applies the Deployment, with one more line for its pods' spec.
func (s *scene) deploy(replicas int, image, more string) {
	s.Helper()
	s.apply(fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: %d
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}, annotations: {sandbox.berth.dev/start-after: %s}}
    spec:
      tolerations: [{key: NAME}]
      containers: [{name: main, image: %s/%s, resources: {requests: {cpu: 500m}}}]
      %s`, replicas, s.startAfter, testbed.SampleHost, image, more))
}

func (s *scene) scale(replicas int32) {
	s.Helper()
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: "web"}}
	s.must(cluster.Edit(s.Context(), d, func() { d.Spec.Replicas = &replicas }))
}

func (s *scene) until(condition func() error) {
	s.Helper()
	var last error
	if wait.PollUntilContextTimeout(s.Context(), time.Second, timeout, true, func(context.Context) (bool, error) {
		last = condition()
		return last == nil, cluster.Failed()
	}) != nil {
		s.Fatal(errors.Join(last, cluster.Failed()))
	}
}

func (s *scene) pods() []v1.Pod {
	s.Helper()
	pods, err := cluster.Pods(s.Context(), s.name, "")
	s.must(err)
	return pods
}

// counts returns the running pods by labels of their nodes, and the others as Pending.
func (s *scene) counts(labels ...string) map[string]int {
	s.Helper()
	nodes, err := cluster.Client.CoreV1().Nodes().List(s.Context(), metav1.ListOptions{})
	s.must(err)
	counts := map[string]int{}
	for _, pod := range s.pods() {
		i := slices.IndexFunc(nodes.Items, func(node v1.Node) bool { return node.Name == pod.Spec.NodeName })
		if i < 0 || pod.Status.Phase != v1.PodRunning {
			counts["Pending"]++
			continue
		}
		var values []string
		for _, label := range labels {
			values = append(values, nodes.Items[i].Labels[label])
		}
		counts[strings.Join(values, "/")]++
	}
	return counts
}

func (s *scene) isAt(label, want string) error {
	var parts []string
	counts := s.counts(label)
	for _, value := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(value, ":", counts[value]))
	}
	if got := strings.Join(parts, " "); got != want {
		return fmt.Errorf("the pods are at %q, want %q", got, want)
	}
	return nil
}

func (s *scene) expect(want string) {
	s.Helper()
	s.until(func() error { return s.isAt(capacityType, want) })
}

// expectCells wants these numbers of pods in the cells and in the zones, in any order.
func (s *scene) expectCells(inCells, inZones []int) {
	s.Helper()
	cells, zones := s.counts(capacityType, zone), s.counts(zone)
	if !slices.Equal(slices.Sorted(maps.Values(cells)), inCells) || !slices.Equal(slices.Sorted(maps.Values(zones)), inZones) {
		s.Errorf("the cells are %v", cells)
	}
}

func (s *scene) expectStatus(text string) {
	s.Helper()
	s.until(func() error {
		var policy v1alpha1.SchedulePolicy
		s.must(cluster.Objects.Get(s.Context(), client.ObjectKey{Name: s.name}, &policy))
		if c := meta.FindStatusCondition(policy.Status.Conditions, v1alpha1.ConditionBalanced); c == nil || c.ObservedGeneration != policy.Generation || !strings.Contains(c.Message, text) {
			return fmt.Errorf("the status is %+v, want %q", policy.Status, text)
		}
		return nil
	})
}

func (s *scene) history() (bought, lost int) {
	history.Lock()
	defer history.Unlock()
	return len(history.bought[s.name]), history.lost[s.name]
}

// state changes whenever the test's pods or nodes do.
func (s *scene) state() string {
	nodes, err := cluster.Client.CoreV1().Nodes().List(s.Context(), metav1.ListOptions{LabelSelector: poolLabel + "=" + s.name})
	s.must(err)
	bought, lost := s.history()
	state := fmt.Sprint(bought, lost, s.counts(v1.LabelHostname))
	for _, node := range nodes.Items {
		state += fmt.Sprint(node.Name, node.Spec.Taints)
	}
	return state
}

// awaitRest waits until Karpenter has looked at the test's nodes as they are, when it no longer spares them, and has left them alone.
func (s *scene) awaitRest() {
	s.Helper()
	var state string
	var since time.Time
	var restsAt, decided float64
	s.until(func() error {
		page, err := cluster.Get(s.Context(), karpenter, "/metrics")
		s.must(err)
		// Single nodes are the last thing that a round tries, and it ends at the first decision.
		rounds := testbed.Sum(page, "karpenter_voluntary_disruption_decision_evaluation_duration_seconds_count", `consolidation_type="single"`)
		decisions := testbed.Sum(page, "karpenter_voluntary_disruption_decisions_total")
		switch now := s.state(); {
		case now != state:
			state, since, restsAt = now, time.Now(), 0
		case time.Since(since) < spared:
		case restsAt == 0 || decisions != decided:
			s.nudge()
			restsAt, decided = rounds+2, decisions // The round under way may have begun too soon.
		case rounds >= restsAt:
			return nil
		}
		return fmt.Errorf("the nodes do not come to rest: %s", state)
	})
}

// outcome is what a step may cost.
type outcome struct {
	// at counts the pods by a label of their nodes, which is the capacity type unless by is set.
	at, by string
	// needs is how many nodes the step has to buy, and lost how many running pods may go.
	needs, lost int
	// waiting is how many placeholders stay.
	waiting int
}

// settles waits for the counts and for Karpenter to rest, and checks what that has cost since the last check.
func (s *scene) settles(want outcome) {
	s.Helper()
	if want.by == "" {
		want.by = capacityType
	}
	s.until(func() error { return s.isAt(want.by, want.at) })
	s.awaitRest()
	s.must(s.isAt(want.by, want.at))
	placeholders, err := cluster.Pods(s.Context(), testbed.Namespace, apis.Placeholder)
	s.must(err)
	placeholders = slices.DeleteFunc(placeholders, func(pod v1.Pod) bool {
		return !strings.HasPrefix(pod.Annotations[apis.AnnotationPlaceholderFor], s.name+"/")
	})
	bought, lost := s.history()
	bought, lost, s.bought, s.lost = bought-s.bought, lost-s.lost, bought, lost
	s.Logf("%s: %d nodes bought, %d pods lost, %d placeholders", want.at, bought, lost, len(placeholders))
	if bought > want.needs+1 || lost > want.lost || len(placeholders) != want.waiting {
		s.Errorf("want at most %d nodes and %d pods, and %d placeholders", want.needs+1, want.lost, want.waiting)
	}
}
