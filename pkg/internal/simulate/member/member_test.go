package member_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/simulate/member"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

var now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

type bench struct {
	*testing.T
	*member.Cache
	images *configfile.Checkers
}

func open(t *testing.T, objects ...f.Objects) bench {
	t.Helper()
	cached, err := member.Open(f.Context(t), f.Config(t))
	f.Must(t, err)
	images, err := f.Config(t).Checkers(registry.Options{})
	f.Must(t, err)
	for _, obj := range slices.Concat(objects...) {
		cached.Put(obj)
	}
	return bench{t, cached, images}
}

func keyOf(d *appsv1.Deployment) clusters.Key {
	return clusters.Key{Kind: workload.Deployment, Namespace: d.Namespace, Name: d.Name}
}

func (b bench) try(d *appsv1.Deployment) *member.Simulation {
	w, _ := workload.Of(d)
	return b.Simulate(f.Context(b), keyOf(d), w, b.images.Check(f.Context(b), member.PodOf(w, nil)))
}

// room measures how many replicas fit, and then gives the member some.
func (b bench) room(d *appsv1.Deployment, given int) string {
	simulation := b.try(d)
	defer simulation.End(given, now)
	return simulation.Room(1000).String()
}

// deployment returns one whose pods take one CPU, of the four that a node has.
func deployment(name, image string, patches ...string) *appsv1.Deployment {
	return f.Deployment(name, 1, image, append([]string{f.Requesting("1")}, patches...)...)
}

func podsOf(d *appsv1.Deployment, nodes ...string) f.Objects {
	var pods f.Objects
	for i, node := range nodes {
		pod := f.Replica(d, i, f.On(node), f.Label("pod-template-hash", "abc"))
		pod.OwnerReferences[0].Name += "-abc"
		pods = append(pods, pod)
	}
	return pods
}

func TestRoom(t *testing.T) {
	web, other := deployment("web", f.Multi), deployment("other", f.Multi)
	const cordoned, down = "spec: {unschedulable: true}", "spec: {taints: [{key: node.kubernetes.io/unreachable, effect: NoSchedule}]}"
	const apart = "spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}}"
	system := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "system-node-critical"}}
	for name, tc := range map[string]struct {
		nodes, pods f.Objects
		workload    *appsv1.Deployment
		want        string
	}{
		"empty nodes":                   {f.Nodes("a", "b"), nil, web, "has room for 8: 2 Insufficient cpu"},
		"beside others":                 {f.Nodes("a"), podsOf(other, "a", "a", "a"), web, "has room for 1"},
		"full of its own pods":          {f.Nodes("a"), podsOf(web, "a", "a", "a", "a"), web, "has room for 4"},
		"full of its old pods":          {f.Nodes("a"), podsOf(web, "a", "a", "a", "a"), deployment("web", f.Multi, f.Requesting("2")), "has room for 2"},
		"its pods on a cordoned node":   {f.Objects{f.Node("a", cordoned), f.Node("b")}, podsOf(web, "a", "a"), web, "has room for 6"},
		"its pods on a lost node":       {f.Objects{f.Node("a", down), f.Node("b")}, podsOf(web, "a", "a"), web, "has room for 4"},
		"its pods where they crash":     {f.Objects{f.ARMNode("a")}, podsOf(deployment("web", f.AMD64Only), "a"), deployment("web", f.AMD64Only), "has no node that can run the pod: 1 node(s) are linux/arm64"},
		"only the nodes of a platform":  {f.Objects{f.ARMNode("a"), f.Node("b")}, nil, deployment("web", f.AMD64Only), "has room for 4"},
		"full is not unfit":             {f.Nodes("a"), podsOf(other, "a", "a", "a", "a"), web, "has room for 0"},
		"an image that is unknown":      {f.Objects{f.ARMNode("a")}, nil, deployment("web", f.Unknown), "has room for 4"},
		"a taint":                       {f.Objects{f.Node("a", f.Tainted(v1.TaintEffectNoSchedule))}, nil, web, "has no node that can run the pod: 1 node(s) had untolerated taint"},
		"its own anti-affinity":         {f.Nodes("a", "b"), nil, deployment("web", f.Multi, apart), "has room for 2"},
		"no nodes":                      {nil, nil, web, "has no node that can run the pod: no nodes"},
		"a RuntimeClass that it lacks":  {f.Nodes("a"), nil, deployment("web", f.Wasm, f.OfClass), `has no node that can run the pod: the API server would refuse the pod: RuntimeClass "rc" not found`},
		"a shim that it lacks":          {f.Nodes("a"), f.Objects{f.Class("spin")}, deployment("web", f.Wasm, f.OfClass), `has no node that can run the pod: 1 node(s) lack the "spin" Wasm shim`},
		"a PriorityClass that it lacks": {f.Nodes("a"), f.Objects{system}, deployment("web", f.Multi, "spec: {priorityClassName: high}"), "has no node that can run the pod: the API server"},
		"a claim that comes with it":    {f.Nodes("a"), nil, deployment("web", f.Multi, "spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}"), "has room for 4"},
	} {
		t.Run(name, func(t *testing.T) {
			b := open(t, tc.nodes, tc.pods)
			for range 2 { // A simulation leaves the cache as it was.
				if got := b.room(tc.workload, 0); !strings.HasPrefix(got, tc.want) {
					t.Fatalf("got %q, want %q", got, tc.want)
				}
			}
		})
	}
}

func TestReservationsHoldRoomUntilThePodsCome(t *testing.T) {
	web, other := deployment("web", f.Multi), deployment("other", f.Multi)
	b := open(t, f.Nodes("a"))
	expect := func(when string, d *appsv1.Deployment, given, want int) {
		t.Helper()
		if got := b.room(d, given); !strings.HasPrefix(got, fmt.Sprintf("has room for %d:", want)) {
			t.Errorf("%s, %s %s; want %d", when, d.Name, got, want)
		}
	}
	expect("at first", web, 3, 4)
	expect("beside three reservations", other, 0, 1)
	expect("with reservations of its own", web, 3, 4)
	pods := podsOf(web, "a", "a")
	for _, pod := range pods {
		b.Put(pod)
		b.Put(pod)
	}
	expect("with two pods and a reservation", other, 0, 1)
	if !b.Put(f.Node("b", f.Tainted(v1.TaintEffectNoSchedule))) || b.Put(f.Node("a")) {
		t.Error("a new node is news of room, and a heartbeat is none")
	}
	expect("after a change of nodes", other, 0, 1)
	if b.Expire(now.Add(time.Second)) || !b.Expire(now.Add(time.Hour)) {
		t.Error("the reservation should end late, and not early")
	}
	expect("after the reservation has ended", other, 0, 2)
	if !b.Delete(pods[0]) {
		t.Error("a pod that goes is news of room")
	}
	expect("after a pod has gone", other, 0, 3)
}

func TestPods(t *testing.T) {
	web := deployment("web", f.Multi)
	pods := podsOf(web, "a", "a", "a", "a", "", "", "")
	for i, patch := range []string{
		"{}", f.Succeeded, `metadata: {deletionTimestamp: "2025-12-31T23:59:59Z"}`, `metadata: {deletionTimestamp: "2026-01-01T00:00:30Z"}`,
		"status: {conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}",
		"status: {conditions: [{type: PodScheduled, status: 'False', reason: SchedulingGated}]}", "{}",
	} {
		f.With(pods[i].(*v1.Pod), patch)
	}
	got := open(t, pods, podsOf(deployment("web-abc", f.Multi), "a")).Pods(keyOf(web), now)
	if want := (clusters.Pods{Running: 5, Pending: 3, Unschedulable: 1, Scheduler: "berth"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAMixedMemberIsACautionUnderAnotherScheduler(t *testing.T) {
	b := open(t, f.Objects{f.Node("a"), f.ARMNode("b")})
	for name, tc := range map[string]struct {
		workload *appsv1.Deployment
		want     bool
	}{
		"stock":           {deployment("web", f.AMD64Only, f.Stock), true},
		"Berth":           {deployment("web", f.AMD64Only), false},
		"runs everywhere": {deployment("web", f.Multi, f.Stock), false},
		"a selector":      {deployment("web", f.AMD64Only, f.Stock, "spec: {nodeSelector: {kubernetes.io/arch: amd64}}"), false},
	} {
		simulation := b.try(tc.workload)
		if caution := simulation.Caution(); (caution != "") != tc.want {
			t.Errorf("%s: got %q", name, caution)
		}
		simulation.End(0, now)
	}
}

func TestImagesFollowTheProfileAndTheAccount(t *testing.T) {
	config, err := configfile.Parse([]byte(`{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration,
  profiles: [{plugins: {multiPoint: {disabled: [{name: ImagePlatform}]}}}]}`))
	f.Must(t, err)
	images, err := config.Checkers(registry.Options{})
	f.Must(t, err)
	w, _ := workload.Of(deployment("web", "127.0.0.1:1/web"))
	pod := member.PodOf(w, f.With(&v1.ServiceAccount{}, "{metadata: {namespace: default, name: default}, imagePullSecrets: [{name: login}]}"))
	if got := images.Check(t.Context(), pod); got != nil || len(pod.Spec.ImagePullSecrets) != 1 {
		t.Errorf("got the images %v and the secrets %v", got, pod.Spec.ImagePullSecrets)
	}
}

// BenchmarkOnABusyCluster times the hub's simulations of some workloads in the cache of a member.
func BenchmarkOnABusyCluster(b *testing.B) {
	busy := f.Busy(5000, 4, 1)
	f.Compare(b, func(b *testing.B, config *configfile.Config, workloads []*appsv1.Deployment) {
		cached, err := member.Open(f.Context(b), config)
		f.Must(b, err)
		for _, obj := range busy {
			cached.Put(obj)
		}
		tryAll := func() {
			for _, d := range workloads {
				w, _ := workload.Of(d)
				simulation := cached.Simulate(f.Context(b), keyOf(d), w, nil)
				if obstacle := simulation.Room(int(*d.Spec.Replicas)); obstacle != nil {
					b.Fatal(obstacle)
				}
				simulation.End(0, now)
			}
		}
		tryAll()
		for b.Loop() {
			tryAll()
		}
	})
}

func TestAMembersNodesTeachOfAnUnknownImage(t *testing.T) {
	const noMatch = "status: {containerStatuses: [{name: main, state: {waiting: {reason: ErrImagePull, message: no match for platform in manifest}}}]}"
	web := deployment("web", f.Unknown)
	record := f.Evidence(f.Unknown, "failures: [{platform: linux/arm64, reason: NoMatchingManifest, pod: old, expires: 2999-01-01T00:00:00Z}]")
	for witness, teacher := range map[string]f.Objects{"pod old": {record}, "pod failing": {f.Pod("failing", f.Unknown, f.On("arm"), noMatch)}} {
		b := open(t, f.Objects{f.ARMNode("arm")}, teacher)
		simulation := b.try(web)
		if obstacle := simulation.Room(1); !obstacle.Is(clusters.Unfit) || !strings.Contains(obstacle.Detail, witness) {
			t.Errorf("%s: %v", witness, obstacle)
		}
	}
}
