package config

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// WasmShimArgs configures the WasmShim plugin.
type WasmShimArgs struct {
	metav1.TypeMeta `json:",inline"`

	// Shims says which nodes have which handler, in place of the labels that installers set.
	Shims []Shim `json:"shims,omitempty"`
	// DefaultHandlerNodes selects the nodes whose default runtime runs Wasm. Nil selects none.
	DefaultHandlerNodes *metav1.LabelSelector `json:"defaultHandlerNodes,omitempty"`
}

// Shim makes a handler a Wasm one, and its labels required of the nodes that run it.
type Shim struct {
	Handler      string                `json:"handler"`
	NodeSelector *metav1.LabelSelector `json:"nodeSelector"`
}

// DecodeWasmShimArgs decodes and validates the plugin's arguments, which may be nil.
func DecodeWasmShimArgs(obj runtime.Object) (*WasmShimArgs, error) {
	args := &WasmShimArgs{}
	return args, decode(obj, args)
}

func (a *WasmShimArgs) validate(path *field.Path) field.ErrorList {
	var strict metavalidation.LabelSelectorValidationOptions
	errs := metavalidation.ValidateLabelSelector(a.DefaultHandlerNodes, strict, path.Child("defaultHandlerNodes"))
	seen := sets.New[string]()
	for i, shim := range a.Shims {
		at := path.Child("shims").Index(i)
		for _, problem := range validation.IsDNS1123Label(shim.Handler) {
			errs = append(errs, field.Invalid(at.Child("handler"), shim.Handler, problem))
		}
		if seen.Has(shim.Handler) {
			errs = append(errs, field.Duplicate(at.Child("handler"), shim.Handler))
		}
		seen.Insert(shim.Handler)
		if shim.NodeSelector == nil {
			errs = append(errs, field.Required(at.Child("nodeSelector"), "{} selects every node"))
		}
		errs = append(errs, metavalidation.ValidateLabelSelector(shim.NodeSelector, strict, at.Child("nodeSelector"))...)
	}
	return errs
}
