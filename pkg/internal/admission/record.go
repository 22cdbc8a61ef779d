package admission

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// record is the annotation berth.dev/constrained: what was added to a pod or template, so that exactly
// that can be taken away again. It is stored in users' objects, so its fields must keep their meaning.
type record struct {
	// Images are those that were known, and Platforms the os/arch pairs that they have in common.
	Images    []string `json:"images,omitempty"`
	Platforms []string `json:"platforms,omitempty"`

	// Affinity holds alternatives. Each of the user's terms was repeated for each, with its requirements added.
	Affinity [][]v1.NodeSelectorRequirement `json:"affinity,omitempty"`
	// The user's terms may happen to contain the same requirements. To tell them from Berth's, UserTerms
	// holds a digest of each, and Terms one of the whole list as Berth left it.
	UserTerms []string `json:"userTerms,omitempty"`
	Terms     string   `json:"terms,omitempty"`

	NodeSelector     map[string]string `json:"nodeSelector,omitempty"`
	Tolerations      []v1.Toleration   `json:"tolerations,omitempty"`
	RuntimeClassName string            `json:"runtimeClassName,omitempty"`
}

func (r *record) addsNothing() bool {
	return len(r.Affinity)+len(r.NodeSelector)+len(r.Tolerations)+len(r.RuntimeClassName) == 0
}

// apply adds what the record holds, and the record itself.
func (r *record) apply(w workload.Workload) {
	if r.addsNothing() {
		return
	}
	spec := w.PodSpec
	if len(r.Affinity) > 0 {
		own := requiredTerms(spec)
		var terms []v1.NodeSelectorTerm
		for _, term := range own {
			r.UserTerms = append(r.UserTerms, digestOf(term))
			if isEmpty(term) {
				terms = append(terms, term) // It matches no node, and with a requirement it would match some.
			} else {
				terms = append(terms, r.narrow(term)...)
			}
		}
		if len(own) == 0 {
			terms = r.narrow(v1.NodeSelectorTerm{})
		}
		setRequiredTerms(spec, terms)
		r.Terms = digestOf(terms...)
	}
	for key, value := range r.NodeSelector {
		if spec.NodeSelector == nil {
			spec.NodeSelector = map[string]string{}
		}
		spec.NodeSelector[key] = value
	}
	spec.Tolerations = append(spec.Tolerations, r.Tolerations...)
	if r.RuntimeClassName != "" {
		spec.RuntimeClassName = &r.RuntimeClassName
	}
	text, _ := json.Marshal(r)
	metav1.SetMetaDataAnnotation(w.PodMeta, apis.AnnotationConstrained, string(text))
}

func (r *record) narrow(term v1.NodeSelectorTerm) []v1.NodeSelectorTerm {
	var terms []v1.NodeSelectorTerm
	for _, added := range r.Affinity {
		terms = append(terms, v1.NodeSelectorTerm{MatchExpressions: slices.Concat(term.MatchExpressions, added), MatchFields: term.MatchFields})
	}
	return terms
}

// strip takes away what an earlier admission added and the user has left in place, and returns its record.
// With no readable record everything is the user's.
func strip(w workload.Workload, manager string) *record {
	stored := &record{}
	if json.Unmarshal([]byte(w.PodMeta.Annotations[apis.AnnotationConstrained]), stored) != nil {
		return &record{}
	}
	r := *stored
	r.NodeSelector = maps.Clone(r.NodeSelector)
	r.yieldToUser(w, manager)
	delete(w.PodMeta.Annotations, apis.AnnotationConstrained)
	spec := w.PodSpec
	if len(r.Affinity) > 0 {
		setRequiredTerms(spec, r.usersTerms(requiredTerms(spec)))
	}
	for key, value := range r.NodeSelector {
		if spec.NodeSelector[key] == value {
			delete(spec.NodeSelector, key)
		}
	}
	spec.Tolerations = slices.DeleteFunc(spec.Tolerations, func(t v1.Toleration) bool { return slices.Contains(r.Tolerations, t) })
	if r.RuntimeClassName != "" && ptr.Deref(spec.RuntimeClassName, "") == r.RuntimeClassName {
		spec.RuntimeClassName = nil
	}
	return stored
}

// Strip makes a pod or template what it was before the webhook saw it.
func Strip(w workload.Workload) {
	strip(w, "")
}

// usersTerms undoes narrow.
func (r *record) usersTerms(terms []v1.NodeSelectorTerm) []v1.NodeSelectorTerm {
	edited := digestOf(terms...) != r.Terms
	var own []v1.NodeSelectorTerm
	for _, term := range terms {
		alternative, at := r.find(term.MatchExpressions)
		if at < 0 || (edited && slices.Contains(r.UserTerms, digestOf(term))) {
			own = append(own, term)
			continue
		}
		term.MatchExpressions = slices.Concat(term.MatchExpressions[:at], term.MatchExpressions[at+len(r.Affinity[alternative]):])
		repeat := alternative > 0 && len(own) > 0 && equality.Semantic.DeepEqual(own[len(own)-1], term)
		if !repeat && !isEmpty(term) {
			own = append(own, term)
		}
	}
	return own
}

// find returns which alternative stands last among the requirements and where it starts, or -1 if none is there.
func (r *record) find(requirements []v1.NodeSelectorRequirement) (alternative, at int) {
	for at = len(requirements) - 1; at >= 0; at-- {
		for alternative, added := range r.Affinity {
			if end := at + len(added); end <= len(requirements) && reflect.DeepEqual(requirements[at:end], added) {
				return alternative, at
			}
		}
	}
	return 0, -1
}

func isEmpty(term v1.NodeSelectorTerm) bool {
	return len(term.MatchExpressions)+len(term.MatchFields) == 0
}

func digestOf(terms ...v1.NodeSelectorTerm) string {
	text, _ := json.Marshal(terms)
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:6])
}

func requiredTerms(spec *v1.PodSpec) []v1.NodeSelectorTerm {
	nodes := ptr.Deref(ptr.Deref(spec.Affinity, v1.Affinity{}).NodeAffinity, v1.NodeAffinity{})
	return ptr.Deref(nodes.RequiredDuringSchedulingIgnoredDuringExecution, v1.NodeSelector{}).NodeSelectorTerms
}

// setRequiredTerms leaves no empty structure behind.
func setRequiredTerms(spec *v1.PodSpec, terms []v1.NodeSelectorTerm) {
	affinity := ptr.Deref(spec.Affinity, v1.Affinity{})
	nodes := ptr.Deref(affinity.NodeAffinity, v1.NodeAffinity{})
	nodes.RequiredDuringSchedulingIgnoredDuringExecution, affinity.NodeAffinity, spec.Affinity = nil, nil, nil
	if len(terms) > 0 {
		nodes.RequiredDuringSchedulingIgnoredDuringExecution = &v1.NodeSelector{NodeSelectorTerms: terms}
	}
	if len(terms)+len(nodes.PreferredDuringSchedulingIgnoredDuringExecution) > 0 {
		affinity.NodeAffinity = &nodes
	}
	if affinity != (v1.Affinity{}) {
		spec.Affinity = &affinity
	}
}

// usersTemplate returns a copy of a template with nothing of Berth's in it, fit for comparing, and the record that it had.
func usersTemplate(w workload.Workload, manager string) (*v1.PodTemplateSpec, *record) {
	template := &v1.PodTemplateSpec{ObjectMeta: *w.PodMeta.DeepCopy(), Spec: *w.PodSpec.DeepCopy()}
	w.PodMeta, w.PodSpec = &template.ObjectMeta, &template.Spec
	r := strip(w, manager)
	setRequiredTerms(&template.Spec, requiredTerms(&template.Spec))
	return template, r
}
