package upstream

import (
	"cmp"
	"context"
	"fmt"
	"time"

	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/component-base/featuregate"
	"k8s.io/klog/v2"
)

const (
	// lookInterval is how often the API server is asked whether it has changed.
	lookInterval = 30 * time.Second
	// The gates are read at only one look in so many, since they come with megabytes of other metrics.
	looksPerGates = 6
	// A change is believed once this many more answers agree, since servers of two kinds answer in turn during an upgrade.
	confirmations   = 20
	confirmInterval = 500 * time.Millisecond

	cannotRestart = "The API server has changed, and the scheduler cannot restart to follow it"
)

// followed is what a scheduler takes from its API server.
type followed struct {
	// emulate is the value of --emulated-version, and gates that of --feature-gates, beyond what the flags say.
	emulate, gates string
}

func (f followed) String() string {
	return fmt.Sprintf("emulated version %q, feature gates %q", f.emulate, f.gates)
}

// follower notices when the API server is no longer the one that the scheduler was built for.
type follower struct {
	client *discovery.DiscoveryClient
	// own holds the gates as the flags left them.
	own     featuregate.MutableVersionedFeatureGate
	running followed
	// canStart says why a new start would fail whatever the server, and refused is the last change that could not be followed.
	canStart func() error
	refused  *followed
	// flagFault says why the flags' gates do not suit the version that was last judged.
	judged    string
	flagFault error
}

// canFollow reports whether a new start would succeed. If not, it logs why, once for each change.
func (f *follower) canFollow(ctx context.Context, next followed) bool {
	// Upstream logs warnings each time that it judges the flags, so that is done once for a version.
	if version := cmp.Or(next.emulate, fmt.Sprintf("1.%d", builtMinor)); version != f.judged {
		if f.judged, f.flagFault = version, f.own.DeepCopy().SetEmulationVersion(utilversion.MustParse(version)); f.flagFault != nil {
			f.flagFault = fmt.Errorf("--feature-gates does not suit Kubernetes %s: %w", version, f.flagFault)
		}
	}
	err := cmp.Or(f.flagFault, f.canStart())
	if err != nil && (f.refused == nil || *f.refused != next) {
		f.refused = &next
		klog.FromContext(ctx).Error(err, cannotRestart)
	}
	return err == nil
}

// look returns what a scheduler that started now would take. What the server does not say counts as unchanged.
func (f *follower) look(ctx context.Context, atGates bool) followed {
	ctx, cancel := context.WithTimeout(ctx, serverTimeout)
	defer cancel()
	info, err := f.client.ServerVersionWithContext(ctx)
	if err != nil {
		return f.running
	}
	seen := f.running
	if seen.emulate, _, err = chooseEmulation(info); err != nil {
		return f.running // A new start would fail.
	}
	if seen != f.running || !atGates { // Another version has other gates.
		return seen
	}
	if server, err := readGates(ctx, f.client); err == nil {
		changed, _ := server.changesTo(f.own)
		seen.gates = changed.String()
	}
	return seen
}

// awaitChange returns once the server has changed for good and can be followed, or with the context's error. It waits through pause.
func (f *follower) awaitChange(ctx context.Context, pause func(context.Context, time.Duration) error) (followed, error) {
	var last followed
	for looks, agreeing := 1, 0; agreeing <= confirmations; looks++ {
		interval := confirmInterval
		if agreeing == 0 {
			interval = wait.Jitter(lookInterval, 0.2)
		}
		if err := pause(ctx, interval); err != nil {
			return followed{}, err
		}
		seen := f.look(ctx, agreeing > 0 || looks%looksPerGates == 0)
		if seen == f.running || (agreeing > 0 && seen != last) || !f.canFollow(ctx, seen) {
			agreeing = 0
		} else {
			last, agreeing = seen, agreeing+1
		}
	}
	return last, nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
