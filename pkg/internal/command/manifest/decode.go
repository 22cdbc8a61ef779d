package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	appsinstall "k8s.io/kubernetes/pkg/apis/apps/install"
	batchinstall "k8s.io/kubernetes/pkg/apis/batch/install"
	coreinstall "k8s.io/kubernetes/pkg/apis/core/install"
	nodeinstall "k8s.io/kubernetes/pkg/apis/node/install"
	schedulinginstall "k8s.io/kubernetes/pkg/apis/scheduling/install"
	kjson "sigs.k8s.io/json"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/quantity"
	"github.com/berth-scheduler/berth/pkg/internal/kube/textfile"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// scheme has the API server's own defaults.
var scheme = runtime.NewScheme()

func init() {
	coreinstall.Install(scheme)
	appsinstall.Install(scheme)
	batchinstall.Install(scheme)
	nodeinstall.Install(scheme)
	schedulinginstall.Install(scheme)
	utilruntime.Must(v1alpha1.AddToScheme(scheme))
}

// wanted gives the version of each kind that is read, and whether the kind lives in a namespace.
var wanted = map[string]struct {
	apiVersion string
	namespaced bool
}{
	workload.Pod: {"v1", true}, "Secret": {"v1", true}, "ServiceAccount": {"v1", true}, "Node": {"v1", false}, "Namespace": {"v1", false},
	workload.Deployment: {"apps/v1", true}, workload.ReplicaSet: {"apps/v1", true},
	workload.StatefulSet: {"apps/v1", true}, workload.DaemonSet: {"apps/v1", true},
	workload.Job: {"batch/v1", true}, workload.CronJob: {"batch/v1", true},
	"RuntimeClass": {"node.k8s.io/v1", false}, "PriorityClass": {"scheduling.k8s.io/v1", false},
	"SchedulePolicy": {v1alpha1.SchemeGroupVersion.String(), false}, "NamespacedSchedulePolicy": {v1alpha1.SchemeGroupVersion.String(), true},
}

const maxListDepth = 4

// header is what every object and list starts with.
type header struct {
	metav1.TypeMeta `json:",inline"`
	Items           part `json:"items"`
}

// part is a json.RawMessage that is no copy, and so is good only as long as the text that it was read from.
type part []byte

func (p *part) UnmarshalJSON(text []byte) error {
	*p = text
	return nil
}

var errTooMany = fmt.Errorf("the files together have more than the limit of %d objects", maxObjects)

// decode reads one object, or the objects in a list. The items of a typed list may leave their type to it.
func (r *Reader) decode(value json.RawMessage, origin string, list header, depth int) ([]Object, error) {
	if r.objects++; r.objects > maxObjects {
		return nil, fmt.Errorf("%s: %w", origin, errTooMany)
	}
	var h header
	switch text := string(value[:1]); {
	case text == "n": // null
		return nil, nil
	case text == "[":
		h = header{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, part(value)}
	case text != "{":
		return nil, fmt.Errorf("%s: want an object with apiVersion and kind, found %.40s", origin, value)
	case len(value) == len("{}"):
		return nil, nil
	default:
		if err := kjson.UnmarshalCaseSensitivePreserveInts(value, &h); err != nil {
			return nil, fmt.Errorf("%s: apiVersion and kind must be strings", origin)
		}
	}
	if itemKind := strings.TrimSuffix(list.Kind, "List"); itemKind != "" {
		h.APIVersion, h.Kind = cmp.Or(h.APIVersion, list.APIVersion), cmp.Or(h.Kind, itemKind)
	}
	if strings.HasSuffix(h.Kind, "List") && h.Items != nil {
		return r.decodeList(h, origin, depth)
	}
	if err := textfile.CheckObject(value); err != nil {
		return nil, fmt.Errorf("%s: %w", origin, err)
	}
	obj, err := r.decodeObject(value, h.TypeMeta)
	if err != nil {
		var named metav1.PartialObjectMetadata
		_ = json.Unmarshal(value, &named)
		if named.Name != "" && h.Kind != "" {
			origin += fmt.Sprintf(" (%.64s/%.253s)", h.Kind, named.Name)
		}
		return nil, fmt.Errorf("%s: %w", origin, err)
	}
	if obj == nil {
		return nil, nil
	}
	obj.Origin = fmt.Sprintf("%s (%s/%s)", origin, h.Kind, obj.GetName())
	return []Object{*obj}, nil
}

func (r *Reader) decodeList(list header, origin string, depth int) ([]Object, error) {
	if depth == maxListDepth {
		return nil, fmt.Errorf("%s: lists are nested more than %d deep", origin, maxListDepth)
	}
	var items []part
	if json.Unmarshal(list.Items, &items) != nil {
		return nil, fmt.Errorf("%s: items: want a list", origin)
	}
	if r.objects+len(items) > maxObjects {
		return nil, fmt.Errorf("%s: %w", origin, errTooMany)
	}
	var objects []Object
	for i, item := range items {
		found, err := r.decode(json.RawMessage(item), fmt.Sprintf("%s: items[%d]", origin, i), list, depth+1)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

// decodeObject returns nil for a kind that is passed over.
func (r *Reader) decodeObject(value json.RawMessage, meta metav1.TypeMeta) (*Object, error) {
	if meta.Kind == "" || meta.APIVersion == "" {
		return nil, errors.New("apiVersion and kind are required")
	}
	want, ok := wanted[meta.Kind]
	if !ok || want.apiVersion != meta.APIVersion {
		if err := mistyped(meta); err != nil {
			return nil, err
		}
		if makesPods(value, meta) {
			return r.decodeTemplated(value, meta)
		}
		r.passOver(value, meta)
		return nil, nil
	}
	fresh, _ := scheme.New(meta.GroupVersionKind())
	obj, _ := fresh.(workload.Object)
	if err := unmarshalStrict(value, obj); err != nil {
		return nil, err
	}
	r.settle(obj, want.namespaced)
	read := &Object{Object: obj, StatesReplicas: workload.ReplicasField(obj) != nil}
	scheme.Default(obj)
	if secret, ok := obj.(*v1.Secret); ok {
		foldStringData(secret)
	}
	return read, validate(obj, value)
}

// unmarshalStrict refuses unknown fields, but for those of the status: servers write that, and a newer one writes more.
func unmarshalStrict(value json.RawMessage, into runtime.Object) error {
	unknown, err := unmarshal(value, into)
	return cmp.Or(err, errors.Join(slices.DeleteFunc(unknown, func(err error) bool { return strings.Contains(err.Error(), `field "status.`) })...))
}

// unmarshal fills in what a pointer points to, and returns the fields that its type lacks. An error names its field.
func unmarshal[P any](value json.RawMessage, into P) (unknown []error, err error) {
	t := reflect.TypeOf(into).Elem()
	if err := quantity.Check(value, t); err != nil {
		return nil, err
	}
	if unknown, err = kjson.UnmarshalStrict(value, into, kjson.DisallowUnknownFields); err == nil {
		return unknown, nil
	}
	path := locate(value, func(piece []byte) bool {
		return kjson.UnmarshalCaseSensitivePreserveInts(piece, reflect.New(t).Interface()) != nil
	})
	if wrongType := (*json.UnmarshalTypeError)(nil); errors.As(err, &wrongType) {
		err = fmt.Errorf("want %s, got %s", wrongType.Type, wrongType.Value)
	}
	return nil, fmt.Errorf("%s: %w", strings.TrimPrefix(path, "."), err)
}

// settle gives an object the name and the namespace that it would be stored under.
func (r *Reader) settle(obj metav1.Object, namespaced bool) {
	if obj.GetName() == "" && obj.GetGenerateName() != "" {
		r.generated++
		obj.SetName(fmt.Sprintf("%s%05d", obj.GetGenerateName(), r.generated))
	}
	obj.SetNamespace(cmp.Or(obj.GetNamespace(), r.Namespace))
	if !namespaced {
		obj.SetNamespace("")
	}
	obj.SetManagedFields(nil)
}

// mistyped tells a slip in a type that would be read from a type that is simply none of Berth's business.
func mistyped(meta metav1.TypeMeta) error {
	gv, err := schema.ParseGroupVersion(meta.APIVersion)
	if err != nil {
		return fmt.Errorf("apiVersion: %w", err)
	}
	ours := gv.Group == v1alpha1.SchemeGroupVersion.Group
	if want, ok := wanted[meta.Kind]; ok && (!strings.Contains(gv.Group, ".") || scheme.IsGroupRegistered(gv.Group)) {
		return fmt.Errorf("apiVersion: a %s is %s, not %.64q", meta.Kind, want.apiVersion, meta.APIVersion)
	}
	if (ours || slices.Contains([]string{"v1", "apps/v1", "batch/v1"}, meta.APIVersion)) && meta.Kind != "List" && !scheme.Recognizes(gv.WithKind(meta.Kind)) {
		return fmt.Errorf("kind: %s has no kind %.64q", meta.APIVersion, meta.Kind)
	}
	return nil
}

// locate returns the path to a part of a value that fails on its own. Decoders of quantities and times do not say where they were.
func locate(value json.RawMessage, fails func([]byte) bool) string {
	var fields map[string]json.RawMessage
	var items []json.RawMessage
	switch {
	case json.Unmarshal(value, &fields) == nil && !fails([]byte("{}")):
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			quoted, _ := json.Marshal(key)
			alone := func(piece []byte) bool { return fails(fmt.Appendf(nil, "{%s:%s}", quoted, piece)) }
			if alone(fields[key]) {
				return "." + key + locate(fields[key], alone)
			}
		}
	case json.Unmarshal(value, &items) == nil && !fails([]byte("[]")):
		alone := func(piece []byte) bool { return fails(fmt.Appendf(nil, "[%s]", piece)) }
		if i := slices.IndexFunc(items, func(item json.RawMessage) bool { return alone(item) }); i >= 0 {
			return fmt.Sprintf("[%d]%s", i, locate(items[i], alone))
		}
	}
	return ""
}

func foldStringData(secret *v1.Secret) {
	for key, value := range secret.StringData {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[key] = []byte(value)
	}
}
