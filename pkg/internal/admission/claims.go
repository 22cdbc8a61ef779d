package admission

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// yieldToUser takes out of a record what the user has since asked for too, as when pinning an architecture
// while moving to a multi-platform image. The spec cannot show that, but what the user applied can.
// The manager is the field manager of the request that brought the object, if one did.
func (r *record) yieldToUser(w workload.Workload, manager string) {
	if applied, ok := lastApplied(w); ok && applied.PodMeta.Annotations[apis.AnnotationConstrained] == "" {
		maps.DeleteFunc(r.NodeSelector, func(key, value string) bool { return applied.PodSpec.NodeSelector[key] == value })
		if equality.Semantic.DeepEqual(workload.RequiredTerms(applied.PodSpec), workload.RequiredTerms(w.PodSpec)) {
			r.Affinity = nil
		}
	}
	// Both fields are atomic, so a server-side apply that sets one replaces it. But if it held the user's own
	// too, and is now as Berth left it, this may be the second call for one request.
	// A manager that applies the record too has only copied it from the cluster.
	for _, entry := range w.GetManagedFields() {
		if entry.Manager != manager || entry.Operation != metav1.ManagedFieldsOperationApply {
			continue
		}
		managed := templateFields(w, entry)
		if managed.holdRecord() {
			continue
		}
		if managed.at("spec", "nodeSelector") != nil && len(w.PodSpec.NodeSelector) == len(r.NodeSelector) {
			r.NodeSelector = nil
		}
		asLeft := len(r.UserTerms) > 0 && digestOf(workload.RequiredTerms(w.PodSpec)...) == r.Terms
		if managed.at("spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution") != nil && !asLeft {
			r.Affinity = nil
		}
	}
}

// lastApplied returns the file that client-side kubectl apply last sent.
func lastApplied(w workload.Workload) (workload.Workload, bool) {
	obj, ok := reflect.New(reflect.TypeOf(w.Object).Elem()).Interface().(runtime.Object)
	text := []byte(w.GetAnnotations()[v1.LastAppliedConfigAnnotation])
	if !ok || hasTooManyValues(text) {
		return workload.Workload{}, false
	}
	applied, err := decodeWorkload(text, obj)
	return applied, err == nil
}

// fields is a tree of managed fields.
type fields json.RawMessage

// templateFields returns those of a manager's fields that lie in the pod or template.
func templateFields(w workload.Workload, entry metav1.ManagedFieldsEntry) fields {
	if entry.FieldsV1 == nil {
		return nil
	}
	managed := fields(entry.FieldsV1.GetRawBytes())
	if w.Path != nil {
		return managed.at(strings.Split(w.Path.String(), ".")...)
	}
	return managed
}

func (f fields) holdRecord() bool {
	return f.at("metadata", "annotations", apis.AnnotationConstrained) != nil
}

func (f fields) at(path ...string) fields {
	for _, name := range path {
		var children map[string]json.RawMessage
		_ = json.Unmarshal(f, &children) // A leaf has none.
		f = fields(children["f:"+name])
	}
	return f
}
