package move

import (
	"fmt"
	"strings"
	"time"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// Switches stop the moves of all workloads. The zero value stops none.
type Switches struct {
	// Disabled is from the configuration, Paused from "berth pause" and HeldUntil from "berth undo-moves".
	Disabled, Paused bool
	HeldUntil        time.Time
}

// Off returns what has switched a workload's moves off, if anything has. Under the mode Observe they are still decided.
func (s Switches) Off(rule *spread.Rule, w spread.Workload, t *Timer) (Cause, bool) {
	cause, out := optOut(w.String(), w.Annotations)
	switch {
	case s.Disabled:
		return Cause{Kind: Disabled}, true
	case !rule.Automatic && !rule.Observe:
		return Cause{Kind: ModeNever}, true
	case out:
		return cause, true
	case s.Paused:
		return Cause{Kind: Paused}, true
	case t.Before(s.HeldUntil):
		return Cause{Kind: Held, Until: s.HeldUntil}, true
	}
	return Cause{}, false
}

// optOut returns how the annotations of a workload or a pod forbid moves, if they do.
func optOut(subject string, annotations map[string]string) (Cause, bool) {
	value := strings.TrimSpace(annotations[apis.AnnotationRebalance])
	if value == "" || strings.EqualFold(value, "never") {
		return Cause{Kind: OptedOut, Subject: subject}, value != ""
	}
	return Cause{Kind: UnknownMark, Subject: subject, Detail: fmt.Sprintf("%.64q", value)}, true
}
