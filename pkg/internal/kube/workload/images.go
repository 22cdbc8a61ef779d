package workload

import (
	"slices"

	v1 "k8s.io/api/core/v1"
)

// Uses reports whether a pod has a container or a volume of an image.
func Uses(pod *v1.Pod, image string) bool {
	return slices.Contains(Images(pod), image)
}

// Images returns those of a pod's containers and volumes, some perhaps twice.
func Images(pod *v1.Pod) []string {
	var images []string
	for _, containers := range [][]v1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range containers {
			images = append(images, containers[i].Image)
		}
	}
	for i := range pod.Spec.Volumes {
		if volume := pod.Spec.Volumes[i].Image; volume != nil {
			images = append(images, volume.Reference)
		}
	}
	return images
}
