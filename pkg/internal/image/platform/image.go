package platform

import (
	"fmt"
	"slices"
	"strings"
)

// Image is what an image is built for. The zero Image is an index with no entries, which runs nowhere.
type Image struct {
	// Direct is true when no runtime has a choice to make: for a single manifest, and for platforms
	// that the configuration states. A node then needs only to execute one of the entries.
	Direct  bool
	Entries []Entry
	// Fallback is the first entry that states no platform, in an index where another does. Only CRI-O picks it.
	Fallback *Entry
	// Entrypoint and Cmd are what a single manifest's config starts.
	Entrypoint, Cmd Program
}

// Entry is one choice in an index.
type Entry struct {
	Platform Platform
	// Nested is set if the entry is itself an index.
	Nested *Image
	// Unstated is true if the index gives the entry no platform. Platform is then that of its config.
	Unstated bool
	// Digest names the entry's manifest, if that did not have to be read.
	Digest string
	// Missing is true if the registry lacks the entry's manifest.
	Missing bool
}

// Of returns an image that runs wherever one of the platforms can be executed, or anywhere if there are none.
func Of(platforms ...Platform) Image {
	if len(platforms) == 0 {
		platforms = []Platform{{}}
	}
	image := Image{Direct: true}
	for _, p := range platforms {
		image.Entries = append(image.Entries, Entry{Platform: p})
	}
	return image
}

// RunsOn reports whether a container of this image starts on the node, given a shim if it is Wasm.
func (i Image) RunsOn(node Node) bool {
	if node.os == "" || node.arch == "" {
		return true
	}
	if i.Direct {
		return i.IsWasm() || slices.ContainsFunc(i.Entries, func(e Entry) bool { return !e.Platform.IsWasm() && node.executes(e.Platform) })
	}
	picked := i.Pick(node)
	return picked != nil && !picked.Missing && node.executes(picked.Platform)
}

// MountsOn reports whether the node can pull the image for a volume, in which nothing is executed.
func (i Image) MountsOn(node Node) bool {
	if i.Direct || node.os == "" || node.arch == "" {
		return true
	}
	picked := i.Pick(node)
	return picked != nil && !picked.Missing
}

// Pick returns the entry of an index that the node's runtime pulls, or nil. A runtime commits to the best
// entry of each index: it does not come back if that is missing, or is an index with nothing for it.
func (i Image) Pick(node Node) *Entry {
	best := i.best(node)
	if best != nil && best.Nested != nil {
		return best.Nested.Pick(node)
	}
	return best
}

func (i Image) best(node Node) *Entry {
	selector := node.selector()
	var best *Entry
	for k := range i.Entries {
		entry := &i.Entries[k]
		if entry.Unstated { // It is its index's only one.
			if entry.Nested != nil || entry.Missing || node.acceptsConfig(entry.Platform) {
				return entry
			}
			return nil
		}
		if offer := node.complete(entry.Platform); selector.Match(offer) && (best == nil || selector.Less(offer, node.complete(best.Platform))) {
			best = entry
		}
	}
	if best == nil && node.runtimeName() == crio {
		return i.Fallback
	}
	return best
}

// WithMissing returns a copy of an index in which the entries with a Digest are missing, or not, as the test says.
func (i Image) WithMissing(missing func(digest string) bool) Image {
	i.Entries = slices.Clone(i.Entries)
	for k := range i.Entries {
		if entry := &i.Entries[k]; entry.Nested != nil {
			entry.Nested = new(entry.Nested.WithMissing(missing))
		} else if entry.Digest != "" {
			entry.Missing = missing(entry.Digest)
		}
	}
	return i
}

// Missing returns the platforms of the entries whose manifest the registry lacks.
func (i Image) Missing() []Platform {
	var missing []Platform
	for _, entry := range i.Entries {
		if entry.Nested != nil {
			missing = append(missing, entry.Nested.Missing()...)
		} else if entry.Missing {
			missing = append(missing, entry.Platform)
		}
	}
	return missing
}

// IsEmpty reports whether the image is an index from which no runtime can pick anything.
func (i Image) IsEmpty() bool {
	return i.Fallback == nil && !slices.ContainsFunc(i.Entries, func(e Entry) bool { return e.Nested == nil || !e.Nested.IsEmpty() })
}

// Platforms lists the image's platforms in the order of its index, each once.
func (i Image) Platforms() []Platform {
	var all []Platform
	seen := make(map[Platform]bool, len(i.Entries))
	for _, entry := range i.Entries {
		leaves := []Platform{entry.Platform}
		if entry.Nested != nil {
			leaves = entry.Nested.Platforms()
		}
		for _, p := range leaves {
			if !seen[p] {
				all, seen[p] = append(all, p), true
			}
		}
	}
	return all
}

// IsWasm reports whether the image is Wasm and nothing else.
func (i Image) IsWasm() bool {
	return len(i.Entries) > 0 && !slices.ContainsFunc(i.Entries, func(e Entry) bool {
		if e.Nested != nil {
			return !e.Nested.IsWasm()
		}
		return !e.Platform.IsWasm()
	})
}

// String lists the image's platforms for a message, which a long index must not flood.
func (i Image) String() string {
	const most = 8
	all := i.Platforms()
	if len(all) == 0 {
		return "no platform"
	}
	var names []string
	for _, p := range all[:min(len(all), most)] {
		names = append(names, p.String())
	}
	if len(all) > most {
		names = append(names, fmt.Sprintf("%d more", len(all)-most))
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return names[0]
}

// PlausibleNodes returns a node for each platform that might run the image, whether or not a cluster has one.
func (i Image) PlausibleNodes() []Node {
	var nodes []Node
	for _, p := range i.Platforms() {
		if p.OS == "" || p.Arch == "" || p.IsWasm() {
			continue
		}
		nodes = append(nodes, NodeFor(p))
		if p.Arch == i386 {
			nodes = append(nodes, NodeFor(Platform{OS: p.OS, Arch: amd64, OSVersion: p.OSVersion}))
		}
	}
	return nodes
}
