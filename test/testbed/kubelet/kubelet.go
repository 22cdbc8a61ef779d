// Package kubelet stands in for the kubelets of every node. It runs nothing: it reports each pod as
// running, or as failing in the way that it would on a real node.
package kubelet

import (
	"context"
	"errors"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/test/testbed/images"
)

const (
	// AnnotationHandlers on a node lists the runtime handlers that it really has, besides runc.
	AnnotationHandlers = "sandbox.berth.dev/handlers"
	// AnnotationReady set to "false" on a pod keeps it from becoming ready.
	AnnotationReady = "sandbox.berth.dev/ready"

	workers = 4
)

// Kubelets serves all nodes of a cluster.
type Kubelets struct {
	client kubernetes.Interface
	pods   corelisters.PodLister
	nodes  corelisters.NodeLister
	queue  workqueue.TypedRateLimitingInterface[cache.ObjectName]
	// handlerOf returns a RuntimeClass's handler, or "".
	handlerOf func(class string) string

	mu         sync.Mutex
	registries map[string]*images.Registry
}

// Start runs the kubelets until the context ends.
func Start(ctx context.Context, client kubernetes.Interface) (*Kubelets, error) {
	factory := informers.NewSharedInformerFactory(client, 0)
	k := &Kubelets{
		client: client, pods: factory.Core().V1().Pods().Lister(), nodes: factory.Core().V1().Nodes().Lister(),
		queue:      workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[cache.ObjectName]()),
		registries: map[string]*images.Registry{},
		handlerOf: func(name string) string {
			if class, err := client.NodeV1().RuntimeClasses().Get(ctx, name, metav1.GetOptions{}); err == nil {
				return class.Handler
			}
			return ""
		},
	}
	enqueue := func(obj any) {
		if pod, ok := obj.(*v1.Pod); ok && pod.Spec.NodeName != "" {
			k.queue.Add(cache.MetaObjectToName(pod))
		}
	}
	enqueueOn := func(obj any) {
		name, _ := cache.DeletionHandlingObjectToName(obj)
		pods, _ := k.pods.List(labels.Everything())
		for _, pod := range pods {
			if pod.Spec.NodeName == name.Name {
				enqueue(pod)
			}
		}
	}
	_, podsErr := factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, obj any) { enqueue(obj) }})
	_, nodesErr := factory.Core().V1().Nodes().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{DeleteFunc: enqueueOn})
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	context.AfterFunc(ctx, k.queue.ShutDown)
	for range workers {
		go k.work(ctx)
	}
	return k, errors.Join(podsErr, nodesErr)
}

// PullFrom makes images that name a host come from a registry.
func (k *Kubelets) PullFrom(host string, registry *images.Registry) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.registries[host] = registry
}

func (k *Kubelets) registry(host string) *images.Registry {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.registries[host]
}

func (k *Kubelets) work(ctx context.Context) {
	for {
		name, closed := k.queue.Get()
		if closed {
			return
		}
		if pod, err := k.pods.Pods(name.Namespace).Get(name.Name); err == nil && pod.Spec.NodeName != "" {
			if err := k.sync(ctx, pod); err != nil && !apierrors.IsNotFound(err) {
				k.queue.AddRateLimited(name)
			} else {
				k.queue.Forget(name)
			}
		}
		k.queue.Done(name)
	}
}

func (k *Kubelets) sync(ctx context.Context, pod *v1.Pod) error {
	node, err := k.nodes.Get(pod.Spec.NodeName)
	if err != nil {
		if node, err = k.client.CoreV1().Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	// A pod whose node is gone is the pod garbage collector's to delete, which would take a minute.
	if err != nil || pod.DeletionTimestamp != nil {
		return k.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name,
			metav1.DeleteOptions{GracePeriodSeconds: ptr.To[int64](0), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
	}
	reported := len(pod.Status.ContainerStatuses) > 0
	mayBeReady := pod.Annotations[AnnotationReady] != "false"
	if reported && (pod.Status.Phase != v1.PodRunning || pod.Status.ContainerStatuses[0].Ready == mayBeReady) {
		return nil
	}
	state := v1.ContainerState{Waiting: k.failure(pod, node)}
	pod = pod.DeepCopy()
	if state.Waiting == nil {
		pod.Status.Phase, state.Running = v1.PodRunning, &v1.ContainerStateRunning{StartedAt: metav1.Now()}
	}
	report(pod, state, state.Waiting == nil && mayBeReady)
	_, err = k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

func report(pod *v1.Pod, state v1.ContainerState, ready bool) {
	pod.Status.ContainerStatuses = nil
	for _, c := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, v1.ContainerStatus{Name: c.Name, Image: c.Image, State: state, Ready: ready})
	}
	condition := v1.PodCondition{Type: v1.PodReady, Status: v1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if ready {
		condition.Status = v1.ConditionTrue
	}
	pod.Status.Conditions = append(slices.DeleteFunc(pod.Status.Conditions, func(c v1.PodCondition) bool { return c.Type == v1.PodReady }), condition)
}

// Failure returns what a kubelet reported against a pod, or "".
func Failure(pod *v1.Pod) string {
	if len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].State.Waiting != nil {
		return pod.Status.ContainerStatuses[0].State.Waiting.Message
	}
	return ""
}
