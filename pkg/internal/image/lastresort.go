package image

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
)

// Mendable reports whether a platform is closed to an image whose tag may have been mended unseen.
func (all Images) Mendable() bool {
	return slices.ContainsFunc(all, func(image Image) bool {
		return slices.ContainsFunc(image.Evidence, func(f evidence.Finding) bool { return f.Mendable })
	})
}

// LastResort returns the images without the failures that are due for another try, if those leave the pod no node at all.
// Only a pod can show that such a tag is mended, and one that is Pending serves no better than one that fails.
func (c *Checks) LastResort(logger klog.Logger, pod *v1.Pod, images Images, nodes []fwk.NodeInfo) (Images, bool) {
	if !images.Mendable() {
		return images, false
	}
	mixed, reopened, some := evidence.Mixed(c.NodeKinds()), slices.Clone(images), false
	for i := range reopened {
		reopened[i].Evidence = slices.DeleteFunc(slices.Clone(images[i].Evidence), func(f evidence.Finding) bool { return f.Mendable && (f.Due || !mixed) })
		reopened[i].lastResort, some = true, some || len(reopened[i].Evidence) < len(images[i].Evidence)
	}
	if !some {
		return images, false
	}
	usable := c.Usable(logger, pod, images)
	if slices.ContainsFunc(nodes, func(node fwk.NodeInfo) bool { return usable(node.Node()) }) {
		return images, false
	}
	return reopened, true
}
