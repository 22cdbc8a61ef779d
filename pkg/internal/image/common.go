package image

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
)

// Common returns each OS and architecture on which the pod could run, whether or not a cluster has such
// a node. It returns false if the pod could run anywhere. If the pod asks for an OS and no image restricts
// it further, the one platform has that OS and an empty architecture.
func (all Images) Common() ([]platform.Platform, bool) {
	restricting := all.restricting()
	if len(restricting) == 0 {
		os, asked := all.OS()
		if os == "" {
			return nil, asked
		}
		return []platform.Platform{{OS: os}}, true
	}
	var common []platform.Platform
	for _, image := range restricting {
		for _, node := range image.plausibleNodes() {
			own := node.Platform()
			if p := (platform.Platform{OS: own.OS, Arch: own.Arch}); all.Fit(node) && !slices.Contains(common, p) && canBeLabelled(p) {
				common = append(common, p)
			}
		}
	}
	slices.SortFunc(common, func(a, b platform.Platform) int { return strings.Compare(a.String(), b.String()) })
	return common, true
}

// FitAnyCPU reports whether no image names an architecture that a node must have, as Wasm does not.
func (all Images) FitAnyCPU() bool {
	return !slices.ContainsFunc(all, func(image Image) bool {
		unstated := slices.ContainsFunc(image.Platforms.Entries, func(e platform.Entry) bool { return e.Platform.Arch == "" })
		return !image.Platforms.Direct || (!image.Volume && !image.IsWasm() && !unstated)
	})
}

// canBeLabelled reports whether a node could have the platform. Registries choose these strings.
func canBeLabelled(p platform.Platform) bool {
	return len(validation.IsValidLabelValue(p.OS))+len(validation.IsValidLabelValue(p.Arch)) == 0
}

// Systems returns each OS that the pod asks for. A node must have them all, so with two the pod fits nowhere.
func (all Images) Systems() []string {
	var systems []string
	os := all.podOS()
	if os.field != "" {
		systems = append(systems, os.field)
	}
	if os.labelled {
		systems = append(systems, os.label)
	}
	return slices.Compact(systems)
}

// IsOddlyLabelled reports whether a node lacks its OS or its architecture, as some virtual nodes do, or spells one
// unlike a kubelet, as in Linux or aarch64.
func IsOddlyLabelled(node *v1.Node) bool {
	kind := platform.NodeOf(node)
	os, arch := node.Labels[v1.LabelOSStable], node.Labels[v1.LabelArchStable]
	return os == "" || arch == "" || os != kind.OS() || arch != kind.Arch()
}

// IsException reports whether a node may run more than its labels for OS and architecture say.
func IsException(node *v1.Node) bool {
	return IsOddlyLabelled(node) || node.Annotations[apis.AnnotationExtraPlatforms] != ""
}

// Fitting returns Fit as a test for many nodes, which judges each kind of node once.
func (all Images) Fitting() func(*v1.Node) bool {
	fits := map[platform.Node]bool{}
	return func(node *v1.Node) bool {
		kind := platform.NodeOf(node)
		if _, ok := fits[kind]; !ok {
			fits[kind] = all.Fit(kind)
		}
		return fits[kind]
	}
}

// Constraint returns a test for the nodes that the webhook's affinity would leave open.
func (all Images) Constraint() func(*v1.Node) bool {
	common, _ := all.Common()
	systems, fits := all.Systems(), all.Fitting()
	return func(node *v1.Node) bool {
		own := platform.Platform{OS: node.Labels[v1.LabelOSStable], Arch: node.Labels[v1.LabelArchStable]}
		switch {
		case IsException(node) && fits(node):
			return true
		case len(common) > 0 && common[0].Arch != "":
			return slices.Contains(common, own)
		}
		return !slices.ContainsFunc(systems, func(os string) bool { return os != own.OS })
	}
}

// restricting returns the images that name an OS and an architecture that a node must have.
func (all Images) restricting() Images {
	return slices.DeleteFunc(slices.Clone(all), func(image Image) bool {
		anywhere := func(p platform.Platform) bool {
			return p.OS == "" || p.Arch == ""
		}
		if image.Evidence.Has(evidence.Closed) {
			return false
		}
		return (image.Platforms.Direct && (image.Volume || image.IsWasm())) || slices.ContainsFunc(image.Platforms.Platforms(), anywhere)
	})
}
