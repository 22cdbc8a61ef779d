package admission

import (
	"cmp"
	"context"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/internal/kube/lease"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// ownersMaxAge lets a burst of replicas share one read of their owners.
const ownersMaxAge = time.Second

// cluster reads single objects, which takes no right but get and no cache of the whole cluster.
// A read that fails never fails the admission.
type cluster struct {
	client     kubernetes.Interface
	owners     *expirable.LRU[types.UID, metav1.Object]
	namespaces *expirable.LRU[string, *v1.Namespace]
	// leaseEnds and holdEnds are read once for a burst too.
	leaseEnds, holdEnds recentTime
}

func newCluster(client kubernetes.Interface) *cluster {
	return &cluster{
		client: client, owners: expirable.NewLRU[types.UID, metav1.Object](256, nil, ownersMaxAge),
		namespaces: expirable.NewLRU[string, *v1.Namespace](256, nil, ownersMaxAge),
	}
}

func found(ctx context.Context, err error) bool {
	if err != nil && !apierrors.IsNotFound(err) {
		klog.FromContext(ctx).Error(err, "Admitting without an object that could not be read")
	}
	return err == nil
}

// optedOut reports whether the template, the object or one of its owners has the label set to disabled.
func (c *cluster) optedOut(ctx context.Context, w workload.Workload, label string) bool {
	if disables(w, label) {
		return true
	}
	object := metav1.Object(w)
	for range 2 { // A pod's Job, and that Job's CronJob.
		object = c.ownerOf(ctx, object)
		if object == nil || object.GetLabels()[label] == disabled {
			return object != nil
		}
	}
	return false
}

func disables(w workload.Workload, label string) bool {
	return w.PodMeta.Labels[label] == disabled || w.GetLabels()[label] == disabled
}

func (c *cluster) ownerOf(ctx context.Context, object metav1.Object) metav1.Object {
	if ref := metav1.GetControllerOfNoCopy(object); ref != nil {
		return c.owner(ctx, object.GetNamespace(), ref)
	}
	return nil
}

func (c *cluster) owner(ctx context.Context, namespace string, ref *metav1.OwnerReference) metav1.Object {
	owner, ok := c.owners.Get(ref.UID)
	if ok && owner.GetNamespace() == namespace {
		return owner
	}
	var err error
	switch get := (metav1.GetOptions{}); ref.APIVersion + " " + ref.Kind {
	case "apps/v1 " + workload.ReplicaSet:
		owner, err = c.client.AppsV1().ReplicaSets(namespace).Get(ctx, ref.Name, get)
	case "apps/v1 " + workload.Deployment:
		owner, err = c.client.AppsV1().Deployments(namespace).Get(ctx, ref.Name, get)
	case "apps/v1 " + workload.StatefulSet:
		owner, err = c.client.AppsV1().StatefulSets(namespace).Get(ctx, ref.Name, get)
	case "batch/v1 " + workload.Job:
		owner, err = c.client.BatchV1().Jobs(namespace).Get(ctx, ref.Name, get)
	case "batch/v1 " + workload.CronJob:
		owner, err = c.client.BatchV1().CronJobs(namespace).Get(ctx, ref.Name, get)
	default:
		return nil
	}
	// Only a caller who has seen the owner knows its UID.
	if !found(ctx, err) || owner.GetUID() != ref.UID {
		return nil
	}
	c.owners.Add(owner.GetUID(), owner)
	return owner
}

// pullSecretsOf returns what admission will copy from its ServiceAccount into a pod made from a template.
func (c *cluster) pullSecretsOf(ctx context.Context, pod *v1.Pod) []v1.LocalObjectReference {
	account, err := c.client.CoreV1().ServiceAccounts(pod.Namespace).Get(ctx, cmp.Or(pod.Spec.ServiceAccountName, "default"), metav1.GetOptions{})
	if !found(ctx, err) {
		return nil
	}
	return account.ImagePullSecrets
}

func (c *cluster) namespace(ctx context.Context, name string) *v1.Namespace {
	if namespace, ok := c.namespaces.Get(name); ok {
		return namespace
	}
	namespace, err := c.client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if !found(ctx, err) {
		return nil
	}
	c.namespaces.Add(name, namespace)
	return namespace
}

func (c *cluster) node(ctx context.Context, name string) *v1.Node {
	if node, err := c.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}); found(ctx, err) {
		return node
	}
	return nil
}

func (c *cluster) lacksRuntimeClass(ctx context.Context, name string) bool {
	_, err := c.client.NodeV1().RuntimeClasses().Get(ctx, name, metav1.GetOptions{})
	return apierrors.IsNotFound(err)
}

func (c *cluster) leaseIsHeld(ctx context.Context, namespace, name string) bool {
	return time.Now().Before(c.leaseEnds.get(ctx, func(ctx context.Context) (time.Time, error) {
		stored, err := c.client.CoordinationV1().Leases(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return time.Time{}, err
		}
		return lease.HeldUntil(stored), nil
	}))
}

// isHeld reports whether "berth undo-moves" has been run on the scheduler in a namespace.
func (c *cluster) isHeld(ctx context.Context, namespace string) bool {
	return time.Now().Before(c.holdEnds.get(ctx, func(ctx context.Context) (time.Time, error) {
		scheduler, err := c.client.AppsV1().Deployments(namespace).Get(ctx, spread.SchedulerDeployment, metav1.GetOptions{})
		if err != nil {
			return time.Time{}, err
		}
		return spread.HeldUntil(scheduler), nil
	}))
}
