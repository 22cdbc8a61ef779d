package spread

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"

	"github.com/berth-scheduler/berth/pkg/apis"
)

// SchedulerDeployment is the name of the chart's.
const SchedulerDeployment = "berth-scheduler"

// HeldUntil reads the hold that "berth undo-moves" puts on that Deployment. It is zero if there is none.
func HeldUntil(scheduler *appsv1.Deployment) time.Time {
	until, _ := time.Parse(time.RFC3339, scheduler.Annotations[apis.AnnotationHoldMoves])
	return until
}

// IsPaused reports whether "berth pause" has been run on Berth's own namespace, which may be nil.
func IsPaused(namespace *v1.Namespace) bool {
	return namespace != nil && metav1.HasAnnotation(namespace.ObjectMeta, apis.AnnotationPaused)
}

// PausedIn is IsPaused for the cached namespace of a name.
func PausedIn(factory informers.SharedInformerFactory, namespace string) bool {
	own, _ := factory.Core().V1().Namespaces().Lister().Get(namespace)
	return IsPaused(own)
}
