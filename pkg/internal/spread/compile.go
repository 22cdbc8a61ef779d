package spread

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/custom"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

// BadPolicy is a stored policy that states no rule. It keeps its place among the others, so that none which it would
// have overruled splits its pods instead.
type BadPolicy struct {
	Key   string
	Cause error
}

func (b *BadPolicy) Error() string {
	return fmt.Sprintf("%s %q is invalid: %.600v", PolicyKind(b.Key), b.Key, b.Cause)
}

// compile takes any policy that an API server has stored, under whatever schema.
func compile(logger klog.Logger, policy *v1alpha1.SchedulePolicy) *compiled {
	spec, fault := &policy.Spec, custom.FaultOf(policy)
	c := &compiled{uid: policy.UID, namespace: policy.Namespace, rank: rankOf(policy), priority: int64(spec.Priority)}
	var problems []error
	if fault.Touches("spec") {
		problems = append(problems, fault)
	}
	// What cannot be read is taken at its widest.
	selector := func(field string, s *v1alpha1.LabelSelector) labels.Selector {
		selector, err := selectorOf(s)
		if err != nil {
			problems, selector = append(problems, fmt.Errorf("spec.%s: %w", field, err)), labels.Everything()
		}
		return selector
	}
	c.namespaces = selector("namespaceSelector", spec.NamespaceSelector)
	for i := range spec.ResourceSelectors.LabelSelectors {
		c.pods = append(c.pods, selector("resourceSelectors", &spec.ResourceSelectors.LabelSelectors[i]))
	}
	c.kinds = spec.ResourceSelectors.Kinds
	if fault.Touches("spec.resourceSelectors") {
		c.pods, c.kinds = []labels.Selector{labels.Everything()}, nil
	}
	if fault.Touches("spec.priority") {
		c.priority = math.MaxInt64
	}

	c.rule = ruleOf(policy)
	c.rule.NodeSelector = selector("nodeSelector", spec.NodeSelector)
	for i, preferred := range spec.PreferredPlatforms {
		p, err := platform.Parse(preferred.Platform)
		if err == nil && (preferred.Weight < 1 || preferred.Weight > 100) {
			err = errors.New("the weight must be from 1 to 100")
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("preferredPlatforms[%d]: %w", i, err))
		}
		c.rule.PreferredPlatforms = append(c.rule.PreferredPlatforms, platform.Preference{Platform: p, Weight: int64(preferred.Weight)})
	}
	if ForClusters(policy) {
		c.rule.ClusterSelector = selector("clusterSelector", spec.ClusterSelector)
	}
	if problems = append(problems, c.rule.check()); problems[0] != nil {
		c.rule = &Rule{Policy: c.rule.Policy, Generation: c.rule.Generation, Invalid: &BadPolicy{c.rule.Policy, problems[0]}}
		logger.Error(problems[0], "A policy is invalid, so the pods that it may select are neither split nor moved", "policy", c.rule.Policy)
		return c
	}
	c.rule.identify()
	return c
}

// check repeats those of the schema's rules that the arithmetic of a split, or the admission of its pods, relies on.
func (r *Rule) check() error {
	total := 0
	for i, share := range r.Shares {
		switch {
		case share.Weight < 0 || share.Min < 0 || share.Max < share.Min:
			return fmt.Errorf("percentageSplit[%d]: a number is negative, or minReplicas exceeds maxReplicas", i)
		case slices.ContainsFunc(r.Shares[:i], func(other split.Share) bool { return other.Domain == share.Domain }):
			return fmt.Errorf("percentageSplit[%d]: %.64q is listed twice", i, share.Domain)
		}
		total += share.Weight
	}
	switch {
	case r.TopologyKey == "" || r.TopologyKey == r.EvenAcross:
		return errors.New("topologyKey must be set, and differ from evenAcross")
	case !r.Discovered() && total != 100:
		return errors.New("percentages must sum to 100")
	case r.MaxUnavailable < 1 || r.MaxSurge < 0 || r.SettleTime < 0 || r.FailoverAfter < 0:
		return errors.New("rebalance: a number or a duration is below its minimum")
	case r.ClusterSelector != nil && len(r.Tolerations)+len(r.PreferredPlatforms) > 0:
		return errors.New("tolerations and preferredPlatforms cannot apply to clusters")
	}
	return checkTolerations(r.Tolerations)
}
