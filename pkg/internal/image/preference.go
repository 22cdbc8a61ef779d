package image

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
)

func preferencesOf(args *config.ImagePlatformArgs) (platform.Preferences, error) {
	var preferences platform.Preferences
	for _, preferred := range args.PreferredPlatforms {
		p, err := platform.Parse(preferred.Platform)
		if err != nil {
			return nil, err
		}
		preferences = append(preferences, platform.Preference{Platform: p, Weight: int64(preferred.Weight)})
	}
	return preferences, nil
}

// Preference returns a score of up to 100 for nodes, or nil if all are alike. It is that of preferredPlatforms, or Locality if that is more.
// Those of the pod's rule, if it has any, take the place of the argument.
func (c *Checker) Preference(images Images, preferred platform.Preferences) func(fwk.NodeInfo) int64 {
	if len(preferred) == 0 {
		preferred = c.preferred
	}
	locality := images.Locality()
	// Nothing may draw a pod away from the nodes that have an image which is never pulled.
	if len(preferred) == 0 || slices.ContainsFunc(images, func(image Image) bool { return image.Source == Preloaded }) {
		return locality
	}
	return func(node fwk.NodeInfo) (score int64) {
		if locality != nil {
			score = locality(node)
		}
		return max(score, preferred.WeightOf(platform.NodeOf(node.Node())))
	}
}

// Locality returns the percentage that a node holds of the images which it may be unable to pull, or nil if there are none.
func (all Images) Locality() func(fwk.NodeInfo) int64 {
	var local [][]string
	for _, image := range all {
		if !image.Known() && image.Source != Skipped && (image.NeverPulled() || !image.pulled()) {
			local = append(local, image.ListedAs())
		}
	}
	if len(local) == 0 {
		return nil
	}
	return func(node fwk.NodeInfo) (score int64) {
		for _, names := range local {
			if lists(node, names) {
				score += fwk.MaxScore
			}
		}
		return score / int64(len(local))
	}
}

// pulled reports whether a node has been seen to get the image from its registry.
func (i Image) pulled() bool {
	return slices.ContainsFunc(i.Evidence, func(f evidence.Finding) bool { return f.Digest != "" })
}
