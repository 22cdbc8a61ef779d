package evidence

import (
	"k8s.io/client-go/rest"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/custom"
)

// Client reads and writes a namespace's ImageEvidence, or with no namespace reads all.
type Client = custom.Namespaced[*v1alpha1.ImageEvidence, *v1alpha1.ImageEvidenceList]

// NewClient returns a client. It makes no request.
func NewClient(config *rest.Config) (Client, error) {
	return custom.NewNamespaced[v1alpha1.ImageEvidence, v1alpha1.ImageEvidenceList](config, "imageevidence")
}
