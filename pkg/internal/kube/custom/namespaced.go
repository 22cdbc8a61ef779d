package custom

import (
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
)

// object is a pointer to an API type.
type object[T any] interface {
	*T
	runtime.Object
}

type objectWithMeta interface {
	runtime.Object
	metav1.Object
}

// Namespaced reads and writes a namespace's objects of one of Berth's kinds, or with no namespace reads all.
type Namespaced[T objectWithMeta, L runtime.Object] func(namespace string) *gentype.ClientWithList[T, L]

// NewNamespaced returns a client for a resource. It makes no request.
func NewNamespaced[T, L any, PT interface {
	object[T]
	metav1.Object
}, PL object[L]](config *rest.Config, resource string) (Namespaced[PT, PL], error) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	client, err := Client(config, scheme, v1alpha1.SchemeGroupVersion)
	parameters := runtime.NewParameterCodec(scheme)
	return func(namespace string) *gentype.ClientWithList[PT, PL] {
		return gentype.NewClientWithList(resource, client, parameters, namespace, func() PT { return new(T) }, func() PL { return new(L) })
	}, err
}

// Absent reports whether an error means that the cluster has no such kind for this caller.
func Absent(err error) bool {
	return apierrors.IsNotFound(err) || apierrors.IsForbidden(err)
}

// Informer returns one for all namespaces, which finds nothing while the kind is absent.
func (c Namespaced[T, L]) Informer() cache.SharedIndexInformer {
	all, kind := c(metav1.NamespaceAll), reflect.TypeFor[T]().Elem()
	example, _ := reflect.TypeAssert[T](reflect.New(kind))
	empty, _ := reflect.TypeAssert[L](reflect.New(reflect.TypeFor[L]().Elem()))
	return cache.NewSharedIndexInformer(WhileAbsent(kind.Name(), all.List, all.Watch, empty, Absent), example, 0, cache.Indexers{})
}
