package textfile

import (
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// FuzzValues puts a dense list between two texts, and wants it counted just where the parser finds it to be one.
func FuzzValues(f *testing.F) {
	for _, around := range [][2]string{
		{"a: ", ""}, {"a: '", "'"}, {`a: "\"`, `"`}, {"a: 'it''s\n  ", "'"}, {"a: x", ""}, {"a: x\n  ", ""}, {"a: 1 # ", ""},
		{"a: |\n  x\n\n  ", ""}, {"- a: >-2\n     x\n    ", ""}, {"- a: |\n  b: ", ""}, {"a: |\n  \"\nb: ", "\nc: '\"'"},
		{"a: it's\nb: ", "\nc: it's"}, {"a: x\n  \"y\nb: ", "\nc: y\""}, {"a: x |\nb:\n  ", ""}, {"# \"\na: ", " # \""},
		{`{"a":"\\","b":`, "}"}, {"a: &x !!str '", "'"}, {"a: |\n  x\u2028b: ", ""}, {"? a\n: - |\n   ", ""}, {"[a\n 'b, ", ", c']"},
	} {
		f.Add(around[0], around[1])
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		const many = 2000
		text, err := Read(strings.NewReader(before+"["+strings.Repeat("1,", many)+"1]"+after), maxObjectBytes)
		if err != nil || len(before+after) > many/10 {
			t.Skip()
		}
		for doc := range Documents(text) {
			var root yaml.Node
			got := Values(doc.Text)
			// The parser stops after the first value, and the count goes on.
			if yaml.Unmarshal(doc.Text, &root) == nil && (nodes(&root) > many) != (got > many) && (got <= many || holdsList(&root)) {
				t.Errorf("%q, %q: counted %d values of %d", before, after, got, nodes(&root))
			}
		}
	})
}

func nodes(node *yaml.Node) int {
	n := 1
	for _, child := range node.Content {
		n += nodes(child)
	}
	return n
}

func holdsList(node *yaml.Node) bool {
	return strings.Count(node.Value, "1,") > 1000 || slices.ContainsFunc(node.Content, holdsList)
}
