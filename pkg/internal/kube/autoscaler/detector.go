// Package autoscaler finds out which node autoscalers run in a cluster. A managed cluster runs them out of sight, and
// they may have made no node yet, so it goes by the objects that they keep in the API.
package autoscaler

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
)

// Found says which autoscalers run.
type Found struct {
	Karpenter, ClusterAutoscaler bool
}

// Any reports whether one does.
func (f Found) Any() bool {
	return f.Karpenter || f.ClusterAutoscaler
}

// Cluster Autoscaler rewrites its status every ten seconds, and may leave it behind when it is removed.
const (
	statusName    = "cluster-autoscaler-status"
	lastUpdated   = "cluster-autoscaler.kubernetes.io/last-updated"
	updatedLayout = "2006-01-02 15:04:05.999999999 -0700 MST"
	statusMaxAge  = 10 * time.Minute
)

var nodePools = schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodepools"}

// Detector follows Karpenter's NodePools and Cluster Autoscaler's status. It is safe for concurrent use.
type Detector struct {
	pools, statuses *source
	found           atomic.Pointer[Found]

	mu      sync.Mutex
	changed func(Found)
}

// NewDetector returns one that calls changed, which may be nil, with its first answer and with each new one.
func NewDetector(config *rest.Config, changed func(Found)) (*Detector, error) {
	client, clientErr := kubernetes.NewForConfig(config)
	others, othersErr := metadata.NewForConfig(config)
	if err := errors.Join(clientErr, othersErr); err != nil {
		return nil, err
	}
	pools := others.Resource(nodePools)
	return newDetector(&cache.ListWatch{
		ListWithContextFunc:  func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return pools.List(ctx, o) },
		WatchFuncWithContext: pools.Watch,
	}, cache.NewListWatchFromClient(client.CoreV1().RESTClient(), "configmaps", metav1.NamespaceAll,
		fields.OneTermEqualSelector(metav1.ObjectNameField, statusName)), changed), nil
}

func newDetector(pools, statuses *cache.ListWatch, changed func(Found)) *Detector {
	d := &Detector{changed: changed}
	d.pools = newSource("Karpenter's NodePools", pools, &metav1.PartialObjectMetadata{}, d.update)
	d.statuses = newSource("Cluster Autoscaler's status", statuses, &v1.ConfigMap{}, d.update)
	return d
}

// Run works until the context ends.
func (d *Detector) Run(ctx context.Context) {
	go d.pools.run(ctx)
	go d.statuses.run(ctx)
	wait.UntilWithContext(ctx, d.update, time.Minute) // A status grows old with no event.
}

// HasSettled reports whether there is a first answer. What could not be read counts as absent.
func (d *Detector) HasSettled() bool {
	return d.found.Load() != nil
}

// Found returns the latest answer, which is none before the first.
func (d *Detector) Found() Found {
	if found := d.found.Load(); found != nil {
		return *found
	}
	return Found{}
}

func (d *Detector) update(ctx context.Context) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.pools.tried.Load() || !d.statuses.tried.Load() {
		return
	}
	// The kind alone proves nothing: it stays when Karpenter is removed, and with no NodePool Karpenter buys no node.
	found := Found{Karpenter: len(d.pools.ListKeys()) > 0}
	for _, status := range watch.Typed[*v1.ConfigMap](d.statuses.List()) {
		found.ClusterAutoscaler = found.ClusterAutoscaler || showsLife(status, time.Now())
	}
	if former := d.found.Load(); former != nil && *former == found {
		return
	}
	klog.FromContext(ctx).Info("Looked for node autoscalers", "karpenter", found.Karpenter, "clusterAutoscaler", found.ClusterAutoscaler)
	if d.changed != nil {
		d.changed(found)
	}
	d.found.Store(&found)
}

// showsLife does not believe every namespace, or any tenant could make the others' pods wait for nodes.
func showsLife(status *v1.ConfigMap, now time.Time) bool {
	updated, err := time.Parse(updatedLayout, status.Annotations[lastUpdated])
	return (status.Namespace == metav1.NamespaceSystem || strings.Contains(status.Namespace, "autoscal")) &&
		(err != nil || now.Sub(updated) < statusMaxAge)
}
