package price

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth-scheduler/berth/pkg/internal/kube/textfile"
)

const (
	maxFileBytes = 4 << 20
	// maxKeys bounds a mapping, since the parser compares each key with every other.
	maxKeys = 64
	// maxShapes bounds the look-ups for a node.
	maxShapes = 1000
	// maxPrice leaves room for any currency, and keeps sums finite.
	maxPrice = 1e9

	fieldSelector = "nodeSelector"
	fieldHourly   = "hourly"
	fieldPerCPU   = "perCPUHour"

	example = "{nodeSelector: {berth.dev/capacity-type: spot}, perCPUHour: 0.01}"
)

// ReadFile reads a price file. Its errors name the file, and the entry at fault.
func ReadFile(path string) (*List, error) {
	text, err := textfile.ReadFile(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	list, err := Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return list, nil
}

// Parse reads the text of a price file. Several documents make one list.
func Parse(text []byte) (*List, error) {
	if err := textfile.CheckObject(text); err != nil {
		return nil, err
	}
	list, aliases := &List{shapes: map[string]*shape{}}, &textfile.Aliases{}
	for doc := range textfile.Documents(text) {
		if err := aliases.Check(doc); err != nil {
			return nil, err
		}
		var root yaml.Node
		if yaml.Unmarshal(doc.Text, &root) != nil {
			return nil, yaml.Unmarshal(doc.InPlace(), &root)
		}
		if len(root.Content) == 0 || root.Content[0].Kind != yaml.SequenceNode {
			return nil, fmt.Errorf("line %d: want a list of entries such as %s", doc.Line-1+max(root.Line, 1), example)
		}
		for _, item := range root.Content[0].Content {
			e := entry{number: len(list.entries) + 1, line: doc.Line - 1 + item.Line}
			if err := e.read(item); err != nil {
				return nil, fmt.Errorf("%s: %w", e, err)
			}
			if list.add(e); len(list.shapes) > maxShapes {
				return nil, fmt.Errorf("%s: the selectors use more than the limit of %d different sets of labels", e, maxShapes)
			}
		}
	}
	if len(list.entries) == 0 {
		return nil, fmt.Errorf("it holds no prices; want a list of entries such as %s", example)
	}
	return list, nil
}

func (e *entry) read(item *yaml.Node) error {
	if hasLargeMapping(item) {
		return fmt.Errorf("more than the limit of %d keys", maxKeys)
	}
	fields, err := mappingOf(item, "nodeSelector and a price")
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if _, notNumber := strconv.Atoi(name); notNumber == nil { // In braces, 0,031 is a price and a key.
			return fmt.Errorf("unknown field %.64q; write a price with a point and no comma, such as 0.031", name)
		} else if !slices.Contains([]string{fieldSelector, fieldHourly, fieldPerCPU}, name) {
			return fmt.Errorf("unknown field %.64q; the fields are %s, %s and %s", name, fieldSelector, fieldHourly, fieldPerCPU)
		}
	}
	if e.selector, err = selectorOf(fields[fieldSelector]); err != nil {
		return fmt.Errorf("%s: %w", fieldSelector, err)
	}
	name := fieldHourly
	if e.perCPU = !isNull(fields[fieldPerCPU]); e.perCPU {
		name = fieldPerCPU
	}
	switch hourly := !isNull(fields[fieldHourly]); {
	case hourly && e.perCPU:
		return fmt.Errorf("it has both %s and %s; keep one", fieldHourly, fieldPerCPU)
	case !hourly && !e.perCPU:
		return fmt.Errorf("it has no price; give %s for a node, or %s for each CPU", fieldHourly, fieldPerCPU)
	}
	if e.price, err = priceOf(fields[name]); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func hasLargeMapping(node *yaml.Node) bool {
	return (node.Kind == yaml.MappingNode && len(node.Content) > 2*maxKeys) || slices.ContainsFunc(node.Content, hasLargeMapping)
}

func isNull(node *yaml.Node) bool {
	return node == nil || node.ShortTag() == "!!null"
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// mappingOf returns a mapping's values, those that it merges included. want says what it should hold.
func mappingOf(node *yaml.Node, want string) (map[string]*yaml.Node, error) {
	if node = resolved(node); node.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("want a mapping with %s", want)
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := resolved(pair[0])
		if key.Kind != yaml.ScalarNode || isNull(key) {
			return nil, errors.New("a key is not text")
		}
		if seen[key.Value] {
			return nil, fmt.Errorf("the key %.317q appears twice", key.Value)
		}
		seen[key.Value] = true
	}
	var decoded map[string]yaml.Node
	if err := node.Decode(&decoded); err != nil {
		return nil, err
	}
	values := make(map[string]*yaml.Node, len(decoded))
	for key, value := range decoded {
		values[key] = resolved(&value)
	}
	return values, nil
}

// selectorOf takes each value as it is written, so true, 2 and 1.10 need no quotes.
func selectorOf(node *yaml.Node) (map[string]string, error) {
	if isNull(node) {
		return nil, nil
	}
	values, err := mappingOf(node, "labels and their values, such as {kubernetes.io/arch: arm64}")
	if err != nil {
		return nil, err
	}
	selector := make(map[string]string, len(values))
	for _, key := range slices.Sorted(maps.Keys(values)) {
		switch value := values[key]; {
		case len(validation.IsQualifiedName(key)) > 0:
			return nil, fmt.Errorf("%.64q is not a label name", key)
		case value.Kind != yaml.ScalarNode || isNull(value):
			return nil, fmt.Errorf(`%s: want one label value, or "" for an empty one`, key)
		case len(validation.IsValidLabelValue(value.Value)) > 0:
			return nil, fmt.Errorf("%s: %.64q is not a label value", key, value.Value)
		}
		selector[key] = values[key].Value
	}
	return selector, nil
}

func priceOf(node *yaml.Node) (float64, error) {
	price, err := strconv.ParseFloat(strings.TrimSpace(node.Value), 64)
	switch {
	case node.Kind != yaml.ScalarNode:
		return 0, errors.New("want one number")
	case price < 0:
		return 0, fmt.Errorf("%.64s is negative", node.Value)
	case price > maxPrice:
		return 0, fmt.Errorf("%.64s is above the limit of %.0f", node.Value, maxPrice)
	case err != nil || math.IsNaN(price):
		return 0, fmt.Errorf("%.64q is not a number; write one such as 0.031, with no currency or comma", node.Value)
	}
	return math.Abs(price), nil // -0 would be printed as such.
}
