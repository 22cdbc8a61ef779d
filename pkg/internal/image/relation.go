package image

import (
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/upstream/shortlist"
)

var platformTrait = []shortlist.Trait{{Name: "platform", Of: func(node *v1.Node) (string, bool) {
	return fmt.Sprintf("%#v", platform.NodeOf(node)), true
}}}

// Relation tells a shortlist what the images' verdicts and scores read of a node: its platform, and which of them it lists.
func (all Images) Relation() shortlist.Relation {
	return shortlist.Relation{Traits: platformTrait, Images: func(yield func([]string) bool) {
		for _, image := range all {
			if !yield(image.ListedAs()) {
				return
			}
		}
	}}
}
