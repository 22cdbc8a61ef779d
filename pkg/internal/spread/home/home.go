// Package home writes into a pod's spec where its split wants it, which is all that a node autoscaler reads.
//
// At admission a pod's required terms T are doubled to [T, T], and it is gated. Only a gated pod's terms can be
// narrowed, and none can be added. The leader narrows them to [T and home, T]. Karpenter provides for the first
// term that it can meet, and a scheduler accepts any, so the pod can still spill.
//
// A pin is a nodeSelector. Where that cannot say the home, as the absence of a label, the second T is narrowed too.
package home

import (
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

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

// Labels returns the home as a rule names it.
func (h Home) Labels() labels.Set {
	set := labels.Set{h.Key: h.Domain, h.ZoneKey: h.Zone}
	delete(set, "")
	return set
}

// IsLiteral reports whether the home's nodes really have its Labels.
func (h Home) IsLiteral() bool {
	return h.Domain != apis.OtherValues && h.Key != apis.LabelCapacityType && h.ZoneKey != apis.LabelCapacityType
}

// pinMark is met by every node. It divides a term's own requirements from those of a pin.
var pinMark = v1.NodeSelectorRequirement{Key: apis.AnnotationPinned, Operator: v1.NodeSelectorOpDoesNotExist}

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
	// ForScaleUp is a new pod's under Cluster Autoscaler, which heeds nothing less.
	ForScaleUp Why = "scale-up"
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

// Give narrows a gated pod's terms to a home, which a term says in the nodes' labels. It leaves alone terms that are no longer doubled.
func Give(pod *v1.Pod, h Home, said v1.NodeSelectorTerm) {
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, apis.AnnotationHome, h.String())
	if terms := slices.Clone(workload.RequiredTerms(&pod.Spec)); isDoubled(terms) {
		narrow(terms[:len(terms)/2], said.MatchExpressions)
		workload.SetRequiredTerms(&pod.Spec, terms)
		prefer(pod.Spec.Affinity, said.MatchExpressions)
	}
}

// narrow passes over an empty term, which matches no node.
func narrow(terms []v1.NodeSelectorTerm, added []v1.NodeSelectorRequirement) {
	for i, term := range terms {
		if len(term.MatchExpressions)+len(term.MatchFields) > 0 {
			terms[i].MatchExpressions = slices.Concat(term.MatchExpressions, added)
		}
	}
}

// Pin makes a gated pod require the Pinned part of its home, which the terms say. It does nothing to a pod that selects
// on those labels itself, or if the pin would shut out some of the home's nodes.
func Pin(pod *v1.Pod, why Why, said []v1.NodeSelectorTerm) {
	own, h, terms := labels.Set(pod.Spec.NodeSelector), Of(pod).Pinned(why), slices.Clone(workload.RequiredTerms(&pod.Spec))
	switch {
	case why == Unpinned || own.Has(h.Key) || own.Has(h.ZoneKey):
		return
	case h.IsLiteral():
		pod.Spec.NodeSelector = labels.Merge(own, h.Labels())
	case len(said) == 1 && isDoubled(terms):
		narrow(terms[len(terms)/2:], append([]v1.NodeSelectorRequirement{pinMark}, said[0].MatchExpressions...))
		workload.SetRequiredTerms(&pod.Spec, terms)
	default:
		return
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, apis.AnnotationPinned, string(why))
}

// Pinned returns the part of a home that a pin requires. A strict split may still choose the zone.
func (h Home) Pinned(why Why) Home {
	switch why {
	case Unpinned:
		return Home{}
	case ForRepair, ForScaleUp:
		return h
	}
	return Home{Key: h.Key, Domain: h.Domain}
}

// selector returns what a pod's pin has added to its nodeSelector.
func selector(pod *v1.Pod) labels.Set {
	if h := Of(pod).Pinned(PinOf(pod)); h.IsLiteral() {
		return h.Labels()
	}
	return nil
}

// withoutPin returns terms as they were before Pin.
func withoutPin(terms []v1.NodeSelectorTerm) []v1.NodeSelectorTerm {
	terms = slices.Clone(terms)
	for i, term := range terms {
		if mark := slices.IndexFunc(term.MatchExpressions, func(r v1.NodeSelectorRequirement) bool { return r.Key == pinMark.Key }); mark >= 0 {
			terms[i].MatchExpressions = slices.Clip(term.MatchExpressions[:mark])
		}
	}
	return terms
}

// Ungate lifts a pod's gate.
func Ungate(pod *v1.Pod) {
	pod.Spec.SchedulingGates = slices.DeleteFunc(pod.Spec.SchedulingGates, isOurs)
}

// isDoubled reports whether terms are [T, T], with or without a home and a pin.
func isDoubled(terms []v1.NodeSelectorTerm) bool {
	half := len(terms) / 2
	return half > 0 && slices.EqualFunc(terms[:half], withoutPin(terms[half:]), func(first, second v1.NodeSelectorTerm) bool {
		first.MatchExpressions = first.MatchExpressions[:min(len(first.MatchExpressions), len(second.MatchExpressions))]
		return sameTerm(first, second)
	})
}

// added returns what Give has added to a pod's first term.
func added(pod *v1.Pod) []v1.NodeSelectorRequirement {
	terms := workload.RequiredTerms(&pod.Spec)
	if !isDoubled(terms) {
		return nil
	}
	return terms[0].MatchExpressions[len(withoutPin(terms)[len(terms)/2].MatchExpressions):]
}

// IsOutdated reports whether a pod's terms were narrowed by something else than one of the terms that now say its home.
func IsOutdated(pod *v1.Pod, said []v1.NodeSelectorTerm) bool {
	given := added(pod)
	return len(given) > 0 && !slices.ContainsFunc(said, func(term v1.NodeSelectorTerm) bool { return sameRequirements(given, term.MatchExpressions) })
}

// Undouble returns T for the terms of a pod that was gated.
func Undouble(terms []v1.NodeSelectorTerm) []v1.NodeSelectorTerm {
	if !isDoubled(terms) {
		return terms
	}
	if terms = withoutPin(terms[len(terms)/2:]); slices.EqualFunc(terms, anyNode, sameTerm) {
		return nil
	}
	return terms
}

// Strip takes a pod's gate, home and pin away.
func Strip(pod *v1.Pod) {
	if !isMarked(pod) {
		return
	}
	unprefer(pod.Spec.Affinity, added(pod))
	for key := range selector(pod) {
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
		pod = new(*pod)
		pod.Annotations, pod.Spec.NodeSelector = maps.Clone(pod.Annotations), maps.Clone(pod.Spec.NodeSelector)
		pod.Spec.Affinity, pod.Spec.SchedulingGates = pod.Spec.Affinity.DeepCopy(), slices.Clone(pod.Spec.SchedulingGates)
		Strip(pod)
	}
	return pod
}

func isMarked(pod *v1.Pod) bool {
	return IsGated(pod) || pod.Annotations[apis.AnnotationHome] != ""
}
