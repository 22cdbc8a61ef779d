// Package manifest reads Kubernetes objects from files, as helm, kustomize, kubectl and people write them.
package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/pkg/internal/kube/textfile"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// maxPlacedNotes is how many notes get the file's own line numbers, which cost as much as the text before them.
const maxPlacedNotes = 20

// Object is a defaulted and validated object, and where it came from.
type Object struct {
	workload.Object
	// Origin names the file and the document.
	Origin string
	// StatesReplicas is false if spec.replicas was left to its default, as it is for an autoscaler to set.
	StatesReplicas bool
}

// Reader gathers the objects of any number of files.
type Reader struct {
	// Stdin is the file named "-".
	Stdin io.Reader
	// Namespace is for the objects that name none.
	Namespace string
	// Notes says what was odd and not wrong.
	Notes []string
	// PassedOver holds the objects of the kinds that are not read.
	PassedOver []*metav1.PartialObjectMetadata
	// Documents counts those read so far, whatever their kind.
	Documents int

	// bytes, values and objects count toward the limits.
	bytes, values, objects int
	aliases                textfile.Aliases
	// generated counts the names made from generateName.
	generated int
}

// Read returns the objects in files, in folders and their subfolders, and on standard input.
// A kind that Berth does not know is read if it has a pod template, and otherwise passed over.
func (r *Reader) Read(paths ...string) ([]Object, error) {
	files, err := r.load(paths)
	if err != nil {
		return nil, err
	}
	var objects []Object
	for _, f := range files {
		first := r.Documents
		origin := func() string { return fmt.Sprintf("%s: document %d", f.name, r.Documents-first+1) }
		for doc := range textfile.Documents(f.text) {
			found, err := r.readDocument(doc, origin)
			if err != nil {
				return nil, err
			}
			objects = append(objects, found...)
		}
	}
	return objects, nil
}

func (r *Reader) readDocument(doc textfile.Document, origin func() string) ([]Object, error) {
	if list, items, ok := r.largeList(doc, origin()); ok {
		defer func() { r.Documents++ }()
		return r.readItems(list, items, origin())
	}
	values, err := r.toJSON(doc, origin())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", origin(), err)
	}
	var objects []Object
	for _, value := range values {
		found, err := r.decode(value, origin(), header{}, 0)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
		r.Documents++
	}
	return objects, nil
}

// largeList takes apart a List that is too large to be parsed as one piece of YAML.
func (r *Reader) largeList(doc textfile.Document, origin string) (list header, items iter.Seq[textfile.Document], ok bool) {
	if textfile.CheckObject(doc.Text) == nil {
		return list, nil, false
	}
	rest, items, ok := doc.CutItems()
	if !ok {
		return list, nil, false
	}
	value, err := r.fromYAML(rest, origin)
	return list, items, err == nil && json.Unmarshal(value, &list) == nil && strings.HasSuffix(list.Kind, "List")
}

func (r *Reader) readItems(list header, items iter.Seq[textfile.Document], listOrigin string) ([]Object, error) {
	var objects []Object
	i := 0
	for item := range items {
		origin := fmt.Sprintf("%s: items[%d]", listOrigin, i)
		value, err := r.fromYAML(item, origin)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", origin, err)
		}
		found, err := r.decode(value, origin, list, 1)
		if err != nil {
			return nil, err
		}
		objects, i = append(objects, found...), i+1
	}
	return objects, nil
}

// toJSON returns a YAML document as one JSON value, and a stream of JSON values as they are.
func (r *Reader) toJSON(doc textfile.Document, origin string) ([]json.RawMessage, error) {
	values, jsonErr := jsonStream(doc.Text)
	if jsonErr == nil {
		return values, nil
	}
	if len(values) > 0 { // YAML would read the first value and drop the rest.
		return nil, fmt.Errorf("after JSON value %d: %w", len(values), jsonErr)
	}
	value, err := r.fromYAML(doc, origin)
	return []json.RawMessage{value}, err
}

func (r *Reader) fromYAML(doc textfile.Document, origin string) (json.RawMessage, error) {
	if err := r.aliases.Check(doc); err != nil {
		return nil, err
	}
	value, err := yaml.YAMLToJSONStrict(doc.Text)
	if err == nil {
		return value, nil
	}
	value, laxErr := yaml.YAMLToJSON(doc.Text)
	if laxErr != nil {
		_, err = yaml.YAMLToJSON(doc.InPlace())
		return nil, cmp.Or(err, laxErr)
	}
	// kubectl lets the last of two equal keys win, and charts rely on it. But a second kind hides a whole object.
	if len(r.Notes) < maxPlacedNotes {
		_, err = yaml.YAMLToJSONStrict(doc.InPlace())
	} else {
		origin += fmt.Sprintf(", counted from line %d", doc.Line)
	}
	repeated := strings.Join(strings.Fields(strings.TrimPrefix(fmt.Sprint(err), "yaml: unmarshal errors:")), " ")
	if strings.Contains(repeated, `key "kind"`) {
		return nil, fmt.Errorf("is a --- line missing? %.1000s", repeated)
	}
	r.Notes = append(r.Notes, fmt.Sprintf("%s: %.300s; the last value counts", origin, repeated))
	return value, nil
}

func jsonStream(text []byte) ([]json.RawMessage, error) {
	text = bytes.TrimSpace(text)
	if len(text) == 0 || (text[0] != '{' && text[0] != '[') {
		return nil, errors.New("not JSON")
	}
	if json.Valid(text) { // This spares a copy of what may be a large List.
		return []json.RawMessage{text}, nil
	}
	var values []json.RawMessage
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		if rest := bytes.TrimSpace(text[decoder.InputOffset():]); len(rest) == 0 || (rest[0] == '#' && onlyComments(rest)) {
			return values, nil
		}
		start := decoder.InputOffset()
		if err := decoder.Decode(new(part)); err != nil {
			return values, err
		}
		if values = append(values, bytes.TrimSpace(text[start:decoder.InputOffset()])); len(values) > maxObjects {
			return values, errTooMany
		}
	}
}

func onlyComments(text []byte) bool {
	for line := range bytes.Lines(text) {
		line = bytes.TrimSpace(line)
		if len(line) > 0 && line[0] != '#' {
			return false
		}
	}
	return true
}
