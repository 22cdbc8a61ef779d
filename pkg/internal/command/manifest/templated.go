package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	kjson "sigs.k8s.io/json"

	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// templated is what is read of any kind that has a pod template.
type templated struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Replicas    *int32                     `json:"replicas"`
		Parallelism json.RawMessage            `json:"parallelism"`
		Template    v1.PodTemplateSpec         `json:"template"`
		Claims      []v1.PersistentVolumeClaim `json:"volumeClaimTemplates"`
		WorkloadRef *workload.Ref              `json:"workloadRef"`
	} `json:"spec"`
}

const replicationController = "ReplicationController"

// verbatimGroups holds the API groups whose controllers make pods of a template as it stands. Any other may complete it first.
var verbatimGroups = []string{v1.GroupName, workload.Rollout.Group, "apps.kruise.io"}

// makesPods reports whether an object has spec.template with containers, or is a kind that is known to need them.
func makesPods(value json.RawMessage, meta metav1.TypeMeta) bool {
	var shape struct {
		Spec struct {
			Template struct {
				Spec struct {
					Containers []json.RawMessage `json:"containers"`
				} `json:"spec"`
			} `json:"template"`
		} `json:"spec"`
	}
	_ = kjson.UnmarshalCaseSensitivePreserveInts(value, &shape) // Another shape leaves it empty.
	known := slices.Contains([]string{replicationController, workload.Rollout.String(), "CloneSet.apps.kruise.io"}, meta.GroupVersionKind().GroupKind().String())
	return known || (len(shape.Spec.Template.Spec.Containers) > 0 && meta.Kind != workload.Pod)
}

// decodeTemplated reads an object that makesPods. The rest of its spec is its controller's business.
func (r *Reader) decodeTemplated(value json.RawMessage, meta metav1.TypeMeta) (*Object, error) {
	if meta.APIVersion == "v1" && meta.Kind == replicationController { // All of its fields are known.
		if err := unmarshalStrict(value, &v1.ReplicationController{}); err != nil {
			return nil, err
		}
	}
	var read templated
	unknown, err := unmarshal(value, &read)
	if err != nil {
		return nil, err
	}
	spec := &read.Spec
	t := &workload.Templated{TypeMeta: meta, ObjectMeta: read.Metadata, Template: spec.Template}
	r.settle(t, true)
	note := func(format string, args ...any) {
		r.Notes = append(r.Notes, fmt.Sprintf("%.64s/%s: %.300s", t.Kind, t.Name, fmt.Sprintf(format, args...)))
	}
	for _, err := range unknown {
		if strings.Contains(err.Error(), `field "spec.template.`) {
			note("%v is left out", err)
		}
	}
	replicas := cmp.Or(spec.Replicas, parallelism(spec.Parallelism))
	t.Replicas = ptr.Deref(replicas, 1)
	obj := &Object{Object: t, StatesReplicas: replicas != nil}
	errs := validateMeta(t)
	if t.Replicas < 0 {
		errs = append(errs, negativeReplicas(int(t.Replicas)))
	}
	if t.IsRollout() && spec.WorkloadRef != nil {
		t.Borrows = spec.WorkloadRef
		return obj, summary(errs)
	}

	pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: t.Name}, Spec: t.Template.Spec}
	workload.MountClaims(pod, &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{VolumeClaimTemplates: spec.Claims}})
	t.Template.Spec = pod.Spec
	w, _ := workload.Of(t)
	verbatim := slices.Contains(verbatimGroups, meta.GroupVersionKind().Group)
	if !verbatim {
		if replicas == nil && !w.OnEveryNode() {
			note("it states no spec.replicas, so it is planned with as many pods as it runs, or one")
		}
		if complete(w.PodSpec) {
			note("a container names no image, so its platforms are not checked")
		}
	}
	// Like any template it has the defaults of a pod's spec, which include the scheduler's name.
	defaulted := &v1.PodTemplate{Template: t.Template}
	scheme.Default(defaulted)
	t.Template = defaulted.Template
	for _, err := range validatePod(w) {
		if verbatim || err.Field == "spec.template.spec" || strings.Contains(err.Field, ".resources") {
			errs = append(errs, err)
		} else {
			note("its pods are refused unless its controller mends this: %v", err)
		}
	}
	return obj, summary(errs)
}

// parallelism returns nil unless the value is a number. Some kinds allow a percentage.
func parallelism(value json.RawMessage) *int32 {
	var n *int32
	if json.Unmarshal(value, &n) != nil {
		return nil
	}
	return n
}

// complete gives containers the names and images that a controller would, and reports whether an image was lacking.
func complete(spec *v1.PodSpec) (lackedImage bool) {
	for i, containers := range [][]v1.Container{spec.Containers, spec.InitContainers} {
		for j := range containers {
			c := &containers[j]
			c.Name = cmp.Or(c.Name, fmt.Sprintf("unnamed-%d-%d", i, j))
			if strings.TrimSpace(c.Image) == "" {
				c.Image, c.ImagePullPolicy, lackedImage = "unstated", v1.PullNever, true
			}
		}
	}
	return lackedImage
}

func negativeReplicas(replicas int) *field.Error {
	return field.Invalid(field.NewPath("spec", "replicas"), replicas, "must not be negative")
}

// passOver records an object of which nothing but the metadata is read.
func (r *Reader) passOver(value json.RawMessage, meta metav1.TypeMeta) {
	var object metav1.PartialObjectMetadata
	_ = kjson.UnmarshalCaseSensitivePreserveInts(value, &object) // Its faults are none of Berth's business.
	object.TypeMeta, object.ManagedFields = meta, nil
	r.PassedOver = append(r.PassedOver, &object)
}
