package simulate

import (
	"context"
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
	"github.com/berth-scheduler/berth/pkg/internal/wiring"
)

// Open returns a simulator for a cluster that does not change. Its informers stop with the context.
func Open(ctx context.Context, cluster *Cluster, config *configfile.Config, opts registry.Options) (*Simulator, error) {
	// Plugins read through informers, and informers need a client. This one serves the objects from memory.
	client := fake.NewSimpleClientset() // NewClientset tracks field managers, at many times the cost.
	for _, obj := range cluster.Others {
		if err := client.Tracker().Add(obj); err != nil {
			return nil, fmt.Errorf("copying the cluster: %w", err)
		}
	}
	factory := informers.NewSharedInformerFactory(client, 0)
	parts := &wiring.Parts{}
	if err := parts.Init(klog.FromContext(ctx), factory, FixedPolicies(cluster.Policies), opts); err != nil {
		return nil, err
	}

	sources, err := upstream.OfflineSources(ctx, client, factory)
	if err != nil {
		return nil, err
	}
	s, err := New(ctx, parts, config, sources)
	if err != nil {
		return nil, err
	}
	s.pods, s.Moves = factory.Core().V1().Pods().Informer().GetStore(), cluster.Moves
	nodes := factory.Core().V1().Nodes().Informer().GetStore()
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	sources.WaitForSync(ctx)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// Nodes and pods are most of a cluster, and go straight into their stores to spare two copies of each.
	var errs []error
	for _, node := range cluster.Nodes {
		errs = append(errs, nodes.Add(node))
	}
	for _, pod := range cluster.Pods {
		errs = append(errs, s.Record(pod))
	}
	for _, record := range cluster.Evidence {
		s.Evidence.Put(record)
	}
	s.Evidence.ObserveAll()
	s.Load(cluster.Nodes, cluster.Pods)
	return s, errors.Join(errs...)
}

// Record makes a pod, or a newer state of it, known to the informers. It is only for a simulator from Open.
func (s *Simulator) Record(pod *v1.Pod) error {
	return s.pods.Add(pod)
}

// Informers returns those that the plugins read.
func (s *Simulator) Informers() informers.SharedInformerFactory {
	return s.factory
}

// FixedPolicies serves informers policies that never change.
func FixedPolicies(policies []v1alpha1.SchedulePolicy) spread.Sources {
	cluster, namespaced := &v1alpha1.SchedulePolicyList{}, &v1alpha1.NamespacedSchedulePolicyList{}
	for _, policy := range policies {
		if policy.Namespace == "" {
			cluster.Items = append(cluster.Items, policy)
		} else {
			namespaced.Items = append(namespaced.Items, v1alpha1.NamespacedSchedulePolicy(policy))
		}
	}
	return spread.Sources{Cluster: fixed(cluster), Namespaced: fixed(namespaced)}
}

func fixed(list runtime.Object) cache.ListerWatcher {
	return cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc:  func(context.Context, metav1.ListOptions) (runtime.Object, error) { return list, nil },
		WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) { return watch.NewFake(), nil },
	}, &fake.Clientset{})
}
