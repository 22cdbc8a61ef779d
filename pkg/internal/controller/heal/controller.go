// Package heal gets pods off the nodes that cannot run them, and stores what those nodes have shown. It must run on the leader alone.
//
// A worker takes each failing pod through two steps: diagnose.go tells a wrong binary from a crash, and replace.go deletes
// the pod if its next one will do better. store.go writes the ledger's records, and outdated.go frees Pending pods
// from platforms that the webhook wrote and that no longer hold.
package heal

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/internal/controller/history"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/kube/lru"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

const (
	workers = 4
	// A pod that fails is looked at again after an eighth of its age, within these bounds, or up to twice that.
	minInterval = time.Second
	maxInterval = time.Minute
	// remembered bounds each of the controller's memories.
	remembered = 4096
)

// Options holds what the controller uses.
type Options struct {
	Informers informers.SharedInformerFactory
	Ledger    *evidence.Ledger
	// Profiles holds, by scheduler name, the checks of the profiles that refuse nodes for their platform.
	Profiles map[string]*image.Checks
	// Autoscaled reports whether an autoscaler buys nodes for a pod.
	Autoscaled func(*v1.Pod) bool
	// Namespace is Berth's own.
	Namespace string

	Client  kubernetes.Interface
	Records evidence.Client
	Moves   history.Client
	Events  events.EventRecorder
	Clock   clock.WithTicker
}

// Controller is the healer.
type Controller struct {
	Options
	pods    workqueue.TypedDelayingInterface[cache.ObjectName]
	records workqueue.TypedRateLimitingInterface[evidence.Key]

	// logs holds what was found in a container's log, and completed the templates that have had a pod succeed.
	logs      *lru.Cache[template, logResult]
	completed *lru.Cache[template, struct{}]
	// said holds the last event on each pod that stays.
	said      *lru.Cache[types.UID, string]
	deletions *deletions
	// rounds holds, by controller, when its Pending pods were last found to have outdated platforms.
	rounds *lru.Cache[types.UID, time.Time]
}

// template is the pods of one controller on one platform, or one container of those.
type template struct {
	controller          types.UID
	platform, container string
	image               evidence.Key
}

func (c *Controller) templateOf(pod *v1.Pod) template {
	t := template{controller: pod.UID, platform: evidence.PlatformOf(c.nodeOf(pod))}
	if ref := metav1.GetControllerOfNoCopy(pod); ref != nil {
		t.controller = ref.UID
	}
	return t
}

// New returns a controller. It must be called before the informers start.
func New(opts Options) *Controller {
	c := &Controller{
		Options: opts,
		pods:    workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[cache.ObjectName]{Name: "berth_heal", Clock: opts.Clock}),
		records: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[evidence.Key](100*time.Millisecond, maxInterval)),
		logs:    lru.New[template, logResult](remembered), completed: lru.New[template, struct{}](remembered), said: lru.New[types.UID, string](remembered),
		deletions: newDeletions(opts.Clock), rounds: lru.New[types.UID, time.Time](remembered),
	}
	opts.Ledger.OnChange(func(key evidence.Key) {
		c.records.Add(key)
		c.deletions.reopen(key, c.Ledger.Record(key))
	})
	return c
}

// Start takes in what the pods show now, and then works aside until the context ends. The informers must have synced.
func (c *Controller) Start(ctx context.Context) {
	ctx = klog.NewContext(ctx, klog.FromContext(ctx).WithName("healer"))
	context.AfterFunc(ctx, c.pods.ShutDown)
	context.AfterFunc(ctx, c.records.ShutDown)
	c.Ledger.Lead()
	c.Ledger.ObserveAll()
	core := c.Informers.Core().V1()
	_, err := core.Pods().Informer().AddEventHandler(watch.Everything(c.podChanged))
	if err := errors.Join(err, watch.Changes(core.Namespaces().Informer(), c.namespaceChanged)); err != nil {
		klog.FromContext(ctx).Error(err, "Not healing")
	}
	for range workers {
		go watch.Drain(c.pods, func(name cache.ObjectName) { c.sync(ctx, name) })
	}
	go watch.Drain(c.records, func(key evidence.Key) { c.store(ctx, key) })
	go wait.UntilWithContext(ctx, c.sweep, time.Hour)
}

func (c *Controller) podChanged(before, after *v1.Pod) {
	if after != nil && c.isFailing(after) {
		c.pods.Add(cache.MetaObjectToName(after))
	}
	if after != nil && c.mayBeOutdated(after) {
		c.pods.AddAfter(cache.MetaObjectToName(after), c.interval(after))
	}
	if after == nil && c.mayHaveEndedAtOnce(before) {
		c.pods.Add(cache.MetaObjectToName(before))
	}
}

func (c *Controller) namespaceChanged(before, after *v1.Namespace) {
	if spread.IsPaused(before) && !spread.IsPaused(after) && before.Name == c.Namespace {
		pods, _ := c.Informers.Core().V1().Pods().Lister().List(labels.Everything()) // Listers do not fail.
		for _, pod := range pods {
			c.podChanged(pod, pod)
		}
	}
}

// isFailing reports whether a pod shows what may be a wrong platform, or has just restarted after it did.
func (c *Controller) isFailing(pod *v1.Pod) bool {
	for r := range evidence.Reports(pod, c.Clock.Now()) {
		restarted := r.Sign == evidence.Silent && r.Status.LastTerminationState.Terminated != nil
		if restarted || (r.Sign.Failed() && (r.Sign != evidence.OtherFailure || c.Ledger.Record(evidence.Key{Namespace: pod.Namespace, Image: r.Image}) != nil)) {
			return pod.DeletionTimestamp == nil
		}
	}
	return false
}

// mayHaveEndedAtOnce is for a pod that has left the scheduler's informer, which shows no pod in its finished state.
func (c *Controller) mayHaveEndedAtOnce(last *v1.Pod) bool {
	if last.Spec.NodeName == "" || last.DeletionTimestamp != nil || last.Spec.RestartPolicy == v1.RestartPolicyAlways ||
		!c.serves(last) || !c.isMixed() {
		return false
	}
	for r := range evidence.Reports(last, c.Clock.Now()) {
		if r.Status.State.Running != nil && c.Clock.Since(r.Started) >= evidence.Steady {
			return false
		}
	}
	return !c.completed.Contains(c.templateOf(last))
}

func (c *Controller) serves(pod *v1.Pod) bool {
	return c.Profiles[pod.Spec.SchedulerName] != nil
}

// isMixed reports whether the cluster has more than one platform.
func (c *Controller) isMixed() bool {
	for _, checks := range c.Profiles {
		return evidence.Mixed(checks.NodeKinds())
	}
	return false
}

func (c *Controller) nodeOf(pod *v1.Pod) *v1.Node {
	node, _ := c.Informers.Core().V1().Nodes().Lister().Get(pod.Spec.NodeName)
	return node
}

func (c *Controller) sync(ctx context.Context, name cache.ObjectName) {
	logger := klog.FromContext(ctx).WithValues("pod", name)
	ctx = klog.NewContext(ctx, logger)
	pod, err := c.Informers.Core().V1().Pods().Lister().Pods(name.Namespace).Get(name.Name)
	if err != nil {
		if pod, err = c.Client.CoreV1().Pods(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{}); err != nil {
			if !apierrors.IsNotFound(err) {
				c.pods.AddAfter(name, maxInterval)
			}
			return
		}
	}
	if c.mayBeOutdated(pod) {
		if err := c.remake(ctx, pod); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			logger.Error(err, "Cannot delete a Pending pod whose platforms are outdated")
		}
		c.pods.AddAfter(name, c.interval(pod))
		return
	}
	if pod.Status.Phase == v1.PodSucceeded {
		c.completed.Add(c.templateOf(pod), struct{}{})
	}
	c.Ledger.Observe(pod)
	if !c.isFailing(pod) {
		return
	}
	c.diagnose(ctx, pod)
	if err := c.replace(ctx, pod); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		logger.Error(err, "Cannot replace a pod that its node cannot run")
	}
	if !workload.Finished(pod) {
		c.pods.AddAfter(name, c.interval(pod))
	}
}

func (c *Controller) interval(pod *v1.Pod) time.Duration {
	return wait.Jitter(min(max(c.Clock.Since(pod.CreationTimestamp.Time)/8, minInterval), maxInterval), 1)
}

// say raises an event on a pod, unless that is the last one.
func (c *Controller) say(pod *v1.Pod, reason, message string) {
	if last, _ := c.said.Get(pod.UID); last != message {
		c.said.Add(pod.UID, message)
		c.Events.Eventf(pod, nil, v1.EventTypeWarning, reason, "Healing", "%.1000s", message)
	}
}
