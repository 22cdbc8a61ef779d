package dashboard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/command/price"
	"github.com/berth-scheduler/berth/pkg/internal/command/savings"
	"github.com/berth-scheduler/berth/pkg/internal/command/status"
)

// badge is a state, told by a shape, a colour and words.
type badge struct {
	Icon, Class, Text string
}

func good(text string) badge    { return badge{"check", "good", text} }
func busy(text string) badge    { return badge{"moving", "busy", text} }
func caution(text string) badge { return badge{"warning", "warn", text} }
func bad(text string) badge     { return badge{"cross", "bad", text} }
func doubt(text string) badge   { return badge{"question", "soft", text} }

// Verdict is the page's heading. It is green only if all was checked, and still holds.
func (p *page) Verdict() badge {
	w, leader := p.Status.Totals.Workloads, p.Berth.Leader.State
	some := func(n int) string {
		verb := " are"
		if n == 1 {
			verb = " is"
		}
		return number(n) + " of " + count(w.Total, "workload") + verb
	}
	switch {
	case p.Berth.PodsHidden:
		return doubt("You may not list pods here")
	case leader == live.NoLeader:
		return bad("Berth has no leader, and places and moves nothing")
	case w.OffTarget > 0:
		return caution(some(w.OffTarget) + " off target")
	case w.Unknown > 0:
		return doubt(some(w.Unknown) + " not known to be on target")
	case w.Total == 0 && p.Berth.PoliciesHidden:
		return doubt("No split is known, of those that you may see")
	case w.Total == 0:
		return badge{"ring", "soft", "No workload is split yet"}
	case leader != live.HasLeader || p.Lost != nil || len(p.LeftOut()) > 0:
		return badge{"check", "soft", some(w.OnTarget) + " on target"}
	}
	return good(some(w.OnTarget) + " on target")
}

// Leader says whether Berth is at work.
func (r *report) Leader() badge {
	switch r.Berth.Leader.State {
	case live.HasLeader:
		return good("Berth has a leader")
	case live.NoLeader:
		return bad("No leader")
	}
	return doubt("Leader unknown")
}

// WorkloadsBar divides the workloads that are split.
func (r *report) WorkloadsBar() bar {
	w, fine := r.Status.Totals.Workloads, slate
	if r.Berth.Leader.State == live.HasLeader {
		fine = green
	}
	return stack(float64(w.Total), counted(w.OnTarget, "on target", fine), counted(w.OffTarget, "off target", amber.striped()), counted(w.Unknown, "unknown", rest))
}

// MovesBar divides the moves of the last day.
func (r *report) MovesBar() bar {
	m := r.Status.Totals.Moves
	return stack(float64(m.Total), counted(m.Succeeded, "succeeded", green), counted(m.Running, "under way", teal.striped()),
		counted(m.Undone, "undone", amber.striped()), counted(m.Interrupted, "interrupted", sand), counted(m.Failed, "failed", red))
}

// podTally is pods by capacity type or by platform, and the share of those that are placed which has the cheaper one.
type podTally struct {
	// Share is empty if it is not known.
	Share, Of string
	Bar       bar
}

func tally(pods map[string]int, cheaper string) podTally {
	keys, total := slices.Sorted(maps.Keys(pods)), 0
	if i := slices.Index(keys, cheaper); i > 0 {
		keys = slices.Insert(slices.Delete(keys, i, i+1), 0, cheaper)
	}
	var parts []part
	for _, key := range keys {
		t := toneOf(key, sand)
		if total += pods[key]; key == status.Unknown {
			t = rest
		}
		parts = append(parts, counted(pods[key], strings.TrimPrefix(key, "linux/"), t))
	}
	result := podTally{Of: strings.TrimPrefix(cheaper, "linux/"), Bar: stack(float64(total), parts...)}
	if total > pods[status.Unknown] {
		result.Share = savings.Percent(int64(pods[cheaper]), int64(total))
	}
	return result
}

// share is how the requested CPU stands to spot, or to arm64.
type share struct {
	Target savings.Target
	Bar    bar
}

func sharesOf(t savings.Totals) []share {
	of := func(target savings.Target, s savings.Share) share {
		piece := func(milliCPU int64, label string, fill tone) part {
			return part{Label: label, Amount: savings.Percent(milliCPU, t.MilliCPU), Tone: fill, size: float64(milliCPU)}
		}
		own := toneOf(string(target), slate)
		return share{target, stack(float64(t.MilliCPU), piece(s.MilliCPU, "now", own), piece(s.MovableMilliCPU, "could move", own.striped()),
			piece(s.BlockedMilliCPU, "blocked", slate), piece(s.UnknownMilliCPU, "unknown", rest))}
	}
	return []share{of(savings.Spot, t.Spot), of(savings.ARM64, t.ARM64)}
}

// costs is the money: one figure, what it means, and the amounts behind it.
type costs struct {
	Figure, Meaning string
	Rows            []costRow
}

type costRow struct {
	Label           string
	Bar             bar
	Monthly, Hourly price.Amount
}

// costsOf returns nil if nothing has a price.
func costsOf(t savings.Totals) *costs {
	month, hour := t.Monthly, t.Hourly
	if month == nil {
		return nil
	}
	c, longest := &costs{Figure: money(month.Now), Meaning: "a month, with no baseline to compare"}, max(month.Now, *cmp.Or(month.Baseline, &month.Now))
	add := func(label string, fill tone, monthly, hourly price.Amount) {
		c.Rows = append(c.Rows, costRow{label, stack(float64(longest), part{Tone: fill, size: float64(monthly)}), monthly, hourly})
	}
	if base := month.Baseline; base != nil {
		add("Baseline", slate, *base, *hour.Baseline)
		switch saved := *base - month.Now; {
		case saved >= 0.005:
			c.Figure, c.Meaning = money(saved), fmt.Sprintf("a month (%.0f%%) below the baseline", 100*saved / *base)
		case saved <= -0.005:
			c.Figure, c.Meaning = money(-saved), "a month above the baseline"
		default:
			c.Meaning = "a month, the same as the baseline"
		}
	}
	add("Now", teal, month.Now, hour.Now)
	add("Possible", teal.striped(), month.Possible, hour.Possible)
	return c
}

// blockerList is the largest blockers, and the others, which are folded away.
type blockerList struct {
	Largest, Others []savings.Blocker
	// Hidden counts those that even the others leave out.
	Hidden int
}

func blockersOf(all []savings.Blocker) blockerList {
	largest, listed := min(len(all), 3), min(len(all), 50)
	return blockerList{all[:largest], all[largest:listed], len(all) - listed}
}
