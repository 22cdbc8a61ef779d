package upstream

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
)

// pendingIndex files the pods that have no node under the name of their scheduler.
const pendingIndex = "berth.dev/pending"

// IndexPending adds the index that a Waker needs. It is called once, before the informers start.
func IndexPending(factory informers.SharedInformerFactory) error {
	return factory.Core().V1().Pods().Informer().AddIndexers(cache.Indexers{pendingIndex: watch.IndexBy(func(pod *v1.Pod) (string, bool) {
		return pod.Spec.SchedulerName, pod.Spec.NodeName == ""
	})})
}

// IsPending reports whether the informer has this very pod, with no node. The queue can lag behind it.
func IsPending(pods corelisters.PodLister, pod *v1.Pod) bool {
	current, err := pods.Pods(pod.Namespace).Get(pod.Name)
	return err == nil && current.UID == pod.UID && current.Spec.NodeName == ""
}

// Waker retries Pending pods after changes for which the scheduler raises no event of its own. Without it
// they would wait five minutes. It takes the queue's lock, so PreEnqueue and hints must not call it.
type Waker struct {
	Logger klog.Logger
	Handle fwk.Handle
}

// Pod retries one pod.
func (w Waker) Pod(pod *v1.Pod) {
	w.Handle.Activate(w.Logger, map[string]*v1.Pod{string(pod.UID): pod})
}

// Matching retries the profile's Pending pods that match.
func (w Waker) Matching(match func(*v1.Pod) bool) {
	pending, _ := w.Handle.SharedInformerFactory().Core().V1().Pods().Informer().GetIndexer().ByIndex(pendingIndex, w.Handle.ProfileName())
	pods := map[string]*v1.Pod{}
	for _, pod := range watch.Typed[*v1.Pod](pending) {
		if match(pod) {
			pods[string(pod.UID)] = pod
		}
	}
	if len(pods) > 0 {
		w.Handle.Activate(w.Logger, pods)
	}
}

// OnNodeUpdate retries the matching pods whenever a node changes in a way that the function notices.
func (w Waker) OnNodeUpdate(differs func(before, after *v1.Node) bool, match func(*v1.Pod) bool) error {
	return watch.Changes(w.Handle.SharedInformerFactory().Core().V1().Nodes().Informer(), func(before, after *v1.Node) {
		if before != nil && after != nil && differs(before, after) {
			w.AfterNodeUpdate(match)
		}
	})
}

// AfterNodeUpdate retries the matching pods now and in a moment: the scheduler's cache hears of an update
// from another goroutine, and may not have yet.
func (w Waker) AfterNodeUpdate(match func(*v1.Pod) bool) {
	w.Matching(match)
	time.AfterFunc(time.Second, func() { w.Matching(match) })
}
