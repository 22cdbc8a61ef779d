package image

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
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
	// Mislabelled is a single manifest that has failed on the platform which it states. It counts as unknown.
	Mislabelled Source = "Mislabelled"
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
	// Evidence is what nodes have shown, which prevails.
	Evidence evidence.Findings

	pullPolicy v1.PullPolicy
	// os is the same for all of a pod's images.
	os             podOS
	start          start
	isolation      platform.Isolation
	stale, missing bool
	// lastResort is true if failures have been left out of Evidence, since nothing else was open.
	lastResort bool
	// versions holds other images of the repository, one of which a node may hold under this name.
	versions []registry.Version
	// listed holds the other digests that nodes listed with its tag when it was looked up.
	listed []string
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
	return i.Platforms.IsWasm() || i.startsModule()
}

// startsModule reports whether the image is a single manifest from which a shim is to start Wasm, whatever
// architecture its builder labelled it with.
func (i Image) startsModule() bool {
	return i.start.mayBeShim && i.Source == FromRegistry && i.Platforms.Direct && i.Platforms.Starts(i.start.command, i.start.args) == platform.Module
}

// Fits reports whether, as far as is known, a node of this kind can pull and use the image.
func (i Image) Fits(node platform.Node) bool {
	if standing := i.On(node).Standing; standing == evidence.Closed || (standing == evidence.Runs && i.Source == Assumed) {
		return standing == evidence.Runs
	}
	if i.Volume {
		return i.Platforms.MountsOn(node)
	}
	if own := i.Platforms.Entries; i.startsModule() && own[0].Platform.OS == node.OS() {
		return true
	}
	return i.Platforms.RunsOn(node.Under(i.isolation))
}

// Images is all the images of one pod.
type Images []Image

// Fit reports whether, as far as is known, the node has the pod's OS and can use every image.
func (all Images) Fit(node platform.Node) bool {
	return all.AdmittedBy(node) && !slices.ContainsFunc(all, func(image Image) bool { return !image.Fits(node) })
}

// Unrunnable returns why the pod could run on no node that has to pull its images, or nil if it could.
func (all Images) Unrunnable() reason.Reason {
	return all.UnrunnableOn(nil)
}

// UnrunnableOn is Unrunnable, but passes over an image of which one of the nodes holds a version that it can run.
func (all Images) UnrunnableOn(nodes []fwk.NodeInfo) reason.Reason {
	for _, image := range all {
		var why reason.Reason
		switch {
		case image.Failure == registry.InvalidName:
			return BadName{image.Name}
		case !image.Platforms.Direct && image.Platforms.IsWasm():
			why = WasmIndex{image.Name}
		case image.Platforms.IsEmpty():
			why = EmptyIndex{image.Name}
		default:
			continue
		}
		verdicts, names := Images{image}.Verdicts(), image.ListedAs()
		if !slices.ContainsFunc(nodes, func(node fwk.NodeInfo) bool { return lists(node, names) && verdicts.For(node) == nil }) {
			return why
		}
	}
	return nil
}

// Facts returns the images without what is only assumed of them.
func (all Images) Facts() Images {
	facts := slices.Clone(all)
	for i := range facts {
		if !facts[i].Known() {
			facts[i].Platforms = platform.Of()
		}
	}
	return facts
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

// Unconfirmed names an image that a new pod may be unable to pull or run, or is empty.
func (all Images) Unconfirmed() string {
	for _, image := range all {
		if image.Failure != "" || image.Missing() {
			return image.Name
		}
	}
	return ""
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
