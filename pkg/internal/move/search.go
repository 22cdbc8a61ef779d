package move

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// maxSimulations bounds the dry runs of one decision, so that a search of many nodes takes turns with other groups.
	maxSimulations = 16
	// poolPasses is how many decisions a search of a large pool is spread over, since each goes over all its workloads.
	poolPasses = 16
	// searchMaxAge is how long a search stands though nothing that is watched has changed. A volume or a class may have.
	searchMaxAge = 5 * time.Minute
	// factsMaxAge is how old Facts may be for a search, and confirmedMaxAge for an eviction that comes first.
	factsMaxAge     = 30 * time.Second
	confirmedMaxAge = 5 * time.Second
)

// Search is how far the look for a candidate has come. A dry run is dear, so its result is kept.
type Search struct {
	// For and Room are what it holds for. For is a digest, since there are counts for each domain, and may be thousands.
	For  [sha256.Size]byte
	Room int64
	// Tried holds the kinds of candidate that failed, and Obstacle the most telling of their causes.
	Tried    []string
	Obstacle Cause

	// Until is set when it has ended. Candidate is then the pod that passed, if any did, and ReadySince is for its destination.
	Until      time.Time
	Candidate  types.UID
	ReadySince time.Time
	// BelowFloor is true if that destination lacks its minReplicas.
	BelowFloor bool

	// Last is what came of the last search, and stands while another runs.
	Last Cause
}

// search looks for a candidate whose move gains, and starts that move when nothing holds it up.
func (d *decider) search(candidates []*v1.Pod) Cause {
	s := &d.Memory.Search
	digest := sha256.Sum256(fmt.Append(nil, d.Actual, d.Target, d.Cells.Actual, d.Cells.Target, d.surge(), d.controller().GetGeneration(), len(candidates)))
	if s.For != digest {
		*s = Search{For: digest, Room: d.Room}
	}
	if cause, ended := d.advance(candidates); ended {
		s.Last = cause
		return cause
	}
	if s.Last.Kind != OnTarget {
		return s.Last
	}
	if d.Memory.Due() {
		return Cause{Kind: Moving}
	}
	return Cause{Kind: Settling}
}

// advance takes the search one step further. It returns false if that leaves it open.
func (d *decider) advance(candidates []*v1.Pod) (Cause, bool) {
	s := &d.Memory.Search
	if !s.Until.IsZero() {
		if cause, stands := d.standingResult(candidates); stands {
			return cause, true
		}
		*s = Search{For: s.For, Room: d.Room, Last: s.Last}
	}
	if len(s.Tried) == 0 && d.Now.Sub(d.Facts.At) >= factsMaxAge {
		d.LookUp = Cached
		return Cause{}, false
	}
	if cause, forbids := d.ownerForbids(); forbids {
		d.AgainAt(d.Facts.At.Add(factsMaxAge))
		s.Tried = nil
		return cause, true
	}
	tried := sets.New(s.Tried...)
	candidates = slices.DeleteFunc(candidates, func(pod *v1.Pod) bool { return tried.Has(d.kindOf(pod)) })
	batch := candidates[:min(len(candidates), d.simulationsLeft)]
	if simulation, passed := d.firstToPass(batch); passed {
		s.Tried, s.Until, s.Candidate, s.ReadySince = nil, d.Now.Add(searchMaxAge), simulation.Old.UID, d.readySince(simulation)
		s.BelowFloor = d.isBelowFloor(simulation)
		return d.startUnlessHeldUp(simulation), true
	}
	if len(batch) < len(candidates) {
		d.AgainAt(d.Now)
		return Cause{}, false
	}
	s.Tried, s.Until = nil, d.Now.Add(searchMaxAge)
	if s.Obstacle.Kind == ImageMissing || s.Obstacle.Kind == RegistryDown { // No event tells of a push, or of a recovery.
		s.Until = d.Now.Add(factsMaxAge)
	}
	d.AgainAt(s.Until)
	return s.Obstacle, true
}

// firstToPass dry-runs moves until one passes, and notes those that fail.
func (d *decider) firstToPass(candidates []*v1.Pod) (Simulation, bool) {
	if len(candidates) == 0 {
		return Simulation{}, false
	}
	s := &d.Memory.Search
	for _, simulation := range d.Simulate(d.Group, candidates) {
		d.simulationsLeft--
		cause, failed := d.Judge(simulation)
		if !failed {
			return simulation, true
		}
		s.Tried = append(slices.Clip(s.Tried), d.kindOf(simulation.Old))
		if s.Obstacle.Kind == OnTarget || s.Obstacle.Kind == NoRoom {
			s.Obstacle = cause
		}
	}
	return Simulation{}, false
}

// standingResult returns the cause that a search has led to, unless it is time for another. No move starts from an old simulation.
func (d *decider) standingResult(candidates []*v1.Pod) (Cause, bool) {
	s := &d.Memory.Search
	current := s.Room == d.Room && d.Before(s.Until)
	if s.Candidate == "" {
		return s.Obstacle, current
	}
	i := slices.IndexFunc(candidates, func(pod *v1.Pod) bool { return pod.UID == s.Candidate })
	if i < 0 {
		return Cause{}, false
	}
	cause, waits := d.heldUp(candidates[i])
	return cause, waits && (current || cause.Kind == AwaitingToken)
}

func (d *decider) startUnlessHeldUp(simulation Simulation) Cause {
	if cause, waits := d.heldUp(simulation.Old); waits {
		return cause
	}
	// A tag may have been deleted a moment ago, and an eviction cannot be undone.
	if !d.Surges() && (!d.Facts.Confirmed || d.Now.Sub(d.Facts.At) >= confirmedMaxAge) {
		d.LookUp = Confirmed
	} else {
		d.start(simulation)
	}
	return Cause{Kind: Moving}
}

// heldUp returns why a move that would gain must wait.
func (d *decider) heldUp(candidate *v1.Pod) (Cause, bool) {
	if settled := d.Memory.SettlesAt(d.Rule, d.Memory.Search.ReadySince); !d.mendsFloor() && d.Before(settled) {
		return Cause{Kind: Settling, Until: settled}, true
	}
	if d.Before(d.Memory.Retry.Until) {
		return d.Memory.Retry.Cause, true
	}
	if cause, forbids := d.budgetForbids(candidate); forbids {
		return cause, true
	}
	if d.Rule.Observe {
		return Cause{Kind: Observing, Subject: candidate.Name}, true
	}
	return Cause{Kind: AwaitingToken}, !d.TakeToken()
}

func (d *decider) ownerForbids() (Cause, bool) {
	if d.Facts.OwnerError != "" {
		return Cause{Kind: OwnerUnreadable, Subject: d.Workload.String(), Detail: d.Facts.OwnerError}, true
	}
	return optOut(d.Workload.String(), d.Facts.OwnerAnnotations)
}
