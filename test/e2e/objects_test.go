package e2e

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/kubelet"
)

const (
	multi     = testbed.SampleHost + "/multi:1"
	amd64Only = testbed.SampleHost + "/amd64-only:1"
	arm64Only = testbed.SampleHost + "/arm64-only:1"
	wasmImage = testbed.SampleHost + "/spin-hello:1"

	zone = v1.LabelTopologyZone
	host = v1.LabelHostname
)

func mixedNodes() []*v1.Node {
	return []*v1.Node{testbed.Node("amd", "linux/amd64"), testbed.Node("arm", "linux/arm64")}
}

// zoned returns amd64 nodes, each in the zone that is the first letter of its name.
func zoned(names ...string) []*v1.Node {
	nodes := make([]*v1.Node, len(names))
	for i, name := range names {
		nodes[i] = testbed.Node(name, "linux/amd64", zone, name[:1])
	}
	return nodes
}

// holding limits a node to a number of pods.
func holding(pods int64, node *v1.Node) *v1.Node {
	node.Status.Capacity[v1.ResourcePods] = *resource.NewQuantity(pods, resource.DecimalSI)
	return node
}

func withShim(node *v1.Node) *v1.Node {
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, kubelet.AnnotationHandlers, "spin")
	return node
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func spinClass() *nodev1.RuntimeClass {
	return &nodev1.RuntimeClass{ObjectMeta: named("rc"), Handler: "spin"}
}

// trait changes a pod or a template.
type trait func(*v1.PodTemplateSpec)

// spec merges YAML into the pod's spec.
func spec(format string, args ...any) trait {
	return func(t *v1.PodTemplateSpec) {
		if err := yaml.UnmarshalStrict(fmt.Appendf(nil, format, args...), &t.Spec); err != nil {
			panic(err)
		}
	}
}

func annotated(key, value string) trait {
	return func(t *v1.PodTemplateSpec) { metav1.SetMetaDataAnnotation(&t.ObjectMeta, key, value) }
}

func labelled(key, value string) trait {
	return func(t *v1.PodTemplateSpec) { t.Labels[key] = value }
}

func beside(image string) trait {
	return func(t *v1.PodTemplateSpec) {
		t.Spec.Containers = append(t.Spec.Containers, v1.Container{Name: "second", Image: image})
	}
}

func pulled(policy v1.PullPolicy) trait {
	return func(t *v1.PodTemplateSpec) { t.Spec.Containers[0].ImagePullPolicy = policy }
}

func requesting(cpu string) trait {
	return func(t *v1.PodTemplateSpec) {
		t.Spec.Containers[0].Resources.Requests = v1.ResourceList{v1.ResourceCPU: resource.MustParse(cpu)}
	}
}

var (
	stock     = spec("schedulerName: default-scheduler")
	withClass = spec("runtimeClassName: rc")
)

func template(name, image string, traits []trait) v1.PodTemplateSpec {
	t := v1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": name}},
		Spec:       v1.PodSpec{SchedulerName: apis.SchedulerName, Containers: []v1.Container{{Name: "main", Image: image}}},
	}
	for _, apply := range traits {
		apply(&t)
	}
	return t
}

func selecting(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
}

func pod(name, image string, traits ...trait) *v1.Pod {
	t := template(name, image, traits)
	t.Name = name
	return &v1.Pod{ObjectMeta: t.ObjectMeta, Spec: t.Spec}
}

func deployment(name string, replicas int32, image string, traits ...trait) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: named(name), Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: selecting(name), Template: template(name, image, traits)}}
}

func statefulSet(name string, replicas int32, image string, traits ...trait) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{ObjectMeta: named(name), Spec: appsv1.StatefulSetSpec{
		Replicas: &replicas, Selector: selecting(name), Template: template(name, image, traits), PodManagementPolicy: appsv1.ParallelPodManagement,
	}}
}

func daemonSet(name, image string, traits ...trait) *appsv1.DaemonSet {
	return &appsv1.DaemonSet{ObjectMeta: named(name), Spec: appsv1.DaemonSetSpec{Selector: selecting(name), Template: template(name, image, traits)}}
}

func job(name string, parallelism int32, image string, traits ...trait) *batchv1.Job {
	return &batchv1.Job{ObjectMeta: named(name), Spec: batchv1.JobSpec{Parallelism: &parallelism, Template: template(name, image, append(traits, spec("restartPolicy: Never")))}}
}

func cronJob(name, image string, traits ...trait) *batchv1.CronJob {
	return &batchv1.CronJob{ObjectMeta: named(name), Spec: batchv1.CronJobSpec{
		Schedule: "@yearly", Suspend: ptr.To(true), JobTemplate: batchv1.JobTemplateSpec{Spec: job(name, 1, image, traits...).Spec},
	}}
}

// onto annotates a workload with a split.
func onto[T client.Object](split string, workload T) T {
	workload.SetAnnotations(map[string]string{apis.AnnotationSpreadOnto: split})
	return workload
}

func budget(name string, minAvailable int) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{ObjectMeta: named(name), Spec: policyv1.PodDisruptionBudgetSpec{Selector: selecting(name), MinAvailable: ptr.To(intstr.FromInt(minAvailable))}}
}

// closedBudget allows no eviction, whatever a surge adds.
func closedBudget(name string) *policyv1.PodDisruptionBudget {
	b := budget(name, 0)
	b.Spec.MinAvailable = ptr.To(intstr.FromString("100%"))
	return b
}

// policy splits the pods of the same name by zone. Shares are written "a=20,b=80", and each more is YAML to merge into the spec.
func policy(name, shares string, more ...string) *v1alpha1.SchedulePolicy {
	p := &v1alpha1.SchedulePolicy{ObjectMeta: named(name)}
	var list []string
	for _, share := range strings.FieldsFunc(shares, func(r rune) bool { return r == ',' }) {
		// Bounds follow a share, as in "a=20;minReplicas: 2".
		list = append(list, "{topologyValue: '"+strings.NewReplacer("=", "', percentage: ", ";", ", ").Replace(share)+"}")
	}
	base := fmt.Sprintf("{resourceSelectors: {labelSelectors: [{matchLabels: {app: %s}}]}, spreadConstraints: {topologyKey: %s, percentageSplit: [%s]}}", name, zone, strings.Join(list, ","))
	for _, text := range append([]string{base}, more...) {
		if err := yaml.UnmarshalStrict([]byte(text), &p.Spec); err != nil {
			panic(err)
		}
	}
	return p
}

const (
	strict   = "spreadConstraints: {whenUnsatisfiable: DoNotSchedule}"
	byHost   = "spreadConstraints: {topologyKey: kubernetes.io/hostname}"
	noSettle = "rebalance: {mode: Automatic, settleTime: 0s}"
	never    = "rebalance: {mode: Never}"
)

// pullSecret holds a password of the user ann.
func pullSecret(name, host, password string) *v1.Secret {
	return &v1.Secret{ObjectMeta: named(name), Type: v1.SecretTypeDockerConfigJson, StringData: map[string]string{v1.DockerConfigJsonKey: dockerConfig(host, "ann", password)}}
}

func dockerConfig(host, user, password string) string {
	return fmt.Sprintf(`{"auths": {%q: {"username": %q, "password": %q}}}`, host, user, password)
}

func (e *env) apply(objects ...client.Object) {
	e.Helper()
	e.must(e.Apply(e.ctx, e.ns, objects...))
}

func (e *env) remove(objects ...client.Object) {
	e.Helper()
	for _, object := range objects {
		e.must(client.IgnoreNotFound(e.Objects.Delete(e.ctx, object)))
	}
}

func (e *env) edit(object client.Object, change func()) {
	e.Helper()
	e.must(e.Edit(e.ctx, object, change))
}

func (e *env) editNode(name string, change func(*v1.Node)) {
	e.Helper()
	node := &v1.Node{ObjectMeta: named(name)}
	e.edit(node, func() { change(node) })
}

func (e *env) scale(d *appsv1.Deployment, replicas int32) {
	e.Helper()
	e.edit(d, func() { d.Spec.Replicas = &replicas })
}

// manifest returns objects as a file.
func (e *env) manifest(objects ...client.Object) string {
	e.Helper()
	var documents []string
	for _, object := range objects {
		kind, err := e.Objects.GroupVersionKindFor(object)
		e.must(err)
		object.GetObjectKind().SetGroupVersionKind(kind)
		text, err := yaml.Marshal(object)
		e.must(err)
		documents = append(documents, string(text))
	}
	return strings.Join(documents, "---\n")
}

// applyPolicy waits until the scheduler has seen the policies.
func (e *env) applyPolicy(policies ...*v1alpha1.SchedulePolicy) {
	e.Helper()
	for _, p := range policies {
		e.apply(p)
		e.until(func() error {
			e.must(e.Objects.Get(e.ctx, client.ObjectKeyFromObject(p), p))
			if p.Status.ObservedGeneration != p.Generation {
				return fmt.Errorf("policy %s has not been seen", p.Name)
			}
			return nil
		})
	}
}
