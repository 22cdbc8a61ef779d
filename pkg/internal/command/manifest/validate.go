package manifest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	podutil "k8s.io/kubernetes/pkg/api/pod"
	"k8s.io/kubernetes/pkg/apis/core"
	corevalidation "k8s.io/kubernetes/pkg/apis/core/validation"
	"k8s.io/kubernetes/pkg/capabilities"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/manifests"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/quantity"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// validate refuses what the API server would, as far as it bears on scheduling.
func validate(obj workload.Object, value json.RawMessage) error {
	errs := validateMeta(obj)
	if obj.GetName() == "" {
		return summary(errs)
	}
	if w, ok := workload.Of(obj); ok {
		errs = append(errs, validateWorkload(w)...)
	}
	if validator := validators[reflect.TypeOf(obj)]; validator != nil {
		check, err := validator()
		if err != nil {
			return err
		}
		errs = append(errs, check(value)...)
	}
	return summary(errs)
}

// summary keeps to the first faults, since to join them takes time that grows with the square of their number.
func summary(errs field.ErrorList) error {
	const most = 20
	if len(errs) > most {
		return fmt.Errorf("%w, and %d faults more", errs[:most].ToAggregate(), len(errs)-most)
	}
	return errs.ToAggregate()
}

func validateMeta(obj metav1.Object) field.ErrorList {
	var errs field.ErrorList
	name := field.NewPath("metadata", "name")
	if obj.GetName() == "" {
		return field.ErrorList{field.Required(name, "")}
	}
	for _, problem := range validation.IsDNS1123Subdomain(obj.GetName()) {
		errs = append(errs, field.Invalid(name, obj.GetName(), problem))
	}
	if namespace := obj.GetNamespace(); namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "namespace"), namespace, "must be lower-case letters, digits and dashes"))
	}
	return append(errs, metavalidation.ValidateLabels(obj.GetLabels(), field.NewPath("metadata", "labels"))...)
}

func validateWorkload(w workload.Workload) field.ErrorList {
	var errs field.ErrorList
	spec := field.NewPath("spec")
	if w.Replicas < 0 {
		errs = append(errs, negativeReplicas(w.Replicas))
	}
	if w.Kind != workload.Pod && w.Kind != workload.Job && w.Kind != workload.CronJob {
		if selector, err := metav1.LabelSelectorAsSelector(w.Selector); err != nil || selector.Empty() || !selector.Matches(labels.Set(w.PodMeta.Labels)) {
			errs = append(errs, field.Invalid(spec.Child("selector"), field.OmitValueType{}, "must be set and match the template's labels"))
		}
	}
	return append(errs, validatePod(w)...)
}

func validatePod(w workload.Workload) field.ErrorList {
	pod, spec := w.Pod(), w.Path.Child("spec")
	if set, ok := w.Object.(*appsv1.StatefulSet); ok {
		workload.MountClaims(pod, set)
	}
	scheme.Default(pod)
	errs := quantity.ValidateTotals(pod, spec)
	var internal core.Pod
	if err := scheme.Convert(pod, &internal, nil); err != nil {
		return append(errs, field.InternalError(spec, err))
	}
	// Whatever a cluster may allow is allowed: privileges, and with the spec as its own old version, gated features.
	capabilities.Initialize(capabilities.Capabilities{AllowPrivileged: true})
	opts := podutil.GetValidationOptionsFromPodSpecAndMeta(&internal.Spec, &internal.Spec, &internal.ObjectMeta, &internal.ObjectMeta)
	return append(errs, corevalidation.ValidatePodSpec(&internal.Spec, &internal.ObjectMeta, spec, opts)...)
}

type validator = func(json.RawMessage) field.ErrorList

// validators check policies against their CRDs, so that there is one set of rules.
var validators = map[reflect.Type]func() (validator, error){
	reflect.TypeFor[*v1alpha1.SchedulePolicy]():           sync.OnceValues(func() (validator, error) { return validatorOf(manifests.CRD) }),
	reflect.TypeFor[*v1alpha1.NamespacedSchedulePolicy](): sync.OnceValues(func() (validator, error) { return validatorOf(manifests.NamespacedCRD) }),
}

func validatorOf(definition []byte) (validator, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(definition, &crd); err != nil {
		return nil, err
	}
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(crd.Spec.Versions[0].Schema.OpenAPIV3Schema, &props, nil); err != nil {
		return nil, err
	}
	structural, structuralErr := schema.NewStructural(&props)
	openAPI, _, openAPIErr := crdvalidation.NewSchemaValidator(&props)
	if err := errors.Join(structuralErr, openAPIErr); err != nil {
		return nil, err
	}
	rules := cel.NewValidator(structural, true, celconfig.PerCallLimit)
	return func(value json.RawMessage) field.ErrorList {
		var policy unstructured.Unstructured
		if err := kjson.UnmarshalCaseSensitivePreserveInts(value, &policy.Object); err != nil {
			return field.ErrorList{field.InternalError(nil, err)}
		}
		delete(policy.Object, "status")
		defaulting.PruneNonNullableNullsWithoutDefaults(policy.Object, structural)
		defaulting.Default(policy.Object, structural)
		errs := append(crdvalidation.ValidateCustomResource(nil, policy.Object, openAPI), listtype.ValidateListSetsAndMaps(nil, structural, policy.Object)...)
		if len(errs) == 0 {
			errs, _ = rules.Validate(context.Background(), nil, structural, policy.Object, nil, celconfig.RuntimeCELCostBudget)
		}
		return errs
	}, nil
}
