package admission

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	v1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "sigs.k8s.io/json"

	"github.com/berth-scheduler/berth/pkg/internal/kube/quantity"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// These limits are far above any real workload, and keep a request under a second of CPU.
const (
	// maxRequestBytes holds an object and its old version at the API server's limit of 3 MiB each.
	maxRequestBytes  = 7 << 20
	maxValues        = 50_000
	maxImages        = 100
	maxPullSecrets   = 100
	maxAffinityBytes = 64 << 10
	maxManagedBytes  = 1 << 20
)

// errTooCostly is wrapped by the error for an object that may be valid, and is admitted as it is.
var errTooCostly = errors.New("the object was left as it is")

// hasTooManyValues counts the members of objects and arrays in JSON, each of which may decode into hundreds of bytes.
func hasTooManyValues(text []byte) bool {
	values, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == ',' || c == '[' || c == '{'):
			values++
		}
	}
	return values > maxValues
}

// decodeWorkload fills in an empty workload, unless that or judging it would cost too much.
func decodeWorkload(text []byte, into runtime.Object) (workload.Workload, error) {
	if !quantity.Harmless(text) {
		if err := quantity.Check(text, reflect.TypeOf(into)); err != nil {
			return workload.Workload{}, fmt.Errorf("%w: %w", errTooCostly, err)
		}
	}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(text, into); err != nil {
		return workload.Workload{}, err
	}
	w, _ := workload.Of(into)
	if excess := excessOf(w); excess != "" {
		return w, fmt.Errorf("%w: it has %s", errTooCostly, excess)
	}
	return w, nil
}

// excessOf says which limit a workload is past, or is empty.
func excessOf(w workload.Workload) string {
	spec := w.PodSpec
	var names []string
	for _, name := range uses(spec) {
		names = append(names, *name)
	}
	managed := 0
	for _, entry := range w.GetManagedFields() {
		managed += entry.FieldsV1.Size()
	}
	switch {
	case managed > maxManagedBytes:
		return fmt.Sprintf("more than %d MiB of managedFields", maxManagedBytes>>20)
	case len(names)+len(spec.EphemeralContainers) > maxImages:
		return fmt.Sprintf("more than %d containers and image volumes", maxImages)
	case len(spec.ImagePullSecrets) > maxPullSecrets:
		return fmt.Sprintf("more than %d pull secrets", maxPullSecrets)
	case slices.ContainsFunc(names, isTooLong) || slices.ContainsFunc(spec.ImagePullSecrets, func(s v1.LocalObjectReference) bool { return isTooLong(s.Name) }):
		return fmt.Sprintf("an image or a pull secret with a name of more than %d characters", maxNameLength)
	case (&v1.NodeSelector{NodeSelectorTerms: workload.RequiredTerms(spec)}).Size() > maxAffinityBytes:
		return fmt.Sprintf("more than %d KiB of required node affinity", maxAffinityBytes>>10)
	case errors.Join(apivalidation.ValidateAnnotationsSize(w.GetAnnotations()), apivalidation.ValidateAnnotationsSize(w.PodMeta.Annotations)) != nil:
		return "more annotations than Kubernetes allows"
	}
	return ""
}

func isTooLong(name string) bool { return len(name) > maxNameLength }
