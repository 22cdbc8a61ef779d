package admission

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
)

// A managed control plane shows no client certificate, so the API server is known by the path that it calls: a route and
// then a secret. The paths are stored only in the webhook configuration. The chart leaves them out, so that no tool sees drift.

// annotationRoutes on the webhook configuration maps its webhooks' names to their routes, in JSON.
const annotationRoutes = "berth.dev/routes"

// secretPaths are those that the API server has been told to call.
type secretPaths struct {
	current atomic.Pointer[[]string]
	// served is set once there have been some, which shows that every replica serves them. A rollback to a
	// configuration with no routes clears it.
	served atomic.Bool
}

func (p *secretPaths) has(path string) bool {
	return slices.ContainsFunc(ptr.Deref(p.current.Load(), nil), func(secret string) bool {
		return subtle.ConstantTimeCompare([]byte(secret), []byte(path)) == 1
	})
}

// learn takes the paths of a stored configuration.
func (p *secretPaths) learn(hooks *registrationv1.MutatingWebhookConfiguration) {
	var paths []string
	services := routedServices(hooks)
	for route, service := range services {
		if hasSecret(service, route) {
			paths = append(paths, *service.Path)
		}
	}
	p.current.Store(&paths)
	p.served.Store(len(paths) > 0 || (len(services) > 0 && p.served.Load()))
}

// routedServices returns, by route, the references whose paths are the webhook's to write.
func routedServices(hooks *registrationv1.MutatingWebhookConfiguration) map[string]*registrationv1.ServiceReference {
	var routes map[string]string
	_ = json.Unmarshal([]byte(hooks.Annotations[annotationRoutes]), &routes) // Without it, none is.
	services := map[string]*registrationv1.ServiceReference{}
	for _, hook := range hooks.Webhooks {
		if route := routes[hook.Name]; route != "" && hook.ClientConfig.Service != nil {
			services[route] = hook.ClientConfig.Service
		}
	}
	return services
}

func hasSecret(service *registrationv1.ServiceReference, route string) bool {
	secret, ok := strings.CutPrefix(ptr.Deref(service.Path, ""), route+"/")
	return ok && secret != ""
}

// set gives a secret to each path that lacks one. Until there has been one, a replica that is being replaced may serve bare
// routes only. So during that rollout those are written instead, and it reports that it must be called again.
func (p *secretPaths) set(hooks *registrationv1.MutatingWebhookConfiguration, rollingOut func() bool) (again bool) {
	for route, service := range routedServices(hooks) {
		if hasSecret(service, route) {
			continue
		}
		if again = again || (!p.served.Load() && rollingOut()); !again {
			route += "/" + strings.ToLower(rand.Text()) // A segment must be a DNS name.
		}
		service.Path = &route
	}
	return again
}

// isRollingOut reports whether the webhook's Deployment may still have pods of a former template.
func isRollingOut(ctx context.Context, client kubernetes.Interface, namespace string) bool {
	d, err := client.AppsV1().Deployments(namespace).Get(ctx, serviceName, metav1.GetOptions{})
	if !found(ctx, err) {
		return !apierrors.IsNotFound(err)
	}
	return d.Status.ObservedGeneration < d.Generation || d.Status.UpdatedReplicas < d.Status.Replicas
}
