package evidence

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/custom"
)

// Client reads and writes a namespace's ImageEvidence, or with no namespace reads all.
type Client func(namespace string) *gentype.ClientWithList[*v1alpha1.ImageEvidence, *v1alpha1.ImageEvidenceList]

// NewClient returns a client. It makes no request.
func NewClient(config *rest.Config) (Client, error) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	client, err := custom.Client(config, scheme, v1alpha1.SchemeGroupVersion)
	parameters := runtime.NewParameterCodec(scheme)
	return func(namespace string) *gentype.ClientWithList[*v1alpha1.ImageEvidence, *v1alpha1.ImageEvidenceList] {
		return gentype.NewClientWithList("imageevidence", client, parameters, namespace,
			func() *v1alpha1.ImageEvidence { return &v1alpha1.ImageEvidence{} },
			func() *v1alpha1.ImageEvidenceList { return &v1alpha1.ImageEvidenceList{} })
	}, err
}

// Absent reports whether an error means that the cluster has no evidence for this caller. Berth works without.
func Absent(err error) bool {
	return apierrors.IsNotFound(err) || apierrors.IsForbidden(err)
}

// Informer returns one for all namespaces.
func (c Client) Informer() cache.SharedIndexInformer {
	all := c(metav1.NamespaceAll)
	source := custom.WhileAbsent("ImageEvidence", all.List, all.Watch, &v1alpha1.ImageEvidenceList{}, Absent)
	return cache.NewSharedIndexInformer(source, &v1alpha1.ImageEvidence{}, 0, cache.Indexers{})
}
