package move

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

const (
	// maxSimulations bounds the dry runs of one decision, so that a search of many nodes takes turns with other groups.
	maxSimulations = 16
	// searchMaxAge is how long a search stands though nothing that is watched has changed. A volume or a class may have.
	searchMaxAge = 5 * time.Minute
	// factsMaxAge is how old Facts may be for a search, and confirmedMaxAge for an eviction that comes first.
	factsMaxAge     = 30 * time.Second
	confirmedMaxAge = 5 * time.Second
)

// Search is how far the look for a victim has come. A dry run is dear, so its result is kept.
type Search struct {
	// For and Room are what it holds for. For is a digest, since there are counts for each domain, and may be thousands.
	For  [sha256.Size]byte
	Room int64
	// Tried holds the nodes whose victims failed, and Obstacle the most telling of their causes.
	Tried    []string
	Obstacle Cause

	// Until is set when it has ended. Victim is then the pod that passed, if any did, and ReadySince is for its destination.
	Until      time.Time
	Victim     types.UID
	ReadySince time.Time

	// Last is what came of the last search, and stands while another runs.
	Last Cause
}

// search looks for a victim whose move gains, and starts that move when nothing holds it up.
func (d *decider) search(candidates []*v1.Pod) Cause {
	s := &d.State.Search
	question := sha256.Sum256(fmt.Append(nil, d.Actual, d.Target, d.Cells.Actual, d.Cells.Target, d.surge(), d.Set.Generation, len(candidates)))
	if s.For != question {
		*s = Search{For: question, Room: d.Room}
	}
	if cause, ended := d.advance(candidates); ended {
		s.Last = cause
		return cause
	}
	if s.Last.Kind != OnTarget {
		return s.Last
	}
	if d.State.Due {
		return Cause{Kind: Moving}
	}
	return Cause{Kind: Settling}
}

// advance takes the search one step further. It returns false if it has asked for something first.
func (d *decider) advance(candidates []*v1.Pod) (Cause, bool) {
	s := &d.State.Search
	if simulation, passed := d.judgeSimulations(candidates); passed {
		return d.startUnlessHeldUp(simulation)
	}
	if !s.Until.IsZero() {
		if cause, stands := d.standingResult(candidates); stands {
			return cause, true
		}
		*s = Search{For: s.For, Room: d.Room, Last: s.Last}
	}
	if len(s.Tried) == 0 && d.now.Sub(d.Facts.At) >= factsMaxAge {
		d.LookUp = Cached
		return Cause{}, false
	}
	if cause, forbids := d.ownerForbids(); forbids {
		d.againAt(d.Facts.At.Add(factsMaxAge))
		s.Tried = nil
		return cause, true
	}
	tried := sets.New(s.Tried...)
	for _, pod := range candidates {
		if !tried.Has(pod.Spec.NodeName) && len(d.DryRun) < maxSimulations {
			d.DryRun = append(d.DryRun, pod)
		}
	}
	if len(d.DryRun) > 0 {
		return Cause{}, false
	}
	s.Tried, s.Until = nil, d.now.Add(searchMaxAge)
	if s.Obstacle.Kind == ImageMissing { // No event tells of a push.
		s.Until = d.now.Add(factsMaxAge)
	}
	d.againAt(s.Until)
	return s.Obstacle, true
}

// judgeSimulations notes the simulations that failed, and returns one that passed.
func (d *decider) judgeSimulations(candidates []*v1.Pod) (Simulation, bool) {
	s := &d.State.Search
	for _, simulation := range d.Simulations {
		i := slices.IndexFunc(candidates, func(pod *v1.Pod) bool { return pod.UID == simulation.Victim.UID })
		if i < 0 {
			continue
		}
		simulation.Victim = candidates[i]
		cause, failed := d.Judge(simulation)
		if !failed {
			s.Tried, s.Until, s.Victim, s.ReadySince = nil, d.now.Add(searchMaxAge), simulation.Victim.UID, d.readySince(simulation)
			return simulation, true
		}
		s.Tried = append(slices.Clip(s.Tried), simulation.Victim.Spec.NodeName)
		if s.Obstacle.Kind == OnTarget || s.Obstacle.Kind == NoRoom {
			s.Obstacle = cause
		}
	}
	return Simulation{}, false
}

// standingResult returns the cause that a search has led to, unless it is time for another. No move starts from an old simulation.
func (d *decider) standingResult(candidates []*v1.Pod) (Cause, bool) {
	s := &d.State.Search
	current := s.Room == d.Room && d.before(s.Until)
	if s.Victim == "" {
		return s.Obstacle, current
	}
	i := slices.IndexFunc(candidates, func(pod *v1.Pod) bool { return pod.UID == s.Victim })
	if i < 0 {
		return Cause{}, false
	}
	cause, waits := d.heldUp(candidates[i])
	return cause, waits && (current || cause.Kind == AwaitingToken)
}

func (d *decider) startUnlessHeldUp(simulation Simulation) (Cause, bool) {
	if cause, waits := d.heldUp(simulation.Victim); waits {
		return cause, true
	}
	// A tag may have been deleted a moment ago, and an eviction cannot be undone.
	if !d.Surges() && (!d.Facts.Confirmed || d.now.Sub(d.Facts.At) >= confirmedMaxAge) {
		d.LookUp = Confirmed
		return Cause{Kind: Moving}, true
	}
	d.start(simulation)
	return Cause{Kind: Moving}, true
}

// heldUp returns why a move that would gain must wait.
func (d *decider) heldUp(victim *v1.Pod) (Cause, bool) {
	if !d.State.Due {
		settled := slices.MaxFunc([]time.Time{d.State.DriftSince, d.State.Search.ReadySince}, time.Time.Compare).Add(d.Rule.SettleTime)
		if d.before(settled) {
			return Cause{Kind: Settling, Until: settled}, true
		}
	}
	if cause, forbids := d.mayNotEvict(victim); forbids {
		return cause, true
	}
	if d.Rule.Observe {
		return Cause{Kind: Observing, Subject: victim.Name}, true
	}
	return Cause{Kind: AwaitingToken}, !d.HasToken
}

func (d *decider) ownerForbids() (Cause, bool) {
	if d.Facts.OwnerError != "" {
		return Cause{Kind: OwnerUnreadable, Subject: d.Workload.String(), Detail: d.Facts.OwnerError}, true
	}
	return Cause{Kind: OptedOut, Subject: d.Workload.String()}, spread.OptedOut(d.Facts.OwnerAnnotations)
}
