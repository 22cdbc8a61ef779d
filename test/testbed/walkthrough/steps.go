// Package walkthrough plays the examples on a cluster, for the demo and for the tests.
package walkthrough

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
)

// Step is one example, and the state of the cluster that it expects.
type Step struct {
	Chapter, Title string
	// File is under manifests/examples.
	File string
	// MoreNodes is a file of nodes that join those of nodes.yaml for this step.
	MoreNodes string
	// Taints and Labels are what the nodes have besides what nodes.yaml gives them, by node.
	Taints map[string]v1.Taint
	Labels map[string]map[string]string
	// NamespaceLabel is set to enabled on the namespace of Berth's run.
	NamespaceLabel string
	// Continues is true if the step starts from the last one's running pods.
	Continues bool
	// Heals is true if Berth can only learn from pods that fail, which it then replaces.
	Heals bool
	// ByZone is true if the outcome is told by zone, not by node.
	ByZone bool
}

// The chapters.
const (
	taints     = "Taints"
	nodeChoice = "Node choice"
	platforms  = "Platforms"
	wasm       = "Wasm"
	splits     = "Splits"
)

var (
	dbGroup    = v1.Taint{Key: "workload", Value: "DBgroup", Effect: v1.TaintEffectNoSchedule}
	twoTainted = map[string]v1.Taint{"w1": dbGroup, "w2": dbGroup}
	allTainted = map[string]v1.Taint{"w1": dbGroup, "w2": dbGroup, "w3": {Key: "workload", Value: "all_else", Effect: v1.TaintEffectNoSchedule}}
	roles      = map[string]map[string]string{"w1": {"workload": "database"}, "w2": {"workload": "api"}}
)

// Steps is every walkthrough, in order.
var Steps = []Step{
	{Chapter: platforms, Title: "an amd64-only image in four kinds, and a multi-platform one", File: "platforms.yaml"},
	{Chapter: platforms, Title: "a blog and its database, both amd64-only", File: "blog.yaml"},
	{Chapter: platforms, Title: "private images that only the nodes can pull, one amd64-only and one arm64-only", File: "private.yaml", Heals: true},
	{Chapter: platforms, Title: "an amd64-only DaemonSet, with Berth's webhook", File: "daemonset.yaml", NamespaceLabel: apis.LabelConstrain},

	{Chapter: wasm, Title: "the class selects wasm=yes", File: "wasm-selector.yaml"},
	{Chapter: wasm, Title: "the class has no selector", File: "wasm.yaml"},

	{Chapter: splits, Title: "two replicas onto two zones", File: "split-pair.yaml", ByZone: true},
	{Chapter: splits, Title: "ten under a policy with no percentages", File: "split-equal.yaml", ByZone: true},
	{Chapter: splits, Title: "the policy edited to 20/80", File: "split-20-80.yaml", ByZone: true, Continues: true},
	{Chapter: splits, Title: "five at 70/30", File: "split-70-30.yaml", ByZone: true},
	{Chapter: splits, Title: "twenty at 70/30 on spot and on-demand nodes, even over three zones", File: "split-two-keys.yaml", MoreNodes: "nodes-spot.yaml"},

	{Chapter: taints, Title: "1. w1 and w2 tainted workload=DBgroup", File: "taints/1.yaml", Taints: twoTainted},
	{Chapter: taints, Title: "2. w3 tainted workload=all_else", File: "taints/2.yaml", Taints: allTainted},
	{Chapter: taints, Title: "3. front tolerates DBgroup", File: "taints/3.yaml", Taints: allTainted},
	{Chapter: taints, Title: "4. back tolerates any value", File: "taints/4.yaml", Taints: allTainted},
	{Chapter: taints, Title: "5. both tolerate any; back requires w1's label", File: "taints/5.yaml", Taints: allTainted, Labels: roles},
	{Chapter: taints, Title: "6. front requires w2's label", File: "taints/6.yaml", Taints: allTainted, Labels: roles},

	{Chapter: nodeChoice, Title: "a nodeSelector for w2, a nodeName, and a DaemonSet", File: "node-choice.yaml", Labels: map[string]map[string]string{"w2": {"special": "true"}}},
	{
		Chapter: nodeChoice, Title: "w2 is PreferNoSchedule and w3 NoExecute", File: "taint-effects.yaml",
		Taints: map[string]v1.Taint{"w2": {Key: "soft", Effect: v1.TaintEffectPreferNoSchedule}, "w3": {Key: "hard", Effect: v1.TaintEffectNoExecute}},
	},
}
