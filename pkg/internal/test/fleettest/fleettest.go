// Package fleettest builds hubs for the commands' unit tests. Its builders take patches, as those of package fixture do.
package fleettest

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/fleet"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

// NotReady is a patch for a Cluster.
const NotReady = `status: {conditions: [{status: "False"}]}`

// Members holds the content of each member. One that is not in it cannot be read.
type Members map[string]f.Objects

// Hub returns a hub of the objects. Each of the members a, b and c that they have no Cluster for gets a Ready one.
func Hub(members Members, objects ...runtime.Object) fleet.Hub {
	var hub fleet.Hub
	var rest f.Objects
	for _, obj := range objects {
		switch o := obj.(type) {
		case *karmada.Cluster:
			hub.Clusters = append(hub.Clusters, o)
		case *karmada.ResourceBinding:
			hub.Bindings = append(hub.Bindings, o)
		default:
			rest = append(rest, obj)
		}
	}
	for _, name := range []string{"a", "b", "c"} {
		if !slices.ContainsFunc(hub.Clusters, func(c *karmada.Cluster) bool { return c.Name == name }) {
			hub.Clusters = append(hub.Clusters, Cluster(name))
		}
	}
	hub.Objects = f.Cluster(rest)
	hub.ReadMember = func(_ context.Context, name string) (*simulate.Cluster, error) {
		if content, ok := members[name]; ok {
			return f.Cluster(content), nil
		}
		return nil, errors.New("forbidden")
	}
	return hub
}

// Cluster returns a member that is Ready.
func Cluster(name string, patches ...string) *karmada.Cluster {
	ready := f.With(&karmada.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}}, `status: {conditions: [{type: Ready, status: "True"}]}`)
	return f.With(ready, patches...)
}

// Policy splits by cluster name the objects that are Selected. Each share is written as for fixture.Policy. It does not select c.
func Policy(shares ...string) *v1alpha1.SchedulePolicy {
	return f.With(f.Policy("shop", shares...), `spec: {spreadConstraints: {topologyKey: kubernetes.io/metadata.name},
  clusterSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [c]}]}}`)
}

// Selected labels an object for Policy, and patches the object itself.
func Selected[T any](object *T, patches ...string) *T {
	return f.With(f.With(object, f.Label("app", "shop")), patches...)
}

// Binding returns a workload's binding, which the hub has seen. It reports under Policy that the counts are on target.
func Binding(object runtime.Object, counts clusters.Counts, edit func(*clusters.Report), patches ...string) *karmada.ResourceBinding {
	w, _ := workload.Of(object)
	key := clusters.Key{Kind: w.Kind, Namespace: w.GetNamespace(), Name: w.GetName()}
	report := clusters.Report{Policy: "shop", Generation: 1, TopologyKey: v1.LabelMetadataName}
	report.Namespace, report.Name, report.Reason = key.Namespace, key.String(), v1alpha1.ReasonOnTarget
	for _, entry := range counts.Entries() {
		report.Domains = append(report.Domains, v1alpha1.DomainStatus{Value: entry.Name, Actual: entry.Replicas, Target: entry.Replicas})
		report.Clusters = append(report.Clusters, v1alpha1.ClusterStatus{Name: entry.Name, Actual: entry.Replicas, Target: entry.Replicas})
	}
	if edit != nil {
		edit(&report)
	}
	text, _ := json.Marshal(report) // Its types all encode.
	binding := &karmada.ResourceBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: karmada.BindingName(key.Kind, key.Name), Generation: 1},
		Spec: karmada.BindingSpec{
			Resource:      karmada.Reference{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name, UID: w.GetUID()},
			SchedulerName: apis.SchedulerName, Replicas: int32(w.Replicas), Clusters: counts.Entries(),
		},
		Status: karmada.BindingStatus{SchedulerObservedGeneration: 1},
	}
	return f.With(f.With(binding, f.Annotation(apis.AnnotationSplitStatus, string(text)), ClaimedBy(key.OwnClaim().Name)), patches...)
}

// ClaimedBy marks an object or a binding as a PropagationPolicy's. With no name it is nobody's.
func ClaimedBy(policy string) string {
	return f.Annotation("propagationpolicy.karmada.io/name", policy)
}

// Onto annotates an object with the clusters to split it over.
func Onto(shares string) string {
	return f.Annotation(apis.AnnotationSpreadClusters, shares)
}

// Running returns pods of a Deployment as a member has them, one on each node.
func Running(d *appsv1.Deployment, nodes ...string) f.Objects {
	var pods f.Objects
	for i, node := range nodes {
		pods = append(pods, f.Replica(d, i, f.On(node), f.OwnedBy("apps/v1", workload.ReplicaSet, d.Name+"-x"), f.Label(appsv1.DefaultDeploymentUniqueLabelKey, "x")))
	}
	return pods
}

// Copy returns a member of which all could be read.
func Copy(t testing.TB, name string, objects ...f.Objects) fleet.Copy {
	return fleet.Copy{Name: name, Cluster: f.Cluster(objects...), Config: f.Config(t), Notes: func() []string { return nil }}
}
