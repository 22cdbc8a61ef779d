package custom

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	jsonserializer "k8s.io/apimachinery/pkg/runtime/serializer/json"
	kjson "sigs.k8s.io/json"

	"github.com/berth-scheduler/berth/pkg/internal/kube/quantity"
)

// lenient makes decoders that return what they can read of an object. A custom resource is stored as JSON, so an API
// server accepts values that no Go type holds. With the usual decoder one such object fails every list and watch.
type lenient struct {
	runtime.NegotiatedSerializer
	scheme *runtime.Scheme
}

func (l lenient) DecoderToVersion(usual runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return decoder{l.NegotiatedSerializer.DecoderToVersion(usual, version), l.scheme}
}

type decoder struct {
	usual  runtime.Decoder
	scheme *runtime.Scheme
}

type fields map[string]json.RawMessage

func (d decoder) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	kind, err := jsonserializer.DefaultMetaFactory.Interpret(data)
	if err != nil {
		return nil, nil, err
	}
	object, err := d.scheme.New(*kind)
	if _, isObject := object.(metav1.Object); err != nil || (!isObject && !meta.IsListType(object)) {
		return d.usual.Decode(data, defaults, into) // Such as a Status.
	}
	if reflect.TypeOf(into) == reflect.TypeOf(object) {
		object = into
	}
	if meta.IsListType(object) {
		err = decodeList(data, object)
	} else {
		err = decodeObject(data, object)
	}
	object.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{}) // As the usual decoder leaves it.
	return object, kind, err
}

func decodeList(data []byte, list runtime.Object) error {
	var parts struct {
		Metadata metav1.ListMeta   `json:"metadata"`
		Items    []json.RawMessage `json:"items"`
	}
	itemsField, err := meta.GetItemsPtr(list)
	if err := cmp.Or(err, json.Unmarshal(data, &parts)); err != nil {
		return err
	}
	items := make([]runtime.Object, len(parts.Items))
	for i, item := range parts.Items {
		items[i], _ = reflect.New(reflect.TypeOf(itemsField).Elem().Elem()).Interface().(runtime.Object)
		if err := decodeObject(item, items[i]); err != nil {
			return err
		}
	}
	header, err := meta.ListAccessor(list)
	if err != nil {
		return err
	}
	header.SetResourceVersion(parts.Metadata.ResourceVersion)
	header.SetContinue(parts.Metadata.Continue)
	header.SetRemainingItemCount(parts.Metadata.RemainingItemCount)
	return meta.SetList(list, items)
}

// decodeObject leaves out each field of the spec or the status that does not fit, and records a Fault.
func decodeObject(data []byte, into runtime.Object) error {
	if unmarshal(data, into) == nil {
		return nil
	}
	var sections fields
	object, err := meta.Accessor(into)
	if err := cmp.Or(err, json.Unmarshal(data, &sections)); err != nil {
		return err
	}
	var fault Fault
	fits := func(path, section string, value json.RawMessage) bool {
		err := unmarshal(fields{section: value}.encode(), into)
		if err != nil {
			fault.Fields, fault.message = append(fault.Fields, path), cmp.Or(fault.message, describe(path, err))
		}
		return err == nil
	}
	for _, section := range slices.Sorted(maps.Keys(sections)) {
		var inner fields
		if json.Unmarshal(sections[section], &inner) == nil {
			for _, name := range slices.Sorted(maps.Keys(inner)) {
				if !fits(section+"."+name, section, fields{name: inner[name]}.encode()) {
					delete(inner, name)
				}
			}
			sections[section] = inner.encode()
		}
		if !fits(section, section, sections[section]) {
			delete(sections, section)
		}
	}
	err = unmarshal(sections.encode(), into)
	fault.recordOn(object)
	return err
}

// unmarshal replaces all that an object holds.
func unmarshal(data []byte, into runtime.Object) error {
	value := reflect.ValueOf(into).Elem()
	value.SetZero()
	if err := quantity.Check(data, value.Type()); err != nil {
		return err
	}
	return kjson.UnmarshalCaseSensitivePreserveInts(data, into)
}

func (f fields) encode() json.RawMessage {
	data, _ := json.Marshal(f) // Its values have been parsed.
	return data
}

func describe(path string, err error) string {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Sprintf("%s: want %s, got %.64s", wrong.Field, wrong.Type, wrong.Value)
	}
	return fmt.Sprintf("%.100s: %.300v", path, err)
}
