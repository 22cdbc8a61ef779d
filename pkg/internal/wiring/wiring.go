// Package wiring makes the parts that plugins, the simulator and the controllers share. Only those that
// assemble a program see it: each component is handed the parts that it uses.
package wiring

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
)

// Parts is made once for a cluster, or a copy of one. The zero value is ready for Connect or Init.
// It is filled in while frameworks are built, and only read afterwards.
type Parts struct {
	// These are nil until then.
	Informers informers.SharedInformerFactory
	Resolver  *spread.Resolver
	Evidence  *evidence.Ledger

	newChecks func() *image.Checks
	checks    map[string]*image.Checks
	spreads   map[string]*spread.Profile
}

// Connect is Init for a live cluster. It does nothing if either has been called.
func (p *Parts) Connect(ctx context.Context, factory informers.SharedInformerFactory, config *rest.Config) error {
	if p.Resolver != nil {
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
	if err := errors.Join(
		factory.Apps().V1().Deployments().Informer().SetTransform(dropPodSpec),
		factory.Apps().V1().ReplicaSets().Informer().SetTransform(watch.Trim),
		factory.Core().V1().Nodes().Informer().SetTransform(watch.Trim),
	); err != nil {
		return err
	}
	records, err := evidence.NewClient(config)
	if err != nil {
		return err
	}
	if err := p.Init(klog.FromContext(ctx), factory, policies.Sources(), registry.Options{Secrets: registry.SecretsFrom(client)}); err != nil {
		return err
	}
	return p.Evidence.Watch(factory.InformerFor(&v1alpha1.ImageEvidence{}, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer {
		return records.Informer()
	}))
}

// dropPodSpec keeps of a Deployment only what a split reads, which is a small part of its size.
func dropPodSpec(obj any) (any, error) {
	if deployment, ok := obj.(*appsv1.Deployment); ok {
		deployment.Spec.Template.Spec = v1.PodSpec{}
	}
	return watch.Trim(obj)
}

// Init adds the informers that the parts need to a factory that has not been started.
func (p *Parts) Init(logger klog.Logger, factory informers.SharedInformerFactory, policies spread.Sources, opts registry.Options) error {
	resolver, err := spread.NewResolver(logger, factory, policies)
	if err != nil {
		return fmt.Errorf("watching policies: %w", err)
	}
	if opts.Nodes, err = image.NodeKinds(factory.Core().V1().Nodes().Informer()); err != nil {
		return fmt.Errorf("watching nodes: %w", err)
	}
	ledger, err := evidence.LedgerOf(factory, clock.RealClock{})
	if err != nil {
		return fmt.Errorf("watching pods: %w", err)
	}
	listings, err := image.NewListings(factory.Core().V1().Nodes().Informer())
	if err != nil {
		return fmt.Errorf("watching nodes' images: %w", err)
	}
	classes, pods := factory.Node().V1().RuntimeClasses().Lister(), factory.Core().V1().Pods().Lister()
	*p = Parts{
		Informers: factory, Resolver: resolver, Evidence: ledger,
		newChecks: func() *image.Checks {
			checks := image.NewChecks(classes, pods, ledger, opts)
			checks.Listings, checks.Preferred = listings, resolver.PreferredPlatforms
			return checks
		},
		checks: map[string]*image.Checks{}, spreads: map[string]*spread.Profile{},
	}
	return upstream.IndexPending(factory)
}

// Checks returns a profile's image checks.
func (p *Parts) Checks(profile string) *image.Checks {
	if p.checks[profile] == nil {
		p.checks[profile] = p.newChecks()
	}
	return p.checks[profile]
}

// Spread returns what a profile splits pods with.
func (p *Parts) Spread(profile string) *spread.Profile {
	if p.spreads[profile] == nil {
		checks := p.Checks(profile)
		p.spreads[profile] = &spread.Profile{
			Resolver: p.Resolver,
			Usable: func(logger klog.Logger, state fwk.CycleState, pod *v1.Pod) func(*v1.Node) bool {
				images, _ := checks.Images(state, pod)
				return checks.Usable(logger, pod, images)
			},
		}
	}
	return p.spreads[profile]
}
