package custom

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The annotations that carry a fault in memory. Their keys are invalid, so no stored object has them, and an
// API server refuses an update that would store an object without the fields that were left out.
const (
	faultFields  = "(unreadable fields)"
	faultMessage = "(unreadable because)"
)

// Fault says which fields of a stored object do not fit its Go type. The object has those as if they were not set.
type Fault struct {
	// Fields holds paths of at most two names, such as spec.priority.
	Fields  []string
	message string
}

// FaultOf returns what a Client could not read of an object, or nil if it read all.
func FaultOf(object metav1.Object) *Fault {
	annotations := object.GetAnnotations()
	if annotations[faultFields] == "" {
		return nil
	}
	return &Fault{strings.Fields(annotations[faultFields]), annotations[faultMessage]}
}

func (f *Fault) Error() string { return f.message }

// Touches reports whether a field, such as spec or spec.priority, was left out wholly or in part. The fault may be nil.
func (f *Fault) Touches(field string) bool {
	return f != nil && slices.ContainsFunc(f.Fields, func(lost string) bool {
		return strings.HasPrefix(lost+".", field+".") || strings.HasPrefix(field, lost+".")
	})
}

func (f *Fault) recordOn(object metav1.Object) {
	annotations := object.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[faultFields], annotations[faultMessage] = strings.Join(f.Fields, " "), f.message
	object.SetAnnotations(annotations)
}
