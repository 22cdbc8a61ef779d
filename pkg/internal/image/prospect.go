package image

import (
	"slices"

	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
)

// Lacking returns the images that are known not to run on a kind of node, each once. What is only assumed does not count.
func (all Images) Lacking(node platform.Node) Images {
	var lacking Images
	for i, fact := range all.Facts() {
		if !fact.Fits(node) && !slices.ContainsFunc(lacking, func(image Image) bool { return image.Name == fact.Name }) {
			lacking = append(lacking, all[i])
		}
	}
	return lacking
}

// KnownToRun reports whether a registry or a node has shown that the images run on a kind of node.
// One that the pod exempts from the checks is taken to.
func (all Images) KnownToRun(node platform.Node) bool {
	return len(all) > 0 && all.Fit(node) && len(all.Unproven(node)) == 0
}

// Unproven returns the images of which neither a registry nor a node has told whether they run on a kind of node.
func (all Images) Unproven(node platform.Node) Images {
	return slices.DeleteFunc(slices.Clone(all), func(image Image) bool { return image.Known() || image.Source == Skipped || image.Proven(node) })
}
