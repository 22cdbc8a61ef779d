package imageplatform

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
)

const scoreKey fwk.StateKey = "PreScore" + Name

type preference struct {
	platform platform.Platform
	weight   int64
}

func preferencesOf(args *config.ImagePlatformArgs) ([]preference, error) {
	var preferences []preference
	for _, preferred := range args.PreferredPlatforms {
		p, err := platform.Parse(preferred.Platform)
		if err != nil {
			return nil, err
		}
		preferences = append(preferences, preference{p, int64(preferred.Weight)})
	}
	return preferences, nil
}

// scoreState holds, for each image whose platforms are not known, the names that a node may list it by.
type scoreState [][]string

func (s scoreState) Clone() fwk.StateData { return s }

func (p *plugin) PreScore(_ context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) *fwk.Status {
	images, _ := p.checks.Images(state, pod)
	var unknown scoreState
	for _, img := range images {
		if img.Known() || img.Source == image.Skipped {
			continue
		}
		unknown = append(unknown, img.ListedAs())
	}
	if len(unknown) == 0 && len(p.preferred) == 0 {
		return fwk.NewStatus(fwk.Skip)
	}
	state.Write(scoreKey, unknown)
	return nil
}

// Score prefers the nodes that already have the pod's unknown images. Only when there are none does
// preferredPlatforms apply, since it must not draw a pod toward nodes that may not run it.
func (p *plugin) Score(_ context.Context, state fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	unknown, err := upstream.Read[scoreState](state, scoreKey)
	if err != nil {
		return 0, fwk.AsStatus(err)
	}
	var score int64
	if len(unknown) > 0 {
		for _, names := range unknown {
			if slices.ContainsFunc(names, func(name string) bool { return node.GetImageStates()[name] != nil }) {
				score += fwk.MaxScore
			}
		}
		return score / int64(len(unknown)), nil
	}
	own := platform.NodeOf(node.Node()).Platform()
	for _, preferred := range p.preferred {
		if preferred.platform.Includes(own) {
			score = max(score, preferred.weight)
		}
	}
	return score, nil
}

func (*plugin) ScoreExtensions() fwk.ScoreExtensions { return nil }
