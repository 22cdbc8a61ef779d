// Package custom makes clients for resources that are not Kubernetes' own.
package custom

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
)

// Client returns a client for one API group. It speaks JSON, as custom resources require, whatever config prefers.
// An object that does not fit its type fails no request: it comes with what could be read, and FaultOf tells.
func Client(config *rest.Config, scheme *runtime.Scheme, version schema.GroupVersion) (*rest.RESTClient, error) {
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/apis", &version
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	config.NegotiatedSerializer = lenient{serializer.NewCodecFactory(scheme).WithoutConversion(), scheme}
	return rest.RESTClientFor(config)
}
