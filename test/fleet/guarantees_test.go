package fleet

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/kubelet"
)

// guard applies a budget for the pods of web. It has no label or annotation of its own.
func (s *scene) guard(spec string) {
	s.Helper()
	s.must(s.Hub.Apply(s.ctx, s.ns, patched[policyv1.PodDisruptionBudget](s, "{metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, "+spec+"}}")))
}

// allows waits until the members' copies of that budget allow so many disruptions, as in "a=1 b=0".
func (s *scene) allows(want string) {
	s.Helper()
	s.until(func() error {
		var got []string
		for _, m := range s.Members {
			var budget policyv1.PodDisruptionBudget
			if err := m.Objects.Get(s.ctx, client.ObjectKey{Namespace: s.ns, Name: "web"}, &budget); err == nil && budget.Status.ObservedGeneration == budget.Generation {
				got = append(got, fmt.Sprint(m.Name, "=", budget.Status.DisruptionsAllowed))
			}
		}
		return differs("the disruptions allowed", strings.Join(got, " "), want)
	})
}

// recorded waits until the test's PodMoves are these, in any order.
func (s *scene) recorded(want ...string) {
	s.Helper()
	s.until(func() error {
		var moves v1alpha1.PodMoveList
		err := s.Hub.Objects.List(s.ctx, &moves, client.InNamespace(s.ns))
		var got []string
		for _, m := range moves.Items {
			got = append(got, fmt.Sprint(m.Spec.Workload, " ", m.Spec.From, ">", m.Spec.To, " ", m.Spec.Cause, " ", m.Status.Phase))
		}
		return errors.Join(err, differs("the PodMoves", fmt.Sprint(slices.Sorted(slices.Values(got))), fmt.Sprint(slices.Sorted(slices.Values(want)))))
	})
}

// updated waits until so many ready pods of an app are of a version.
func (s *scene) updated(app, version string, want int) {
	s.Helper()
	s.until(func() error {
		got := 0
		for _, m := range s.Members {
			pods, err := m.Pods(s.ctx, s.ns, "app="+app)
			if err != nil {
				return err
			}
			got += len(slices.DeleteFunc(pods, func(pod v1.Pod) bool { return !podutil.IsPodReady(&pod) || pod.Annotations["version"] != version }))
		}
		return differs("the updated pods", fmt.Sprint(got), fmt.Sprint(want))
	})
}

// version is a patch for a new template, whose pods fail in the way given, if any.
func version(name, fault string) string {
	return fmt.Sprintf("spec: {template: {metadata: {annotations: {version: %s, %s: %q}}}}", name, kubelet.AnnotationFault, fault)
}

func TestABudgetIsDividedWithItsReplicas(t *testing.T) {
	s := newScene(t)
	s.deploy("web", 10, "multi", onto("a=2,b=8"))
	s.guard("minAvailable: 8")
	s.ready("web", "a=2 b=8")
	s.allows("a=1 b=1")

	s.guard("maxUnavailable: 5%")
	s.allows("a=0 b=1")
	s.patchNodes("a", "spec: {unschedulable: true}")
	s.allows("a=1 b=0")
	pods, err := s.Member("a").Pods(s.ctx, s.ns, "app=web")
	s.must(err)
	s.must(s.Member("a").Client.CoreV1().Pods(s.ns).EvictV1(s.ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: s.ns, Name: pods[0].Name}}))
	s.ready("web", "a=1 b=9")
	s.allows("a=1 b=0")

	// Its parts outlast the rule.
	s.must(s.Hub.Objects.Patch(s.ctx, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: s.ns, Name: "web"}},
		client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"annotations": {"berth.dev/spread-clusters": null}}}`))))
	s.told("web", "Released", "")
	s.barrierIn("b")
	s.allows("a=1 b=0")
}

func TestOverridesThatAreDeletedComeBack(t *testing.T) {
	s := newScene(t)
	s.deploy("web", 10, "multi", onto("a=2,b=8"))
	s.ready("web", "a=2 b=8")
	s.sums("web", 10)
	hub := s.Hub.Client.CoreV1().RESTClient()
	path := "/apis/policy.karmada.io/v1alpha1/namespaces/" + s.ns + "/overridepolicies/berth-web-deployment"
	exists := func() error { return hub.Get().AbsPath(path).SetHeader("Accept", "application/json").Do(s.ctx).Error() }
	for range 2 { // After the first, the hub's last write was a creation.
		s.until(exists)
		s.barrier()
		s.must(hub.Delete().AbsPath(path).SetHeader("Accept", "application/json").Do(s.ctx).Error())
	}
	s.until(exists)
}

func TestAScaleDownInABrokenRolloutKeepsPodsServing(t *testing.T) {
	s := newScene(t)
	s.deploy("web", 20, "multi", onto("a,b"), "spec: {template: {spec: {containers: [{resources: {requests: {cpu: 0}}}]}}}")
	s.ready("web", "a=10 b=10")
	s.sums("web", 20)
	s.barrier()
	x := s.follow("web")
	s.edit("web", version("v2", kubelet.FaultCrash))
	s.ready("web", "a=13(not all ready) b=12(not all ready)")
	s.edit("web", "spec: {replicas: 4}")
	s.bound("web-deployment", "a=2 b=2")
	s.ready("web", "a=3(not all ready) b=3(not all ready)")
	s.barrier()
	x.stayed(3, 25)
}

func TestABrokenRolloutStopsAtTheFleetsLimit(t *testing.T) {
	s := newScene(t)
	s.deploy("web", 9, "multi", onto("a,b,c"), "spec: {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 2}}}")
	s.ready("web", "a=3 b=3 c=3")
	s.until(func() error {
		var paused []bool
		for _, m := range s.Members {
			var d appsv1.Deployment
			s.must(m.Objects.Get(s.ctx, client.ObjectKey{Namespace: s.ns, Name: "web"}, &d))
			paused = append(paused, d.Spec.Paused)
		}
		return differs("the members that wait for a turn", fmt.Sprint(paused), "[true true true]")
	})
	x := s.follow("web")
	s.edit("web", version("v2", kubelet.FaultCrash))
	s.until(func() error { // Which members stop them depends on who reports first.
		var d appsv1.Deployment
		err := s.Hub.Objects.Get(s.ctx, client.ObjectKey{Namespace: s.ns, Name: "web"}, &d)
		return errors.Join(err, differs("updated, ready and all pods", fmt.Sprint(d.Status.UpdatedReplicas, d.Status.ReadyReplicas, d.Status.Replicas), "2 7 9"))
	})
	s.barrier()
	x.stayed(7, 9)

	s.edit("web", version("v3", ""))
	s.updated("web", "v3", 9)
	x.stayed(7, 9)

	// A member that has all the replicas has the whole strategy.
	s.edit("web", "metadata: {annotations: {berth.dev/spread-clusters: a}}")
	s.ready("web", "a=9")
	s.until(func() error {
		var d appsv1.Deployment
		err := s.Member("a").Objects.Get(s.ctx, client.ObjectKey{Namespace: s.ns, Name: "web"}, &d)
		return errors.Join(err, differs("the strategy", fmt.Sprint(d.Spec.Paused, " ", d.Spec.Strategy.RollingUpdate.MaxUnavailable), "false 2"))
	})
}

func TestMembersTakeTurnsToRollOut(t *testing.T) {
	s := newScene(t)
	s.deploy("web", 3, "multi", onto("a,b,c"))
	db := func(patch string) {
		s.must(s.Hub.Apply(s.ctx, s.ns, patched[appsv1.StatefulSet](s, podTemplate("db", "multi"), replicated("db", 4), onto("a,b"), patch)))
	}
	db("{}")
	s.ready("web", "a=1 b=1 c=1")
	s.ready("db", "a=2 b=2")
	s.until(func() error {
		var d appsv1.Deployment
		var set appsv1.StatefulSet
		s.must(errors.Join(s.Member("c").Objects.Get(s.ctx, client.ObjectKey{Namespace: s.ns, Name: "web"}, &d),
			s.Member("b").Objects.Get(s.ctx, client.ObjectKey{Namespace: s.ns, Name: "db"}, &set)))
		return differs("the last members wait", fmt.Sprint(d.Spec.Paused, *set.Spec.UpdateStrategy.RollingUpdate.Partition > 0), "true true")
	})
	s.barrier()
	web, stateful := s.follow("web"), s.follow("db")
	s.edit("web", version("v2", ""))
	db(version("v2", ""))
	s.updated("web", "v2", 3)
	s.updated("db", "v2", 4)
	web.stayed(3, 4)
	stateful.stayed(3, 4)
}

func TestAFailoverGivesUpOnlyWhatItHasReplaced(t *testing.T) {
	s := newScene(t)
	s.nodes("a", 3, "linux/amd64")
	s.split("a=20,b=80", "spec: {rebalance: {failoverAfter: 1s}}")
	s.deploy("web", 10, "multi")
	s.ready("web", "a=2 b=8")
	s.sums("web", 10)

	s.Member("b").Cut()
	s.bound("web-deployment", "a=3 b=7")
	s.sums("web", 3)
	s.recorded("Deployment/web b>a Failover Succeeded")

	x := s.follow("web")
	s.must(s.Member("b").Restore())
	s.ready("web", "a=3 b=7")
	s.sums("web", 10)
	x.stayed(10, 11)
}

func TestAFullMemberGrows(t *testing.T) {
	s := newScene(t)
	b, status := s.Member("b"), &v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "cluster-autoscaler-status"}}
	s.must(b.Apply(s.ctx, "", status))
	t.Cleanup(func() { s.must(b.Objects.Delete(s.ctx, status)) })
	s.nodes("b", 3, "linux/amd64")
	s.split("a=50,b=50")
	s.deploy("web", 10, "multi")
	s.says(v1alpha1.ReasonNoRoom, "waiting for the autoscaler of member b")
	s.ready("web", "a=5 b=5(not all ready)")
	s.must(b.Apply(s.ctx, "", testbed.Node("bought", "linux/amd64")))
	s.ready("web", "a=5 b=5")
	s.says(v1alpha1.ReasonOnTarget, "")

	// A step asks in the same way, and gives up at its deadline.
	s.must(b.Objects.Delete(s.ctx, testbed.Node("bought", "linux/amd64")))
	s.edit("web", "spec: {replicas: 6, progressDeadlineSeconds: 8}")
	s.ready("web", "a=3 b=3")
	x := s.follow("web")
	s.split("a=0,b=100")
	s.ready("web", "a=3 b=4(not all ready)")
	s.recorded("Deployment/web a>b Edit Undone")
	s.ready("web", "a=3 b=3")
	x.stayed(6, 7)
}

func TestAMemberIsEmptiedOnlyAsItsOwnersAllow(t *testing.T) {
	s := evenTen(t)
	s.guard("maxUnavailable: 0")
	s.allows("a=0 b=0")
	s.patchCluster("a", "spec: {taints: [{key: closing, effect: NoExecute}]}")
	s.says(v1alpha1.ReasonNotMovable, "because the PodDisruptionBudget web allows no eviction")

	a := s.Member("a")
	pods, err := a.Pods(s.ctx, s.ns, "app=web")
	s.must(err)
	mark := func(value string) {
		_, err := a.Client.CoreV1().Pods(s.ns).Patch(s.ctx, pods[0].Name, types.MergePatchType,
			fmt.Appendf(nil, `{"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": %s}}}`, value), metav1.PatchOptions{})
		s.must(err)
	}
	mark(`"true"`)
	s.says(v1alpha1.ReasonNotMovable, "is marked karpenter.sh/do-not-disrupt")
	s.guard("minAvailable: 10")
	s.barrierIn("b")
	s.bound("web-deployment", "a=5 b=5")

	x := s.follow("web")
	mark("null")
	s.ready("web", "b=10")
	s.recorded("Deployment/web a=5>b=5 Evacuation Succeeded")
	x.stayed(10, 15)
}

// crd takes a kind, its group, the kind in lower case and a version.
const crd = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]ss.%[2]s}
spec:
  group: %[2]s
  scope: Namespaced
  names: {kind: %[1]s, plural: %[3]ss}
  versions: [{name: %[4]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: %[3]ss}
rules: [{apiGroups: [%[2]s], resources: [%[3]ss], verbs: [list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[3]ss}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[3]ss}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: berth-hub}]
`

const widgets = `
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata: {name: widgets}
spec:
  target: {apiVersion: example.com/v1, kind: Widget}
  customizations:
    replicaResource: {luaScript: "function GetReplicas(obj) return obj.spec.replicas, {} end"}
    replicaRevision: {luaScript: "function ReviseReplica(obj, n) obj.spec.replicas = n return obj end"}
`

func TestAKindThatKarmadaCannotDivideGoesWholeToOneMember(t *testing.T) {
	s := newScene(t)
	kinds := []struct{ kind, group, version, spec, want string }{
		{"FlinkDeployment", "flink.apache.org", "v1beta1", `{jobManager: {replicas: 1, resource: {cpu: 1, memory: 100m}}, taskManager: {replicas: 3, resource: {cpu: 1, memory: 100m}}}`, "b=4"},
		{"PyTorchJob", "kubeflow.org", "v1", "{pytorchReplicaSpecs: {Worker: {replicas: 4}}}", "b=1"},
		{"Widget", "example.com", "v1", "{replicas: 10}", "a=3 b=7"},
	}
	var resources []string
	for _, k := range kinds {
		text := fmt.Appendf(nil, crd, k.kind, k.group, strings.ToLower(k.kind), k.version)
		s.must(errors.Join(s.Hub.ApplyYAML(s.ctx, "", text), s.Member("a").ApplyYAML(s.ctx, "", text), s.Member("b").ApplyYAML(s.ctx, "", text)))
		resources = append(resources, strings.ToLower(k.kind)+"s."+k.group)
	}
	s.must(s.Hub.ApplyYAML(s.ctx, "", []byte(widgets)))
	s.split("a=30,b=70")
	for _, k := range kinds {
		s.until(func() error {
			return s.Hub.ApplyYAML(s.ctx, s.ns, fmt.Appendf(nil, "{apiVersion: %s/%s, kind: %s, metadata: {name: it}, spec: %s}", k.group, k.version, k.kind, k.spec))
		})
		for _, member := range []string{"a", "b"} { // Or the first to be seen serving it would get it.
			s.until(func() error {
				text, err := s.Hub.Client.CoreV1().RESTClient().Get().AbsPath(clustersPath+member).SetHeader("Accept", "application/json").DoRaw(s.ctx)
				return errors.Join(err, differs(member+" serves it", fmt.Sprint(strings.Contains(string(text), k.kind)), "true"))
			})
		}
	}
	s.hub.Stop()
	s.startHub("--resources=" + strings.Join(resources, ","))
	for _, k := range kinds {
		s.bound("it-"+strings.ToLower(k.kind), k.want)
	}
	if text := fmt.Sprint(s.says(v1alpha1.ReasonOnTarget, "").Groups); !strings.Contains(text, "Karmada cannot divide a FlinkDeployment") {
		t.Errorf("the status has %s", text)
	}
}
