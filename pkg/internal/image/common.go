package image

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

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
		for _, node := range image.Platforms.PlausibleNodes() {
			own := node.Platform()
			if p := (platform.Platform{OS: own.OS, Arch: own.Arch}); all.Fit(node) && !slices.Contains(common, p) {
				common = append(common, p)
			}
		}
	}
	slices.SortFunc(common, func(a, b platform.Platform) int { return strings.Compare(a.String(), b.String()) })
	return common, true
}

// Constraint returns a test for the nodes that the webhook's affinity would leave open.
func (all Images) Constraint() func(*v1.Node) bool {
	common, _ := all.Common()
	return func(node *v1.Node) bool {
		return len(common) == 0 || slices.ContainsFunc(common, func(p platform.Platform) bool {
			return p.OS == node.Labels[v1.LabelOSStable] && (p.Arch == "" || p.Arch == node.Labels[v1.LabelArchStable])
		})
	}
}

// restricting returns the images that name an OS and an architecture that a node must have.
func (all Images) restricting() Images {
	return slices.DeleteFunc(slices.Clone(all), func(image Image) bool {
		anywhere := func(p platform.Platform) bool {
			return p.OS == "" || p.Arch == ""
		}
		return (image.Platforms.Direct && (image.Volume || image.IsWasm())) || slices.ContainsFunc(image.Platforms.Platforms(), anywhere)
	})
}
