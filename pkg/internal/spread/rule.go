// Package spread finds the rule that splits a pod, and the group that the pod is counted in.
package spread

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/custom"
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

const (
	defaultSettleTime     = 5 * time.Minute
	defaultMaxUnavailable = 1
	defaultMaxSurge       = 1
	defaultFailoverAfter  = 5 * time.Minute
)

// Rule is a split, whether a SchedulePolicy or an annotation asked for it.
type Rule struct {
	// Policy and Generation are the policy's PolicyKey and generation, or empty.
	Policy     string
	Generation int64
	// Invalid is set, and none of the fields below, if the policy states no rule. No Choice has such a rule.
	Invalid *BadPolicy

	TopologyKey string
	// Shares is nil if the domains are discovered.
	Shares []split.Share
	// EvenAcross is the second key, or empty. Its values are called zones, whatever the label.
	EvenAcross string
	// Strict is DoNotSchedule.
	Strict bool
	// Preempt lets a pod preempt in its domain before it spills.
	Preempt      bool
	NodeSelector labels.Selector
	// ClusterSelector is nil for a split within one cluster.
	ClusterSelector labels.Selector
	// Tolerations holds those that the policy lists. An Admission adds those for the clouds' own taints.
	Tolerations        []v1.Toleration
	PreferredPlatforms platform.Preferences

	// With Observe, moves are decided and reported as with Automatic, and not made.
	Automatic, Observe bool
	SettleTime         time.Duration
	MaxUnavailable     int
	MaxSurge           int
	FailoverAfter      time.Duration
	// StatefulSets and DiscardEmptyDirs let pods move that would be left alone.
	StatefulSets, DiscardEmptyDirs bool

	// Identity changes when an edit may call for moves. Moves and the hub store its digest, so its text is a stored format.
	Identity string

	// GroupBy is the label that gathers pods which are no replicas, or empty. With AcrossWorkloads it gathers all, into pools.
	GroupBy         string
	AcrossWorkloads bool
	// annotation is the key of the one that states the rule.
	annotation string
	// listsOthers is true if one of the shares is apis.OtherValues.
	listsOthers bool
}

// String names where the rule came from.
func (r *Rule) String() string {
	if r.Policy == "" {
		return "annotation " + r.annotation
	}
	return fmt.Sprintf("%s %q", PolicyKind(r.Policy), r.Policy)
}

// IsNamespaced reports whether the rule is a NamespacedSchedulePolicy's.
func (r *Rule) IsNamespaced() bool {
	return strings.Contains(r.Policy, "/")
}

// Discovered reports whether the domains come from the nodes, not from a list.
func (r *Rule) Discovered() bool {
	return r.Shares == nil
}

// DependsOnUsableNodes reports whether a group's layout depends on which nodes its pods could use.
func (r *Rule) DependsOnUsableNodes() bool {
	return r.Discovered() || r.EvenAcross != ""
}

// BadAnnotation is an annotation that states no rule.
type BadAnnotation struct {
	Key   string
	Cause error
}

// Words implements reason.Reason.
func (b BadAnnotation) Words() reason.Words {
	words := reason.Words{Problem: fmt.Sprintf("annotation %s is invalid: %v", b.Key, b.Cause)}
	if b.Key != apis.AnnotationSpreadKey && b.Key != apis.AnnotationSpreadEvenAcross {
		words.Fix = `write it like "a,b" or "a=7,b=3"`
	}
	return words
}

// fromAnnotations returns the rule that a workload's or else its pod's annotations state, or nil.
func fromAnnotations(workload, pod map[string]string) (*Rule, error) {
	read := func(key string) string { return cmp.Or(strings.TrimSpace(workload[key]), strings.TrimSpace(pod[key])) }
	onto := read(apis.AnnotationSpreadOnto)
	if onto == "" {
		return nil, nil
	}
	shares, err := split.Parse(onto)
	if err != nil {
		return nil, reason.Refuse(BadAnnotation{apis.AnnotationSpreadOnto, err})
	}
	key := cmp.Or(read(apis.AnnotationSpreadKey), v1.LabelTopologyZone)
	if len(validation.IsQualifiedName(key)) > 0 {
		return nil, reason.Refuse(BadAnnotation{apis.AnnotationSpreadKey, fmt.Errorf("%.64q is not a label name", key)})
	}
	rule := annotated(apis.AnnotationSpreadOnto, key, shares, nil)
	switch rule.EvenAcross = read(apis.AnnotationSpreadEvenAcross); {
	case rule.EvenAcross == "":
		return rule, nil
	case len(validation.IsQualifiedName(rule.EvenAcross)) > 0:
		return nil, reason.Refuse(BadAnnotation{apis.AnnotationSpreadEvenAcross, fmt.Errorf("%.64q is not a label name", rule.EvenAcross)})
	case rule.EvenAcross == key:
		return nil, reason.Refuse(BadAnnotation{apis.AnnotationSpreadEvenAcross, fmt.Errorf("it must differ from %s, which is %s", apis.AnnotationSpreadKey, key)})
	}
	rule.identify()
	return rule, nil
}

// annotated returns the rule of an annotation, which has the defaults for all that it cannot state.
func annotated(annotation, topologyKey string, shares []split.Share, clusters labels.Selector) *Rule {
	rule := &Rule{
		annotation: annotation, TopologyKey: topologyKey, Shares: shares, NodeSelector: labels.Everything(), ClusterSelector: clusters,
		Automatic: true, SettleTime: defaultSettleTime, MaxUnavailable: defaultMaxUnavailable, MaxSurge: defaultMaxSurge, FailoverAfter: defaultFailoverAfter,
	}
	rule.identify()
	return rule
}

func (r *Rule) identify() {
	r.listsOthers = r.Lists(apis.OtherValues)
	r.Identity = fmt.Sprint(r.TopologyKey, split.New("", r.Shares).Shares, r.NodeSelector, r.Automatic)
	if r.ClusterSelector != nil {
		r.Identity += " clusters " + r.ClusterSelector.String()
	}
	if r.EvenAcross != "" {
		r.Identity += " even across " + r.EvenAcross
	}
	if r.Observe {
		r.Identity += " observing"
	}
	if r.Preempt {
		r.Identity += " preempting"
	}
	if r.StatefulSets {
		r.Identity += " moving StatefulSets"
	}
	if r.DiscardEmptyDirs {
		r.Identity += " discarding emptyDirs"
	}
	if r.AcrossWorkloads {
		r.Identity += " pooled by " + r.GroupBy
	}
}

// ForClusters reports whether a policy is a hub's. The scheduler of one cluster ignores such a policy, and a hub every other.
func ForClusters(policy *v1alpha1.SchedulePolicy) bool {
	return policy.Spec.ClusterSelector != nil || custom.FaultOf(policy).Touches("spec.clusterSelector")
}

// compiled is a SchedulePolicy, ready for matching.
type compiled struct {
	uid types.UID
	// namespace is that of a namespaced policy.
	namespace  string
	rank       rank
	rule       *Rule
	priority   int64
	namespaces labels.Selector
	pods       []labels.Selector
	// kinds is empty for all.
	kinds []v1alpha1.Kind
}

// ruleOf leaves the selectors and the identity to compile.
func ruleOf(policy *v1alpha1.SchedulePolicy) *Rule {
	spec := &policy.Spec
	rebalance := ptr.Deref(spec.Rebalance, v1alpha1.Rebalance{})
	rule := &Rule{
		Policy:           PolicyKey(policy),
		Generation:       policy.Generation,
		TopologyKey:      string(spec.SpreadConstraints.TopologyKey),
		EvenAcross:       string(spec.SpreadConstraints.EvenAcross),
		Strict:           spec.SpreadConstraints.WhenUnsatisfiable == v1alpha1.DoNotSchedule,
		Preempt:          spec.SpreadConstraints.Preempt,
		SettleTime:       ptr.Deref(rebalance.SettleTime, metav1.Duration{Duration: defaultSettleTime}).Duration,
		MaxUnavailable:   int(ptr.Deref(rebalance.MaxUnavailable, defaultMaxUnavailable)),
		MaxSurge:         int(ptr.Deref(rebalance.MaxSurge, defaultMaxSurge)),
		StatefulSets:     rebalance.StatefulSets,
		DiscardEmptyDirs: rebalance.DiscardEmptyDirs,
		Observe:          rebalance.Mode == v1alpha1.RebalanceObserve,
		FailoverAfter:    ptr.Deref(rebalance.FailoverAfter, metav1.Duration{Duration: defaultFailoverAfter}).Duration,
	}
	if spec.GroupBy != nil {
		rule.GroupBy, rule.AcrossWorkloads = string(spec.GroupBy.LabelKey), spec.GroupBy.AcrossWorkloads
	}
	for _, t := range spec.Tolerations {
		rule.Tolerations = append(rule.Tolerations, v1.Toleration{
			Key: string(t.Key), Operator: t.Operator, Value: string(t.Value), Effect: t.Effect, TolerationSeconds: t.TolerationSeconds,
		})
	}
	for _, share := range spec.SpreadConstraints.PercentageSplit {
		rule.Shares = append(rule.Shares, split.Share{
			Domain: string(share.TopologyValue), Weight: int(share.Percentage),
			Min: int(share.MinReplicas), Max: int(ptr.Deref(share.MaxReplicas, split.Unbounded)),
		})
	}
	rule.Automatic = rebalance.Mode == v1alpha1.RebalanceAutomatic || (rebalance.Mode == "" && (!rule.Discovered() || ForClusters(policy)))
	return rule
}

func (c *compiled) matches(pod, namespace labels.Set) bool {
	for _, selector := range c.pods {
		if selector.Matches(pod) {
			return c.namespaces.Matches(namespace)
		}
	}
	return false
}

// selectorOf compiles a selector. One that is left out selects everything.
func selectorOf(s *v1alpha1.LabelSelector) (labels.Selector, error) {
	if s == nil {
		return labels.Everything(), nil
	}
	standard := &metav1.LabelSelector{MatchLabels: map[string]string{}}
	for key, value := range s.MatchLabels {
		standard.MatchLabels[key] = string(value)
	}
	for _, e := range s.MatchExpressions {
		requirement := metav1.LabelSelectorRequirement{Key: string(e.Key), Operator: e.Operator}
		for _, value := range e.Values {
			requirement.Values = append(requirement.Values, string(value))
		}
		standard.MatchExpressions = append(standard.MatchExpressions, requirement)
	}
	return metav1.LabelSelectorAsSelector(standard)
}
