package image

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/securitycontext"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
)

// isolationOf returns what the pod's spec alone tells of a container's isolation.
func isolationOf(pod *v1.Pod, container *v1.Container) platform.Isolation {
	// Nearly every pod has no options for Windows, and merging the two contexts allocates.
	ofPod, own := pod.Spec.SecurityContext, container.SecurityContext
	if ((ofPod != nil && ofPod.WindowsOptions != nil) || (own != nil && own.WindowsOptions != nil)) && securitycontext.HasWindowsHostProcessRequest(pod, container) {
		return platform.HostProcess
	}
	return platform.Process
}

// Under returns the images of a pod whose runtime handler gives this isolation.
func (all Images) Under(isolation platform.Isolation) Images {
	if isolation == platform.Process {
		return all
	}
	all = slices.Clone(all)
	for i := range all {
		if all[i].isolation == platform.Process {
			all[i].isolation = isolation
		}
	}
	return all
}

// inClass applies the handler of the pod's RuntimeClass.
func (c *Checks) inClass(pod *v1.Pod, images Images) Images {
	if name := ptr.Deref(pod.Spec.RuntimeClassName, ""); name != "" {
		if class, err := c.classes.Get(name); err == nil {
			return images.Under(platform.IsolationOf(class.Handler))
		}
	}
	return images
}
