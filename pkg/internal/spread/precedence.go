package spread

import (
	"cmp"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
)

// PolicyKey returns the name of a SchedulePolicy, and namespace/name for a NamespacedSchedulePolicy, which Berth holds
// as a SchedulePolicy that has a namespace.
func PolicyKey(policy *v1alpha1.SchedulePolicy) string {
	return cache.MetaObjectToName(policy).String()
}

// PolicyKind returns the kind of the policy that has a key.
func PolicyKind(key string) string {
	if strings.Contains(key, "/") {
		return "NamespacedSchedulePolicy"
	}
	return "SchedulePolicy"
}

// MetricLabel returns the label for a policy's key. All namespaced policies share one, since tenants choose their names.
func MetricLabel(key string) string {
	if strings.Contains(key, "/") {
		return "(namespaced)"
	}
	return key
}

// rank orders the sources of rules. Priority and name decide only within one.
type rank int

const (
	rankPolicy rank = iota
	rankNamespaced
	rankAnnotation
	rankOverridable
)

func rankOf(policy *v1alpha1.SchedulePolicy) rank {
	switch {
	case policy.Namespace != "":
		return rankNamespaced
	case policy.Spec.Overridable:
		return rankOverridable
	}
	return rankPolicy
}

func byPrecedence(a, b *compiled) int {
	return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(b.priority, a.priority), cmp.Compare(a.rule.Policy, b.rule.Policy))
}

// Choice is the rule that applies, and those that lost to it.
type Choice struct {
	// Rule is nil if none applies.
	Rule *Rule
	// Shadowed holds the keys of the policies that lost.
	Shadowed []string
	// Overridden is true if an annotation lost.
	Overridden bool
}

// choose takes the policies that match, in order of precedence, and the annotation's rule or what is wrong with it.
func choose(policies []*compiled, annotation *Rule, invalid error) (Choice, error) {
	var choice Choice
	annotated := annotation != nil || invalid != nil
	if len(policies) > 0 && (policies[0].rank < rankAnnotation || !annotated) {
		if bad := policies[0].rule.Invalid; bad != nil {
			return Choice{}, bad
		}
		choice.Rule, choice.Overridden, policies = policies[0].rule, annotated, policies[1:]
	} else if choice.Rule = annotation; annotation == nil {
		return Choice{}, invalid
	}
	for _, loser := range policies {
		choice.Shadowed = append(choice.Shadowed, loser.rule.Policy)
	}
	return choice, nil
}

// OverriddenMessage tells the author of an annotation that it lost. It is empty if none did.
func (c Choice) OverriddenMessage() string {
	if !c.Overridden {
		return ""
	}
	return fmt.Sprintf("The annotation that splits it has no effect, because %s prevails", c.Rule)
}

// AdviceOnOverlap returns a clause for two rules that select the same pods, given their topology keys. It is empty unless one rule could do for both.
func AdviceOnOverlap(a, b string) string {
	if (a == v1.LabelArchStable) == (b == v1.LabelArchStable) {
		return ""
	}
	return "; only one rule applies to a pod, so in place of the split by " + v1.LabelArchStable + " give the other policy preferredPlatforms"
}

// Advice is AdviceOnOverlap for a policy that lost a group.
func (r *Resolver) Advice(g *Group, loser string) string {
	if policy := r.Policy(loser); policy != nil {
		return AdviceOnOverlap(string(policy.Spec.SpreadConstraints.TopologyKey), g.Rule.TopologyKey)
	}
	return ""
}
