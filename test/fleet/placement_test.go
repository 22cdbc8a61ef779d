package fleet

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/kubelet"
)

func TestNoReplicaGoesWhereItCannotRun(t *testing.T) {
	s := newScene(t)
	s.nodes("b", 2, "linux/arm64")
	s.nodes("c", 32, "linux/amd64", "linux/arm64")
	s.patchNodes("c", "{metadata: {labels: {wasm: 'yes', disk: ssd}, annotations: {sandbox.berth.dev/handlers: spin}}, spec: {taints: [{key: gpu, effect: NoSchedule}]}}")
	for _, member := range []string{"a", "c"} {
		class := &nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: "spin"}, Handler: "spin"}
		s.must(s.Member(member).Apply(s.ctx, "", class))
		t.Cleanup(func() { s.must(s.Member(member).Objects.Delete(s.ctx, class)) })
	}
	s.barrier()
	const tolerant = "spec: {template: {spec: {tolerations: [{key: gpu, operator: Exists}]}}}"
	for _, tc := range []struct {
		name, image, members string
		patches              []string
		want, why            string
	}{
		{"platform", "amd64-only", "a,b", nil, "a=6", "member b has no node that can run the pod: 1 node(s) are linux/arm64"},
		{"taint", "multi", "a,c", nil, "a=6", "member c has no node that can run the pod: 2 node(s) had untolerated taint"},
		{"selector", "multi", "a,c", []string{tolerant, "spec: {template: {spec: {nodeSelector: {disk: ssd}}}}"}, "c=6", "member a has no node"},
		{"shim", "spin-hello", "a,c", []string{tolerant, "spec: {template: {spec: {runtimeClassName: spin}}}"}, "c=6", `lack the "spin" Wasm shim`},
		{"class", "spin-hello", "b,c", []string{tolerant, "spec: {template: {spec: {runtimeClassName: spin}}}"}, "c=6", `RuntimeClass "spin" not found`},
		{"room", "multi", "a,b", nil, "a=4 b=2", "member b has room for 2: 1 Insufficient cpu"},
	} {
		s.deploy(tc.name, 6, tc.image, append(tc.patches, onto(tc.members))...)
		s.ready(tc.name, tc.want)
		s.told(tc.name, "PassedOver", tc.why)
	}

	s.deploy("mixed", 1, "amd64-only", tolerant, onto("c"))
	s.told("mixed", "MixedMember", "Member c also has nodes that cannot run the pod")

	// A full member keeps the share that it runs, through a restart too.
	s.hub.Kill()
	s.startHub()
	s.edit("room", "spec: {replicas: 7}")
	s.ready("room", "a=5 b=2")
}

func TestAMembersNodesTeachTheHubOfAPrivateImage(t *testing.T) {
	s := newScene(t)
	s.nodes("b", 32, "linux/arm64")
	s.barrier()
	s.deploy("first", 1, "private/api", onto("b"))
	s.until(func() error {
		pods, err := s.Member("b").Pods(s.ctx, s.ns, "app=first")
		if len(pods) == 0 || kubelet.Failure(&pods[0]) == "" {
			return errors.Join(errors.New("no pod has failed"), err)
		}
		return nil
	})
	s.barrier()
	s.deploy("web", 6, "private/api", onto("a,b"))
	s.ready("web", "a=6")
	s.told("web", "PassedOver", "has failed: pod first-")
}

func TestWorkloadsThatComeTogetherShareTheRoom(t *testing.T) {
	s := newScene(t)
	s.nodes("b", 3, "linux/amd64")
	s.barrier()
	x := s.follow("many")
	for i := range 6 {
		s.deploy(fmt.Sprint("w", i), 2, "multi", onto("a,b"), fmt.Sprintf("spec: {selector: {matchLabels: {app: many, w: w%[1]d}}, template: {metadata: {labels: {app: many, w: w%[1]d}}}}", i))
	}
	s.ready("many", "a=9 b=3")
	x.stayed(0, 12)
	events, err := s.Member("b").Client.CoreV1().Events(s.ns).List(s.ctx, metav1.ListOptions{FieldSelector: "reason=FailedScheduling"})
	if s.must(err); len(events.Items) > 0 {
		t.Errorf("b was given a pod that it had no room for: %s", events.Items[0].Message)
	}
}

func TestAStrictShareWaitsForRoom(t *testing.T) {
	s := newScene(t)
	s.nodes("b", 2, "linux/amd64")
	s.split("a=50,b=50", "spec: {spreadConstraints: {whenUnsatisfiable: DoNotSchedule}}")
	s.barrier()
	s.deploy("web", 6, "multi")
	s.ready("web", "a=3 b=2")
	group := s.says(v1alpha1.ReasonNoRoom, "member b has room for 2").Groups[0]
	if group.Pending != 1 || len(group.Clusters) != 2 || !strings.Contains(group.Clusters[1].Message, "Insufficient cpu") {
		t.Errorf("the status is %+v", group)
	}
	if c := meta.FindStatusCondition(s.bound("web-deployment", "a=3 b=2").Status.Conditions, "Scheduled"); c.Status != metav1.ConditionFalse {
		t.Errorf("the binding says %+v", c)
	}
	s.must(s.Member("b").Apply(s.ctx, "", testbed.Node("b-more", "linux/amd64")))
	s.ready("web", "a=3 b=3")
	s.says(v1alpha1.ReasonOnTarget, "")
	if status := s.bound("web-deployment", "a=3 b=3").Status; !meta.IsStatusConditionTrue(status.Conditions, "Scheduled") || status.LastScheduledTime == nil {
		t.Errorf("the binding says %+v", status)
	}
}

func TestARegionDividesItsShare(t *testing.T) {
	s := newScene(t)
	for member, region := range map[string]string{"a": "east", "b": "east", "c": "west"} {
		s.patchCluster(member, "metadata: {labels: {region: "+region+"}}")
	}
	s.split("east=80,west=20", overAll, "spec: {spreadConstraints: {topologyKey: region}}")
	s.deploy("web", 10, "multi")
	s.ready("web", "a=4 b=4 c=2")
	if got := fmt.Sprint(s.says(v1alpha1.ReasonOnTarget, "").Groups[0].Domains); got != "[{east 8 8} {west 2 2}]" {
		t.Errorf("the domains are %s", got)
	}
}

func TestClusterTaintsAreObeyed(t *testing.T) {
	s := newScene(t)
	s.split("")
	s.deploy("web", 4, "multi")
	s.ready("web", "a=2 b=2")
	s.patchCluster("b", "spec: {taints: [{key: closed, effect: NoSchedule}]}")
	s.barrier()
	s.edit("web", "spec: {replicas: 6}")
	s.ready("web", "a=4 b=2")
	x := s.follow("web")
	s.patchCluster("b", "spec: {taints: [{key: closed, effect: NoExecute}]}")
	s.ready("web", "a=6")
	x.stayed(6, 8)
	s.told("web", "Evacuating", "member b has the untolerated taint closed:NoExecute")
}

func TestScalingToZeroKeepsTheCopies(t *testing.T) {
	s := newScene(t)
	s.deploy("web", 2, "multi", "metadata: {annotations: {nova.elotl.co/spread-onto: 'a,b'}}")
	s.ready("web", "a=1 b=1")
	s.edit("web", "spec: {replicas: 0}")
	s.bound("web-deployment", "a=0 b=0")
	s.ready("web", "")
	s.has(&appsv1.Deployment{}, "web", "a b")
	s.edit("web", "spec: {replicas: 4}")
	s.ready("web", "a=2 b=2")
}

func TestJobsArePlacedOnceAndPooled(t *testing.T) {
	s := newScene(t)
	job := func(name string, patches ...string) {
		s.must(s.Hub.Apply(s.ctx, s.ns, patched[batchv1.Job](s, append([]string{podTemplate(name, "multi"), "spec: {template: {spec: {restartPolicy: Never}}}"}, patches...)...)))
	}
	s.split("a=70,b=30", "spec: {groupBy: {labelKey: team}}")
	s.says(v1alpha1.ReasonNoPods, "")
	for i := range 10 {
		job(fmt.Sprint("small-", i), "spec: {template: {metadata: {labels: {app: small, team: x}}}}")
	}
	job("wide", "spec: {parallelism: 4, completions: 8}")
	job("indexed", "spec: {parallelism: 3, completions: 3, completionMode: Indexed}")
	s.ready("small", "a=7 b=3")
	s.ready("wide", "a=3 b=1")
	s.ready("indexed", "a=3")
	if status := s.says(v1alpha1.ReasonOnTarget, ""); status.GroupCount != 3 || status.PodCount != 17 {
		t.Errorf("the status is %+v", status)
	}
	var share batchv1.Job
	if s.must(s.Member("b").Objects.Get(s.ctx, client.ObjectKey{Namespace: s.ns, Name: "wide"}, &share)); *share.Spec.Completions != 2 {
		t.Errorf("b has %d of the 8 completions, want 2", *share.Spec.Completions)
	}
	s.split("a=0,b=100", "spec: {groupBy: {labelKey: team}}")
	s.says(v1alpha1.ReasonNotMovable, "a Job is placed once")
	s.bound("wide-job", "a=3 b=1")
}

func TestWhatIsSelected(t *testing.T) {
	s := newScene(t)
	s.must(s.Hub.ApplyYAML(s.ctx, s.ns, []byte(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt}}
---
{apiVersion: v1, kind: Secret, metadata: {name: named}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: unnamed}}`)))
	s.split("a=100", "spec: {namespaceSelector: {matchLabels: {fleet: 'yes'}}}")
	s.deploy("web", 1, "multi", "spec: {template: {spec: {volumes: [{name: v, secret: {secretName: named}}]}}}")
	s.barrier()
	s.has(&appsv1.Deployment{}, "web", "")
	s.patchPath("/api/v1/namespaces/"+s.ns, "metadata: {labels: {fleet: 'yes'}}")
	s.ready("web", "a=1")
	s.has(&v1.Secret{}, "named", "a")
	s.has(&v1.ConfigMap{}, "unnamed", "a b")
	for _, name := range []string{"default-serviceaccount", "kube-root-ca.crt-configmap"} {
		if _, err := s.binding(name); err == nil {
			t.Errorf("%s is bound", name)
		}
	}
}

func TestPodsWaitForASchedulerThatTheMemberLacks(t *testing.T) {
	s := newScene(t)
	s.split("")
	s.deploy("web", 2, "multi", "spec: {template: {spec: {schedulerName: berth}}}")
	s.bound("web-deployment", "a=1 b=1")
	s.says(v1alpha1.ReasonPodsUnavailable, "wait for the scheduler berth")
}

func TestTheCRDRefusesWhatCannotApply(t *testing.T) {
	e := setup(t)
	for field, spec := range map[string]string{
		"spec.nodeSelector":            "clusterSelector: {}, nodeSelector: {}",
		"spec.rebalance.failoverAfter": "rebalance: {failoverAfter: 1m}",
	} {
		err := e.Hub.ApplyYAML(e.ctx, "", []byte(`{apiVersion: berth.dev/v1alpha1, kind: SchedulePolicy, metadata: {name: bad},
  spec: {resourceSelectors: {labelSelectors: [{}]}, spreadConstraints: {topologyKey: k}, `+spec+`}}`))
		if err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("%s: got %v", field, err)
		}
	}
}
