package imageplatform_test

import (
	"fmt"
	"testing"

	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

func TestADigestThatANodeListsIsReadFirst(t *testing.T) {
	r, args := registry(t)
	_, first := r.Push("app:1", images.Index("linux/amd64"))
	_, second := r.Push("app:1", images.Single("linux/amd64"))
	name, _ := r.Push("app:1", images.Index("linux/arm64"))
	listing := func(digest fmt.Stringer) string {
		return fmt.Sprintf(`status: {images: [{names: ["%s/app@%s", %q]}]}`, r.Host, digest, name)
	}
	pod := f.Pod("p", name, "spec: {containers: [{imagePullPolicy: IfNotPresent}]}")
	s := f.Schedule(t, f.Cluster(f.Objects{f.ARMNode("arm", listing(first)), pod}), args...)
	s.Await("p", "Pending:1", "1 node(s) hold an earlier image")
	s.Apply(f.ARMNode("late", listing(second)))
	s.Await("p", "Pending:1", "2 node(s) hold an earlier image")
	s.Apply(f.ARMNode("late"))
	s.Await("p", "late:1")
}
