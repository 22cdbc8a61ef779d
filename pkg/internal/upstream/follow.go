package upstream

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/component-base/featuregate"
)

const (
	// lookInterval is how often the API server is asked whether it has changed.
	lookInterval = 30 * time.Second
	// A change is believed once this many more answers agree, since servers of two kinds answer in turn during an upgrade.
	confirmations   = 20
	confirmInterval = 500 * time.Millisecond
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
}

// look returns what a scheduler that started now would take. What the server does not say counts as unchanged.
func (f *follower) look(ctx context.Context) followed {
	ctx, cancel := context.WithTimeout(ctx, serverPatience)
	defer cancel()
	info, err := f.client.ServerVersionWithContext(ctx)
	if err != nil {
		return f.running
	}
	seen := f.running
	if seen.emulate, _, err = chooseEmulation(info); err != nil {
		return f.running // A new start would fail.
	}
	if seen != f.running {
		return seen // Another version has other gates.
	}
	if server, err := readGates(ctx, f.client); err == nil {
		changed, _ := server.changesTo(f.own)
		seen.gates = changed.String()
	}
	return seen
}

// awaitChange returns once the server has changed for good, or with the context's error. It waits through pause.
func (f *follower) awaitChange(ctx context.Context, pause func(context.Context, time.Duration) error) (followed, error) {
	var last followed
	for agreeing := 0; agreeing <= confirmations; {
		interval := confirmInterval
		if agreeing == 0 {
			interval = wait.Jitter(lookInterval, 0.2)
		}
		if err := pause(ctx, interval); err != nil {
			return followed{}, err
		}
		seen := f.look(ctx)
		if seen == f.running || (agreeing > 0 && seen != last) {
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
