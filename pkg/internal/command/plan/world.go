package plan

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/manifest"
	"github.com/berth-scheduler/berth/pkg/internal/command/price"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// identity is what makes two objects the same one.
type identity struct {
	kind reflect.Type
	// templated tells apart the kinds that share the type Templated.
	templated       schema.GroupKind
	namespace, name string
}

func templatedIdentity(kind schema.GroupKind, namespace, name string) identity {
	return identity{reflect.TypeFor[*workload.Templated](), kind, namespace, name}
}

func identityOf(obj runtime.Object) identity {
	if t, ok := obj.(*workload.Templated); ok {
		return templatedIdentity(t.GroupVersionKind().GroupKind(), t.Namespace, t.Name)
	}
	id := identity{kind: reflect.TypeOf(obj)}
	if object, ok := obj.(metav1.Object); ok {
		id.namespace, id.name = object.GetNamespace(), object.GetName()
	}
	return id
}

// latest keeps the last of each object that appears more than once, as applying them in order would.
func latest(objects []runtime.Object) []runtime.Object {
	last := make(map[identity]runtime.Object, len(objects))
	for _, obj := range objects {
		last[identityOf(obj)] = obj
	}
	return slices.DeleteFunc(objects, func(obj runtime.Object) bool { return last[identityOf(obj)] != obj })
}

// world is the cluster as it would be just after the manifests were applied, before their pods exist.
type world struct {
	cluster *simulate.Cluster
	// planned holds the manifests' workloads, and origins where each came from.
	planned []workload.Workload
	origins map[runtime.Object]string
	secrets map[identity]*v1.Secret
	notes   []string
	// policies holds the keys of the manifests' policies, and replaced the running pods of their workloads.
	policies sets.Set[string]
	replaced map[workloadName][]*v1.Pod
	// earlier holds all policies as they were before the manifests.
	earlier []v1alpha1.SchedulePolicy
}

// workloadName is a namespace, and Kind/name.
type workloadName struct{ namespace, name string }

func newWorld(base *simulate.Cluster, manifests []manifest.Object) (*world, error) {
	w := &world{
		cluster: &simulate.Cluster{}, origins: map[runtime.Object]string{}, secrets: map[identity]*v1.Secret{},
		policies: sets.New[string](), replaced: map[workloadName][]*v1.Pod{}, earlier: base.Policies,
	}
	running := base.Objects()
	families := simulate.Families(running)
	scaledTo := replicasByController(families)
	for _, obj := range base.Others {
		if replicas := workload.ReplicasField(obj); replicas != nil {
			scaledTo[identityOf(obj)] = *replicas
		}
	}
	var applied []runtime.Object
	for _, m := range manifests {
		now, runs := scaledTo[identityOf(m.Object)]
		if own := workload.ReplicasField(m.Object); runs && own != nil && !m.StatesReplicas {
			*own = now // Applying the file would leave it so.
		}
		applied, w.origins[m.Object] = append(applied, m.Object), m.Origin
	}
	applied = latest(applied)
	stated := &simulate.Cluster{}
	for _, obj := range applied {
		stated.Add(obj)
	}
	for i := range stated.Policies {
		w.policies.Insert(spread.PolicyKey(&stated.Policies[i]))
	}

	retired, err := w.borrowTemplates(applied, running)
	if err != nil {
		return nil, err
	}

	// What "kubectl get all" prints has a Deployment's ReplicaSets and pods too. The Deployment stands for them.
	dropped, replaced := map[runtime.Object]bool{}, maps.Clone(retired)
	for _, family := range simulate.Families(applied) {
		for _, member := range family.Members {
			dropped[member] = member != runtime.Object(family.Object) || family.Kind == workload.Pod
		}
		if retired[identityOf(family.Object)] {
			family.Replicas, *workload.ReplicasField(family.Object) = 0, 0
		}
		replaced[identityOf(family.Object)] = true
		if family.Kind != workload.Pod || len(family.Pods) > 0 {
			w.planned = append(w.planned, family.Workload)
		}
	}
	for _, family := range families {
		name, goes := family.String(), replaced[identityOf(family.Object)]
		if owner := controllerOf(family); replaced[owner] {
			name, goes = owner.templated.Kind+"/"+owner.name, true
		}
		for _, member := range family.Members {
			dropped[member] = goes || replaced[identityOf(member)]
		}
		if goes {
			key := workloadName{family.GetNamespace(), name}
			w.replaced[key] = append(w.replaced[key], slices.DeleteFunc(slices.Clone(family.Pods), func(pod *v1.Pod) bool { return !spread.IsCounted(pod) })...)
		}
	}
	for _, obj := range latest(slices.DeleteFunc(slices.Concat(running, applied), func(obj runtime.Object) bool { return dropped[obj] })) {
		w.add(obj)
	}
	for _, planned := range w.planned {
		planned.SetUID(uuid.NewUUID())
	}
	w.makeUpNamespaces()
	return w, w.checkSize()
}

func (w *world) add(obj runtime.Object) {
	switch o := obj.(type) {
	case *v1.Secret:
		w.secrets[identityOf(o)] = o
		return
	case *workload.Templated: // No plugin reads it.
		return
	case *v1.Pod:
		if o.UID == "" {
			o.UID = uuid.NewUUID()
		}
	case *v1.Node:
		if len(o.Status.Allocatable) == 0 {
			w.notes = append(w.notes, "nodes that state no status.allocatable are taken to have room for everything")
			o.Status.Allocatable = v1.ResourceList{
				v1.ResourceCPU: resource.MustParse(fmt.Sprint(price.EndlessCPUs)), v1.ResourceMemory: resource.MustParse("1Pi"), v1.ResourceEphemeralStorage: resource.MustParse("1Pi"),
			}
		}
		if _, ok := o.Status.Allocatable[v1.ResourcePods]; !ok {
			o.Status.Allocatable[v1.ResourcePods] = resource.MustParse(fmt.Sprint(maxPods))
		}
	}
	w.cluster.Add(obj)
}

func (w *world) makeUpNamespaces() {
	exists := map[string]bool{}
	for _, obj := range w.cluster.Others {
		if namespace, ok := obj.(*v1.Namespace); ok {
			exists[namespace.Name] = true
		}
	}
	for _, planned := range w.planned {
		if name := planned.GetNamespace(); !exists[name] {
			exists[name] = true
			w.cluster.Add(&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1.LabelMetadataName: name}}})
		}
	}
}
