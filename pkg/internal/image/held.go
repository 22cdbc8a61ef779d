package image

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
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
