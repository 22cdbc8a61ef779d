package admission

import (
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
)

// deploymentName is that of the chart's Deployment of the webhook.
const deploymentName = "berth-webhook"

// Exempt returns the namespaces in which the webhook never acts, whatever their labels: the system's and its own.
// Its own is where a cluster's objects show its Deployment, and otherwise the usual one.
func Exempt(objects []runtime.Object, usual string) sets.Set[string] {
	own := sets.New[string]()
	for _, obj := range objects {
		if deployment, ok := obj.(*appsv1.Deployment); ok && deployment.Name == deploymentName {
			own.Insert(deployment.Namespace)
		}
	}
	if len(own) == 0 {
		own.Insert(usual)
	}
	return own.Insert(metav1.NamespaceSystem)
}
