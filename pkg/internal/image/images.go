package image

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
)

// Source is where the knowledge of an image's platforms came from.
type Source string

// The sources. Their values appear in JSON output.
const (
	FromRegistry Source = "Registry"
	FromOverride Source = "Override"
	// Assumed is a failed look-up under assumePlatforms.
	Assumed Source = "Assumed"
	// Unknown is any other failed look-up.
	Unknown Source = "Unknown"
	// Preloaded is an image with the pull policy Never.
	Preloaded Source = "Preloaded"
	// Skipped is an image that the pod's annotation exempts.
	Skipped Source = "Skipped"
)

// Image is one of a pod's images and what is known of it.
type Image struct {
	Name string
	// Volume is true if the image is only mounted.
	Volume bool
	Source Source
	// Platforms runs anywhere if nothing is known.
	Platforms platform.Image
	Digest    string
	Failure   registry.Failure

	pullPolicy v1.PullPolicy
	stale      bool
}

// Known reports whether the image's platforms are a fact.
func (i Image) Known() bool {
	return i.Source == FromRegistry || i.Source == FromOverride
}

// Fits reports whether, as far as is known, the node can use the image.
func (i Image) Fits(node platform.Node) bool {
	if i.Volume {
		return i.Platforms.MountsOn(node)
	}
	return i.Platforms.RunsOn(node)
}

// WhyUnknown says why a look-up failed.
func (i Image) WhyUnknown() string {
	return fmt.Sprintf("the platforms of image %s are unknown: %v", i.quoted(), i.Failure)
}

func (i Image) quoted() string {
	return fmt.Sprintf("%.200q", i.Name)
}

// BuiltFor completes a sentence about an image that does not fit.
func (i Image) BuiltFor() string {
	if i.Source == Assumed {
		return fmt.Sprintf("image %s is unknown (%s) and assumed to be only for %s", i.quoted(), string(i.Failure), i.Platforms)
	}
	return fmt.Sprintf("image %s is built only for %s", i.quoted(), i.Platforms)
}

// Images is all the images of one pod.
type Images []Image

// Fit reports whether, as far as is known, the node can use every image.
func (all Images) Fit(node platform.Node) bool {
	return !slices.ContainsFunc(all, func(image Image) bool { return !image.Fits(node) })
}

// maxRefusals keeps a pod of very many images from making a message of as many.
const maxRefusals = 8

// Refusals returns a reason for each image that does not fit, worded to follow a count of nodes.
func (all Images) Refusals(node platform.Node) []string {
	var reasons []string
	for _, image := range all {
		if image.Fits(node) {
			continue
		}
		reason := fmt.Sprintf("node(s) are %s, but %s (%s)", node, image.BuiltFor(), image.cure(node))
		if !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
		if len(reasons) == maxRefusals {
			break
		}
	}
	return reasons
}

func (i Image) cure(node platform.Node) string {
	own := node.Platform()
	switch {
	case i.Source == Assumed:
		return "let Berth read it or add an override"
	case !i.Platforms.Direct && platform.Of(i.Platforms.Platforms()...).RunsOn(node) && !slices.ContainsFunc(i.Platforms.Platforms(), platform.Platform.IsWasm):
		return fmt.Sprintf("their runtime picks none of those from an index: add %s to it", own)
	}
	return fmt.Sprintf("build it for %s too, or add a node that it fits", own)
}

// Unrunnable returns why no node of any kind could run the pod, or "" if one could.
func (all Images) Unrunnable() string {
	for _, image := range all {
		switch {
		case image.Failure == registry.InvalidName:
			return fmt.Sprintf("image %s cannot be pulled: %v", image.quoted(), image.Failure)
		case !image.Platforms.Direct && image.Platforms.IsWasm():
			return fmt.Sprintf("image %s is an index that holds only Wasm, from which containerd selects nothing "+
				"(publish a single manifest with --provenance=false, or name the Wasm manifest by its digest)", image.quoted())
		case len(image.Platforms.Entries) == 0:
			return fmt.Sprintf("image %s is an index with no platform in it (push it again)", image.quoted())
		}
	}
	return ""
}

// Failed returns the images whose look-up failed.
func (all Images) Failed() Images {
	var failed Images
	for _, image := range all {
		if image.Failure != "" {
			failed = append(failed, image)
		}
	}
	return failed
}

// Known reports whether every image's platforms are a fact.
func (all Images) Known() bool {
	return !slices.ContainsFunc(all, func(image Image) bool { return !image.Known() })
}

// HasWasm reports whether a container's image is Wasm.
func (all Images) HasWasm() bool {
	return slices.ContainsFunc(all, func(image Image) bool { return !image.Volume && image.Known() && image.Platforms.IsWasm() })
}

// Common returns each OS and architecture on which all the images could run, whether or not a cluster
// has such a node. It returns false if they could run anywhere.
func (all Images) Common() ([]platform.Platform, bool) {
	var common []platform.Platform
	restricted := false
	for _, image := range all.restricting() {
		restricted = true
		for _, node := range image.Platforms.PlausibleNodes() {
			own := node.Platform()
			if p := (platform.Platform{OS: own.OS, Arch: own.Arch}); all.Fit(node) && !slices.Contains(common, p) {
				common = append(common, p)
			}
		}
	}
	slices.SortFunc(common, func(a, b platform.Platform) int { return strings.Compare(a.String(), b.String()) })
	return common, restricted
}

// Constraint returns a test for the nodes that the webhook's affinity would leave open.
func (all Images) Constraint() func(*v1.Node) bool {
	common, _ := all.Common()
	return func(node *v1.Node) bool {
		return len(common) == 0 || slices.Contains(common, platform.Platform{OS: node.Labels[v1.LabelOSStable], Arch: node.Labels[v1.LabelArchStable]})
	}
}

// restricting returns the images that name an OS and an architecture that a node must have.
func (all Images) restricting() Images {
	return slices.DeleteFunc(slices.Clone(all), func(image Image) bool {
		anywhere := func(p platform.Platform) bool {
			return p.OS == "" || p.Arch == ""
		}
		return (image.Platforms.Direct && (image.Volume || image.Platforms.IsWasm())) || slices.ContainsFunc(image.Platforms.Platforms(), anywhere)
	})
}

// Summary says what each image that restricts the pod is built for.
func (all Images) Summary() string {
	var parts []string
	for _, image := range all.restricting() {
		parts = append(parts, image.BuiltFor())
	}
	return strings.Join(parts, "; ")
}
