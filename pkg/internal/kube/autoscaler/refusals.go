package autoscaler

import (
	"context"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
)

// Refusals returns a test for the pods of which Cluster Autoscaler has said that it will add no node for them: every
// pool that would do is at its maximum or has just failed to grow, or there is none. Events are watched from the
// test's first use until the context ends.
func Refusals(ctx context.Context, client kubernetes.Interface) func(*v1.Pod) bool {
	const byPod = "pod"
	source := cache.NewListWatchFromClient(client.CoreV1().RESTClient(), "events", metav1.NamespaceAll, fields.OneTermEqualSelector("reason", "NotTriggerScaleUp"))
	events := cache.NewSharedIndexInformer(watch.ListThenWatch(source), &v1.Event{}, 0, cache.Indexers{
		byPod: watch.IndexBy(func(e *v1.Event) (string, bool) { return e.Namespace + "/" + string(e.InvolvedObject.UID), true }),
	})
	start := sync.OnceFunc(func() { go events.RunWithContext(ctx) })
	return func(pod *v1.Pod) bool {
		start()
		names, _ := events.GetIndexer().IndexKeys(byPod, pod.Namespace+"/"+string(pod.UID)) // It fails only if there is no such index.
		return len(names) > 0
	}
}
