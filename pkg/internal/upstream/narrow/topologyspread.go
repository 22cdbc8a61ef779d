package narrow

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/internal/upstream/nodetable"
)

const (
	// spareDomains is how many domains with no peer upstream is shown, if there are so many. It keeps the two emptiest,
	// and takes a domain that it was not shown for empty. A preempting gang may fill a few.
	spareDomains = 16
	// keptDomainLists is for how many kinds of pod the domains are remembered.
	keptDomainLists = 16
)

// NewPodTopologySpread builds the stand-in for a PodTopologySpread that has no default constraints.
func NewPodTopologySpread(ctx context.Context, _ runtime.Object, handle fwk.Handle, index *Index) (fwk.Plugin, error) {
	features, b := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate), &blinkers{Handle: handle}
	plugin, err := podtopologyspread.New(ctx, &schedconfig.PodTopologySpreadArgs{DefaultingType: schedconfig.ListDefaulting}, b, features)
	own, ok := plugin.(scanner)
	if !ok {
		return nil, fmt.Errorf("building %s: %w", podtopologyspread.Name, err)
	}
	d := &domains{index: index, compares: features.EnableTaintTolerationComparisonOperators, lists: lru.New(keptDomainLists)}
	return &standIn{
		scanner: own, blinkers: b, index: index, complete: d.complete,
		cut: func(state fwk.CycleState, pod *v1.Pod) (*excerpt, error) {
			return cutByConstraints(handle, index, state, pod)
		},
	}, nil
}

// cutByConstraints returns the pods that a pod's constraints select. matchLabelKeys can only select fewer.
func cutByConstraints(handle fwk.Handle, index *Index, state fwk.CycleState, pod *v1.Pod) (*excerpt, error) {
	e := newExcerpt(handle)
	if len(pod.Spec.TopologySpreadConstraints) == 0 {
		return e, nil
	}
	all, err := index.Follow(handle, state)
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		selector, unreadable := metav1.LabelSelectorAsSelector(constraint.LabelSelector)
		if unreadable != nil || err != nil {
			return nil, err
		}
		e.relation.TopologyKeys = append(e.relation.TopologyKeys, constraint.TopologyKey)
		e.addSelected(index, selector, []string{pod.Namespace}, all)
	}
	return e, nil
}

// domains remembers a node of each domain, since a hard constraint also counts those that have no peer.
type domains struct {
	index    *Index
	compares bool

	nodesVersion nodetable.Cursor
	lists        *lru.Cache
}

// complete adds to an excerpt's nodes one for each of enough other domains.
func (d *domains) complete(ctx context.Context, pod *v1.Pod, e *excerpt, all []fwk.NodeInfo) []fwk.NodeInfo {
	var keys []string
	spare := spareDomains
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == v1.DoNotSchedule {
			keys, spare = append(keys, constraint.TopologyKey), max(spare, int(ptr.Deref(constraint.MinDomains, 0)))
		}
	}
	if len(keys) == 0 {
		return nil
	}
	shown := slices.Clip(e.nodes)
	for _, list := range d.of(ctx, pod, keys, all) {
		// No more domains have a peer than nodes do. A node that is shown again with no pods adds nothing to its domain.
		shown = append(shown, list[:min(len(list), len(e.nodes)+spare)]...)
	}
	return shown
}

// of returns lists of empty nodes, each of another domain. There is one for each key and each way in which the node
// inclusion policies can see a node, so it is left to upstream which of them count.
func (d *domains) of(ctx context.Context, pod *v1.Pod, keys []string, all []fwk.NodeInfo) [][]fwk.NodeInfo {
	if version := d.index.Table().NodesVersion(); version != d.nodesVersion {
		d.nodesVersion = version
		d.lists.Clear()
	}
	spec := v1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations, Affinity: &v1.Affinity{NodeAffinity: ptr.Deref(pod.Spec.Affinity, v1.Affinity{}).NodeAffinity}}
	encoded, _ := spec.Marshal() // It cannot fail.
	name := fmt.Sprintf("%q%s", keys, encoded)
	cached, _ := d.lists.Get(name)
	if lists, ok := cached.([][]fwk.NodeInfo); ok {
		return lists
	}

	const views = 4
	lists, seen := make([][]fwk.NodeInfo, views*len(keys)), make([]sets.Set[string], views*len(keys))
	affinity, logger := nodeaffinity.GetRequiredNodeAffinity(pod), klog.FromContext(ctx)
	for _, info := range all {
		node, view := info.Node(), 0
		if slices.ContainsFunc(keys, func(key string) bool { return !metav1.HasLabel(node.ObjectMeta, key) }) {
			continue
		}
		if matches, _ := affinity.Match(node); !matches {
			view++
		}
		if _, refuses := corehelpers.FindMatchingUntoleratedTaint(logger, node.Spec.Taints, pod.Spec.Tolerations, helper.DoNotScheduleTaintsFilterFunc(), d.compares); refuses {
			view += 2
		}
		for k, key := range keys {
			i := k*views + view
			if seen[i] == nil {
				seen[i] = sets.New[string]()
			}
			if value := node.Labels[key]; !seen[i].Has(value) {
				seen[i].Insert(value)
				lists[i] = append(lists[i], &nodeExcerpt{NodeInfo: info})
			}
		}
	}
	d.lists.Add(name, lists)
	return lists
}
