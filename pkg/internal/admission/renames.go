package admission

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// Image caches have webhooks that point a pod at a mirror, often one that only nodes can reach. The API server
// then calls Berth a second time, and the record of the first call tells what the image was.

// maxNameLength is more than a valid name with a tag and a digest can have.
const maxNameLength = 1024

// uses yields where a spec names an image, under the container's or volume's name.
func uses(spec *v1.PodSpec) iter.Seq2[string, *string] {
	return func(yield func(string, *string) bool) {
		for _, containers := range [][]v1.Container{spec.Containers, spec.InitContainers} {
			for i := range containers {
				if !yield(containers[i].Name, &containers[i].Image) {
					return
				}
			}
		}
		for _, volume := range spec.Volumes {
			if volume.Image != nil && !yield("volume/"+volume.Name, &volume.Image.Reference) {
				return
			}
		}
	}
}

// recordIsCurrent reports whether the object's record describes the images that this request asked for, so that any
// other name is a webhook's. It does if an earlier call wrote it, or a controller copied it along with the images.
func (c *change) recordIsCurrent() bool {
	switch text := recordText(c.Workload); {
	case text == "" || (c.old != nil && text == recordText(*c.old)):
		return false
	case c.old == nil && metav1.GetControllerOfNoCopy(c) != nil:
		return true
	}
	// The API server notes what the client sent before it calls any webhook.
	return !slices.ContainsFunc(c.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return (c.manager == "" || entry.Manager == c.manager) && templateFields(c.Workload, entry).holdRecord()
	})
}

// originals maps the names that webhooks gave to images, in this request or an earlier one, to those that they had.
func originals(spec *v1.PodSpec, current bool, carried, stored *record) map[string]string {
	found := map[string]string{}
	for use, name := range uses(spec) {
		original := cmp.Or(carried.Renamed[*name], stored.Renamed[*name])
		if current {
			original = cmp.Or(carried.Uses[use], original)
		}
		if original != "" && original != *name && len(original) <= maxNameLength {
			found[*name] = original
		}
	}
	return found
}

// checkRenamed looks up both names of each image at once, so that a mirror that hangs takes no time from the original.
func checkRenamed(ctx context.Context, checker *configfile.Checkers, pod *v1.Pod, originals map[string]string) (image.Images, map[string]string) {
	if len(originals) == 0 {
		return checker.Check(ctx, pod), nil
	}
	asWritten := pod.DeepCopy()
	for _, name := range uses(&asWritten.Spec) {
		*name = cmp.Or(originals[*name], *name)
	}
	var before image.Images
	var lookup sync.WaitGroup
	lookup.Go(func() { before = checker.Check(ctx, asWritten) })
	images := checker.Check(ctx, pod)
	lookup.Wait()

	renamed := map[string]string{}
	for i, img := range images {
		at := slices.IndexFunc(before, func(o image.Image) bool { return o.Name == originals[img.Name] && o.Volume == img.Volume })
		if img.Failure != "" && at >= 0 {
			images[i], renamed[img.Name] = before[at], before[at].Name
		}
	}
	return images, renamed
}

// noteUses records what a later call needs to follow the record's images through a change of name.
func (r *record) noteUses(w workload.Workload, renamed map[string]string) {
	maps.DeleteFunc(renamed, func(_, original string) bool { return !slices.Contains(r.Images, original) })
	r.Renamed, r.Uses = renamed, map[string]string{}
	for use, name := range uses(w.PodSpec) {
		if original := cmp.Or(renamed[*name], *name); slices.Contains(r.Images, original) {
			r.Uses[use] = original
		}
	}
	if w.Kind != workload.Pod {
		r.Template = digestOf(v1.PodTemplateSpec{ObjectMeta: *w.PodMeta, Spec: *w.PodSpec})
	}
}
