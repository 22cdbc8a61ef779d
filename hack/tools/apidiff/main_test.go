package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

const releasedAPI = `
func New(name string, parts *parts.Old) (*parts.Old, error) { return nil, nil }
type Args struct{ Weight int }
const Name = "a"`

// module writes a module whose package api holds the declarations, and which has one more package.
func module(t *testing.T, declarations, other string) string {
	t.Helper()
	dir := t.TempDir()
	err := os.CopyFS(dir, fstest.MapFS{
		"go.mod":                  {Data: []byte("module example.com/m\ngo 1.26")},
		"internal/parts/parts.go": {Data: []byte("package parts\ntype Old struct{}\ntype New struct{}")},
		"api/api.go":              {Data: []byte("package api\nimport \"example.com/m/internal/parts\"\nvar _ parts.Old\n" + declarations)},
		other + "/other.go":       {Data: []byte("package other\nconst Exported = 1")},
	})
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestChangedDeclarations(t *testing.T) {
	released := module(t, releasedAPI, "other")
	for name, tc := range map[string]struct{ from, to, want string }{
		"an addition":                 {"Weight int", "Weight, More int", ""},
		"an internal parameter":       {"parts *parts.Old", "parts parts.New", ""},
		"a public parameter":          {"name string", "name int", "New: changed"},
		"both parameters":             {"string, parts *parts.Old", "int, parts *parts.New", "New: changed"},
		"a parameter made internal":   {"name string", "name parts.New", "New: changed"},
		"one more internal parameter": {"parts *parts.Old", "parts, more *parts.Old", "New: changed"},
		"no internal parameter":       {", parts *parts.Old", "", "New: changed"},
		"a variadic parameter":        {"parts *parts.Old", "parts ...*parts.Old", "New: changed"},
		"a type parameter":            {"New(name string, parts *parts.Old", "New[T any](name string, parts *parts.New", "New: changed"},
		"an internal result":          {"(*parts.Old,", "(*parts.New,", "New: changed"},
		"a renamed function":          {"New(", "Make(", "New: removed"},
		"a field's type":              {"Weight int", "Weight int32", "Args.Weight: changed"},
		"a constant's value":          {`"a"`, `"b"`, "Name: value changed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			breaks, err := compare(released, module(t, strings.Replace(releasedAPI, tc.from, tc.to, 1), "other"))
			if got := strings.Join(breaks, "\n"); err != nil || (got == "") != (tc.want == "") || !strings.Contains(got, tc.want) {
				t.Errorf("got %q, %v; want %q", got, err, tc.want)
			}
		})
	}
}

func TestRemovedPackages(t *testing.T) {
	current := module(t, releasedAPI, "added")
	for path, want := range map[string]int{"other": 1, "testing": 1, "test/other": 0, "pkg/internal/other": 0} {
		if breaks, err := compare(module(t, releasedAPI, path), current); err != nil || len(breaks) != want {
			t.Errorf("without %s: got %q, %v; want %d", path, breaks, err, want)
		}
	}
}

func TestCodeThatDoesNotCompileDoesNotPass(t *testing.T) {
	if _, err := compare(module(t, "var Broken missing", "other"), module(t, releasedAPI, "other")); err == nil {
		t.Error("got no error")
	}
}
