package admission

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// IsExempt reports whether the webhook never acts in a namespace, whatever its labels: the system's and its own.
func IsExempt(namespace, own string) bool {
	return namespace == metav1.NamespaceSystem || namespace == own
}
