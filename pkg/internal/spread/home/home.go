// Package home writes into a pod's spec where its split wants it, which is all that a node autoscaler reads.
//
// At admission a pod's required terms T are doubled to [T, T], and it is gated. Only a gated pod's terms can be
// narrowed, and none can be added. The leader narrows them to [T and home, T]. Karpenter provides for the first
// term that it can meet, and a scheduler accepts any, so the pod can still spill.
package home

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// Home is a value of a split's key, and under a second key one of that too. The zero value is none.
type Home struct {
	Key, Domain   string
	ZoneKey, Zone string
}

// Of returns a pod's home.
func Of(pod *v1.Pod) Home {
	var h Home
	first, second, _ := strings.Cut(pod.Annotations[apis.AnnotationHome], ",")
	h.Key, h.Domain, _ = strings.Cut(first, "=")
	h.ZoneKey, h.Zone, _ = strings.Cut(second, "=")
	return h
}

func (h Home) String() string {
	if h.ZoneKey == "" {
		return h.Key + "=" + h.Domain
	}
	return h.Key + "=" + h.Domain + "," + h.ZoneKey + "=" + h.Zone
}

// Labels returns those of the home's nodes.
func (h Home) Labels() labels.Set {
	set := labels.Set{h.Key: h.Domain, h.ZoneKey: h.Zone}
	delete(set, "")
	return set
}

// Requirements returns the same as a part of a term.
func (h Home) Requirements() []v1.NodeSelectorRequirement {
	var all []v1.NodeSelectorRequirement
	set := h.Labels()
	for _, key := range sets.List(sets.KeySet(set)) {
		all = append(all, v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: []string{set[key]}})
	}
	return all
}

// anyNode stands in for no terms at all, since an empty term matches no node.
var anyNode = []v1.NodeSelectorTerm{{MatchExpressions: []v1.NodeSelectorRequirement{{Key: v1.LabelOSStable, Operator: v1.NodeSelectorOpExists}}}}

func isOurs(gate v1.PodSchedulingGate) bool { return gate.Name == apis.GateHome }

// IsGated reports whether a pod waits for the leader.
func IsGated(pod *v1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.SchedulingGates, isOurs)
}

// Why is the reason for a pin.
type Why string

// The reasons.
const (
	Unpinned Why = ""
	// ForStrict is a pod's in a split that may not spill, and ForRepair a replacement's in one whose repairs keep being undone.
	ForStrict Why = "strict"
	ForRepair Why = "repair"
)

// PinOf returns why a pod can run only at home.
func PinOf(pod *v1.Pod) Why {
	return Why(pod.Annotations[apis.AnnotationPinned])
}

// IsPlaceholder reports whether a pod only asks for room, and can never run.
func IsPlaceholder(pod *v1.Pod) bool {
	return slices.Contains(pod.Spec.SchedulingGates, v1.PodSchedulingGate{Name: apis.Placeholder})
}

// Gate prepares a new pod to be given a home.
func Gate(pod *v1.Pod) {
	terms := workload.RequiredTerms(&pod.Spec)
	if len(terms) == 0 {
		terms = anyNode
	}
	workload.SetRequiredTerms(&pod.Spec, slices.Concat(terms, terms))
	pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, v1.PodSchedulingGate{Name: apis.GateHome})
}

// Give narrows a gated pod's terms to a home and to further requirements. It leaves alone terms that are no longer doubled.
func Give(pod *v1.Pod, h Home, further []v1.NodeSelectorRequirement) {
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, apis.AnnotationHome, h.String())
	terms := slices.Clone(workload.RequiredTerms(&pod.Spec))
	if !isDoubled(terms) {
		return
	}
	for i, term := range terms[:len(terms)/2] {
		if len(term.MatchExpressions)+len(term.MatchFields) > 0 {
			terms[i].MatchExpressions = slices.Concat(term.MatchExpressions, h.Requirements(), further)
		}
	}
	workload.SetRequiredTerms(&pod.Spec, terms)
}

// Pin makes a gated pod require its home, unless it selects on those labels itself. A strict split may still choose the zone.
func Pin(pod *v1.Pod, why Why) {
	own, h := labels.Set(pod.Spec.NodeSelector), Of(pod).pinned(why)
	if why != Unpinned && !own.Has(h.Key) && !own.Has(h.ZoneKey) {
		pod.Spec.NodeSelector = labels.Merge(own, h.Labels())
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, apis.AnnotationPinned, string(why))
	}
}

// pinned returns the part of a home that a pin requires.
func (h Home) pinned(why Why) Home {
	switch why {
	case Unpinned:
		return Home{}
	case ForRepair:
		return h
	}
	return Home{Key: h.Key, Domain: h.Domain}
}

// Ungate lifts a pod's gate.
func Ungate(pod *v1.Pod) {
	pod.Spec.SchedulingGates = slices.DeleteFunc(pod.Spec.SchedulingGates, isOurs)
}

// isDoubled reports whether terms are [T, T], with or without requirements added to the first half.
func isDoubled(terms []v1.NodeSelectorTerm) bool {
	half := len(terms) / 2
	return half > 0 && slices.EqualFunc(terms[:half], terms[half:], func(first, second v1.NodeSelectorTerm) bool {
		first.MatchExpressions = first.MatchExpressions[:min(len(first.MatchExpressions), len(second.MatchExpressions))]
		return equality.Semantic.DeepEqual(first, second)
	})
}

// IsOutdated reports whether a pod's terms were narrowed by other further requirements than these.
func IsOutdated(pod *v1.Pod, further []v1.NodeSelectorRequirement) bool {
	terms := workload.RequiredTerms(&pod.Spec)
	if !isDoubled(terms) {
		return false
	}
	added := terms[0].MatchExpressions[len(terms[len(terms)/2].MatchExpressions):]
	return len(added) > 0 && !equality.Semantic.DeepEqual(added, slices.Concat(Of(pod).Requirements(), further))
}

// Undouble returns T for the terms of a pod that was gated.
func Undouble(terms []v1.NodeSelectorTerm) []v1.NodeSelectorTerm {
	if !isDoubled(terms) {
		return terms
	}
	if terms = terms[len(terms)/2:]; equality.Semantic.DeepEqual(terms, anyNode) {
		return nil
	}
	return terms
}

// Strip takes a pod's gate, home and pin away.
func Strip(pod *v1.Pod) {
	if !isMarked(pod) {
		return
	}
	for key := range Of(pod).pinned(PinOf(pod)).Labels() {
		delete(pod.Spec.NodeSelector, key)
	}
	delete(pod.Annotations, apis.AnnotationHome)
	delete(pod.Annotations, apis.AnnotationPinned)
	Ungate(pod)
	workload.SetRequiredTerms(&pod.Spec, Undouble(workload.RequiredTerms(&pod.Spec)))
}

// Stripped is Strip for a pod that must not be changed. The pod may be nil.
func Stripped(pod *v1.Pod) *v1.Pod {
	if pod != nil && isMarked(pod) {
		pod = pod.DeepCopy()
		Strip(pod)
	}
	return pod
}

func isMarked(pod *v1.Pod) bool {
	return IsGated(pod) || pod.Annotations[apis.AnnotationHome] != ""
}
