package explain

import (
	"cmp"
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
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/wasmshim"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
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
		causes := d.particulars(node, o)
		if len(causes) == 0 {
			causes = []reason.Reason{o.Cause}
		}
		for _, cause := range causes {
			words := cause.Words()
			// Several taints, and a cordon, may tell of one state.
			if slices.ContainsFunc(described, func(said Obstacle) bool { return said.Reason == words.OfMany() }) {
				continue
			}
			described = append(described, Obstacle{Plugin: o.Plugin, Reason: words.OfMany(), Fix: cmp.Or(words.Fix, fixes[o.Plugin]), cause: cause})
		}
	}
	return described
}

// particulars returns what to say in place of a plugin's reason, or nothing if that says enough.
func (d *describer) particulars(node fwk.NodeInfo, o simulate.Obstacle) []reason.Reason {
	switch o.Plugin {
	case names.NodeUnschedulable:
		return []reason.Reason{cordonOf(node.Node())}
	case names.TaintToleration:
		return d.taints(node.Node())
	case names.NodeAffinity:
		return d.selectors(node.Node())
	case names.NodeResourcesFit:
		if name, ok := upstream.ShortResource(d.pod, node, o.Reason); ok {
			return []reason.Reason{d.shortage(node.Node(), name)}
		}
	case wasmshim.Name:
		if d.shim != nil {
			return []reason.Reason{d.withEvidence(o.Cause)}
		}
	}
	return nil
}

func (d *describer) withEvidence(cause reason.Reason) reason.Words {
	words := cause.Words()
	words.Problem += "; looked for " + d.shim.Evidence()
	if lacking, ok := cause.(shim.NoEvidence); ok {
		words.Fix = "install the shim, and label the node " + lacking.Labels()
	}
	return words
}

// factLabels say what a node is or where. To change one would mislead, and the kubelet or the cloud may set it back.
var factLabels = []string{
	v1.LabelArchStable, v1.LabelOSStable, v1.LabelWindowsBuild, v1.LabelHostname, v1.LabelInstanceTypeStable,
	v1.LabelTopologyZone, v1.LabelTopologyRegion, "karpenter.sh/capacity-type", "karpenter.sh/nodepool",
}

func statesFact(node *v1.Node, key string) bool {
	_, labelled := node.Labels[key]
	return labelled && slices.Contains(factLabels, key)
}

func (d *describer) selectors(node *v1.Node) []reason.Reason {
	var causes []reason.Reason
	for _, key := range slices.Sorted(maps.Keys(d.pod.Spec.NodeSelector)) {
		want := d.pod.Spec.NodeSelector[key]
		if value, ok := node.Labels[key]; !ok || value != want {
			change := "label the node"
			if statesFact(node, key) {
				change = "add a node that has"
			}
			causes = append(causes, reason.Words{
				Verb: reason.Lack, Problem: fmt.Sprintf("the label %s=%s of the pod's nodeSelector", key, want),
				Fix: fmt.Sprintf("%s %s=%s, or take that out of nodeSelector", change, key, want),
			})
		}
	}
	affinity := d.pod.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return causes
	}
	var alternatives []string
	change := "add a node that matches"
	for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		unmet := unmetIn(term, node)
		if len(unmet) == 0 {
			return causes
		}
		alternatives = append(alternatives, strings.Join(unmet, " and "))
		if labelsCanMeet(term, node) {
			change = "label the node to match"
		}
	}
	return append(causes, reason.Words{
		Verb: reason.Do, Problem: "not meet the pod's node affinity: " + strings.Join(alternatives, ", or "),
		Fix: change + ", or loosen the pod's node affinity",
	})
}

// labelsCanMeet reports whether a node meets all of a term that no label of the user's could change.
func labelsCanMeet(term v1.NodeSelectorTerm, node *v1.Node) bool {
	term.MatchExpressions = slices.DeleteFunc(slices.Clone(term.MatchExpressions), func(r v1.NodeSelectorRequirement) bool { return !statesFact(node, r.Key) })
	return len(term.MatchExpressions)+len(term.MatchFields) == 0 || len(unmetIn(term, node)) == 0
}

func asWritten(r v1.NodeSelectorRequirement) string {
	if len(r.Values) == 0 {
		return fmt.Sprint(r.Key, " ", r.Operator)
	}
	values := make([]string, len(r.Values))
	for i, value := range r.Values {
		values[i] = cmp.Or(value, `""`)
	}
	return fmt.Sprintf("%s %s [%s]", r.Key, r.Operator, strings.Join(values, ", "))
}

// unmetIn asks upstream's matcher about each requirement of a term on its own.
func unmetIn(term v1.NodeSelectorTerm, node *v1.Node) []string {
	if len(term.MatchExpressions)+len(term.MatchFields) == 0 {
		return []string{"an empty term"}
	}
	var unmet []string
	try := func(r v1.NodeSelectorRequirement, alone v1.NodeSelectorTerm) {
		if met, _ := nodeaffinity.NewLazyErrorNodeSelector(&v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{alone}}).Match(node); !met {
			unmet = append(unmet, asWritten(r))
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

func (d *describer) shortage(node *v1.Node, name v1.ResourceName) reason.Words {
	wanted, capacity := d.requests[name], node.Status.Allocatable[name]
	switch {
	case name == v1.ResourcePods:
		return reason.Words{Verb: reason.Hold, Problem: "as many pods as they may", Fix: "add a node, or raise the kubelet's maxPods"}
	case wanted.Cmp(capacity) > 0:
		return reason.Words{
			Verb: reason.Have, Problem: fmt.Sprintf("insufficient %s even when empty: the pod requests %s", name, wanted.String()),
			Fix: fmt.Sprintf("request less %s, or add a larger node", name),
		}
	}
	return reason.Words{
		Verb: reason.Have, Problem: fmt.Sprintf("insufficient %s left: the pod requests %s", name, wanted.String()),
		Fix: fmt.Sprintf("request less %s, move other pods away, or add a node", name),
	}
}
