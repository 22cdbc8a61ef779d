package fleet

import (
	"context"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
)

// Copy is a member as the user may read it, for a question that is asked of one cluster.
type Copy struct {
	Name string
	// LeftOut says why there is no copy, and then the rest is empty. It is worded to follow the name.
	LeftOut string

	Cluster *simulate.Cluster
	// Config and BerthNamespace are those of the Berth in the member, or the defaults.
	Config         *configfile.Config
	BerthNamespace string
	Secrets        func(ctx context.Context, namespace, name string) (*v1.Secret, error)
	// RoomHidden is true if the copy lacks something that decides whether a pod fits, and RulesHidden if it
	// lacks something that decides whether one may move.
	RoomHidden, RulesHidden bool
	// Notes says what is missing so far.
	Notes func() []string
}
