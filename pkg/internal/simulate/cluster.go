package simulate

import (
	"cmp"
	"context"
	"sync"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// Cluster is a cluster's objects, read from a server or from files.
type Cluster struct {
	Nodes []*v1.Node
	Pods  []*v1.Pod
	// Policies holds both kinds. Those that have a namespace are NamespacedSchedulePolicies.
	Policies []v1alpha1.SchedulePolicy
	Evidence []*v1alpha1.ImageEvidence
	Moves    Moves
	// History holds every PodMove, those that have ended too.
	History []*v1alpha1.PodMove
	// Others holds the built-in objects that plugins read: namespaces, workloads, classes, volumes and devices.
	Others []runtime.Object
}

// Moves holds the PodMoves that are under way.
type Moves []*v1alpha1.PodMove

// Destination says where a pod is being moved, as " to b". It is empty if no PodMove tells.
func (all Moves) Destination(pod *v1.Pod) string {
	for _, m := range all {
		if m.Namespace == pod.Namespace && m.Spec.Pod.UID == pod.UID && m.Spec.To != "" {
			return " to " + m.Spec.Destination()
		}
	}
	return ""
}

// Add files an object where it belongs.
func (c *Cluster) Add(obj runtime.Object) {
	switch o := obj.(type) {
	case *v1.Node:
		c.Nodes = append(c.Nodes, o)
	case *v1.Pod:
		c.Pods = append(c.Pods, o)
	case *v1alpha1.SchedulePolicy:
		c.Policies = append(c.Policies, *o)
	case *v1alpha1.NamespacedSchedulePolicy:
		c.Policies = append(c.Policies, v1alpha1.SchedulePolicy(*o))
	case *v1alpha1.ImageEvidence:
		c.Evidence = append(c.Evidence, o)
	case *v1alpha1.PodMove:
		c.History = append(c.History, o)
		if o.Status.Phase == v1alpha1.MoveRunning {
			c.Moves = append(c.Moves, o)
		}
	default:
		c.Others = append(c.Others, obj)
	}
}

// Objects returns everything in the cluster but its moves.
func (c *Cluster) Objects() []runtime.Object {
	all := append([]runtime.Object(nil), c.Others...)
	for _, node := range c.Nodes {
		all = append(all, node)
	}
	for _, pod := range c.Pods {
		all = append(all, pod)
	}
	for _, record := range c.Evidence {
		all = append(all, record)
	}
	for i := range c.Policies {
		if policy := &c.Policies[i]; policy.Namespace == "" {
			all = append(all, policy)
		} else {
			all = append(all, (*v1alpha1.NamespacedSchedulePolicy)(policy))
		}
	}
	return all
}

// Family is a workload that nothing in the cluster owns, and all that descends from it.
type Family struct {
	workload.Workload
	// Members holds the workload itself, its ReplicaSets or Jobs, and its pods, finished ones too.
	Members []runtime.Object
	// Pods holds those that have not finished.
	Pods []*v1.Pod
}

// Families gathers workloads under their topmost owners, in the order in which those appear. A pod whose
// controller is not among the objects is a family of its own.
func Families(objects []runtime.Object) []*Family {
	var all []workload.Workload
	byUID := map[types.UID]workload.Workload{}
	for _, obj := range objects {
		if w, ok := workload.Of(obj); ok {
			all = append(all, w)
			if w.Kind != workload.Pod && w.GetUID() != "" {
				byUID[w.GetUID()] = w
			}
		}
	}
	var families []*Family
	byHead := map[workload.Object]*Family{}
	for _, w := range all {
		head := w
		for range 2 { // A pod is at most two steps from the top, and a bound ends a cycle of owners.
			ref := metav1.GetControllerOfNoCopy(head)
			if pod, ok := head.Object.(*v1.Pod); ok {
				ref = spread.ControllerOf(pod)
			}
			if ref != nil && byUID[ref.UID].Object != nil {
				head = byUID[ref.UID]
			}
		}
		family := byHead[head.Object]
		if family == nil {
			family = &Family{Workload: head}
			families, byHead[head.Object] = append(families, family), family
		}
		family.Members = append(family.Members, w.Object)
		if pod, ok := w.Object.(*v1.Pod); ok && !workload.Finished(pod) {
			family.Pods = append(family.Pods, pod)
		}
	}
	return families
}

// CheckAll looks up the images of many pods, and tells progress how far it is.
func (s *Simulator) CheckAll(ctx context.Context, pods []*v1.Pod, progress func(done, total int)) []image.Images {
	// Many, so that a hung registry costs lookupTimeout once, and few enough to pass a slow one within the longest wait.
	const atOnce = 1000
	var group errgroup.Group
	group.SetLimit(atOnce)
	var mu sync.Mutex
	images, done := make([]image.Images, len(pods)), 0
	progress(0, len(pods))
	for i, pod := range pods {
		group.Go(func() error {
			images[i] = s.Checks(pod).Check(ctx, pod)
			mu.Lock()
			defer mu.Unlock()
			done++
			progress(done, len(pods))
			return nil
		})
	}
	_ = group.Wait() // A look-up that fails is an answer, not an error.
	return images
}

// ByName orders objects by namespace and name.
func ByName[T metav1.Object](a, b T) int {
	return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}
