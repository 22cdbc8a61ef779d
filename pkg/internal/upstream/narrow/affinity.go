package narrow

import (
	"context"
	"fmt"
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	configv1 "k8s.io/kube-scheduler/config/v1"
	fwk "k8s.io/kube-scheduler/framework"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	configdefaults "k8s.io/kubernetes/pkg/scheduler/apis/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"
)

// NewInterPodAffinity builds the stand-in for an InterPodAffinity that has its default arguments.
func NewInterPodAffinity(ctx context.Context, _ runtime.Object, handle fwk.Handle, index *Index) (fwk.Plugin, error) {
	var versioned configv1.InterPodAffinityArgs
	var args schedconfig.InterPodAffinityArgs
	configdefaults.SetDefaults_InterPodAffinityArgs(&versioned)
	if err := configdefaults.Convert_v1_InterPodAffinityArgs_To_config_InterPodAffinityArgs(&versioned, &args, nil); err != nil {
		return nil, err
	}
	features := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate)
	// The fast path scans only pods with wider terms than a host, and tells by that list's length whether there are others.
	b := &blinkers{Handle: handle, showsAllAntiAffinity: features.EnableInterPodAffinityHostnameFastPath}
	plugin, err := interpodaffinity.New(ctx, &args, b, features)
	own, ok := plugin.(scanner)
	if !ok {
		return nil, fmt.Errorf("building %s: %w", interpodaffinity.Name, err)
	}
	return &standIn{
		scanner: own, blinkers: b, index: index,
		cut: func(state fwk.CycleState, pod *v1.Pod) (*excerpt, error) {
			return cutByTerms(handle, index, state, pod)
		},
		complete: func(_ context.Context, _ *v1.Pod, e *excerpt, _ []fwk.NodeInfo) []fwk.NodeInfo { return e.nodes },
	}, nil
}

// cutByTerms returns the pods that a pod's terms select, and those whose terms select it.
func cutByTerms(handle fwk.Handle, index *Index, state fwk.CycleState, pod *v1.Pod) (*excerpt, error) {
	info, unreadable := framework.NewPodInfo(pod)
	all, err := index.Follow(handle, state)
	if unreadable != nil || err != nil {
		return nil, err
	}
	e := newExcerpt(handle)
	relate := func(t term) {
		if !slices.Contains(e.relation.TopologyKeys, t.TopologyKey) {
			e.relation.TopologyKeys = append(e.relation.TopologyKeys, t.TopologyKey)
		}
		e.relation.Attracts = e.relation.Attracts || t.attracts
	}
	for t := range termsOf(info) {
		relate(t)
		e.addSelected(index, t.Selector, namespacesOf(t.AffinityTerm), all)
	}
	consider := func(node *v1.Node, other fwk.PodInfo) {
		for t := range termsOf(other) {
			if (t.Namespaces.Has(pod.Namespace) || !labels.MatchesNothing(t.NamespaceSelector)) && t.Selector.Matches(labels.Set(pod.Labels)) {
				relate(t)
				e.add(node, other)
			}
		}
	}
	for _, bucket := range index.selecting(pod) {
		for node, others := range bucket.All() {
			for _, other := range others {
				consider(node, other)
			}
		}
	}
	return e, nil
}

// term is one of affinity or anti-affinity, required or preferred.
type term struct {
	*fwk.AffinityTerm
	attracts bool
}

func termsOf(pod fwk.PodInfo) iter.Seq[term] {
	return func(yield func(term) bool) {
		for kind, terms := range [][]fwk.AffinityTerm{pod.GetRequiredAffinityTerms(), pod.GetRequiredAntiAffinityTerms()} {
			for i := range terms {
				if !yield(term{&terms[i], kind == 0}) {
					return
				}
			}
		}
		for kind, terms := range [][]fwk.WeightedAffinityTerm{pod.GetPreferredAffinityTerms(), pod.GetPreferredAntiAffinityTerms()} {
			for i := range terms {
				if !yield(term{&terms[i].AffinityTerm, kind == 0}) {
					return
				}
			}
		}
	}
}
