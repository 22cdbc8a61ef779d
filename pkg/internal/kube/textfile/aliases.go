package textfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

const (
	maxAliasBytes = 32 << 20
	// bytesPerValue is what each value counts besides its text, so that many empty ones count too.
	bytesPerValue = 16
)

// Aliases limits what YAML aliases expand to, over any number of documents. Kubernetes' parser limits only how many
// values they stand for, so a few thousand aliases of one long string pass it and fill the memory.
type Aliases struct {
	expanded int64
}

// Check holds a document to the limits of one object, and counts its aliases without expanding them. It must come before the document is parsed.
func (a *Aliases) Check(doc Document) error {
	if err := CheckObject(doc.Text); err != nil || !mayHaveAliases(doc.Text) {
		return err
	}
	var root yaml.Node
	if yaml.Unmarshal(doc.Text, &root) != nil {
		return yaml.Unmarshal(doc.InPlace(), &root)
	}
	sizes := map[*yaml.Node]int64{}
	var measure func(*yaml.Node) int64
	measure = func(node *yaml.Node) int64 {
		if node.Kind == yaml.AliasNode { // Its anchor came earlier, or else encloses it, which the parser refuses.
			a.expanded = min(a.expanded+sizes[node.Alias], maxAliasBytes+1)
			return sizes[node.Alias]
		}
		size := int64(bytesPerValue + len(node.Value))
		for _, child := range node.Content {
			size = min(size+measure(child), maxAliasBytes+1)
		}
		if node.Anchor != "" {
			sizes[node] = size
		}
		return size
	}
	if measure(&root); a.expanded > maxAliasBytes {
		return fmt.Errorf("YAML aliases expand to more than the limit of %d MiB", maxAliasBytes>>20)
	}
	return nil
}

var anchorPattern, aliasPattern = regexp.MustCompile(`&[\w-]+`), regexp.MustCompile(`\*[\w-]+`)

// mayHaveAliases spares nearly every document a second parse: it is JSON, or no name follows both a & and a *.
func mayHaveAliases(text []byte) bool {
	anchors := map[string]bool{}
	for _, anchor := range anchorPattern.FindAll(text, -1) {
		anchors[string(anchor[1:])] = true
	}
	if len(anchors) == 0 || !slices.ContainsFunc(aliasPattern.FindAll(text, -1), func(alias []byte) bool { return anchors[string(alias[1:])] }) {
		return false
	}
	var first json.RawMessage
	return json.NewDecoder(bytes.NewReader(text)).Decode(&first) != nil || (first[0] != '{' && first[0] != '[')
}
