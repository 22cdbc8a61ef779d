// Package wiring holds what Berth's plugins share with each other, with the rebalancer and with the simulator.
package wiring

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	nodelisters "k8s.io/client-go/listers/node/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// Services is made once for a cluster, or a copy of one. The zero value is ready for Connect or Init.
// It is filled in while frameworks are built, and only read afterwards.
type Services struct {
	Informers informers.SharedInformerFactory
	Policies  *spread.Resolver
	// Registry is what each profile's registry client is built with.
	Registry registry.Options

	classes  nodelisters.RuntimeClassLister
	profiles map[string]*Profile
}

// Connect is Init for a live cluster. It does nothing if either has been called.
func (s *Services) Connect(ctx context.Context, factory informers.SharedInformerFactory, config *rest.Config) error {
	if s.Informers != nil {
		return nil
	}
	policies, err := spread.NewClient(config)
	if err != nil {
		return err
	}
	// A client of its own, so that reading Secrets and binding pods do not wait for each other.
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	if err := factory.Apps().V1().Deployments().Informer().SetTransform(dropTemplate); err != nil {
		return err
	}
	return s.Init(klog.FromContext(ctx), factory, spread.ListWatch(policies), registry.Options{Secrets: Secrets(client)})
}

// dropTemplate keeps of a Deployment only what a split reads, which is a small part of its size.
func dropTemplate(obj any) (any, error) {
	if deployment, ok := obj.(*appsv1.Deployment); ok {
		deployment.ManagedFields, deployment.Spec.Template = nil, v1.PodTemplateSpec{}
		delete(deployment.Annotations, v1.LastAppliedConfigAnnotation)
	}
	return obj, nil
}

// Secrets reads Secrets one by one, which takes no right but get.
func Secrets(client kubernetes.Interface) registry.SecretGetter {
	return func(ctx context.Context, namespace, name string) (*v1.Secret, error) {
		return client.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
	}
}

// Init adds the informers that the services need to a factory that has not been started.
func (s *Services) Init(logger klog.Logger, factory informers.SharedInformerFactory, policies cache.ListerWatcher, opts registry.Options) error {
	resolver, err := spread.NewResolver(logger, factory, policies)
	if err != nil {
		return fmt.Errorf("watching policies: %w", err)
	}
	*s = Services{
		Informers: factory, Policies: resolver, Registry: opts,
		classes: factory.Node().V1().RuntimeClasses().Lister(), profiles: map[string]*Profile{},
	}
	return factory.Core().V1().Pods().Informer().AddIndexers(cache.Indexers{pendingIndex: watch.IndexBy(pendingFor)})
}

// Profile returns the part of the services that belongs to a profile. Each plugin's factory fills in its own share.
func (s *Services) Profile(name string) *Profile {
	if s.profiles[name] == nil {
		s.profiles[name] = &Profile{Services: s}
	}
	return s.profiles[name]
}
