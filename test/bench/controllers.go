package main

import (
	"context"
	"errors"
	"sync"

	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/kubernetes/pkg/controller/deployment"
	"k8s.io/kubernetes/pkg/controller/replicaset"

	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/kubelet"
)

// controllerWorkers is kube-controller-manager's default.
const controllerWorkers = 5

// startControllers runs upstream's controllers of Deployments and ReplicaSets, and the simulated kubelets, until the
// context ends. They see one namespace, so that the resident pods cost them nothing. It returns their view of its pods.
func (f *field) startControllers(ctx context.Context, running *sync.WaitGroup, namespace string) (corelisters.PodLister, error) {
	factory := informers.NewSharedInformerFactoryWithOptions(f.Client, 0, informers.WithNamespace(namespace))
	apps, pods := factory.Apps().V1(), factory.Core().V1().Pods()
	sets := replicaset.NewReplicaSetController(ctx, apps.ReplicaSets(), pods, f.Client, replicaset.BurstReplicas)
	deployments, deploymentsErr := deployment.NewDeploymentController(ctx, apps.Deployments(), apps.ReplicaSets(), pods, f.Client)
	kubelets, kubeletsErr := kubelet.Start(ctx, f.Client, informers.WithNamespace(namespace))
	if err := errors.Join(deploymentsErr, kubeletsErr); err != nil {
		return nil, err
	}
	kubelets.PullFrom(testbed.SampleHost, f.Registry)
	factory.Start(ctx.Done())
	running.Go(func() { sets.Run(ctx, controllerWorkers) })
	running.Go(func() { deployments.Run(ctx, controllerWorkers) })
	return pods.Lister(), nil
}
