package image

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
)

// HeldBy reports whether the node lists the image in status.images. A kubelet lists only its largest
// images, 50 by default, so false does not prove that the node lacks it.
func (i Image) HeldBy(node *v1.Node) bool {
	return listing(node, i.ListedAs()) != nil
}

// ListedAs returns the names by which a node may list the image.
func (i Image) ListedAs() []string {
	ref, err := registry.ParseReference(i.Name)
	if err != nil {
		return []string{i.Name}
	}
	return ref.ListedAs()
}

// listing returns all the names of the node's image that has one of these.
func listing(node *v1.Node, names []string) []string {
	for i := range node.Status.Images {
		listed := node.Status.Images[i].Names
		if slices.ContainsFunc(listed, func(name string) bool { return slices.Contains(names, name) }) {
			return listed
		}
	}
	return nil
}

func lists(node fwk.NodeInfo, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return node.GetImageStates()[name] != nil })
}

// HeldDifferently reports whether a change in a node's list of images can change its verdict.
func (all Images) HeldDifferently(before, after *v1.Node) bool {
	return slices.ContainsFunc(all, func(image Image) bool {
		if !image.usesNodesCopy() {
			return false
		}
		names := image.ListedAs()
		return !slices.Equal(listing(before, names), listing(after, names))
	})
}

// usesNodesCopy reports whether a node that holds the image is judged by that copy. An override is the
// operator's word on every copy.
func (i Image) usesNodesCopy() bool {
	return i.pullPolicy == v1.PullIfNotPresent && (i.Source == FromRegistry || i.Source == Assumed)
}

// unfitVersions returns, by digest, the known images of the repository that a node could hold and not run.
func (i Image) unfitVersions(node platform.Node) map[string]reason.Reason {
	var unfit map[string]reason.Reason
	consider := func(version registry.Version) {
		held := i
		// A node that holds an index needs nothing more from the registry.
		if held.Platforms = version.Image; held.Fits(node) || (!version.Image.Direct && held.lacksChildFor(node)) {
			return
		}
		if unfit == nil {
			unfit = map[string]reason.Reason{}
		}
		unfit[version.Digest] = UnfitCopy{i.Name, version.Image}
	}
	consider(registry.Version{Digest: i.Digest, Image: i.Platforms})
	for _, version := range i.versions {
		if version.Digest != i.Digest {
			consider(version)
		}
	}
	return unfit
}

func (i Image) lacksChildFor(node platform.Node) bool {
	picked := i.Platforms.Pick(node)
	return picked != nil && picked.Missing
}

// cachedImage is one of a pod's images, as nodes of one kind may hold it.
type cachedImage struct {
	index int
	names []string
	unfit map[string]reason.Reason
}

// judge returns why the node's copy will not do, or nil, and whether it has one.
func (c cachedImage) judge(node *v1.Node) (reason.Reason, bool) {
	listed := listing(node, c.names)
	for _, name := range listed {
		if _, digest, ok := strings.Cut(name, "@"); ok && c.unfit[digest] != nil {
			return c.unfit[digest], true
		}
	}
	return nil, listed != nil
}

// NeverPulled reports whether a node must hold the image already.
func (i Image) NeverPulled() bool {
	return i.pullPolicy == v1.PullNever
}

// PullInDoubt reports whether a node may have to pull the image from a registry that did not answer when it was last asked.
func (i Image) PullInDoubt(node *v1.Node) bool {
	down := i.stale || slices.Contains([]registry.Failure{registry.Unreachable, registry.Timeout, registry.ServerError, registry.RateLimited}, i.Failure)
	return down && !i.NeverPulled() && (i.pullPolicy == v1.PullAlways || !i.HeldBy(node))
}
