package dashboard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	nodeutil "k8s.io/component-helpers/node/util"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/command/savings"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/nodelabel"
)

// Up to so many nodes, a tile has room for its name, and then is still easy to point at.
const (
	maxLargeTiles  = 48
	maxMediumTiles = 900
)

// nodeMap is every node, by capacity type, then zone, then platform.
type nodeMap struct {
	nodeGroup
	// Size is the tiles': large, medium or small.
	Size string
}

// nodeGroup is the nodes that have a label's value. Those of the last level have no groups.
type nodeGroup struct {
	Name           string
	Groups         []nodeGroup
	Tiles          []tile
	Down, Cordoned int
	usage
}

type tile struct {
	Name string
	// State is empty, down or cordoned.
	State string
	usage

	place [3]string
	pods  int
}

// usage is what pods request of what nodes can give.
type usage struct {
	cpu, ofCPU, memory, ofMemory int64
}

// fullest returns whichever of CPU and memory is nearer to running out.
func (u usage) fullest() (requested, of int64) {
	if float64(u.memory)*float64(u.ofCPU) > float64(u.cpu)*float64(u.ofMemory) {
		return u.memory, u.ofMemory
	}
	return u.cpu, u.ofCPU
}

// Full is that as a percentage.
func (u usage) Full() string { return savings.Percent(u.fullest()) }

// Width is that as a share of a bar.
func (u usage) Width() string {
	requested, of := u.fullest()
	return length(float64(requested), float64(of))
}

// Tenths is that for a small tile, which looks empty only if it is.
func (u usage) Tenths() int {
	requested, of := u.fullest()
	if requested <= 0 || of <= 0 {
		return 0
	}
	return int(min(max(10*float64(requested)/float64(of)+0.5, 1), 10))
}

// Tone is that of a capacity type.
func (g nodeGroup) Tone() tone { return toneOf(g.Name, sand) }

// Title says all that is known of a node.
func (t tile) Title() string {
	state := map[string]string{"down": "not ready, ", "cordoned": "cordoned, "}[t.State]
	return fmt.Sprintf("%s: %s%s of %s CPU and %s of memory requested by %s", t.Name, state,
		savings.Percent(t.cpu, t.ofCPU), cores(t.ofCPU), savings.Percent(t.memory, t.ofMemory), count(t.pods, "pod"))
}

func mapNodes(nodes []fwk.NodeInfo) nodeMap {
	tiles := make([]tile, len(nodes))
	for i, info := range nodes {
		node, requested, room := info.Node(), info.GetRequested(), info.GetAllocatable()
		tiles[i] = tile{
			Name: node.Name, usage: usage{requested.GetMilliCPU(), room.GetMilliCPU(), requested.GetMemory(), room.GetMemory()}, pods: len(info.GetPods()),
			place: [3]string{nodelabel.Set(node.Labels).Get(apis.LabelCapacityType), cmp.Or(node.Labels[v1.LabelTopologyZone], "no zone"), platform.NodeOf(node).Platform().String()},
		}
		if _, ready := nodeutil.GetNodeCondition(&node.Status, v1.NodeReady); ready != nil && ready.Status != v1.ConditionTrue {
			tiles[i].State = "down"
		} else if node.Spec.Unschedulable {
			tiles[i].State = "cordoned"
		}
	}
	slices.SortFunc(tiles, func(a, b tile) int { return cmp.Or(cmp.Compare(b.Tenths(), a.Tenths()), cmp.Compare(a.Name, b.Name)) })
	m := nodeMap{groupTiles("", tiles, 0), "small"}
	if len(tiles) <= maxLargeTiles {
		m.Size = "large"
	} else if len(tiles) <= maxMediumTiles {
		m.Size = "medium"
	}
	return m
}

func groupTiles(name string, tiles []tile, level int) nodeGroup {
	g, below := nodeGroup{Name: name, Tiles: tiles}, map[string][]tile{}
	for _, t := range tiles {
		g.usage = usage{g.cpu + t.cpu, g.ofCPU + t.ofCPU, g.memory + t.memory, g.ofMemory + t.ofMemory}
		switch t.State {
		case "down":
			g.Down++
		case "cordoned":
			g.Cordoned++
		}
		if level < len(t.place) {
			below[t.place[level]] = append(below[t.place[level]], t)
		}
	}
	for _, value := range slices.Sorted(maps.Keys(below)) {
		g.Groups = append(g.Groups, groupTiles(value, below[value], level+1))
	}
	return g
}
