package autoscale

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/autoscaler"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

// leader is a Ungater whose cache never shows its writes, and which works only when it is told to.
type leader struct {
	testing.TB
	*Ungater
	store *fake.Clientset
	clock *clocktesting.FakeClock
}

func lead(t testing.TB, objects ...f.Objects) *leader {
	l := &leader{TB: t, store: fake.NewSimpleClientset(), clock: clocktesting.NewFakeClock(time.Now())}
	var policies []v1alpha1.SchedulePolicy
	var pods []*v1.Pod
	for _, obj := range slices.Concat(objects...) {
		if policy, ok := obj.(*v1alpha1.SchedulePolicy); ok {
			policies = append(policies, *policy)
			continue
		}
		if pod, ok := obj.(*v1.Pod); ok {
			pods = append(pods, pod)
		}
		f.Must(t, l.store.Tracker().Add(obj))
	}
	factory := informers.NewSharedInformerFactory(l.store, 0)
	resolver, err := spread.NewResolver(klog.Background(), factory, simulate.FixedPolicies(policies))
	f.Must(t, err)
	l.Ungater = NewUngater(Options{
		Informers: factory, Resolver: resolver, Index: spread.NewIndex(resolver), Topologies: spread.NewTopologies(factory.Core().V1().Nodes().Lister()),
		Client: l.store, Events: &events.FakeRecorder{}, Clock: l.clock,
		Splits:  func(pod *v1.Pod) bool { return pod.Spec.SchedulerName == apis.SchedulerName },
		Refused: func(*v1.Pod) bool { return false },
		Usable:  func(*v1.Pod) func(*v1.Node) bool { return func(*v1.Node) bool { return true } },
	})
	resolver.SetAutoscalers(autoscaler.Found{})
	t.Cleanup(l.namespaces.ShutDown)
	t.Cleanup(l.writes.ShutDown)
	factory.Start(t.Context().Done())
	factory.WaitForCacheSync(t.Context().Done())
	for _, pod := range pods {
		l.hear(pod)
	}
	return l
}

func (l *leader) hear(pod *v1.Pod) {
	l.Index.Update(nil, pod)
	l.PodChanged(nil, pod)
}

// work lets some time pass, reviews the namespace, and makes the writes that come of it.
func (l *leader) work(after time.Duration) {
	l.clock.Step(after)
	for l.review(metav1.NamespaceDefault); l.writes.Len() > 0; {
		key, _ := l.writes.Get()
		l.write(f.Context(l), key)
		l.writes.Done(key)
	}
}

// unbound counts the pods that have no node by their homes, with the pin after a dash.
func (l *leader) unbound() string {
	list, err := l.store.CoreV1().Pods(metav1.NamespaceAll).List(l.Context(), metav1.ListOptions{})
	f.Must(l, err)
	var words []string
	for _, pod := range list.Items {
		switch h := home.Of(&pod); {
		case pod.Spec.NodeName != "":
		case home.IsGated(&pod):
			words = append(words, "gated")
		case home.PinOf(&pod) != home.Unpinned:
			words = append(words, pod.Spec.NodeSelector[h.Key]+"-"+string(home.PinOf(&pod)))
		default:
			words = append(words, cmp.Or(h.Domain+h.Zone, "none"))
		}
	}
	return f.Count(words)
}

func (l *leader) expect(want string) {
	l.Helper()
	if got := l.unbound(); got != want {
		l.Errorf("got %q, want %q", got, want)
	}
}

func gate(pod *v1.Pod) *v1.Pod {
	home.Gate(pod)
	return pod
}

// web returns a Deployment with some gated pods besides those that are described. A description is a node, which may
// be "", and the zone that is the pod's home, which may be too.
func web(gated int, pin home.Why, described [][2]string, patches ...string) f.Objects {
	d := f.Deployment("web", int32(gated+len(described)), f.Multi, patches...)
	objects := f.Running(d)
	for i, pod := range described {
		replica := f.Replica(d, i, f.On(pod[0]))
		if objects = append(objects, replica); pod[1] != "" {
			f.Homed(replica, pod[1], pin)
		}
	}
	for i := range gated {
		objects = append(objects, gate(f.Replica(d, len(described)+i)))
	}
	return objects
}

func fresh(pods int, patches ...string) f.Objects { return web(pods, home.Unpinned, nil, patches...) }

func seventyThirty(patches ...string) f.Objects {
	return f.Objects{f.Autoscaled(), f.Node("b1"), f.With(f.Policy("web", "a=70", "b=30"), patches...)}
}

func TestHomes(t *testing.T) {
	const inRacks = "spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: rack, operator: In, values: ['1', '2']}]}]}}}}"
	ofSet := f.OwnedBy("apps/v1", "StatefulSet", "web")
	volume := f.Objects{
		f.With(&v1.PersistentVolumeClaim{}, "{metadata: {namespace: default, name: data}, spec: {volumeName: disk}}"),
		f.With(&v1.PersistentVolume{}, "{metadata: {name: disk}, spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [b]}]}]}}}}"),
		f.StatefulSet("web", 1, f.Multi), gate(f.Pod("web-0", f.Multi, ofSet, "spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}")),
	}
	gpu := func(name string) *v1.Pod {
		return gate(f.Pod(name, f.Multi, f.NeedingGPU, f.Label("team", "x"), f.OwnedBy("batch/v1", "Job", "gpu")))
	}
	spilled := slices.Concat(slices.Repeat([][2]string{{"b1", "a"}}, 7), slices.Repeat([][2]string{{"b1", "b"}}, 3))
	for name, tc := range map[string]struct {
		rules, pods f.Objects
		want        string
	}{
		"by weight":                   {seventyThirty(), fresh(20), "a:14 b:6"},
		"strict":                      {seventyThirty(f.Strict), fresh(10), "a-strict:7 b-strict:3"},
		"strict, and not made again":  {seventyThirty(f.Strict), f.Objects{gate(f.Pod("web-0", f.Multi))}, "a:1"},
		"two keys":                    {seventyThirty("spec: {spreadConstraints: {evenAcross: rack}}"), fresh(20, inRacks), "a1:7 a2:7 b1:3 b2:3"},
		"growing while spilled":       {seventyThirty(), web(10, home.Unpinned, spilled), "a:7 b:3"},
		"strict, while spilled":       {seventyThirty(f.Strict), web(10, home.Unpinned, spilled), "a-strict:10"},
		"peers with no home":          {seventyThirty(), web(7, home.Unpinned, slices.Repeat([][2]string{{"b1", ""}}, 3)), "a:7"},
		"a bound volume":              {seventyThirty(), volume, "b:1"},
		"the pod's own selector":      {seventyThirty(), fresh(3, "spec: {nodeSelector: {topology.kubernetes.io/zone: b}}"), "b:3"},
		"every domain at its maximum": {f.Objects{f.Autoscaled(), f.Policy("web", "a=100, maxReplicas: 2")}, fresh(3), "a:2 none:1"},
		"a tie, where a node is":      {f.Objects{f.Autoscaled(), f.Node("a1"), f.With(f.Policy("web", "a=50", "b=50"), f.Strict)}, fresh(1), "a-strict:1"},
		"a tie, the other way":        {f.Objects{f.Autoscaled(), f.Node("b1"), f.With(f.Policy("web", "a=50", "b=50"), f.Strict)}, fresh(1), "b-strict:1"},
		"a pool's members differ": {
			f.Objects{f.Autoscaled(), f.Node("a1", f.GPUs(8)), f.Node("b1"), f.Pooling()},
			f.Objects{gate(f.Pod("any", f.Multi, f.Label("team", "x"), "spec: {nodeSelector: {topology.kubernetes.io/zone: b}}")), gpu("gpu-0"), gpu("gpu-1"), gpu("gpu-2")}, "a:3 b:1",
		},
		"no rule":                      {f.Objects{f.Autoscaled()}, fresh(2), "none:2"},
		"a rule that cannot be read":   {f.Objects{f.Autoscaled()}, fresh(2, f.Annotation(apis.AnnotationSpreadOnto, "a=x")), "none:2"},
		"by hostname":                  {seventyThirty(f.ByHost), fresh(2), "none:2"},
		"a namespace that has left":    {f.Objects{f.Namespace("default"), f.Policy("web", "a=70", "b=30")}, fresh(2), "none:2"},
		"another scheduler's, somehow": {seventyThirty(), fresh(2, f.Stock), "none:2"},
	} {
		t.Run(name, func(t *testing.T) {
			l := lead(t, tc.rules, tc.pods)
			l.work(0)
			l.expect(tc.want)
		})
	}
}

func TestHomesJustGivenAreCounted(t *testing.T) {
	d := f.Deployment("web", 10, f.Multi)
	l := lead(t, seventyThirty(), f.Running(d))
	for i := range 10 {
		pod := gate(f.Replica(d, i))
		f.Must(t, l.store.Tracker().Add(pod))
		l.hear(pod)
		l.work(0)
	}
	l.expect("a:7 b:3")
}

func TestAReplacementGetsItsMovesDestination(t *testing.T) {
	objects := web(2, home.Unpinned, nil)
	set, _ := objects[1].(*appsv1.ReplicaSet)
	l := lead(t, seventyThirty(), objects)
	l.Expect(spread.KeyOfOwner("ReplicaSet", set), []move.Move{{PodMove: &v1alpha1.PodMove{Spec: v1alpha1.PodMoveSpec{Controller: v1alpha1.Reference{UID: set.UID}, To: "b", Pinned: true}}}})
	l.work(0)
	l.expect("a:1 b-repair:1")
}

func TestAPodWaitsOnlyBrieflyForItsOwner(t *testing.T) {
	l := lead(t, seventyThirty(), fresh(1)[2:])
	l.work(0)
	l.expect("gated:1")
	l.work(ownerTimeout)
	l.expect("a:1")
}

func TestAPodIsUngatedThoughItsHomeIsRefused(t *testing.T) {
	l := lead(t, seventyThirty(), fresh(1))
	answers := []error{errors.New("timeout"), apierrors.NewForbidden(v1.Resource("pods"), "", errors.New("a policy"))}
	l.store.PrependReactor("patch", "pods", func(clienttesting.Action) (_ bool, _ runtime.Object, err error) {
		if len(answers) > 0 {
			err, answers = answers[0], answers[1:]
		}
		return err != nil, nil, err
	})
	go l.Run(f.Context(t))
	f.Must(t, wait.PollUntilContextTimeout(t.Context(), time.Millisecond, wait.ForeverTestTimeout, true, func(context.Context) (bool, error) {
		l.clock.Step(minRetry)
		return l.unbound() == "none:1", nil
	}))
}

func TestAPodThatCannotBeUngatedIsToldWhy(t *testing.T) {
	for answer, want := range map[error]string{
		apierrors.NewForbidden(v1.Resource("pods"), "", errors.New("a policy")): "Warning GateNotLifted Cannot lift the scheduling gate berth.dev/home, and will try again: pods is forbidden: a policy",
		apierrors.NewConflict(v1.Resource("pods"), "", errors.New("changed")):   "",
	} {
		l, recorder := lead(t, seventyThirty(), fresh(1)), events.NewFakeRecorder(1)
		l.Events = recorder
		l.store.PrependReactor("patch", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, answer })
		l.work(0)
		close(recorder.Events)
		if got := <-recorder.Events; got != want {
			t.Errorf("%v: got the event %q, want %q", answer, got, want)
		}
	}
}

func TestPendingPodsAreNotLeftToAnOldRule(t *testing.T) {
	in := func(zones string) (pods [][2]string) {
		for _, zone := range zones {
			pods = append(pods, [2]string{"", string(zone)})
		}
		return pods
	}
	left := f.Objects{f.Namespace("default"), f.With(f.Policy("web", "a=70", "b=30"), f.Strict)}
	for name, tc := range map[string]struct {
		rules, pods f.Objects
		waited      time.Duration
		want        string
	}{
		"the rule stands":              {seventyThirty(f.Strict), web(0, home.ForStrict, in("aaaaaaabbb")), time.Hour, "a-strict:7 b-strict:3"},
		"the weights were edited":      {seventyThirty(f.Strict), web(0, home.ForStrict, in("aaabbbbbbb")), reviewInterval, "a-strict:3 b-strict:3"},
		"a domain was removed":         {seventyThirty(f.Strict), web(0, home.ForStrict, in("ac")), reviewInterval, "a-strict:1"},
		"it may spill now":             {seventyThirty(), web(0, home.ForStrict, in("ab")), reviewInterval, ""},
		"it may no longer spill":       {seventyThirty(f.Strict), web(0, home.Unpinned, in("bbb")), reviewInterval, "b:1"},
		"the rule was removed":         {f.Objects{f.Autoscaled()}, web(0, home.ForStrict, in("ab")), reviewInterval, ""},
		"the label was removed":        {left, web(0, home.ForStrict, in("ab")), reviewInterval, ""},
		"it is free to go elsewhere":   {f.Objects{f.Autoscaled()}, web(0, home.Unpinned, in("cc")), time.Hour, "c:2"},
		"the node selector was edited": {seventyThirty("spec: {nodeSelector: {matchLabels: {pool: new}}}"), web(0, home.Unpinned, in("ab")), reviewInterval, ""},
		"its template has the pin":     {f.Objects{f.Autoscaled()}, web(0, home.ForStrict, in("a"), f.Annotation(apis.AnnotationHome, "x=y")), time.Hour, "a-strict:1"},
		"a repair's pin":               {seventyThirty(), web(0, home.ForRepair, in("a")), pinTimeout - time.Second, "a-repair:1"},
		"a repair's pin, too long":     {seventyThirty(), web(0, home.ForRepair, in("a")), pinTimeout, ""},
	} {
		t.Run(name, func(t *testing.T) {
			l := lead(t, tc.rules, tc.pods)
			l.work(tc.waited)
			l.work(0)
			l.expect(tc.want)
		})
	}
}

func TestARolloutsFirstHomeIsWhereTheOldRevisionLeavesFirst(t *testing.T) {
	old := f.Revised(web(0, home.Unpinned, [][2]string{{"a1", "a"}, {"b1", "b"}}), 1)
	for i, obj := range old {
		if pod, ok := obj.(*v1.Pod); ok {
			f.With(pod, f.Annotation(v1.PodDeletionCost, strconv.Itoa(-i)))
		}
	}
	l := lead(t, seventyThirty(), f.Nodes("a1"), old, f.Revised(fresh(1), 2)[1:])
	l.work(0)
	l.expect("b:1")
}
