package admission

import (
	"encoding/json"
	"reflect"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// template is all that a route may edit of an object.
type template struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     v1.PodSpec        `json:"spec"`
}

// patchFor makes an edit, and returns it as a JSON patch, or nil if nothing changed. The patch is the difference between
// two encodings by this binary, so that it leaves alone the fields of a newer API server, which neither has.
func patchFor(w workload.Workload, edit func()) ([]byte, error) {
	before := &template{*w.PodMeta.DeepCopy(), *w.PodSpec.DeepCopy()}
	edit()
	after := &template{*w.PodMeta, *w.PodSpec}
	if sameMeta, sameSpec := dropEqual(&before.Metadata, &after.Metadata), dropEqual(&before.Spec, &after.Spec); sameMeta && sameSpec {
		return nil, nil
	}
	from, err := json.Marshal(before)
	if err != nil {
		return nil, err
	}
	to, err := json.Marshal(after)
	if err != nil {
		return nil, err
	}
	patch, err := jsonpatch.CreatePatch(from, to)
	if err != nil || len(patch) == 0 {
		return nil, err
	}
	if w.Path != nil {
		for i := range patch {
			patch[i].Path = "/" + strings.ReplaceAll(w.Path.String(), ".", "/") + patch[i].Path
		}
	}
	return json.Marshal(patch)
}

// dropEqual clears the fields in which two structs agree, which is far cheaper than to encode them. It reports whether all do.
func dropEqual[T any](a, b *T) bool {
	x, y, all := reflect.ValueOf(a).Elem(), reflect.ValueOf(b).Elem(), true
	for i := range x.NumField() {
		if reflect.DeepEqual(x.Field(i).Addr().Interface(), y.Field(i).Addr().Interface()) {
			x.Field(i).SetZero()
			y.Field(i).SetZero()
		} else {
			all = false
		}
	}
	return all
}
