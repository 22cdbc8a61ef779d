package fleet

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/kubelet"
)

// scene is a test's part of the fleet with a hub of its own, which runs under the installed roles.
type scene struct {
	*env
	hub *testbed.Process
}

// The paths of Karmada's kinds. Berth's own types for them are internal, and a test should not rely on those.
const (
	clustersPath = "/apis/cluster.karmada.io/v1alpha1/clusters/"
	bindingsPath = "/apis/work.karmada.io/v1alpha2/namespaces/%s/resourcebindings/%s"
	policiesPath = "/apis/policy.karmada.io/v1alpha1/namespaces/%s/propagationpolicies/%s"
)

func newScene(t *testing.T) *scene {
	t.Helper()
	s := &scene{env: setup(t)}
	_, err := s.InstallHub(s.ctx)
	s.must(err)
	refusals := s.Refusals()
	s.startHub()
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.hub.Output())
		}
		if s.hub.Exited() {
			t.Error("the hub has ended")
		}
		s.hub.Stop()
		s.must(errors.Join(refusals(), s.Hub.Objects.DeleteAllOf(s.ctx, &v1alpha1.SchedulePolicy{})))
	})
	return s
}

func (s *scene) startHub(args ...string) {
	s.Helper()
	var err error
	s.hub, err = s.StartHub(s.ctx, filepath.Join(root, "bin/berth"), append(args, "-v=2")...)
	s.must(err)
}

// patched returns an object made of YAML texts, each over the ones before. Lists are patched by position.
func patched[T any](s *scene, texts ...string) *T {
	s.Helper()
	object := new(T)
	for _, text := range texts {
		s.must(yaml.UnmarshalStrict([]byte(text), object))
	}
	return object
}

func podTemplate(name, image string) string {
	return fmt.Sprintf(`{metadata: {name: %[1]s, labels: {app: %[1]s}}, spec: {template: {metadata: {labels: {app: %[1]s}},
  spec: {containers: [{name: main, image: %s/%s:1, resources: {requests: {cpu: 1}}}]}}}}`, name, testbed.SampleHost, image)
}

func replicated(name string, n int) string {
	return fmt.Sprintf("spec: {replicas: %d, selector: {matchLabels: {app: %s}}}", n, name)
}

func onto(members string) string {
	return fmt.Sprintf("metadata: {annotations: {berth.dev/spread-clusters: %q}}", members)
}

// deploy applies a Deployment whose pods ask for one CPU each.
func (s *scene) deploy(name string, replicas int, image string, patches ...string) {
	s.Helper()
	s.must(s.Hub.Apply(s.ctx, s.ns, patched[appsv1.Deployment](s, append([]string{podTemplate(name, image), replicated(name, replicas)}, patches...)...)))
}

func (s *scene) edit(name, patch string) {
	s.Helper()
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: s.ns, Name: name}}
	s.must(s.Hub.Edit(s.ctx, d, func() { s.must(yaml.UnmarshalStrict([]byte(patch), d)) }))
}

// split applies the policy of the test, for every object of its namespace and the members a and b. Shares are written "a=20,b=80".
func (s *scene) split(shares string, patches ...string) {
	s.Helper()
	policy := patched[v1alpha1.SchedulePolicy](s, append([]string{fmt.Sprintf(`{metadata: {name: %[1]s}, spec: {
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}, resourceSelectors: {labelSelectors: [{}]},
  clusterSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [a, b]}]},
  spreadConstraints: {topologyKey: kubernetes.io/metadata.name}}}`, s.ns)}, patches...)...)
	for share := range strings.FieldsFuncSeq(shares, func(r rune) bool { return r == ',' }) {
		value, percentage, _ := strings.Cut(share, "=")
		constraints := &policy.Spec.SpreadConstraints
		constraints.PercentageSplit = append(constraints.PercentageSplit, *patched[v1alpha1.Share](s, fmt.Sprintf("{topologyValue: %s, percentage: %s}", value, percentage)))
	}
	s.must(s.Hub.Apply(s.ctx, "", policy))
}

const overAll = "spec: {clusterSelector: {matchExpressions: []}}"

// ready waits until each member has so many pods of an app, as in "a=2 b=8", all ready, and the others have none.
func (s *scene) ready(app, want string) {
	s.Helper()
	s.until(func() error {
		var got []string
		for _, m := range s.Members {
			pods, err := m.Pods(s.ctx, s.ns, "app="+app)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(pods, func(pod v1.Pod) bool { return !podutil.IsPodReady(&pod) }) {
				got = append(got, fmt.Sprintf("%s=%d(not all ready)", m.Name, len(pods)))
			} else if len(pods) > 0 {
				got = append(got, fmt.Sprintf("%s=%d", m.Name, len(pods)))
			}
		}
		return differs("the pods of "+app, strings.Join(got, " "), want)
	})
}

func differs(what, got, want string) error {
	if got != want {
		return fmt.Errorf("%s: got %q, want %q", what, got, want)
	}
	return nil
}

type boundObject struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		SchedulerName string
		Clusters      []struct {
			Name     string
			Replicas int
		}
	}
	Status struct {
		SchedulerObservedGeneration int64
		LastScheduledTime           *metav1.Time
		Conditions                  []metav1.Condition
	}
}

func (s *scene) binding(name string) (boundObject, error) {
	var binding boundObject
	text, err := s.Hub.Client.CoreV1().RESTClient().Get().AbsPath(fmt.Sprintf(bindingsPath, s.ns, name)).DoRaw(s.ctx)
	if err == nil {
		err = json.Unmarshal(text, &binding)
	}
	return binding, err
}

// bound waits until the hub has seen a binding's latest change, and it has these entries.
func (s *scene) bound(name, want string) boundObject {
	s.Helper()
	var binding boundObject
	s.until(func() (err error) {
		if binding, err = s.binding(name); err != nil {
			return err
		}
		var got []string
		for _, entry := range binding.Spec.Clusters {
			got = append(got, fmt.Sprintf("%s=%d", entry.Name, entry.Replicas))
		}
		if binding.Status.SchedulerObservedGeneration != binding.Metadata.Generation {
			got = append(got, "(not observed)")
		}
		return differs("binding "+name, strings.Join(got, " "), want)
	})
	return binding
}

// says waits until the policy's status is of its latest edit, with this reason and a message that has the text.
func (s *scene) says(reason, text string) v1alpha1.SchedulePolicyStatus {
	s.Helper()
	var policy v1alpha1.SchedulePolicy
	s.until(func() error {
		policy = v1alpha1.SchedulePolicy{}
		if err := s.Hub.Objects.Get(s.ctx, client.ObjectKey{Name: s.ns}, &policy); err != nil {
			return err
		}
		c := meta.FindStatusCondition(policy.Status.Conditions, v1alpha1.ConditionBalanced)
		if c == nil || c.ObservedGeneration != policy.Generation || c.Reason != reason || !strings.Contains(c.Message, text) {
			return fmt.Errorf("the policy says %+v, want %s and %q", c, reason, text)
		}
		return nil
	})
	return policy.Status
}

// told waits for an event on an object.
func (s *scene) told(name, reason, text string) {
	s.Helper()
	s.until(func() error {
		events, err := s.Hub.Client.CoreV1().Events(s.ns).List(s.ctx, metav1.ListOptions{FieldSelector: "reportingComponent=berth-hub,involvedObject.name=" + name})
		if err != nil || slices.ContainsFunc(events.Items, func(e v1.Event) bool { return e.Reason == reason && strings.Contains(e.Message, text) }) {
			return err
		}
		var seen []string
		for _, e := range events.Items {
			seen = append(seen, e.Reason+": "+e.Message)
		}
		return fmt.Errorf("no event %s with %q among %q", reason, text, seen)
	})
}

// sums waits until the hub's Deployment shows so many pods, all ready.
func (s *scene) sums(name string, want int32) {
	s.Helper()
	s.until(func() error {
		var d appsv1.Deployment
		err := s.Hub.Objects.Get(s.ctx, client.ObjectKey{Namespace: s.ns, Name: name}, &d)
		return errors.Join(err, differs("the sum", fmt.Sprint(d.Status.ReadyReplicas, "/", d.Status.Replicas), fmt.Sprint(want, "/", want)))
	})
}

// nodes gives a member other nodes for the time of the test, each of a platform and with so many CPUs.
func (s *scene) nodes(member string, cpus int, platforms ...string) {
	s.Helper()
	var nodes []*v1.Node
	for i, platform := range platforms {
		node := testbed.Node(fmt.Sprint(member, "-new-", i), platform)
		s.must(yaml.Unmarshal(fmt.Appendf(nil, "status: {capacity: {cpu: %d}}", cpus), node))
		nodes = append(nodes, node)
	}
	s.hub.Stop() // It would hear of the change a moment late, and might place the test's first workload by a member with no nodes.
	s.must(s.Member(member).SetNodes(s.ctx, nodes...))
	s.startHub()
	s.Cleanup(func() { s.must(s.Member(member).ResetNodes(s.ctx)) })
}

// patchNodes changes all of a member's nodes, and takes that back after the test.
func (s *scene) patchNodes(member, patch string) {
	s.Helper()
	m := s.Member(member)
	nodes, err := m.Client.CoreV1().Nodes().List(s.ctx, metav1.ListOptions{})
	s.must(err)
	data, err := yaml.YAMLToJSON([]byte(patch))
	s.must(err)
	for _, node := range nodes.Items {
		_, err := m.Client.CoreV1().Nodes().Patch(s.ctx, node.Name, types.MergePatchType, data, metav1.PatchOptions{})
		s.must(err)
	}
	s.Cleanup(func() { s.must(m.ResetNodes(s.ctx)) })
}

// startsPods says whether new pods start in a member.
func (s *scene) startsPods(member string, starts bool) {
	s.Helper()
	s.patchNodes(member, fmt.Sprintf("metadata: {annotations: {%s: %s}}", kubelet.AnnotationFault, map[bool]string{true: "null", false: kubelet.FaultPull}[starts]))
}

func (s *scene) patchPath(path, patch string) {
	s.Helper()
	data, err := yaml.YAMLToJSON([]byte(patch))
	s.must(err)
	s.must(s.Hub.Client.CoreV1().RESTClient().Patch(types.MergePatchType).AbsPath(path).SetHeader("Accept", "application/json").Body(data).Do(s.ctx).Error())
}

// patchCluster changes a member's Cluster, and takes its region and taints away after the test.
func (s *scene) patchCluster(member, patch string) {
	s.Helper()
	s.patchPath(clustersPath+member, patch)
	s.Cleanup(func() { s.patchPath(clustersPath+member, "{metadata: {labels: {region: null}}, spec: {taints: null}}") })
}

// has waits until just these members have an object.
func (s *scene) has(object client.Object, name, want string) {
	s.Helper()
	s.until(func() error {
		var got []string
		for _, m := range s.Members {
			if err := m.Objects.Get(s.ctx, client.ObjectKey{Namespace: s.ns, Name: name}, object); err == nil {
				got = append(got, m.Name)
			} else if client.IgnoreNotFound(err) != nil {
				return err
			}
		}
		return differs("the members with "+name, strings.Join(got, " "), want)
	})
}

// barrier waits until the hub has placed a new workload in the member a, and so has heard of all that came before.
func (s *scene) barrier() {
	s.Helper()
	s.barrierIn("a")
}

func (s *scene) barrierIn(member string) {
	s.Helper()
	sequence++
	name := fmt.Sprint("barrier-", sequence)
	ns := &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	s.must(s.Hub.Apply(s.ctx, "", ns))
	other := &scene{env: &env{T: s.T, Fleet: s.Fleet, ctx: s.ctx, ns: name}}
	other.deploy(name, 1, "multi", onto(member), "spec: {template: {spec: {containers: [{resources: {requests: {cpu: 0}}}]}}}")
	other.ready(name, member+"=1")
	other.sums(name, 1)
	s.must(s.Hub.Empty(s.ctx, name))
}
