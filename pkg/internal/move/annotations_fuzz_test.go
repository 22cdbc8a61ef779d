package move

import (
	"testing"
	"time"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed/property"
)

// FuzzSlot wants an edit to be carried out, whatever one pod says of its place.
func FuzzSlot(f *testing.F) {
	property.Seed(f, "3", "a=b,c=d")
	f.Fuzz(func(t *testing.T, text string) {
		honest, w := newWorld(t, 4), newWorld(t, 4)
		annotate(w.newest(), map[string]string{apis.AnnotationSlot: text, apis.AnnotationOwnCost: text, apis.AnnotationHome: text})
		for _, each := range []*world{honest, w} {
			each.edit("a=1,b=3")
			each.run(time.Hour)
		}
		if w.counts() != honest.counts() {
			t.Fatalf("the pods are at %s, want %s", w.counts(), honest.counts())
		}
	})
}
