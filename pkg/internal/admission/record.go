package admission

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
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
	// Nodes holds further alternatives, each of which requires a node's name.
	Nodes []string `json:"nodes,omitempty"`
	// The user's terms may happen to contain the same requirements. To tell them from Berth's, UserTerms
	// holds a digest of each, and Terms one of the whole list as Berth left it.
	UserTerms []string `json:"userTerms,omitempty"`
	Terms     string   `json:"terms,omitempty"`

	NodeSelector     map[string]string `json:"nodeSelector,omitempty"`
	Tolerations      []v1.Toleration   `json:"tolerations,omitempty"`
	RuntimeClassName string            `json:"runtimeClassName,omitempty"`

	// Renamed maps the names that another webhook gave to some of the Images back to those.
	Renamed map[string]string `json:"renamed,omitempty"`
	// Uses and Template let a second call in one request see what another webhook did meanwhile. Uses says which
	// of the Images each container and volume had. Template is a digest that makes every new template's record new.
	Uses     map[string]string `json:"uses,omitempty"`
	Template string            `json:"template,omitempty"`
}

// Anyone can write the annotation. These limits are far above what the webhook writes, and bound the work of reading it.
const (
	maxRecordBytes  = 64 << 10
	maxAlternatives = 64
)

// readRecord returns nil if there is no record, or none that the webhook could have written.
func readRecord(w workload.Workload) *record {
	r, text := &record{}, recordText(w)
	if len(text) > maxRecordBytes || json.Unmarshal([]byte(text), r) != nil {
		return nil
	}
	if len(r.Affinity) > maxAlternatives || len(r.Tolerations) > maxAlternatives || len(r.Nodes) > maxNamingTerms {
		return nil
	}
	for _, added := range r.Affinity {
		if len(added) == 0 || len(added) > len(platformLabels) ||
			slices.ContainsFunc(added, func(req v1.NodeSelectorRequirement) bool { return !slices.Contains(platformLabels, req.Key) }) {
			return nil
		}
	}
	for key := range r.NodeSelector {
		if key != v1.LabelArchStable {
			return nil
		}
	}
	if slices.ContainsFunc(r.Tolerations, func(t v1.Toleration) bool { return t.Key != v1.LabelArchStable }) {
		return nil
	}
	return r
}

func recordText(w workload.Workload) string {
	return w.PodMeta.Annotations[apis.AnnotationConstrained]
}

func (r *record) addsNothing() bool {
	return len(r.Affinity)+len(r.NodeSelector)+len(r.Tolerations)+len(r.RuntimeClassName) == 0
}

// apply adds what the record holds, and the record itself. If one of the earlier texts says the same, it is kept.
func (r *record) apply(w workload.Workload, earlier ...string) {
	if r.addsNothing() {
		return
	}
	spec := w.PodSpec
	if len(r.Affinity) > 0 {
		own := workload.RequiredTerms(spec)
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
		workload.SetRequiredTerms(spec, terms)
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
	r.write(w, earlier)
}

// write stores the record, or as much of it as leaves the object valid.
func (r *record) write(w workload.Workload, earlier []string) {
	brief := *r
	brief.Uses, brief.Template = nil, ""
	least := brief
	least.Images, least.Renamed, least.UserTerms = nil, nil, nil
	forms := []*record{r, &brief, &least}
	// A stored record may lack Uses and Template, and to add no more than those would start a rollout.
	if len(earlier) > 0 && slices.Contains(earlier, brief.String()) {
		forms = forms[1:]
	}
	for _, form := range forms {
		text := form.String()
		metav1.SetMetaDataAnnotation(w.PodMeta, apis.AnnotationConstrained, text)
		if len(text) <= maxRecordBytes && apivalidation.ValidateAnnotationsSize(w.PodMeta.Annotations) == nil {
			return
		}
	}
	delete(w.PodMeta.Annotations, apis.AnnotationConstrained)
}

func (r *record) String() string {
	text, _ := json.Marshal(r)
	return string(text)
}

func (r *record) narrow(term v1.NodeSelectorTerm) []v1.NodeSelectorTerm {
	var terms []v1.NodeSelectorTerm
	for _, added := range r.Affinity {
		terms = append(terms, v1.NodeSelectorTerm{MatchExpressions: slices.Concat(term.MatchExpressions, added), MatchFields: term.MatchFields})
	}
	for _, name := range r.Nodes {
		fields := slices.Concat(term.MatchFields, []v1.NodeSelectorRequirement{in(metav1.ObjectNameField, name)})
		terms = append(terms, v1.NodeSelectorTerm{MatchExpressions: term.MatchExpressions, MatchFields: fields})
	}
	return terms
}

// strip takes away what an earlier admission added and the user has left in place, and returns its record.
// With no readable record everything is the user's.
func strip(w workload.Workload, manager string) *record {
	stored := readRecord(w)
	if stored == nil {
		return &record{}
	}
	r := *stored
	r.NodeSelector = maps.Clone(r.NodeSelector)
	r.yieldToUser(w, manager)
	delete(w.PodMeta.Annotations, apis.AnnotationConstrained)
	spec := w.PodSpec
	if len(r.Affinity) > 0 {
		workload.SetRequiredTerms(spec, r.usersTerms(workload.RequiredTerms(spec)))
	}
	for key, value := range r.NodeSelector {
		if spec.NodeSelector[key] == value {
			delete(spec.NodeSelector, key)
		}
	}
	spec.Tolerations = slices.DeleteFunc(spec.Tolerations, sets.New(r.Tolerations...).Has)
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
	digests := sets.New(r.UserTerms...)
	var own []v1.NodeSelectorTerm
	var named []string // The nodes whose terms are due next.
	for _, term := range terms {
		unchanged := edited && digests.Has(digestOf(term))
		if i := slices.Index(named, nameIn(term)); i >= 0 && !unchanged {
			named = named[i+1:]
			continue
		}
		named = nil
		alternative, at := r.find(term.MatchExpressions)
		if at < 0 || unchanged {
			own = append(own, term)
			continue
		}
		if alternative == len(r.Affinity)-1 {
			named = r.Nodes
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
			if end := at + len(added); end <= len(requirements) && slices.EqualFunc(requirements[at:end], added, sameRequirement) {
				return alternative, at
			}
		}
	}
	return 0, -1
}

func sameRequirement(a, b v1.NodeSelectorRequirement) bool {
	return a.Key == b.Key && a.Operator == b.Operator && slices.Equal(a.Values, b.Values)
}

func in(key string, values ...string) v1.NodeSelectorRequirement {
	return v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: values}
}

// nameIn returns the node that a term's last field requires, or "".
func nameIn(term v1.NodeSelectorTerm) string {
	if n := len(term.MatchFields); n > 0 && term.MatchFields[n-1].Operator == v1.NodeSelectorOpIn {
		return strings.Join(term.MatchFields[n-1].Values, ",")
	}
	return ""
}

func isEmpty(term v1.NodeSelectorTerm) bool {
	return len(term.MatchExpressions)+len(term.MatchFields) == 0
}

func digestOf[T any](values ...T) string {
	text, _ := json.Marshal(values)
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:6])
}

// usersTemplate returns a copy of a template with nothing of Berth's in it, fit for comparing, and the record that it had.
func usersTemplate(w workload.Workload, manager string) (*v1.PodTemplateSpec, *record) {
	template := &v1.PodTemplateSpec{ObjectMeta: *w.PodMeta.DeepCopy(), Spec: *w.PodSpec.DeepCopy()}
	w.PodMeta, w.PodSpec = &template.ObjectMeta, &template.Spec
	r := strip(w, manager)
	workload.SetRequiredTerms(&template.Spec, workload.RequiredTerms(&template.Spec))
	return template, r
}
