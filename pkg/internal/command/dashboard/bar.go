package dashboard

import (
	"math"
	"slices"
	"strconv"

	"github.com/berth-scheduler/berth/pkg/apis"
)

// tone is a class of the style sheet that fills a shape. Whatever has one also has a label.
type tone string

const (
	teal   tone = "teal"
	violet tone = "violet"
	slate  tone = "slate"
	sand   tone = "sand"
	amber  tone = "amber"
	green  tone = "green"
	red    tone = "red"
	rest   tone = "rest"
	hollow tone = "lacking"
)

func (t tone) striped() tone { return t + "-stripes" }

// toneOf keeps a capacity type or a platform the same all over the page.
func toneOf(value string, otherwise tone) tone {
	switch value {
	case apis.CapacitySpot:
		return teal
	case "arm64", "linux/arm64":
		return violet
	case apis.CapacityOnDemand, "amd64", "linux/amd64":
		return slate
	}
	return otherwise
}

// part is a stretch of a bar, and its entry in the legend.
type part struct {
	Label, Amount string
	Tone          tone
	X, Width      string

	size float64
}

type bar []part

// stack lays the parts that have a size side by side, on a bar that is as long as the whole.
func stack(whole float64, parts ...part) bar {
	parts = slices.DeleteFunc(parts, func(p part) bool { return p.size <= 0 })
	x := 0.0
	for i := range parts {
		parts[i].X, parts[i].Width = length(x, whole), length(parts[i].size, whole)
		x += parts[i].size
	}
	return parts
}

// counted is a part whose legend gives its size.
func counted(n int, label string, t tone) part {
	return part{Label: label, Amount: number(n), Tone: t, size: float64(n)}
}

// length returns a share of an SVG's width.
func length(size, whole float64) string {
	if whole <= 0 {
		return "0%"
	}
	return strconv.FormatFloat(math.Round(1e4*min(size/whole, 1))/100, 'f', -1, 64) + "%"
}
