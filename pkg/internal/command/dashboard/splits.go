package dashboard

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/command/status"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

const (
	// maxDomains is for the overview. A workload's page has all.
	maxDomains = 6
	// maxPips is the longest bar in which each pod is marked.
	maxPips = 30
	// pipGap is the share of a pod's width that is left empty. The style sheet has it too.
	pipGap = 0.16
)

// splitRow is a split, ready to draw.
type splitRow struct {
	render.Split
	State badge
	Bars  []domainBar
	// Remark holds the cause, and whatever the bars do not show.
	Remark string
}

// domainBar is solid for the pods within the target, hollow for those it lacks, and striped for those over it.
type domainBar struct {
	v1alpha1.DomainStatus
	Bar, Lacking bar
	// Pips is how many pods the whole width stands for, or 0 if they are too many to mark.
	Pips int32
}

func splitOf(s render.Split, allDomains bool) splitRow {
	row, domains := splitRow{Split: s, State: stateOf(s)}, s.Domains
	if !allDomains {
		domains = spread.Worst(domains, maxDomains, spread.Miss)
	}
	var remarks []string
	remark := func(applies bool, text string) {
		if applies {
			remarks = append(remarks, text)
		}
	}
	remark(s.Message != "", s.Message)
	eligible, place := "eligible node", "node"
	if s.OnHub {
		eligible, place = "selected cluster", "member"
	}
	remark(len(s.Missing) > 0 && s.Reason != v1alpha1.ReasonNoSuchValue, "no "+eligible+" has the value "+phrase.Some(s.Missing, maxDomains))
	remark(s.Pending > 0, count(int(s.Pending), "pod")+" with no "+place)
	var members []string
	for _, c := range s.Clusters {
		members = append(members, fmt.Sprintf("%s %d of %d", c.Name, c.Actual, c.Target))
	}
	remark(s.DomainOf != nil && len(members) > 0, "members: "+phrase.Some(members, maxDomains))
	remark(s.NotReady > 0, count(s.NotReady, "pod")+" not ready")
	for _, old := range s.OldPods {
		remark(true, old.Name+" is being replaced, and is in no count")
	}
	remark(len(domains) < len(s.Domains), count(len(s.Domains)-len(domains), "more domain"))
	row.Remark = strings.Join(remarks, " · ")

	if s.Outside > 0 {
		domains = append(slices.Clip(domains), v1alpha1.DomainStatus{Value: "(elsewhere)", Actual: s.Outside})
	}
	var longest int32
	for _, d := range domains {
		longest = max(longest, d.Actual, d.Target)
	}
	for _, d := range domains {
		row.Bars = append(row.Bars, domainBarOf(d, longest))
	}
	return row
}

func domainBarOf(d v1alpha1.DomainStatus, longest int32) domainBar {
	b, gap, stride := domainBar{DomainStatus: d}, 0.0, d.Target-d.Actual
	if longest <= maxPips {
		b.Pips, gap, stride = longest, pipGap, 1
	}
	add := func(to *bar, fill tone, from, until int32) {
		if from < until {
			*to = append(*to, part{Tone: fill, X: length(float64(from), float64(longest)), Width: length(float64(until-from)-gap, float64(longest))})
		}
	}
	add(&b.Bar, toneOf(d.Value, slate), 0, min(d.Actual, d.Target))
	add(&b.Bar, amber.striped(), d.Target, d.Actual)
	for pod := d.Actual; pod < d.Target; pod += stride {
		add(&b.Lacking, hollow, pod, pod+stride)
	}
	return b
}

func stateOf(s render.Split) badge {
	text := inWords(s.Reason)
	switch {
	case s.Balanced && s.NotReady+int(s.Pending) > 0:
		return badge{"check", "soft", text}
	case s.Balanced:
		return good(text)
	case s.Reason == status.ReasonUnknown:
		return doubt(text)
	case s.Reason == v1alpha1.ReasonRebalancing:
		return busy(text)
	}
	return caution(text)
}

// inWords turns NoRoom into "No room".
func inWords(name string) string {
	var words strings.Builder
	for i, r := range name {
		if i > 0 && unicode.IsUpper(r) {
			words.WriteByte(' ')
			r = unicode.ToLower(r)
		}
		words.WriteRune(r)
	}
	return words.String()
}

// grid is the cells of a split with two keys. A zone that a domain does not have is nil.
type grid struct {
	Zones []string
	Rows  map[string][]*v1alpha1.CellStatus
}

// Grid has no zones for a split with one key.
func (s splitRow) Grid() grid {
	zones := sets.New[string]()
	for _, cell := range s.Cells {
		zones.Insert(cell.Value)
	}
	g := grid{sets.List(zones), map[string][]*v1alpha1.CellStatus{}}
	for _, cell := range s.Cells {
		if g.Rows[cell.Domain] == nil {
			g.Rows[cell.Domain] = make([]*v1alpha1.CellStatus, len(g.Zones))
		}
		g.Rows[cell.Domain][slices.Index(g.Zones, cell.Value)] = &cell
	}
	return g
}

// SplitNamespaces returns the choices of the filter.
func (r *report) SplitNamespaces() []string {
	names := sets.New[string]()
	for _, split := range r.Status.Splits {
		names.Insert(split.Namespace)
	}
	return sets.List(names)
}
