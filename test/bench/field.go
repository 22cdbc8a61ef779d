package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

const (
	residentReplicas = 20
	writers          = 16
	burstNamespace   = "bench-0"
)

// field is a cluster with its nodes and resident pods. No controller or kubelet runs unless a task
// starts it, so the two cores go to the scheduler and the API server.
type field struct {
	*testbed.Cluster
	size      int
	catalog   []v1.ContainerImage
	steady    []*v1.Node
	residents []*v1.Pod
	// nodes has every node that was ever drawn, by name.
	nodes   map[string]*v1.Node
	hanging *images.Registry
	races   int
}

func newField(ctx context.Context, size int) (*field, error) {
	cluster, err := testbed.Start(ctx, testbed.Options{
		Sandbox: filepath.Join(*binaries, "berth-sandbox"), Berth: filepath.Join(*binaries, "berth"),
		StockScheduler: filepath.Join(*binaries, "kube-scheduler"), ControlPlaneOnly: true,
		// Fairness would queue only Berth's requests, since the others' are an administrator's.
		APIServerArgs: []string{"--enable-priority-and-fairness=false", "--max-requests-inflight=0", "--max-mutating-requests-inflight=0"},
		// The control plane shares the cores, so it is given memory to save them.
		ControlPlaneEnv: []string{"GOGC=300", "GOMEMLIMIT=5GiB"},
	})
	if err != nil {
		return nil, err
	}
	f := &field{Cluster: cluster, size: size, nodes: map[string]*v1.Node{}, hanging: images.Start(images.Open, false)}
	f.hanging.SetFault(images.Hang)
	if err := f.fill(ctx); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *field) close() {
	f.Stop()
	f.hanging.Close()
}

func (f *field) fill(ctx context.Context) error {
	random := rand.New(rand.NewPCG(*seed, 0))
	f.catalog = f.pushCatalog(random)
	for i := range f.size {
		node := f.drawNode(random, steadyPool, "node", i)
		f.steady, f.nodes[node.Name] = append(f.steady, node), node
	}
	errs := []error{f.CreateNamespace(ctx, mixedNamespace, nil)}
	for i := range *namespaces {
		errs = append(errs, f.CreateNamespace(ctx, fmt.Sprint("bench-", i), nil))
	}
	// Berth is installed last, or each resident would wait for a webhook that is not running.
	return errors.Join(append(errs, inParallel(ctx, f.steady, f.addNode), f.settle(ctx, random),
		f.createClaims(ctx, burstNamespace, *pods), f.createClaims(ctx, mixedNamespace, *pods*claimingShare/100),
		f.feignKarpenter(ctx), f.Install(ctx), f.createPolicies(ctx))...)
}

// settle creates the resident pods.
func (f *field) settle(ctx context.Context, random *rand.Rand) error {
	workloads := make([]*workload, f.size**residents/residentReplicas)
	for i := range workloads {
		w := newWorkload(fmt.Sprint("resident-", i), residentReplicas, f.catalog[random.IntN(len(f.catalog))].Names[1], drawRequests(random))
		w.template.Spec.SchedulerName = berth.schedulerName()
		if i%4 == i/(4**namespaces)%4 { // A quarter, of each namespace and all over the nodes.
			softAntiAffinity(&w.template)
		}
		workloads[i] = w
	}
	made := make([][]*v1.Pod, len(workloads))
	if err := inParallel(ctx, upTo(len(workloads)), func(ctx context.Context, i int) (err error) {
		made[i], err = f.createReplicaSet(ctx, fmt.Sprint("bench-", i%*namespaces), workloads[i])
		return err
	}); err != nil {
		return err
	}
	f.residents = slices.Concat(made...)
	for i, pod := range f.residents {
		pod.Spec.NodeName = f.steady[i%f.size].Name
	}
	return inParallel(ctx, f.residents, f.createPod)
}

func inParallel[T any](ctx context.Context, items []T, work func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	for _, item := range items {
		group.Go(func() error { return work(ctx, item) })
	}
	return group.Wait()
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}
