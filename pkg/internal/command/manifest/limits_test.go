package manifest

import (
	"fmt"
	"strings"
	"testing"
)

func TestALargeListIsReadAnItemAtATime(t *testing.T) {
	// Each item is within the limit for one object, and the three are past it.
	item := func(indent, name string) string {
		text := fmt.Sprintf("- metadata:\n    name: %s\n    annotations:\n      note: |\n        - no item\n\n        ,\n  status: {x: [%s]}\n", name, strings.Repeat("1,", 100_000))
		return "# A comment.\n" + indent + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n"+indent) + "\n"
	}
	list := func(indent, more string) string {
		return "apiVersion: v1\nitems:\n" + item(indent, "a") + item(indent, "b") + item(indent, "c") + more + "kind: NodeList\n"
	}
	const pod = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [`
	for name, tc := range map[string]struct{ text, want string }{
		"as kubectl writes it":  {list("", ""), "a b c"},
		"indented":              {list("  ", "  -\n    metadata: {name: d}\n  - {\"metadata\": {\"name\": \"e\"}}\n"), "a b c d e"},
		"a fault has its line":  {list("", "- metadata: {name: d}\n  spec: a: b\n"), "items[3]: yaml: line 31:"},
		"an item is too large":  {list("", "- ["+strings.Repeat("1,", 300_000)+"]\n"), "items[3]: more than the limit of 250000 values"},
		"it is no List":         {strings.Replace(list("", ""), "NodeList", "Node", 1), "limit of 250000 values"},
		"a large object":        {pod + strings.Repeat("{},", 200_000) + "{}]}}", "limit of 250000 values"},
		"a long string":         {"a: " + strings.Repeat("x", 17<<20), "limit of 16 MiB for one object"},
		"many faults":           {pod + strings.Repeat("{},", 1000) + "{}]}}", "faults more"},
		"many objects":          {"[" + strings.Repeat("null,", maxObjects) + "null]", "limit of 250000 objects"},
		"a stream of them":      {"{}" + strings.Repeat(" null", maxObjects), "limit of 250000 objects"},
		"a list in a stream":    {"{} null [" + strings.Repeat("1,", maxValues) + "1]", "limit of 10000000 values"},
		"nesting within a line": {strings.Repeat(strings.Repeat("- ", 1000)+"1\n", 300), "limit of 250000 values"},
	} {
		objects, err := (&Reader{Stdin: strings.NewReader(tc.text)}).Read("-")
		var names []string
		for _, object := range objects {
			if names = append(names, object.GetName()); object.GetName() < "d" && !strings.HasPrefix(object.GetAnnotations()["note"], "- no item\n\n,") {
				t.Errorf("%s: %s has lost its text", name, object.Origin)
			}
		}
		if got := strings.Join(names, " "); got != tc.want && !strings.Contains(fmt.Sprint(err), tc.want) {
			t.Errorf("%s: got %q and %.300v, want %q", name, got, err, tc.want)
		}
	}
}

func TestWhatIsInAStringIsNoValue(t *testing.T) {
	const head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: data}\ndata:\n  file: "
	row := strings.Repeat("1,", 300_000)
	for name, text := range map[string]string{
		"plain":         head + row,
		"quoted":        head + "'[" + row + "1]'",
		"a block":       head + "|\n" + strings.Repeat("    1,\n    - {\n", 150_000),
		"JSON":          `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "data"}, "data": {"file": "{\"x\": [` + row + `1]}"}}`,
		"many together": strings.Repeat(head+"|\n    "+row+"\n---\n", 35),
	} {
		reader := &Reader{Stdin: strings.NewReader(text)}
		if _, err := reader.Read("-"); err != nil || len(reader.PassedOver) != strings.Count(text, "ConfigMap") {
			t.Errorf("%s: read %d ConfigMaps, with the error %.300v", name, len(reader.PassedOver), err)
		}
	}
}
