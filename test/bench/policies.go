package main

import (
	"context"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
)

const (
	// policyLabel names the policy that selects a workload.
	policyLabel              = "policy"
	cheapPolicy, equalPolicy = "cheap", "equal"
	spotPercentage           = 70
)

func newPolicy(name string, split v1alpha1.SpreadConstraints) *v1alpha1.SchedulePolicy {
	return &v1alpha1.SchedulePolicy{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.SchedulePolicySpec{
		ResourceSelectors: v1alpha1.ResourceSelectors{LabelSelectors: []v1alpha1.LabelSelector{{MatchLabels: map[string]v1alpha1.LabelValue{policyLabel: v1alpha1.LabelValue(name)}}}},
		SpreadConstraints: split,
	}}
}

// spotPolicy returns the README's policy, with any share for spot.
func spotPolicy(name string, spot int32) *v1alpha1.SchedulePolicy {
	policy := newPolicy(name, v1alpha1.SpreadConstraints{
		TopologyKey: apis.LabelCapacityType, EvenAcross: v1.LabelTopologyZone,
		PercentageSplit: []v1alpha1.Share{{TopologyValue: apis.CapacitySpot, Percentage: spot}, {TopologyValue: apis.CapacityOnDemand, Percentage: 100 - spot, MinReplicas: 1}},
	})
	policy.Spec.PreferredPlatforms = []v1alpha1.PreferredPlatform{{Platform: "linux/arm64", Weight: 100}}
	return policy
}

func (f *field) createPolicies(ctx context.Context) error {
	return f.Apply(ctx, "", spotPolicy(cheapPolicy, spotPercentage), spotPolicy(editedPolicy, spotBefore),
		newPolicy(equalPolicy, v1alpha1.SpreadConstraints{TopologyKey: v1.LabelTopologyZone}))
}

const nodePoolCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: nodepools.karpenter.sh}
spec:
  group: karpenter.sh
  scope: Cluster
  names: {kind: NodePool, plural: nodepools}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`

const nodePool = `{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: ` + passingPool + `}}`

// feignKarpenter leaves the sign by which Berth finds that autoscaler, so that split pods get homes.
func (f *field) feignKarpenter(ctx context.Context) error {
	if err := f.ApplyYAML(ctx, "", []byte(nodePoolCRD)); err != nil {
		return err
	}
	return testbed.Until(ctx, func(ctx context.Context) error { return f.ApplyYAML(ctx, "", []byte(nodePool)) })
}
