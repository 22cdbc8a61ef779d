package status

import (
	"fmt"
	"slices"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/command/fleet"
	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// OnHub gives every split over clusters, as the hub has reported it on the bindings, and its steps. It reads no member.
func OnHub(hub fleet.Hub, berth live.Installation) Result {
	view := fleet.NewView(hub)
	reports := view.Reports()
	result := Result{Splits: view.Splits(reports), Totals: Totals{Members: view.Totals(reports)}}
	result.addMoves(hub.Objects.History, berth)
	for _, s := range view.Subjects() {
		switch {
		case s.Rule != nil || s.Claimed():
		case s.Invalid != nil:
			result.Splits = append(result.Splits, invalidSplit(s.Key.Namespace, s.String(), s.Invalid, "its rule is invalid"))
			result.Notes = append(result.Notes, fmt.Sprintf("no replica of %s in %s is added or moved: %v", s, s.Key.Namespace, s.Invalid))
		case s.Binding != nil && karmada.ClaimOn(s.Binding) == karmada.Claim{}:
			if s.Binding.Annotations[apis.AnnotationSplitState] != "" && len(s.Counts()) > 0 {
				result.Notes = append(result.Notes, fmt.Sprintf("no rule selects %s in %s any more: its copies stay (%s), and edits no longer reach them", s, s.Key.Namespace, s.Counts()))
			}
		}
	}
	for i := range hub.Objects.Policies {
		if policy := &hub.Objects.Policies[i]; !spread.ForClusters(policy) {
			result.Notes = append(result.Notes, fmt.Sprintf("SchedulePolicy %s has no effect on a hub: give it a clusterSelector, which may be {}", policy.Name))
		}
	}
	slices.Sort(result.Notes)
	result.conclude(berth)
	return result
}
