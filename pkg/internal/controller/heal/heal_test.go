package heal

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	restfake "k8s.io/client-go/rest/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/controller/history"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

const (
	noMatch = "status: {containerStatuses: [{name: main, state: {waiting: {reason: ErrImagePull, message: no match for platform in manifest}}}]}"
	exits   = "status: {containerStatuses: [{name: main, restartCount: 1, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {reason: Error, exitCode: 255}}}]}"
	killed  = "status: {containerStatuses: [{name: main, state: {terminated: {reason: OOMKilled, exitCode: 137}}}]}"
	ready   = "status: {containerStatuses: [{name: main, ready: true, state: {running: {}}}]}"
)

// rig is a controller that a test steps through, over a cluster of the nodes amd and arm that does not change.
type rig struct {
	*Controller
	t      *testing.T
	client *fake.Clientset
	events *events.FakeRecorder
	clock  *clocktesting.FakeClock
}

// withLog serves one log for every container, or with none an error.
type withLog struct {
	*fake.Clientset
	log string
}

type coreWithLog struct {
	corev1.CoreV1Interface
	log string
}

type podsWithLog struct {
	corev1.PodInterface
	log string
}

func (w withLog) CoreV1() corev1.CoreV1Interface { return coreWithLog{w.Clientset.CoreV1(), w.log} }

func (w coreWithLog) Pods(namespace string) corev1.PodInterface {
	return podsWithLog{w.CoreV1Interface.Pods(namespace), w.log}
}

func (w podsWithLog) GetLogs(string, *v1.PodLogOptions) *rest.Request {
	code := map[bool]int{true: http.StatusForbidden, false: http.StatusOK}[w.log == ""]
	return (&restfake.RESTClient{NegotiatedSerializer: scheme.Codecs, Resp: &http.Response{StatusCode: code, Body: io.NopCloser(strings.NewReader(w.log))}}).Request()
}

func newRig(t *testing.T, log string, objects ...runtime.Object) *rig {
	cluster := f.Cluster(f.Objects{f.Node("amd"), f.ARMNode("arm")}, objects)
	sim := f.Open(t, cluster)
	cluster.Evidence = nil
	r := &rig{t: t, client: fake.NewSimpleClientset(cluster.Objects()...), events: events.NewFakeRecorder(1000), clock: clocktesting.NewFakeClock(time.Now())}
	// No pod may be left failing because its PodMove cannot be stored.
	refusing := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(refusing.Close)
	moves, err := history.NewClient(&rest.Config{Host: refusing.URL, QPS: -1})
	f.Must(t, err)
	r.Controller = New(Options{
		Informers: sim.Informers(), Ledger: sim.Evidence, Profiles: map[string]*image.Checks{apis.SchedulerName: sim.Checks(f.Pod("p", ""))},
		Autoscaled: sim.Resolver.IsAutoscaled, Namespace: "berth-system", Client: withLog{r.client, log}, Moves: moves, Events: r.events, Clock: r.clock,
	})
	t.Cleanup(r.pods.ShutDown)
	t.Cleanup(r.records.ShutDown)
	return r
}

// play syncs pods, and returns the names of all that were deleted so far, and the new events.
func (r *rig) play(names ...string) (deleted []string, said string) {
	for _, name := range names {
		r.sync(f.Context(r.t), cache.NewObjectName(metav1.NamespaceDefault, name))
	}
	for _, action := range r.client.Actions() {
		if deletion, ok := action.(clienttesting.DeleteAction); ok && !slices.Contains(deleted, deletion.GetName()) {
			deleted = append(deleted, deletion.GetName())
		}
	}
	for len(r.events.Events) > 0 {
		said += <-r.events.Events + "\n"
	}
	return deleted, said
}

func TestWhichPodsAreDeleted(t *testing.T) {
	const expired = "{expires: 2020-01-01T00:00:00Z, time: 2020-01-01T00:00:00Z, platform: linux/arm64, reason: NoMatchingManifest}"
	inSet, inJob := f.OwnedBy("apps/v1", "ReplicaSet", "web"), f.OwnedBy("batch/v1", "Job", "web")
	set := f.ReplicaSet("web", 1, f.Unknown)
	job := func(patch string) runtime.Object { return f.With(f.Job("web", 1, f.Unknown), patch) }
	ranForADay := "status: {startTime: 2026-01-01T00:00:00Z, conditions: [{type: Ready, status: 'False', lastTransitionTime: 2026-01-02T00:00:00Z}]}"
	const onAMDNodes = "spec: {nodeSelector: {kubernetes.io/hostname: amd}}"
	const emptyDir = "spec: {volumes: [{name: data, emptyDir: {}}]}"
	failJob := func(codes string) string {
		return "spec: {podFailurePolicy: {rules: [{action: FailJob, onExitCodes: " + codes + "}]}}"
	}
	for name, tc := range map[string]struct {
		pod     []string
		log     string
		others  []runtime.Object
		deleted bool
		said    string
	}{
		"a ReplicaSet's":  {pod: []string{noMatch, inSet}, others: f.Objects{set}, deleted: true, said: "found no manifest"},
		"a StatefulSet's": {pod: []string{noMatch, f.OwnedBy("apps/v1", "StatefulSet", "web")}, others: f.Objects{f.StatefulSet("web", 1, f.Unknown)}, deleted: true},
		"a bare one":      {pod: []string{noMatch}, said: string(noController)},
		"an operator's":   {pod: []string{noMatch, f.OwnedBy("example.com/v1", "ReplicaSet", "web")}, others: f.Objects{set}, said: string(otherKind)},
		"a DaemonSet's":   {pod: []string{noMatch, f.OwnedBy("apps/v1", "DaemonSet", "web")}, said: string(otherKind)},
		"an orphan":       {pod: []string{noMatch, inSet}, said: string(ownerGone)},
		"a pinned one":    {pod: []string{noMatch, inSet}, others: f.Objects{f.ReplicaSet("web", 1, f.Unknown, f.On("amd"))}, said: string(pinned)},
		"another's":       {pod: []string{noMatch, inSet, f.Stock}, others: f.Objects{set}, said: "!Wrong"},
		"an exempt one":   {pod: []string{noMatch, inSet, f.Annotation(apis.AnnotationSkipPlatformCheck, "*")}, others: f.Objects{set}, said: "!Wrong"},
		"under a pause":   {pod: []string{noMatch, inSet}, others: f.Objects{set, f.Namespace("berth-system", f.Annotation(apis.AnnotationPaused, ""))}, said: string(paused)},

		"one that may use no other node":    {pod: []string{noMatch, inSet, "spec: {nodeSelector: {kubernetes.io/arch: amd64}}"}, others: f.Objects{set}, said: string(noPlatformLeft)},
		"another platform can be bought":    {pod: []string{noMatch, inSet, onAMDNodes}, others: f.Objects{set, f.Autoscaled()}, deleted: true},
		"nobody would buy one":              {pod: []string{noMatch, inSet, onAMDNodes}, others: f.Objects{set}, said: string(noPlatformLeft)},
		"what can be bought has failed":     {pod: []string{noMatch, inSet}, others: f.Objects{set, f.Autoscaled(), f.Evidence(f.Unknown, "failures: ["+expired+"]")}, said: string(noPlatformLeft)},
		"the other failed long ago":         {pod: []string{noMatch, inSet}, others: f.Objects{set, f.Evidence(f.Unknown, "failures: ["+expired+"]")}, said: string(noPlatformLeft)},
		"one that fails for another cause":  {pod: []string{killed, inSet}, others: f.Objects{set, f.Pod("peer", f.Unknown, f.On("amd"), noMatch)}, said: "!Wrong"},
		"an ephemeral volume that was used": {pod: []string{noMatch, inSet, ranForADay, "spec: {volumes: [{name: data, ephemeral: {}}]}"}, others: f.Objects{set}, said: string(hasData)},
		"an emptyDir that was used":         {pod: []string{noMatch, inSet, ranForADay, emptyDir}, others: f.Objects{set}, said: string(hasData)},
		"one that never was":                {pod: []string{noMatch, inSet, emptyDir}, others: f.Objects{set}, deleted: true},

		"a Job's":                    {pod: []string{noMatch, inJob}, others: f.Objects{job("{spec: {backoffLimit: 2}, status: {failed: 1}}")}, deleted: true},
		"its last try":               {pod: []string{noMatch, inJob}, others: f.Objects{job("{spec: {backoffLimit: 2}, status: {failed: 1, uncountedTerminatedPods: {failed: [a]}}}")}, said: string(noRetryLeft)},
		"its index's last try":       {pod: []string{noMatch, inJob}, others: f.Objects{job("spec: {backoffLimitPerIndex: 0}")}, said: string(noRetryLeft)},
		"a policy for all codes":     {pod: []string{noMatch, inJob}, others: f.Objects{job(failJob("{operator: NotIn, values: [42]}"))}, said: string(failurePolicy)},
		"a policy for its own codes": {pod: []string{noMatch, inJob}, others: f.Objects{job(failJob("{operator: In, values: [42]}"))}, deleted: true},

		"a wrong binary":                   {pod: []string{exits, inSet}, log: "exec /app: exec format error\n", others: f.Objects{set}, deleted: true, said: "!exec /app"},
		"a crash":                          {pod: []string{exits, inSet}, log: "no database", others: f.Objects{set, f.Pod("peer", f.Unknown, inSet, f.On("arm"), ready)}, said: "!Platform"},
		"a script's tool, everywhere":      {pod: []string{exits, inSet}, log: "sh: /tool: Exec format error", others: f.Objects{set}, said: "!Platform"},
		"a script's tool, on one platform": {pod: []string{exits, inSet}, log: "sh: /tool: Exec format error", others: f.Objects{set, f.Pod("peer", f.Unknown, inSet, f.On("arm"), ready)}, deleted: true},
		"no log, and a peer runs":          {pod: []string{exits, inSet}, others: f.Objects{set, f.Pod("peer", f.Unknown, inSet, f.On("arm"), ready)}, deleted: true, said: "kept exiting"},
		"no log, and no peer runs":         {pod: []string{exits, inSet}, others: f.Objects{set, f.Pod("peer", f.Unknown, inSet, f.On("arm"), exits)}, said: "PlatformInDoubt"},
		"no log, and another's pod runs":   {pod: []string{exits, inSet}, others: f.Objects{set, f.Pod("peer", f.Unknown, f.On("arm"), ready)}, said: "PlatformInDoubt"},
		"no log, and one runs beside it": {
			pod: []string{exits, inSet}, said: "!Platform",
			others: f.Objects{set, f.Pod("peer", f.Unknown, inSet, f.On("arm"), ready), f.Pod("beside", f.Unknown, inSet, f.On("amd"), ready)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			deleted, said := newRig(t, tc.log, append(slices.Clone(tc.others), f.Pod("p", f.Unknown, append(tc.pod, f.On("amd"))...))...).play("p")
			if f.Expect(t, said, tc.said); (len(deleted) > 0) != tc.deleted {
				t.Errorf("deleted %q, and said %q", deleted, said)
			}
		})
	}
}

func failing(n int, patches ...string) (pods f.Objects, names []string) {
	for i := range n {
		names = append(names, fmt.Sprint("p", i))
		pods = append(pods, f.Pod(names[i], f.Unknown, append(patches, noMatch, f.On("amd"))...))
	}
	return pods, names
}

func TestDeletionsAreLimited(t *testing.T) {
	pods, names := failing(20, f.OwnedBy("apps/v1", "ReplicaSet", "web"))
	r := newRig(t, "", append(pods, f.ReplicaSet("web", 20, f.Unknown))...)
	first, _ := r.play(names...)
	r.clock.Step(3 * time.Second)
	if later, _ := r.play(names[len(first):]...); len(first) != 10 || len(later) != 13 {
		t.Errorf("%d at once, and %d after three seconds", len(first), len(later))
	}
}

func TestAJobsDeletionsAreCountedBeforeItsStatusShowsThem(t *testing.T) {
	pods, names := failing(8, f.OwnedBy("batch/v1", "Job", "web"))
	if deleted, _ := newRig(t, "", append(pods, f.Job("web", 8, f.Unknown))...).play(names...); len(deleted) != 6 {
		t.Errorf("deleted %q", deleted)
	}
}

func TestAPodThatComesBackIsNotDeletedAgain(t *testing.T) {
	pods, _ := failing(2, f.OwnedBy("apps/v1", "ReplicaSet", "web"))
	pods[1].(*v1.Pod).CreationTimestamp = metav1.NewTime(time.Now().Add(time.Minute))
	r := newRig(t, "", append(pods, f.ReplicaSet("web", 1, f.Unknown))...)
	deleted, said := r.play("p0", "p1")
	if f.Expect(t, said, string(cameBack)); len(deleted) != 1 {
		t.Errorf("deleted %q", deleted)
	}
	// Once the record is gone, a new failure is a fresh try.
	r.Ledger.Delete(r.Ledger.Record(evidence.Key{Namespace: metav1.NamespaceDefault, Image: f.Unknown}))
	if deleted, _ = r.play("p1"); len(deleted) != 2 {
		t.Errorf("deleted %q", deleted)
	}
}

func TestWhichPendingPodsAreMadeAgain(t *testing.T) {
	pending := func(name, image string, created time.Time) *v1.Pod {
		pod := f.Pod(name, image, f.OwnedBy("apps/v1", "ReplicaSet", "web"), f.Annotation(apis.AnnotationConstrained, "x"),
			"status: {conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}",
			"spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/arch, operator: In, values: [s390x]}]}]}}}}")
		pod.CreationTimestamp = metav1.NewTime(created)
		return pod
	}
	old, replacement := pending("old", f.Multi, time.Now().Add(-time.Minute)), pending("replacement", f.Multi, time.Now().Add(time.Minute))
	set := f.ReplicaSet("web", 1, f.Multi)
	for name, tc := range map[string]struct {
		others f.Objects
		want   string
	}{
		"one round":            {f.Objects{set}, "old"},
		"its template says so": {f.Objects{f.With(set.DeepCopy(), "spec: {template: {spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: gpu, operator: Exists}]}]}}}}}}")}, ""},
		"an orphan":            {nil, ""},
		"under a pause":        {f.Objects{set, f.Namespace("berth-system", f.Annotation(apis.AnnotationPaused, ""))}, ""},
	} {
		r := newRig(t, "", append(tc.others, old, replacement)...)
		r.play("old")
		r.clock.Step(remakeInterval / 2)
		if deleted, _ := r.play("replacement"); strings.Join(deleted, " ") != tc.want {
			t.Errorf("%s: deleted %q", name, deleted)
		}
	}
}
