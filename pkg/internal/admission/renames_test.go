package admission

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// mirrored is a later webhook, which sends every container to a registry that Berth cannot read.
func mirrored(w workload.Workload) {
	for i := range w.PodSpec.Containers {
		if c := &w.PodSpec.Containers[i]; !strings.HasPrefix(c.Image, "mirror.test/") {
			c.Image = "mirror.test/" + c.Image
		}
	}
}

// updateMirrored admits an update as the API server does: Berth, the later webhook, and Berth again.
func (w *webhook) updateMirrored(old, object workload.Workload) workload.Workload {
	w.Helper()
	return w.update(old, edited(w.update(old, object), mirrored))
}

func TestALaterWebhookRenamesAPodsImage(t *testing.T) {
	w := start(t, node("qemu", "linux", "s390x", "linux/amd64"))
	const want = linuxAMD64 + " or name=qemu"
	first := w.create(pod(amd64Only))
	w.expect(w.create(edited(first, running(unreadable))), want)
	w.expectWarning("")
	w.expect(w.create(edited(first, running(unreadable), beside("mirror.test/proxy:1"))), want)
	w.expect(w.create(edited(first, running(arm64Only))), linuxARM64) // What can be read counts.
	down := inOutage(t)
	down.expect(down.create(edited(first, running(unreadable))), linuxAMD64)

	// A user copies the pod with another image, and a controller makes one that an earlier webhook renames.
	sent := managedBy("client", metav1.ManagedFieldsOperationUpdate, `{"f:metadata": {"f:annotations": {"f:berth.dev/constrained": {}}}}`)
	w.expect(w.create(edited(first, running(unreadable), sent)), "")
	w.expect(w.create(edited(first, running(unreadable), sent, ownedBy("apps/v1", "ReplicaSet", "web"))), want)
}

func TestInitContainersAndVolumesAreRenamedToo(t *testing.T) {
	w := start(t)
	for _, use := range []string{"initContainers: [{name: init, image: %s}]", "volumes: [{name: main, image: {reference: %s}}]"} {
		first := w.create(pod(multi, spec(fmt.Sprintf(use, amd64Index))))
		w.expect(w.create(edited(first, spec(fmt.Sprintf(use, unreadable)))), linuxAMD64)
	}
}

func TestARenamedTemplateKeepsItsConstraintUntilTheUserChangesTheImage(t *testing.T) {
	w, down := start(t), inOutage(t)
	file := daemonSet(amd64Only, beside(multi))
	stored := w.create(edited(w.create(file), mirrored))
	w.expect(stored, linuxAMD64)
	for _, replica := range []*webhook{w, down} {
		replica.expectSameTemplate(stored, replica.updateMirrored(stored, file))
		replica.expect(replica.updateMirrored(stored, edited(file, restarted)), linuxAMD64)
		replica.expect(replica.update(stored, edited(stored, restarted)), linuxAMD64)
		replica.expect(replica.create(view(stored.Pod())), linuxAMD64)
	}
	otherSidecar := func(w workload.Workload) { w.PodSpec.Containers[1] = v1.Container{Name: "other", Image: unreadable} }
	w.expect(w.update(stored, edited(stored, otherSidecar)), linuxAMD64)
	w.expect(w.update(stored, edited(stored, running(unreadable))), linuxAll)
	w.expect(w.updateMirrored(stored, edited(stored, running(arm64Only))), linuxARM64)

	// The later webhook is younger than the workload.
	older := w.create(daemonSet(amd64Only))
	w.expect(w.updateMirrored(older, edited(older, restarted)), linuxAMD64)
	w.expect(w.update(older, edited(older, mirrored)), "")
}
