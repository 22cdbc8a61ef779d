package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// Split is one group's split, as status, plan and explain report it.
type Split struct {
	v1alpha1.GroupStatus `json:",inline"`
	Workload             string `json:"workload"`
	// Policy is empty for a split that an annotation asks for.
	Policy      string `json:"policy,omitempty"`
	TopologyKey string `json:"topologyKey"`
	EvenAcross  string `json:"evenAcross,omitempty"`
	Balanced    bool   `json:"balanced"`
	// Missing holds the listed values that no node has, or on a hub no selected cluster.
	Missing []string `json:"missing,omitempty"`
	// Hint says what the nodes have instead.
	Hint string `json:"hint,omitempty"`

	// NotReady counts the pods that have a node and are not ready. They count for their domains all the same.
	NotReady int `json:"notReady,omitempty"`
	// OldPods holds those that are being replaced by a surge. They still run, and are in no count.
	OldPods []OldPod `json:"oldPods,omitempty"`

	// Change is for a plan within one cluster.
	*Change `json:",inline"`

	// OnHub is true for a split over clusters. DomainOf then holds each one's value, or is nil if that is its name.
	OnHub    bool              `json:"-"`
	DomainOf map[string]string `json:"-"`
}

// OldPod has left its ReplicaSet for a move.
type OldPod struct {
	Name string `json:"name"`
	Node string `json:"node"`
}

// Change is what a plan would do to a group's running pods.
type Change struct {
	// Before counts them by domain, and OutsideBefore those that are in none. Moves is how many would be moved.
	Before        map[string]int `json:"before,omitempty"`
	OutsideBefore int            `json:"outsideBefore,omitempty"`
	Moves         int            `json:"moves"`
}

func (c Change) String() string {
	var counts []string
	for _, domain := range slices.Sorted(maps.Keys(c.Before)) {
		counts = append(counts, fmt.Sprint(domain, " ", c.Before[domain]))
	}
	if c.OutsideBefore > 0 {
		counts = append(counts, fmt.Sprint(elsewhere, " ", c.OutsideBefore))
	}
	return fmt.Sprintf("%s would move; the counts now are %s", phrase.Count(c.Moves, "running pod"), phrase.Some(counts, maxDomains))
}

// ReasonOffTarget is the reason of a split for which the leader gives no better one.
const ReasonOffTarget = "OffTarget"

// SplitOf summarises a group's counts.
func SplitOf(t *spread.Counts) Split {
	s := Split{
		GroupStatus: t.Status(), Workload: t.Workload.String(), Policy: t.Rule.Policy,
		TopologyKey: t.Rule.TopologyKey, EvenAcross: t.Rule.EvenAcross, Balanced: t.OnTarget(), Missing: t.Missing, Hint: t.LabelFault.Hint,
	}
	switch {
	case t.BlamesLabels():
		s.Reason, s.Message, s.Balanced = t.LabelFault.Reason(), t.LabelFault.Message(), false
	case s.Balanced:
		s.Reason = v1alpha1.ReasonOnTarget
	default:
		s.Reason = ReasonOffTarget
	}
	return s
}

const (
	barWidth         = 40
	maxDomains       = 12
	maxDomainsInLine = 4
	// elsewhere stands for all that is of no domain.
	elsewhere = "(elsewhere)"
)

// Title names the split, its rule and its reason.
func (s Split) Title() string {
	title := s.Workload
	if s.Name != s.Workload && !s.Balanced {
		title += " (" + s.Name + ")"
	}
	title += " in " + s.Namespace
	if s.TopologyKey != "" {
		title += ", by " + s.TopologyKey
	}
	if s.EvenAcross != "" {
		title += ", even across " + s.EvenAcross
	}
	if s.Policy != "" {
		title += " (policy " + s.Policy + ")"
	} else if s.TopologyKey != "" {
		title += " (annotation)"
	}
	return title + ": " + s.Reason
}

// Counts puts the domains on one line, as in "a 2/2, b 8/8".
func (s Split) Counts() string {
	var domains []string
	for _, d := range s.Domains {
		domains = append(domains, d.Value+" "+against(d.Actual, d.Target))
	}
	counts := phrase.Some(domains, maxDomainsInLine)
	for _, more := range []struct {
		pods int
		are  string
	}{{int(s.Outside), "elsewhere"}, {int(s.Pending), "pending"}, {s.NotReady, "not ready"}} {
		if more.pods > 0 {
			counts += fmt.Sprintf("; %d %s", more.pods, more.are)
		}
	}
	return strings.TrimPrefix(counts, "; ")
}

// Split draws each domain as a bar: █ for pods within the target, ░ for those it lacks and ▓ for those over it.
// The values of a second key are columns before the bars.
func (p *Printer) Split(s Split) {
	style, zones := Good, gridOf(s.Cells)
	if !s.Balanced || s.NotReady > 0 {
		style = Caution
	}
	p.Linef(style, "%s", s.Title())

	domains := slices.Clone(spread.Worst(s.Domains, maxDomains, spread.Miss))
	if s.Outside > 0 {
		domains = append(domains, v1alpha1.DomainStatus{Value: elsewhere, Actual: s.Outside})
	}
	domains = s.withMembers(domains)
	longest := int32(barWidth)
	for _, d := range domains {
		longest = max(longest, d.Actual, d.Target)
	}
	cells := func(pods int32) int { return int((int64(pods)*barWidth + int64(longest) - 1) / int64(longest)) }
	var rows []Row
	for _, d := range domains {
		actual, target := cells(d.Actual), cells(d.Target)
		bar := strings.Repeat("█", min(actual, target)) + strings.Repeat("░", max(target-actual, 0)) + strings.Repeat("▓", max(actual-target, 0))
		rows = append(rows, zones.row(d.Value, against(d.Actual, d.Target), bar))
	}
	if s.Pending > 0 {
		rows = append(rows, zones.row("(pending)", fmt.Sprint(s.Pending)))
	}
	p.Table("  ", zones.frame(rows)...)
	if s.NotReady > 0 {
		p.Linef(Plain, "  not ready: %s", phrase.Count(s.NotReady, "pod"))
	}
	if len(s.OldPods) > 0 {
		var old []string
		for _, pod := range s.OldPods {
			old = append(old, pod.Name+" on "+pod.Node)
		}
		p.Linef(Plain, "  being replaced, and in no count: %s", phrase.Some(old, maxDomainsInLine))
	}
	if s.Change != nil && s.OutsideBefore+len(s.Before) > 0 {
		p.Linef(Plain, "  %s", s.Change)
	}
	if s.Message != "" {
		p.Linef(Caution, "  %s", s.Message)
	}
	for _, member := range s.Clusters {
		if !strings.Contains(s.Message, "member "+member.Name+" "+member.Message) && member.Message != "" && member.Message != s.Message {
			p.Linef(Caution, "  %s: %s", member.Name, member.Message)
		}
	}
	if len(s.Missing) > 0 && !strings.HasPrefix(s.Message, "no selected cluster has") && s.Reason != v1alpha1.ReasonNoSuchValue {
		holder := "eligible node"
		if s.OnHub {
			holder = "selected cluster"
		}
		p.Linef(Caution, "  no %s has the value %s", holder, phrase.Some(s.Missing, maxDomains))
		if !strings.Contains(s.Message, s.Hint) {
			p.Linef(Caution, "  %s", s.Hint)
		}
	}
	if hidden := len(s.Domains) - maxDomains; hidden > 0 {
		p.Linef(Faint, "  and %d more domains; -o json lists all", hidden)
	}
	if zones.hidden > 0 {
		p.Linef(Faint, "  and %d more values of %s; -o json lists all", zones.hidden, s.EvenAcross)
	}
}

// withMembers puts each cluster's row under that of its domain. Those whose domain is unknown come last.
func (s Split) withMembers(domains []v1alpha1.DomainStatus) []v1alpha1.DomainStatus {
	under := map[string][]v1alpha1.DomainStatus{}
	for _, member := range s.Clusters {
		row := v1alpha1.DomainStatus{Value: "  " + member.Name, Actual: member.Actual, Target: member.Target}
		value, known := s.DomainOf[member.Name]
		if s.DomainOf == nil {
			value, known = member.Name, true
		}
		switch {
		case !known:
			value, row.Value = "", "cluster "+member.Name
		case !slices.ContainsFunc(s.Domains, func(d v1alpha1.DomainStatus) bool { return d.Value == value }):
			value = elsewhere
		case s.DomainOf == nil:
			continue
		}
		under[value] = append(under[value], row)
	}
	var rows []v1alpha1.DomainStatus
	for _, d := range domains {
		rows = append(append(rows, d), under[d.Value]...)
		delete(under, d.Value)
	}
	return append(rows, under[""]...)
}
