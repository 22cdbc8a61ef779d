// Package quantity refuses the resource quantities that would take minutes to parse, or that the scheduler cannot count.
package quantity

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	jsonfields "k8s.io/apimachinery/third_party/forked/golang/json"
	resourcehelper "k8s.io/component-helpers/resource"
)

// To parse or compare a quantity takes time that grows with its digits and its exponent: minutes for 1e100000000.
const maxQuantityLength = 64

var (
	longExponent = regexp.MustCompile(`[eE][-+]?0*[1-9][0-9]{2}`)
	quantityType = reflect.TypeFor[resource.Quantity]()
)

// Check refuses the absurd quantities in a value that is about to be decoded into a type. It follows the
// type, since the same text is harmless as a label or a variable. Any other fault it leaves to the decoder.
func Check(value json.RawMessage, into reflect.Type) error {
	if !leadsToQuantity(into) {
		return nil
	}
	return quantityWalk{json.NewDecoder(bytes.NewReader(value))}.next(into, nil, "")
}

// leads holds the answers of leadsToQuantity.
var leads sync.Map

// leadsToQuantity reports whether a value of a type can hold a quantity. Most of an object cannot, and need not be walked.
func leadsToQuantity(t reflect.Type) bool {
	answer, known := leads.Load(t)
	if !known {
		answer = reaches(t, sets.New[reflect.Type]())
		leads.Store(t, answer)
	}
	return answer == true
}

func reaches(t reflect.Type, seen sets.Set[reflect.Type]) bool {
	if t == quantityType || seen.Has(t) {
		return t == quantityType
	}
	seen.Insert(t)
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return reaches(t.Elem(), seen)
	case reflect.Struct:
		for f := range t.Fields() {
			if reaches(f.Type, seen) {
				return true
			}
		}
	}
	return false
}

// quantityWalk reads tokens, because a map would hide the first of two equal keys, which the decoder parses too.
type quantityWalk struct{ *json.Decoder }

// next reads one value, which stands under a key. Its type is nil if the decoder will pass over it.
func (w quantityWalk) next(t reflect.Type, path *field.Path, key string) error {
	for t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == nil || t == quantityType || !leadsToQuantity(t) {
		var value json.RawMessage
		if err := w.Decode(&value); err != nil || t != quantityType {
			return err
		}
		if problem := absurdity(strings.TrimSpace(strings.Trim(string(value), `"`)), v1.ResourceName(key)); problem != "" {
			return fmt.Errorf("%s: %s", path, problem)
		}
		return nil
	}
	opening, err := w.Token()
	if _, nested := opening.(json.Delim); err != nil || !nested {
		return err
	}
	for i := 0; w.More(); i++ {
		name, inner := "", path.Index(i)
		if opening == json.Delim('{') {
			token, err := w.Token()
			if err != nil {
				return err
			}
			name, _ = token.(string)
			inner = path.Child(name)
		}
		if err := w.next(typeWithin(t, name), inner, name); err != nil {
			return err
		}
	}
	_, err = w.Token()
	return err
}

func typeWithin(t reflect.Type, key string) reflect.Type {
	if t.Kind() != reflect.Struct {
		return t.Elem()
	}
	inner, _, _, _ := jsonfields.LookupPatchMetadataForStruct(t, key) // It is nil for an unknown field.
	return inner
}

// absurdity says which limit a quantity is past, or is empty.
func absurdity(text string, name v1.ResourceName) string {
	if len(text) > maxQuantityLength {
		return fmt.Sprintf("the quantity %.20s... is longer than the limit of %d characters", text, maxQuantityLength)
	}
	if longExponent.MatchString(text) {
		return fmt.Sprintf("the quantity %s has an exponent past the limit of 99", text)
	}
	if q, err := resource.ParseQuantity(text); err == nil && q.Cmp(largest(name)) > 0 {
		return fmt.Sprintf("the quantity %s is past the limit of %s", text, new(largest(name)))
	}
	return ""
}

// largest returns the most of a resource that the scheduler can count. More wraps around, and then fits anywhere.
func largest(name v1.ResourceName) resource.Quantity {
	if name == v1.ResourceCPU {
		return *resource.NewQuantity(math.MaxInt64/1000, resource.DecimalSI)
	}
	return *resource.NewQuantity(math.MaxInt64, resource.DecimalSI)
}

// ValidateTotals holds the sum of a pod's requests to the limit of each.
func ValidateTotals(pod *v1.Pod, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	totals := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	for _, name := range slices.Sorted(maps.Keys(totals)) {
		if total, limit := totals[name], largest(name); total.Cmp(limit) > 0 {
			errs = append(errs, field.Invalid(path, field.OmitValueType{}, fmt.Sprintf("its requests for %s add up to more than the limit of %s", name, &limit)))
		}
	}
	return errs
}
