package image

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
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
	// os is the same for all of a pod's images.
	os             podOS
	stale, missing bool
}

// Known reports whether the image's platforms are a fact.
func (i Image) Known() bool {
	return i.Source == FromRegistry || i.Source == FromOverride
}

// Missing reports whether the registry's last word on the image was that it does not have it. The last good
// answer may still stand, for the nodes that hold the image, but no other node can pull it.
func (i Image) Missing() bool {
	return i.missing
}

// IsWasm reports whether what the container starts is Wasm.
func (i Image) IsWasm() bool {
	return i.Platforms.IsWasm()
}

// Fits reports whether, as far as is known, the node can use the image.
func (i Image) Fits(node platform.Node) bool {
	if i.Volume {
		return i.Platforms.MountsOn(node)
	}
	return i.Platforms.RunsOn(node)
}

// Images is all the images of one pod.
type Images []Image

// Fit reports whether, as far as is known, the node has the pod's OS and can use every image.
func (all Images) Fit(node platform.Node) bool {
	return all.AdmittedBy(node) && !slices.ContainsFunc(all, func(image Image) bool { return !image.Fits(node) })
}

// maxRefusals keeps a pod of very many images from making a message of as many.
const maxRefusals = 8

// Refusals returns a reason for each image that does not fit, or the one that the node has another OS than the pod.
func (all Images) Refusals(node platform.Node) []reason.Reason {
	if !all.AdmittedBy(node) {
		return []reason.Reason{WrongOS{node, all.podOS()}}
	}
	var reasons []reason.Reason
	for _, image := range all {
		if image.Fits(node) {
			continue
		}
		refusal := Mismatch{image, node}
		if !slices.ContainsFunc(reasons, func(r reason.Reason) bool { return r.Words() == refusal.Words() }) {
			reasons = append(reasons, refusal)
		}
		if len(reasons) == maxRefusals {
			break
		}
	}
	return reasons
}

// Unrunnable returns why no node of any kind could run the pod, or nil if one could.
func (all Images) Unrunnable() reason.Reason {
	for _, image := range all {
		switch {
		case image.Failure == registry.InvalidName:
			return BadName{image.Name}
		case !image.Platforms.Direct && image.Platforms.IsWasm():
			return WasmIndex{image.Name}
		case len(image.Platforms.Entries) == 0:
			return EmptyIndex{image.Name}
		}
	}
	return nil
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
	return slices.ContainsFunc(all, func(image Image) bool { return !image.Volume && image.Known() && image.IsWasm() })
}

// Summary says what each image that restricts the pod is built for.
func (all Images) Summary() string {
	var parts []string
	for _, image := range all.restricting() {
		parts = append(parts, image.BuiltFor())
	}
	return strings.Join(parts, "; ")
}
