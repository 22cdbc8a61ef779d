package shortlist_test

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

// cluster is a rig's nodes and pods.
type cluster struct {
	*f.Rig
	t     testing.TB
	nodes map[string]*v1.Node
	made  int
}

// newCluster fills a rig with a busy cluster.
func newCluster(t testing.TB, rig *f.Rig, nodes, residents int) *cluster {
	t.Helper()
	return drawCluster(t, rig, nodes, residents, 1)
}

func drawCluster(t testing.TB, rig *f.Rig, nodes, residents int, seed uint64) *cluster {
	t.Helper()
	c := &cluster{Rig: rig, t: t, nodes: map[string]*v1.Node{}}
	for _, obj := range f.Busy(nodes, residents, seed) {
		switch obj := obj.(type) {
		case *v1.Node:
			c.apply(obj)
		case *v1.Pod:
			c.put(obj, obj.Spec.NodeName)
		}
	}
	return c
}

func (c *cluster) apply(node *v1.Node) {
	if before := c.nodes[node.Name]; before != nil {
		c.Cache.UpdateNode(c.Logger, before, node)
	} else {
		c.Cache.AddNode(c.Logger, node)
	}
	c.nodes[node.Name] = node
}

func (c *cluster) remove(name string) {
	f.Must(c.t, c.Cache.RemoveNode(c.Logger, c.nodes[name]))
	delete(c.nodes, name)
}

// boundClaim makes a claim whose volume is in a zone, and returns the patch that gives it to a pod.
func (c *cluster) boundClaim(zone string) string {
	c.t.Helper()
	volume := f.With(&v1.PersistentVolume{}, fmt.Sprintf(`{metadata: {name: %s}, spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: %s, operator: In, values: [%[1]s]}]}]}}}}`, zone, v1.LabelTopologyZone))
	claim := f.With(&v1.PersistentVolumeClaim{}, fmt.Sprintf(`{metadata: {namespace: default, name: %s, annotations: {pv.kubernetes.io/bind-completed: "yes"}}, spec: {volumeName: %[1]s}}`, zone))
	f.Must(c.t, c.Informers.Core().V1().PersistentVolumes().Informer().GetStore().Add(volume))
	f.Must(c.t, c.Informers.Core().V1().PersistentVolumeClaims().Informer().GetStore().Add(claim))
	return fmt.Sprintf(`spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: %s}}]}`, zone)
}

// put binds a copy of a pod, and returns it.
func (c *cluster) put(model *v1.Pod, node string) *v1.Pod {
	c.made++
	pod := *model
	pod.Name, pod.UID, pod.Spec.NodeName = fmt.Sprint("pod-", c.made), types.UID(fmt.Sprint(c.made)), node
	f.Must(c.t, c.Cache.AddPod(c.Logger, &pod))
	return &pod
}

// replica returns a pod of a new ReplicaSet.
func (c *cluster) replica(app string, replicas int32, patches ...string) *v1.Pod {
	set := f.ReplicaSet(app, replicas, f.Multi)
	f.Must(c.t, c.Informers.Apps().V1().ReplicaSets().Informer().GetStore().Add(set))
	pod := f.Pod(app, f.Multi, f.Modest, f.Label("app", app))
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
	return f.With(pod, patches...)
}

// These make a replica one that the default spread passes over.
const (
	asJob     = `metadata: {ownerReferences: [{apiVersion: batch/v1, kind: Job, name: job, uid: job, controller: true}]}`
	asBarePod = `metadata: {ownerReferences: []}`
)

// rank returns the node that is chosen for a pod, how many were scored, and how many a scoring of all would prefer.
func (c *cluster) rank(pod *v1.Pod) (node string, scored, better int) {
	c.t.Helper()
	result, err := c.Choose(pod)
	f.Must(c.t, err)
	totals, err := c.ScoreAll(pod)
	f.Must(c.t, err)
	own, fits := totals[result.SuggestedHost]
	if !fits {
		c.t.Fatalf("%s was chosen, where the pod does not fit", result.SuggestedHost)
	}
	for _, total := range totals {
		if total > own {
			better++
		}
	}
	return result.SuggestedHost, result.FeasibleNodes, better
}
