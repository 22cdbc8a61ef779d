package move

import (
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// blame returns the cause to report. Counts that are right for want of any domain or zone are not on target.
func (g *Group) blame(cause Cause) Cause {
	switch {
	case g.LabelFault.Kind == spread.NoValue && cause.Kind == OnTarget:
		return Cause{Kind: NoSuchValue, Detail: g.LabelFault.Message()}
	case g.LabelFault.Kind != spread.NoValue && g.BlamesLabels() && cause.Reason() != v1alpha1.ReasonRebalancing:
		return Cause{Kind: NoSuchKey, Detail: g.LabelFault.Message()}
	case cause.Kind == AtMaximum && len(g.Layout.Shares) == 0:
		return Cause{Kind: NoRoom}
	case cause.Kind == NoRoom, cause.Kind == NoReplicaSet, cause.Kind == ReplacementMisplaced, cause.Kind == ReplacementUnschedulable:
		if why := g.Barred(g.Facts.Images.Verdicts().Of); why != "" {
			return Cause{Kind: ImageUnfit, Detail: why}
		}
	}
	return cause
}
