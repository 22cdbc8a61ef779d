package sandbox

import (
	"context"
	"errors"
	"fmt"

	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/walkthrough"
)

// scene is the nodes and workloads that a sandbox starts with, and what its user might try on them.
type scene struct {
	add         func(context.Context, *testbed.Cluster) error
	suggestions string
}

const tutorialSuggestions = `Then follow docs/tutorial.md, or try:

  kubectl get nodes -L kubernetes.io/arch,topology.kubernetes.io/zone,wasm
  berth plan -f examples/blog.yaml
  kubectl apply -f examples/blog.yaml -f examples/wasm.yaml -f examples/split-20-80.yaml
  kubectl get pods -o wide
  berth status
  berth explain deployment/blog
  berth image --config config.yaml %s/multi:1
`

const cloudSuggestions = `Two Deployments run in the namespace shop, under the default scheduler. Follow docs/clouds.md from its step 3:

  kubectl get nodes -L kubernetes.io/arch,topology.kubernetes.io/zone,%s
  kubectl label namespace shop berth.dev/schedule=enabled
  berth plan -n shop -f examples/clouds/policy.yaml
  kubectl apply -f examples/clouds/policy.yaml
  berth status -n shop
  kubectl get pods -n shop -o wide
`

// sceneOf returns a cloud's scene, or the tutorial's if the name is empty.
func sceneOf(name string) (scene, error) {
	if name == "" {
		return scene{addMixedNodes, fmt.Sprintf(tutorialSuggestions, testbed.SampleHost)}, nil
	}
	cloud, err := testbed.CloudNamed(name)
	add := func(ctx context.Context, c *testbed.Cluster) error { return c.RunShop(ctx, cloud) }
	return scene{add, fmt.Sprintf(cloudSuggestions, cloud.SpotLabel)}, err
}

func addMixedNodes(ctx context.Context, c *testbed.Cluster) error {
	nodes, err := walkthrough.Example("nodes.yaml")
	return errors.Join(err, c.Apply(ctx, "", nodes...))
}
