package weightedspread

import (
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/upstream"
)

// Searching reports whether a node that Filter has yet to see may suit the split better than all that have passed.
func (*plugin) Searching(state fwk.CycleState) bool {
	s, err := upstream.Read[*filterState](state, filterKey)
	return err == nil && (s.sample == nil || s.sample.wantedFound.Load() == 0)
}
