package move

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubernetes/pkg/apis/scheduling"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

func (w *world) eachPod(change func(*v1.Pod)) {
	for _, pod := range w.pods {
		change(pod)
	}
}

func marked(key, value string) func(*world) {
	return func(w *world) { w.eachPod(func(pod *v1.Pod) { pod.Annotations[key] = value }) }
}

func withVolume(medium v1.StorageMedium, also ...func(*world)) func(*world) {
	return func(w *world) {
		w.eachPod(func(pod *v1.Pod) {
			pod.Spec.Volumes = []v1.Volume{{Name: "config"}, {Name: "cache", VolumeSource: v1.VolumeSource{EmptyDir: &v1.EmptyDirVolumeSource{Medium: medium}}}}
			w.set.Spec.Template.Spec.Volumes = pod.Spec.Volumes
		})
		for _, change := range also {
			change(w)
		}
	}
}

func claiming(modes ...v1.PersistentVolumeAccessMode) func(*world) {
	return func(w *world) {
		claims := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
		if err := claims.Add(&v1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "data"}, Spec: v1.PersistentVolumeClaimSpec{AccessModes: modes}}); err != nil {
			w.t.Fatal(err)
		}
		w.group.Claims = corelisters.NewPersistentVolumeClaimLister(claims).PersistentVolumeClaims("shop")
		w.eachPod(func(pod *v1.Pod) {
			pod.Spec.Volumes = []v1.Volume{{VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
		})
	}
}

// evicting makes the Deployment one that cannot surge.
func evicting(change func(*world)) func(*world) {
	return func(w *world) {
		w.surge(0)
		change(w)
	}
}

// failing has the youngest pods crash, as they do just after they were made.
func failing(pods int) func(*world) {
	return func(w *world) {
		w.now, w.deployment.Spec.ProgressDeadlineSeconds = w.now.Add(time.Second), nil
		for _, pod := range w.pods[len(w.pods)-pods:] {
			w.crash(pod)
			pod.CreationTimestamp, pod.Status.ContainerStatuses = metav1.NewTime(w.now), []v1.ContainerStatus{{RestartCount: 1}}
		}
	}
}

// saying gives the workload a budget that the extra pod of a surge has opened.
func saying(spec policyv1.PodDisruptionBudgetSpec) func(*world) {
	return func(w *world) {
		budgetOf(nil, 1, 0)(w)
		spec.Selector = &metav1.LabelSelector{}
		w.group.Budgets[0].Spec = spec
	}
}

func tainted(node, key string) func(*world) {
	return func(w *world) { w.node(node).Spec.Taints = []v1.Taint{{Key: key}} }
}

// tolerating makes the dry run choose b1 whatever memory it is in.
func tolerating(change func(*world)) func(*world) {
	return func(w *world) {
		change(w)
		w.alterSimulation = func(simulation *Simulation) {
			simulation.Node, simulation.Rivals = w.node("b1"), []*v1.Node{w.node("b1")}
		}
	}
}

func budgetOf(selector map[string]string, allowed int32, generation int64) func(*world) {
	return func(w *world) {
		w.group.Budgets = []*policyv1.PodDisruptionBudget{{
			ObjectMeta: metav1.ObjectMeta{Name: "guard", Generation: generation},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: selector}},
			Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
		}}
	}
}

// Each case is 4 pods at 2/2, and an edit to 1/3. With OnTarget the one move is made, and otherwise none.
func TestWhatStopsAMove(t *testing.T) {
	never := map[string]string{apis.AnnotationRebalance: " Never "}
	for name, tc := range map[string]struct {
		setup func(*world)
		kind  Kind
		says  string
	}{
		"nothing":                 {func(*world) {}, OnTarget, ""},
		"a rollout":               {func(w *world) { w.group.RollingOut = true }, RollingOut, ""},
		"the switch":              {func(w *world) { w.group.Disabled = true }, Disabled, ""},
		"the mode":                {func(w *world) { w.rule.Automatic = false }, ModeNever, ""},
		"the workload's mark":     {func(w *world) { w.deployment.Annotations = never }, OptedOut, "Deployment/web"},
		"a foreign owner's mark":  {func(w *world) { w.group.Facts.OwnerAnnotations = never }, OptedOut, ""},
		"an unreadable owner":     {func(w *world) { w.group.Facts.OwnerError = "forbidden" }, OwnerUnreadable, "forbidden"},
		"a hold":                  {func(w *world) { w.group.HeldUntil = w.now.Add(time.Hour) }, Held, "until 2026-01-01T02:00:00Z"},
		"a hold that runs out":    {func(w *world) { w.group.HeldUntil = w.now.Add(time.Second) }, OnTarget, ""},
		"a ReplicaSet's deletion": {func(w *world) { w.set.DeletionTimestamp = &metav1.Time{} }, NoReplicaSet, ""},
		"scaling":                 {func(w *world) { w.deployment.Spec.Replicas = ptr.To[int32](9) }, Scaling, ""},
		"a mistyped mark":         {func(w *world) { w.deployment.Annotations = map[string]string{apis.AnnotationRebalance: "nevr"} }, UnknownMark, `"nevr", and the only known value is "never"`},
		"a mistyped mark on pods": {marked(apis.AnnotationRebalance, "false"), UnknownMark, `pod web-00`},
		"an empty mark":           {marked(apis.AnnotationRebalance, " "), OnTarget, ""},
		"no turn":                 {func(w *world) { w.noToken = true }, AwaitingToken, ""},

		"Berth's mark":                 {marked(apis.AnnotationRebalance, "never"), Marked, "berth.dev/rebalance: never"},
		"do-not-disrupt":               {marked("karpenter.sh/do-not-disrupt", "4h"), Marked, "do-not-disrupt: 4h"},
		"do-not-disrupt false":         {marked("karpenter.sh/do-not-disrupt", "false"), OnTarget, ""},
		"do-not-evict":                 {marked("karpenter.sh/do-not-evict", "true"), Marked, "do-not-evict"},
		"not safe to evict":            {marked("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"), Marked, "safe-to-evict: false"},
		"safe on completion":           {marked("cluster-autoscaler.kubernetes.io/safe-to-evict", "on-completion"), Marked, "safe-to-evict: on-completion"},
		"an emptyDir on disk":          {withVolume(""), LocalData, "volume cache"},
		"an injected emptyDir":         {withVolume("", func(w *world) { w.set.Spec.Template.Spec.Volumes = nil }), OnTarget, ""},
		"emptyDirs are discarded":      {withVolume("", func(w *world) { w.rule.DiscardEmptyDirs = true }), OnTarget, ""},
		"a ReadWriteOnce claim":        {claiming(v1.ReadWriteOnce), ExclusiveVolume, "PersistentVolumeClaim data"},
		"a ReadWriteOncePod claim":     {claiming(v1.ReadWriteOncePod), ExclusiveVolume, ""},
		"a claim that one node writes": {claiming(v1.ReadWriteOnce, v1.ReadOnlyMany), ExclusiveVolume, ""},
		"a ReadWriteMany claim":        {claiming(v1.ReadWriteOnce, v1.ReadWriteMany), OnTarget, ""},
		"a ReadOnlyMany claim":         {claiming(v1.ReadOnlyMany), OnTarget, ""},
		"an emptyDir in memory":        {withVolume(v1.StorageMediumMemory), OnTarget, ""},
		"an emptyDir, safe":            {withVolume("", marked("cluster-autoscaler.kubernetes.io/safe-to-evict", "true")), OnTarget, ""},
		"an emptyDir, listed":          {withVolume("", marked(SafeToEvictVolumes, "tmp, cache,logs")), OnTarget, ""},
		"another emptyDir listed":      {withVolume("", marked(SafeToEvictVolumes, "tmp")), LocalData, "volume cache"},
		"a cordoned source":            {func(w *world) { w.node("a1").Spec.Unschedulable = true }, OnCordonedNode, "a1"},
		"a source that is draining":    {tainted("a1", "karpenter.sh/disrupted"), OnCordonedNode, "a1"},
		"another scheduler":            {func(w *world) { w.eachPod(func(p *v1.Pod) { p.Spec.SchedulerName = "other" }) }, OtherScheduler, "other"},
		"system-critical": {
			func(w *world) {
				w.eachPod(func(p *v1.Pod) { p.Spec.Priority = ptr.To(scheduling.SystemCriticalPriority) })
			}, SystemCritical, "",
		},
		"devices of its own": {
			func(w *world) {
				w.eachPod(func(p *v1.Pod) {
					p.Spec.ResourceClaims = []v1.PodResourceClaim{{ResourceClaimTemplateName: ptr.To("gpu")}}
				})
			}, OwnsDevices, "",
		},

		"a peer is not ready":                           {func(w *world) { w.crash(w.live(in("b"))[0]) }, OnTarget, ""},
		"the pods to move are not ready":                {func(w *world) { w.crash(w.live(in("a"))[0]); w.crash(w.live(in("a"))[1]) }, OnTarget, ""},
		"the pods to move are on a dead node":           {tainted("a1", v1.TaintNodeUnreachable), OnTarget, ""},
		"the youngest pod fails":                        {failing(1), OnTarget, ""},
		"the two youngest fail":                         {failing(2), Unavailable, "web-003"},
		"evicting, and a peer is not ready":             {evicting(func(w *world) { w.crash(w.newest()) }), Unavailable, "web-004 is not available: it is not ready"},
		"evicting, and a peer is only just ready":       {evicting(func(w *world) { w.set.Spec.MinReadySeconds = 7200 }), Unavailable, "minReadySeconds"},
		"evicting, and peers read Ready on a dead node": {evicting(func(w *world) { w.setReady("a1", false) }), Unavailable, "node a1 is not Ready"},
		"evicting, and peers on an unreachable node":    {evicting(tainted("a1", v1.TaintNodeUnreachable)), Unavailable, "node a1 is not Ready"},
		"evicting, and a peer fails its pull": {evicting(func(w *world) {
			w.crash(w.newest())
			w.newest().Status.InitContainerStatuses = []v1.ContainerStatus{{}, {State: v1.ContainerState{Waiting: &v1.ContainerStateWaiting{Reason: "ErrImagePull"}}}}
		}), Unavailable, ": ErrImagePull"},
		"a peer is refused": {func(w *world) { w.terminate(w.live(in("b"))[0]); w.refusal = "violates PodSecurity" }, Missing, "missing: violates"},
		"a peer is unschedulable, under a budget": {func(w *world) {
			w.terminate(w.live(in("b"))[0])
			w.minAvailable, w.room = 4, map[string]int{"a1": 0, "b1": 0, "c1": 0}
		}, NoRoom, ""},
		"a budget that a sick peer has broken": {func(w *world) { w.crash(w.newest()); w.minAvailable = 4 }, BudgetClosed, ""},
		"a budget that a sick peer has spent":  {func(w *world) { w.crash(w.newest()); w.minAvailable = 3 }, OnTarget, ""},
		"a budget that the surge opens":        {func(w *world) { w.minAvailable = 4 }, OnTarget, ""},
		"the same, evicting":                   {evicting(func(w *world) { w.minAvailable = 4 }), BudgetClosed, ""},
		"maxUnavailable: 0":                    {saying(policyv1.PodDisruptionBudgetSpec{MaxUnavailable: ptr.To(intstr.FromInt32(0))}), BudgetClosed, ""},
		"maxUnavailable: 0%":                   {saying(policyv1.PodDisruptionBudgetSpec{MaxUnavailable: ptr.To(intstr.FromString("0%"))}), BudgetClosed, ""},
		"maxUnavailable: 1%":                   {saying(policyv1.PodDisruptionBudgetSpec{MaxUnavailable: ptr.To(intstr.FromString("1%"))}), OnTarget, ""},
		"minAvailable: 100%":                   {saying(policyv1.PodDisruptionBudgetSpec{MinAvailable: ptr.To(intstr.FromString("100%"))}), BudgetClosed, ""},

		"a closed budget":       {budgetOf(nil, 0, 0), BudgetClosed, "guard"},
		"an open budget":        {budgetOf(nil, 1, 0), OnTarget, ""},
		"a budget being edited": {budgetOf(nil, 1, 1), BudgetClosed, "guard"},
		"another's budget":      {budgetOf(map[string]string{"app": "other"}, 0, 0), OnTarget, ""},
		"a budget that cannot be read": {func(w *world) {
			budgetOf(map[string]string{"not a key": ""}, 0, 0)(w)
		}, OnTarget, ""},
		"room with the old pod and without": {func(w *world) { w.alterSimulation = func(t *Simulation) { t.WithoutOld = t.Node } }, OnTarget, ""},
		"a full destination":                {func(w *world) { w.room["b1"] = 2 }, NoRoom, ""},
		"no node at all":                    {func(w *world) { w.alterSimulation = func(t *Simulation) { t.Node = nil } }, NoRoom, ""},
		"a cordoned destination":            {tolerating(func(w *world) { w.node("b1").Spec.Unschedulable = true }), BadDestination, "b1"},
		"a hard spread":                     {func(w *world) { w.alterSimulation = func(t *Simulation) { t.Unsound = true } }, BreaksConstraint, ""},
		"anti-affinity": {
			func(w *world) { w.alterSimulation = func(t *Simulation) { t.Node, t.WithoutOld = nil, t.Node } }, OldPodInTheWay, "maxSurge: 0",
		},
		"it would spill while its old pod terminates": {func(w *world) {
			w.surge(0)
			w.alterSimulation = func(t *Simulation) { t.Node, t.WithoutOld = w.node("c1"), t.Node }
		}, NoRoom, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 4)
			tc.setup(w)
			w.edit("a=1,b=3")
			w.run(time.Minute)
			w.expect(tc.kind, map[Kind]string{OnTarget: "Detach Finish"}[tc.kind], tc.says)
		})
	}
}

func TestOtherGroupsThatAreLeftAlone(t *testing.T) {
	w := newWorld(t, 1)
	w.surge(0)
	w.edit("c")
	w.run(time.Hour)
	w.expect(LastPod, "")

	w.pods[0].Annotations[apis.AnnotationSlot] = "9"
	g := w.observe()
	g.Set, g.Workload.ReplicaSet = nil, nil
	if d := Decide(g, Memory{}, w.now); d.Cause.Kind != NoReplicaSet || len(d.Actions) > 0 {
		t.Errorf("for a Job: %+v", d)
	}
	w.pods[0].Spec.NodeName, w.pods[0].Status = "c1", v1.PodStatus{}
	g = w.observe()
	g.Set, g.Workload.ReplicaSet = nil, nil
	if d := Decide(g, Memory{Rule: w.rule, State: State{DueSince: w.now, DriftSince: w.now}}, w.now); d.Cause.Kind != OnTarget {
		t.Errorf("for a Job's pod that is starting: %+v", d)
	}

	w = newWorld(t, 4)
	w.surge(0)
	w.pods[0].Spec.NodeName = "deleted"
	if d := Decide(w.observe(), w.memory, w.now); d.Cause.Kind != Unavailable {
		t.Errorf("with a pod on a node that is gone: %+v", d)
	}

	w = newWorld(t, 4)
	w.scale(3)
	w.edit("b")
	if d := w.decide(); d.Cause.Kind != Scaling || len(d.Actions) > 0 {
		t.Errorf("before the ReplicaSet has scaled down: %+v", d)
	}

	w = newWorld(t, 2)
	w.room = map[string]int{"a1": 1, "b1": 1, "c1": 0}
	w.editRule(func(r *spread.Rule) {
		r.Shares = []split.Share{{Domain: "a", Weight: 1, Max: 1}, {Domain: "b", Weight: 1, Max: 1}}
	})
	w.scale(3)
	w.run(0)
	w.expect(AtMaximum, "")

	w = newWorld(t, 2)
	w.gated, w.group.Disabled = true, true
	w.scale(3)
	w.run(0)
	w.expect(Unavailable, "", "scheduling gate")
	w.newest().Spec.SchedulingGates = nil
	w.last = w.decide()
	w.expect(Unavailable, "", "no node yet")
}

func TestABadNodeAmongEqualsStopsOnlyAnEviction(t *testing.T) {
	for surge, want := range map[int]Kind{0: BadDestination, 1: OnTarget} {
		w := newWorld(t, 4)
		w.surge(surge)
		w.nodes = append(w.nodes, &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: "b2", Labels: w.node("b1").Labels}})
		w.setReady("b2", false)
		w.setReady("c1", false)
		w.alterSimulation = func(simulation *Simulation) {
			simulation.Rivals = append(simulation.Rivals, w.node("c1"), w.node("b2"))
		}
		w.edit("a=1,b=3")
		w.run(0)
		w.expect(want, times(surge, "Detach Finish"), map[int]string{0: "b2"}[surge])
	}
}

func TestImages(t *testing.T) {
	server := images.Start(images.Open, false)
	defer server.Close()
	present, _ := server.Push("app:1", images.Index("linux/amd64", "linux/arm64"))
	broken := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }))
	defer broken.Close()
	brokenHost := broken.Listener.Addr().String()
	deleted, unknown, down := server.Host+"/app:0", "elsewhere.test/app:1", brokenHost+"/app:1"
	checker, err := image.NewChecker(&config.ImagePlatformArgs{
		LookupTimeout: config.Duration{Duration: 3 * time.Second}, AllowedRegistries: []string{server.Host, brokenHost},
		Registries: []config.Registry{{Host: server.Host, PlainHTTP: true}, {Host: brokenHost, PlainHTTP: true}},
	}, registry.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct {
		image, skip       string
		policy            v1.PullPolicy
		held, otherCPU    bool
		standing          evidence.Standing
		surging, evicting Kind
	}{
		"known":                      {image: present, otherCPU: true},
		"deleted":                    {image: deleted, surging: ImageMissing, evicting: ImageMissing},
		"deleted, and on the node":   {image: deleted, held: true, evicting: ImageMissing},
		"its registry is down":       {image: down, evicting: RegistryDown},
		"down, and on the node":      {image: down, policy: v1.PullIfNotPresent, held: true},
		"down, and always pulled":    {image: down, policy: v1.PullAlways, held: true, evicting: RegistryDown},
		"never pulled":               {image: present, policy: v1.PullNever, evicting: ImageNotOnNode},
		"never pulled, on the node":  {image: present, policy: v1.PullNever, held: true},
		"unknown":                    {image: unknown},
		"unknown, on another CPU":    {image: unknown, otherCPU: true, evicting: ImageUnproven},
		"it has run on that one":     {image: unknown, otherCPU: true, standing: evidence.Runs},
		"it once failed on that one": {image: present, otherCPU: true, standing: evidence.Doubted, surging: ImageFailed, evicting: ImageFailed},
		"not to be checked":          {image: unknown, otherCPU: true, skip: "*"},
	} {
		pod := &v1.Pod{Spec: v1.PodSpec{Containers: []v1.Container{{Image: tc.image, ImagePullPolicy: tc.policy}}}}
		pod.Annotations = map[string]string{apis.AnnotationSkipPlatformCheck: tc.skip}
		for surge, want := range []Kind{tc.evicting, tc.surging} {
			w := newWorld(t, 4)
			w.surge(surge)
			w.group.Facts.Images = checker.Check(t.Context(), pod)
			if tc.standing != "" {
				w.group.Facts.Images[0].Evidence = evidence.Findings{{Platform: "linux/arm64", Standing: tc.standing}}
			}
			if tc.held {
				w.node("c1").Status.Images = []v1.ContainerImage{{Names: []string{tc.image}}}
			}
			if tc.otherCPU {
				w.node("c1").Labels[v1.LabelArchStable] = "arm64"
			}
			w.edit("c")
			w.run(0)
			if w.last.Cause.Kind != want || (want != OnTarget && w.story() != "") {
				t.Errorf("%s, with a surge of %d: %q after %q", name, surge, w.last.Cause.Message(), w.story())
			}
			if want == ImageMissing || want == RegistryDown {
				w.group.Facts.Images = nil
				w.run(factsMaxAge)
				w.expect(OnTarget, times(4, []string{"EvictFirst", "Detach Finish"}[surge]))
			}
		}
	}
}

func TestFactsAreRenewed(t *testing.T) {
	w := newWorld(t, 4)
	w.edit("a=1,b=3")
	w.run(0)
	if !slices.Equal(w.lookUp, []LookUp{Cached}) {
		t.Errorf("look-ups for a surge: %v", w.lookUp)
	}
	w.surge(0)
	w.startAfter = confirmedMaxAge
	w.edit("a")
	w.run(confirmedMaxAge)
	if want := []LookUp{Cached, Confirmed, Confirmed}; !slices.Equal(w.lookUp, want) {
		t.Errorf("look-ups: %v, want %v", w.lookUp, want)
	}

	w = newWorld(t, 4)
	w.group.Facts.OwnerError = "forbidden"
	w.edit("a=1,b=3")
	w.run(0)
	w.run(2 * factsMaxAge)
	if len(w.lookUp) != 3 {
		t.Errorf("an owner that cannot be read was asked for %d times", len(w.lookUp))
	}
}

func TestWhichPodMoves(t *testing.T) {
	cost := func(slot int, cost string) func(*world) {
		return func(w *world) { w.pods[slot-1].Annotations[v1.PodDeletionCost] = cost }
	}
	// Pod n has slot n. Those of one parity are in each zone, and the last two may move.
	for name, tc := range map[string]struct {
		setup func(*world)
		want  string
	}{
		"the highest slot":           {func(*world) {}, "web-006"},
		"not a user's high cost":     {cost(6, "1000"), "web-004"},
		"a user's negative cost":     {cost(2, "-1"), "web-002"},
		"one with no slot":           {func(w *world) { w.pods[1].Annotations = map[string]string{} }, "web-002"},
		"not one that is marked":     {func(w *world) { w.pods[5].Annotations["karpenter.sh/do-not-evict"] = "true" }, "web-004"},
		"not one under a budget":     {func(w *world) { w.pods[5].Labels["vip"] = "y"; budgetOf(map[string]string{"vip": "y"}, 0, 0)(w) }, "web-004"},
		"one outside of the domains": {func(w *world) { w.pods[0].Spec.NodeName = "c1" }, "web-001"},
	} {
		w := newWorld(t, 6)
		odd := w.pods[0].Spec.NodeName[:1]
		tc.setup(w)
		w.edit(fmt.Sprintf("%s=5,%s=1", odd, w.pods[1].Spec.NodeName[:1]))
		if actions := w.decide().Actions; len(actions) != 1 || actions[0].Pod.Name != tc.want {
			t.Errorf("%s: %+v", name, actions)
		}
	}
}

func TestNoRoomOnlyAfterEveryNodeWasTried(t *testing.T) {
	var nodes []string
	for i := range 3 * maxSimulations {
		nodes = append(nodes, fmt.Sprint("a-", i))
	}
	w := newWorld(t, 4*int32(len(nodes)+1), nodes...)
	w.alterSimulation = func(simulation *Simulation) {
		if simulation.Old.Spec.NodeName == "a-7" {
			simulation.Unsound = true
		} else {
			simulation.Node = nil
		}
	}
	w.edit("b")
	w.group.Facts.At = w.now
	d := Decide(w.observe(), w.memory, w.now)
	if len(w.tried) != maxSimulations || d.Cause.Kind != Moving {
		t.Errorf("the first decision makes %d dry runs, and says %q", len(w.tried), d.Cause.Message())
	}
	if Decide(w.observe(), d.Memory, w.now.Add(factsMaxAge)); len(w.tried) != 2*maxSimulations {
		t.Error("a search stops halfway to renew its facts")
	}
	w.tried = nil
	w.run(searchMaxAge - time.Second)
	w.expect(BreaksConstraint, "")
	if tried := len(w.tried); tried != len(nodes)+1 || sets.New(w.tried...).Len() != tried {
		t.Fatalf("tried %v", w.tried)
	}

	// It is tried again when there may be room, with the last result standing meanwhile, and after a while anyway.
	w.group.Room++
	if d := Decide(w.observe(), w.memory, w.now); d.LookUp != Cached || d.Cause.Kind != BreaksConstraint {
		t.Errorf("with more room: %+v", d.Cause)
	}
	w.run(0)
	last := w.tried[len(w.tried)-1]
	w.alterSimulation = func(simulation *Simulation) { simulation.Unsound = simulation.Old.Spec.NodeName != last }
	w.run(searchMaxAge)
	w.expect(BreaksConstraint, times(2, "Detach Finish"))
}

func TestAGroupThatWaitsMakesNoDryRuns(t *testing.T) {
	for _, wait := range []func(*world){func(w *world) { w.noToken = true }, func(w *world) { w.minAvailable = 5 }} {
		w := newWorld(t, 4)
		wait(w)
		w.edit("a=1,b=3")
		w.run(0)
		w.tried = nil
		w.run(time.Minute)
		if w.noToken {
			w.group.Room++
			w.run(0)
		}
		if len(w.tried) > 0 {
			t.Errorf("%d dry runs", len(w.tried))
		}
		// But it moves only on a new one.
		w.noToken, w.minAvailable, w.room["b1"] = false, 0, 2
		w.run(0)
		w.expect(NoRoom, "")
	}
}

func TestRenumbering(t *testing.T) {
	slots := func(w *world) (all []int) {
		for _, pod := range w.live() {
			all = append(all, int(spread.NumberOf(pod)))
		}
		slices.Sort(all)
		return all
	}
	w := newWorld(t, 4)
	w.edit("a=1,b=3")
	w.run(0)
	if got := slots(w); !slices.Equal(got, []int{1, 2, 3, 4}) || w.done[0].Verb != Detach || w.done[1].Verb != Finish {
		t.Errorf("after a move the slots are %v, by %+v", got, w.done)
	}

	w = newWorld(t, 2*maxRenumbered+2)
	w.editRule(func(r *spread.Rule) { r.Automatic = false })
	w.edit("c")
	w.pods[0].Spec.SchedulerName = "other"
	if actions := w.decide().Actions; len(actions) != maxRenumbered {
		t.Errorf("%d pods are renumbered at once", len(actions))
	}
	w.run(0)
	if cost, users := spread.CostOf(w.newest()); slices.Max(slots(w)) != 1 || spread.NumberOf(w.pods[0]) != 1 || users || cost <= -1<<27 || cost > -1_000_000 {
		t.Errorf("with no slot a pod costs %d, and the slots are %v", cost, slots(w))
	}

	// A pod with no slot from v0.1.0 gets the present cost, which is no sign of an edit.
	w.newest().Annotations[v1.PodDeletionCost] = fmt.Sprint(math.MinInt32)
	w.pods[0].Annotations, w.done, w.memory = maps.Clone(w.pods[1].Annotations), nil, Memory{}
	w.run(0)
	if len(w.done) != 1 || w.done[0].Pod != w.newest() || w.memory.Due() {
		t.Errorf("due %t after %+v", w.memory.Due(), w.done)
	}

	for name, gap := range map[string]func(*world){"not created": func(w *world) { w.refusal = "no" }, "not placed": func(w *world) { w.gated = true }} {
		w = newWorld(t, 4)
		gap(w)
		w.terminate(w.pods[0])
		w.run(time.Hour)
		if len(w.done) > 0 {
			t.Errorf("a pod that is %s yet lost its slot", name)
		}
	}
}

func TestEveryCauseHasWords(t *testing.T) {
	for kind := Moving; kind <= RequestDenied; kind++ {
		cause := Cause{Kind: kind, Subject: strings.Repeat("é", 999), Detail: "{subject}" + strings.Repeat("é", 999)}
		if message := cause.Message(); cause.Reason() == "" || message == "" || len(message) > 1000 || !utf8.ValidString(message) {
			t.Errorf("kind %d: %q, %q", kind, cause.Reason(), message)
		}
	}
}

func TestASearchDoesNotOutliveItsQuestion(t *testing.T) {
	w := newWorld(t, 4)
	w.alterSimulation = func(simulation *Simulation) { simulation.Node, simulation.WithoutOld = nil, simulation.Node }
	w.edit("a=1,b=3")
	w.run(0)
	w.expect(OldPodInTheWay, "")
	w.alterSimulation = nil
	w.editRule(func(r *spread.Rule) { r.MaxSurge = 0 })
	w.run(0)
	w.expect(OnTarget, "EvictFirst")
}

func TestAScaleDownIsNoDrift(t *testing.T) {
	w := newWorld(t, 4)
	w.scale(2)
	if d := Decide(w.observe(), w.memory, w.now); d.Cause.Kind != OnTarget || len(d.Actions) > 0 {
		t.Errorf("with 2/2 that is about to be 1/1: %+v", d)
	}
}
