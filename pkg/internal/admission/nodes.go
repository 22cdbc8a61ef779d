package admission

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/kube/nodelabel"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
)

const exceptionIndex = "exception"

// nodeCache follows the nodes whose labels do not tell what they run. Of all others it keeps next to nothing.
type nodeCache struct {
	informer cache.SharedIndexInformer
	failed   atomic.Bool
	// spotTaints returns those that the cluster's clouds put on spot nodes.
	spotTaints func() []v1.Taint
}

func newNodeCache(client kubernetes.Interface) (*nodeCache, error) {
	c := &nodeCache{informer: coreinformers.NewNodeInformer(client, 0, cache.Indexers{
		exceptionIndex: watch.IndexBy(func(node *v1.Node) (string, bool) { return exceptionIndex, image.IsException(node) }),
	})}
	var err error
	if c.spotTaints, err = nodelabel.FollowSpotTaints(c.informer); err != nil {
		return nil, err
	}
	if err := c.informer.SetTransform(trimNode); err != nil {
		return nil, err
	}
	return c, c.informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
		c.failed.Store(true)
		cache.DefaultWatchErrorHandler(ctx, r, err)
	})
}

func trimNode(obj any) (any, error) {
	node, ok := obj.(*v1.Node)
	if !ok {
		return obj, nil
	}
	trimmed := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, ResourceVersion: node.ResourceVersion}}
	trimmed.Spec.Taints = nodelabel.SpotTaintsOf(node) // They are all that is kept of its cloud.
	if image.IsException(node) {
		trimmed.Labels, trimmed.Annotations, trimmed.Status.NodeInfo = node.Labels, node.Annotations, node.Status.NodeInfo
	} else {
		trimmed.Labels = map[string]string{v1.LabelOSStable: node.Labels[v1.LabelOSStable], v1.LabelArchStable: node.Labels[v1.LabelArchStable]}
	}
	return trimmed, nil
}

func (c *nodeCache) run(ctx context.Context) {
	c.informer.RunWithContext(ctx)
}

// settled reports whether the first list has ended. Should it fail, pods are better constrained without the exceptions than not at all.
func (c *nodeCache) settled() bool {
	return c.informer.HasSynced() || c.failed.Load()
}

// exceptions returns those nodes in the order of their names, so that all replicas write the same terms.
func (c *nodeCache) exceptions() []*v1.Node {
	found, _ := c.informer.GetIndexer().ByIndex(exceptionIndex, exceptionIndex)
	nodes := watch.Typed[*v1.Node](found)
	slices.SortFunc(nodes, func(a, b *v1.Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}
