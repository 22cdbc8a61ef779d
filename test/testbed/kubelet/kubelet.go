// Package kubelet stands in for the kubelets of every node. It runs nothing: it reports each pod as
// running, or as failing in the way that it would on a real node. A node whose Ready condition is Unknown
// is lost: its pods stay as they were last reported, and are never removed.
package kubelet

import (
	"cmp"
	"context"
	"errors"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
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
	// AnnotationStartAfter on a pod or its node is how long the pod takes to start, such as 2s.
	AnnotationStartAfter = "sandbox.berth.dev/start-after"
	// AnnotationFault is FaultPull, FaultCrash or FaultExit. On a pod it holds at once, and on a node for the pods that have yet to start.
	AnnotationFault = "sandbox.berth.dev/fault"

	workers = 4
)

// The values of AnnotationFault.
const (
	FaultPull  = "pull"
	FaultCrash = "crash"
	// FaultExit is a program that exits at once, which a status does not tell from a wrong binary.
	FaultExit = "exit"
)

var faults = map[string]string{FaultPull: pullFailed, FaultCrash: crashed, FaultExit: exited}

// Kubelets serves all nodes of a cluster.
type Kubelets struct {
	client kubernetes.Interface
	pods   corelisters.PodLister
	nodes  corelisters.NodeLister
	queue  workqueue.TypedRateLimitingInterface[cache.ObjectName]
	// handlerOf returns a RuntimeClass's handler, or "".
	handlerOf func(class string) string
	// logs is the port of every node's kubelet.
	logs *httptest.Server

	mu         sync.Mutex
	registries map[string]*images.Registry
	seen       map[types.UID]time.Time
}

// Start runs the kubelets until the context ends. The options can keep them to the pods of one namespace.
func Start(ctx context.Context, client kubernetes.Interface, options ...informers.SharedInformerOption) (*Kubelets, error) {
	factory := informers.NewSharedInformerFactoryWithOptions(client, 0, options...)
	k := &Kubelets{
		client: client, pods: factory.Core().V1().Pods().Lister(), nodes: factory.Core().V1().Nodes().Lister(),
		queue:      workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[cache.ObjectName]()),
		seen:       map[types.UID]time.Time{},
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
	_, nodesErr := factory.Core().V1().Nodes().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{DeleteFunc: enqueueOn, UpdateFunc: func(_, obj any) { enqueueOn(obj) }})
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	k.logs = httptest.NewTLSServer(k.logHandler())
	context.AfterFunc(ctx, k.logs.Close)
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
	if err == nil && isLost(node) {
		return nil
	}
	// A pod whose node is gone is the pod garbage collector's to delete, which would take a minute.
	if err != nil || pod.DeletionTimestamp != nil {
		return k.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name,
			metav1.DeleteOptions{GracePeriodSeconds: ptr.To[int64](0), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
	}
	if pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed {
		return nil
	}
	next := pod.DeepCopy()
	k.run(next, node)
	if err := k.serveLogs(ctx, next, node); err != nil || equality.Semantic.DeepEqual(next.Status, pod.Status) {
		return err
	}
	if _, err = k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, next, metav1.UpdateOptions{}); err != nil || Failure(next) != NoHandler {
		return err
	}
	_, err = k.client.CoreV1().Events(pod.Namespace).Create(ctx, &v1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: pod.Name + "."},
		InvolvedObject: v1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Type:           v1.EventTypeWarning, Reason: "FailedCreatePodSandBox", Message: "Failed to create pod sandbox: " + NoHandler,
	}, metav1.CreateOptions{})
	return err
}

// run writes into a pod's status what becomes of it on a node.
func (k *Kubelets) run(pod *v1.Pod, node *v1.Node) {
	fault, started := pod.Annotations[AnnotationFault], pod.Status.Phase == v1.PodRunning && Failure(pod) == ""
	if !started {
		fault = cmp.Or(fault, node.Annotations[AnnotationFault])
	}
	all := func(problem string) func(*v1.Container) result {
		return func(*v1.Container) result { return result{problem: problem} }
	}
	if problem, ok := faults[fault]; ok {
		report(pod, all(problem))
		return
	}
	if started {
		report(pod, all(""))
		return
	}
	if delay, _ := time.ParseDuration(cmp.Or(pod.Annotations[AnnotationStartAfter], node.Annotations[AnnotationStartAfter])); delay > 0 {
		if left := delay - time.Since(k.firstSeen(pod)); left > 0 {
			k.queue.AddAfter(cache.MetaObjectToName(pod), left)
			report(pod, all(starting))
			return
		}
	}
	handler, problem := k.admit(pod, node)
	if problem != "" {
		report(pod, all(problem))
		return
	}
	report(pod, func(container *v1.Container) result { return k.start(container, node, handler) })
}

func (k *Kubelets) firstSeen(pod *v1.Pod) time.Time {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.seen[pod.UID].IsZero() {
		k.seen[pod.UID] = time.Now()
	}
	return k.seen[pod.UID]
}

func isLost(node *v1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c v1.NodeCondition) bool { return c.Type == v1.NodeReady && c.Status == v1.ConditionUnknown })
}
