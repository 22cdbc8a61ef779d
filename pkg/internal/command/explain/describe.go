package explain

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/shim"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
	"github.com/berth-scheduler/berth/pkg/plugins/imageplatform"
	"github.com/berth-scheduler/berth/pkg/plugins/wasmshim"
	"github.com/berth-scheduler/berth/pkg/plugins/weightedspread"
)

// describer adds particulars to the plugins' reasons. It says nothing that differs from node to node
// without need, such as how much room is left, since that would keep alike nodes apart.
type describer struct {
	logger   klog.Logger
	pod      *v1.Pod
	shim     *shim.Need
	requests v1.ResourceList
}

func newDescriber(ctx context.Context, sim *simulate.Simulator, pod *v1.Pod, images image.Images) *describer {
	need, _ := sim.Checks(pod).Shim(pod, images)
	return &describer{klog.FromContext(ctx), pod, need, resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})}
}

var fixes = map[string]string{
	names.NodePorts:          "free the host port, or do without hostPort",
	names.InterPodAffinity:   "loosen the pod's affinity or anti-affinity, or that of the pods already there",
	names.PodTopologySpread:  "raise maxSkew, use ScheduleAnyway, or make room in the emptiest domain",
	names.VolumeBinding:      "see the pod's claims with kubectl describe pvc",
	names.VolumeZone:         "use a node in the volume's zone",
	names.VolumeRestrictions: "wait for the other user of the volume to end",
	names.NodeVolumeLimits:   "use a node with fewer volumes attached",
	names.DynamicResources:   "see the pod's claims with kubectl describe resourceclaims",
}

func (d *describer) describe(node fwk.NodeInfo, obstacles []simulate.Obstacle) []Obstacle {
	described := []Obstacle{}
	for _, o := range obstacles {
		found := d.particulars(node.Node(), o)
		if len(found) == 0 {
			found = []Obstacle{{Reason: strings.TrimPrefix(o.Reason, "node(s) "), Fix: fixes[o.Plugin]}}
		}
		for _, obstacle := range found {
			obstacle.Plugin = o.Plugin
			described = append(described, obstacle)
		}
	}
	return described
}

func (d *describer) particulars(node *v1.Node, o simulate.Obstacle) []Obstacle {
	switch o.Plugin {
	case names.NodeUnschedulable:
		return []Obstacle{{Reason: "are cordoned", Fix: "kubectl uncordon the node"}}
	case names.TaintToleration:
		return d.taints(node)
	case names.NodeAffinity:
		return d.selectors(node)
	case names.NodeResourcesFit:
		return d.resource(node, o.Reason)
	case imageplatform.Name, wasmshim.Name, weightedspread.Name:
		// Berth's own reasons end with what to do, in brackets.
		obstacle := Obstacle{Reason: strings.TrimPrefix(o.Reason, "node(s) ")}
		if i := strings.LastIndex(obstacle.Reason, " ("); i > 0 && strings.HasSuffix(obstacle.Reason, ")") {
			obstacle.Reason, obstacle.Fix = obstacle.Reason[:i], obstacle.Reason[i+2:len(obstacle.Reason)-1]
		}
		if o.Plugin == wasmshim.Name && d.shim != nil {
			obstacle.Reason += "; looked for " + d.shim.Evidence()
			obstacle.Fix = strings.Replace(obstacle.Fix, "label one that has it", "install the shim, and label the node", 1)
		}
		return []Obstacle{obstacle}
	}
	return nil
}

func (d *describer) taints(node *v1.Node) []Obstacle {
	uncordoned := *node
	uncordoned.Spec.Unschedulable = false // NodeUnschedulable speaks of that.
	var obstacles []Obstacle
	for _, taint := range upstream.Untolerated(d.logger, d.pod, &uncordoned) {
		match := "operator: Exists"
		if taint.Value != "" {
			match = fmt.Sprintf("operator: Equal, value: %q", taint.Value)
		}
		obstacles = append(obstacles, Obstacle{
			Reason: "have the taint " + taint.ToString(),
			Fix:    fmt.Sprintf("add to the pod's tolerations: {key: %q, %s, effect: %s}", taint.Key, match, taint.Effect),
		})
	}
	return obstacles
}

func (d *describer) selectors(node *v1.Node) []Obstacle {
	var obstacles []Obstacle
	for _, key := range slices.Sorted(maps.Keys(d.pod.Spec.NodeSelector)) {
		want := d.pod.Spec.NodeSelector[key]
		if value, ok := node.Labels[key]; !ok || value != want {
			obstacles = append(obstacles, Obstacle{
				Reason: fmt.Sprintf("lack the label %s=%s of the pod's nodeSelector", key, want),
				Fix:    fmt.Sprintf("label the node %s=%s, or take that out of nodeSelector", key, want),
			})
		}
	}
	affinity := d.pod.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return obstacles
	}
	var alternatives []string
	for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		unmet := unmetIn(term, node)
		if len(unmet) == 0 {
			return obstacles
		}
		alternatives = append(alternatives, strings.Join(unmet, " and "))
	}
	return append(obstacles, Obstacle{
		Reason: "do not meet the pod's node affinity: " + strings.Join(alternatives, ", or "),
		Fix:    "label the node to match, or loosen the pod's node affinity",
	})
}

// unmetIn asks upstream's matcher about each requirement of a term on its own.
func unmetIn(term v1.NodeSelectorTerm, node *v1.Node) []string {
	if len(term.MatchExpressions)+len(term.MatchFields) == 0 {
		return []string{"an empty term"}
	}
	var unmet []string
	try := func(r v1.NodeSelectorRequirement, alone v1.NodeSelectorTerm) {
		if met, _ := nodeaffinity.NewLazyErrorNodeSelector(&v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{alone}}).Match(node); !met {
			unmet = append(unmet, strings.TrimSuffix(fmt.Sprintf("%s %s [%s]", r.Key, r.Operator, strings.Join(r.Values, ", ")), " []"))
		}
	}
	for _, r := range term.MatchExpressions {
		try(r, v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{r}})
	}
	for _, r := range term.MatchFields {
		try(r, v1.NodeSelectorTerm{MatchFields: []v1.NodeSelectorRequirement{r}})
	}
	return unmet
}

func (d *describer) resource(node *v1.Node, reason string) []Obstacle {
	name, ok := strings.CutPrefix(reason, "Insufficient ")
	if !ok {
		return []Obstacle{{Reason: "hold as many pods as they may", Fix: "add a node, or raise the kubelet's maxPods"}}
	}
	wanted, capacity := d.requests[v1.ResourceName(name)], node.Status.Allocatable[v1.ResourceName(name)]
	if wanted.Cmp(capacity) > 0 {
		return []Obstacle{{
			Reason: fmt.Sprintf("have insufficient %s even when empty: the pod requests %s", name, wanted.String()),
			Fix:    fmt.Sprintf("request less %s, or add a larger node", name),
		}}
	}
	return []Obstacle{{
		Reason: fmt.Sprintf("have insufficient %s left: the pod requests %s", name, wanted.String()),
		Fix:    fmt.Sprintf("request less %s, move other pods away, or add a node", name),
	}}
}
