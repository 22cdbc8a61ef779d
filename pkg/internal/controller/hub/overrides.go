package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move/decision"
)

// annotationDigest is on the hub's OverridePolicies, of which it caches only the metadata.
const annotationDigest = "berth.dev/digest"

// overrideRules returns the changes that give each member its part of a rolling update or of a budget.
// The chart's admission policy allows the hub these paths alone.
func overrideRules(kind string, state decision.State) []karmada.OverrideRule {
	set := func(path, value string) karmada.Overrider {
		return karmada.Overrider{Operator: "add", Path: path, Value: json.RawMessage(value)}
	}
	changes := map[string][]karmada.Overrider{}
	for member, floor := range state.Floors {
		// A field that may be absent can be removed only once it has been added.
		changes[member] = []karmada.Overrider{set("/spec/minAvailable", strconv.Itoa(floor)), set("/spec/maxUnavailable", "0"), {Operator: "remove", Path: "/spec/maxUnavailable"}}
	}
	const strategy, updateStrategy = "/spec/strategy/rollingUpdate", "/spec/updateStrategy/rollingUpdate"
	for member, pace := range state.Paces {
		switch {
		case kind == workload.StatefulSet && pace.MaxUnavailable == 0:
			changes[member] = []karmada.Overrider{set(updateStrategy, fmt.Sprintf(`{"partition": %d}`, math.MaxInt32))}
		case kind == workload.StatefulSet:
			changes[member] = []karmada.Overrider{set(updateStrategy, fmt.Sprintf(`{"maxUnavailable": %d}`, pace.MaxUnavailable))}
		case pace == decision.Pace{}: // A paused Deployment is still scaled. It keeps its maxSurge, by which a Berth in the member moves its pods.
			changes[member] = []karmada.Overrider{set("/spec/paused", "true")}
		default:
			changes[member] = []karmada.Overrider{set(strategy, fmt.Sprintf(`{"maxSurge": %d, "maxUnavailable": %d}`, pace.MaxSurge, pace.MaxUnavailable))}
		}
	}
	rules := make([]karmada.OverrideRule, len(changes))
	for i, member := range slices.Sorted(maps.Keys(changes)) {
		rules[i].TargetCluster.ClusterNames, rules[i].Overriders.Plaintext = []string{member}, changes[member]
	}
	return rules
}

// override brings an object's OverridePolicy in line with a state.
func (h *Hub) override(ctx context.Context, s *subject, state decision.State) error {
	meta, rules := s.ownedMeta(), overrideRules(s.Kind, state)
	var has, wants, version string
	if s.overrides != nil {
		has, version = s.overrides.Annotations[annotationDigest]+".", s.overrides.ResourceVersion
	}
	if len(rules) > 0 {
		text, _ := json.Marshal(rules) // Their types all encode.
		meta.Annotations = map[string]string{annotationDigest: decision.Digest(text)}
		wants = meta.Annotations[annotationDigest] + "."
	}
	if has == wants {
		s.overrideWritten = "" // The cache has caught up, so any later difference is another's doing.
		return nil
	}
	if s.overrideWritten == wants+version {
		return nil
	}
	var err error
	if len(rules) == 0 {
		err = client.IgnoreNotFound(h.karmada.DeleteOverrides(ctx, s.Namespace, meta.Name))
	} else {
		err = h.karmada.ApplyOverrides(ctx, "berth-hub", meta, karmada.OverrideSpec{ResourceSelectors: []karmada.Reference{s.reference()}, OverrideRules: rules})
	}
	if err != nil {
		return fmt.Errorf("writing OverridePolicy %s: %w", meta.Name, err)
	}
	s.overrideWritten = wants + version
	return nil
}

// unsum takes lost members' pods out of the summed status. Karmada goes on counting them for as long as a member has an entry.
func (h *Hub) unsum(ctx context.Context, s *subject, members []string) error {
	var errs []error
	for _, item := range s.binding.Status.AggregatedStatus {
		if item.Applied && slices.Contains(members, item.ClusterName) {
			if err := h.karmada.MarkUnapplied(ctx, item.ClusterName, s.reference(), metav1.NewTime(h.Clock.Now())); err != nil {
				errs = append(errs, fmt.Errorf("patching the Work for member %s: %w", item.ClusterName, err))
			}
		}
	}
	return errors.Join(errs...)
}
