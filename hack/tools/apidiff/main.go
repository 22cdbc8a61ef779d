// Command apidiff fails if a module breaks the Go interface of an earlier copy of it.
//
// It is x/exp's apidiff with one freedom: a function's parameter whose type is internal may change, since
// no caller can name it. Commands, internal packages and those under test/ are no interface.
package main

import (
	"errors"
	"fmt"
	"go/types"
	"log"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: apidiff RELEASED-FOLDER CURRENT-FOLDER")
	}
	breaks, err := compare(os.Args[1], os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	if len(breaks) > 0 {
		log.Fatalf("These changes break the released Go interface:\n  %s", strings.Join(breaks, "\n  "))
	}
}

// compare returns the incompatible changes from the module in one folder to that in another.
func compare(releasedDir, currentDir string) ([]string, error) {
	released, releasedErr := load(releasedDir)
	current, currentErr := load(currentDir)
	if err := errors.Join(releasedErr, currentErr); err != nil {
		return nil, err
	}
	var breaks []string
	for _, path := range slices.Sorted(maps.Keys(released)) {
		before, after := released[path], current[path]
		if after == nil {
			breaks = append(breaks, path+": removed")
			continue
		}
		for _, change := range apidiff.Changes(before, after).Changes {
			name, _, _ := strings.Cut(change.Message, ": changed from ")
			if !change.Compatible && !differInInternalParameters(before.Scope().Lookup(name), after.Scope().Lookup(name)) {
				breaks = append(breaks, path+": "+change.Message)
			}
		}
	}
	return breaks, nil
}

// load returns a module's public packages, by path.
func load(dir string) (map[string]*types.Package, error) {
	listed, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedModule}, "./...")
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", dir, err)
	}
	var paths []string
	for _, p := range listed {
		if p.Module != nil && p.Name != "main" && !isInternal(p.PkgPath) && !strings.HasPrefix(p.PkgPath+"/", p.Module.Path+"/test/") {
			paths = append(paths, p.PkgPath)
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s has no public package", dir)
	}
	loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes}, paths...)
	if err != nil {
		return nil, fmt.Errorf("loading %s: %w", dir, err)
	}
	public := map[string]*types.Package{}
	for _, p := range loaded {
		if len(p.Errors) > 0 {
			return nil, fmt.Errorf("%s does not compile: %w", dir, p.Errors[0])
		}
		public[p.PkgPath] = p.Types
	}
	return public, nil
}

func isInternal(path string) bool {
	return slices.Contains(strings.Split(path, "/"), "internal")
}

// differInInternalParameters reports whether two objects are functions that are alike, but for the parameters
// whose type was internal. The two were loaded apart, so their types are compared as text.
func differInInternalParameters(before, after types.Object) bool {
	released, wasFunc := before.(*types.Func)
	current, isFunc := after.(*types.Func)
	if !wasFunc || !isFunc {
		return false
	}
	a, b := released.Signature(), current.Signature()
	same := func(x, y *types.Var) bool { return x.Type().String() == y.Type().String() }
	sameOrFree := func(x, y *types.Var) bool { return same(x, y) || hasInternalType(x) }
	return a.TypeParams().Len()+b.TypeParams().Len() == 0 && a.Variadic() == b.Variadic() &&
		equal(a.Params(), b.Params(), sameOrFree) && equal(a.Results(), b.Results(), same)
}

func equal(a, b *types.Tuple, eq func(x, y *types.Var) bool) bool {
	return slices.EqualFunc(slices.Collect(a.Variables()), slices.Collect(b.Variables()), eq)
}

// hasInternalType reports whether a variable's type, or the one that it points to, is declared in an internal package.
func hasInternalType(v *types.Var) bool {
	t := v.Type()
	if pointer, ok := t.(*types.Pointer); ok {
		t = pointer.Elem()
	}
	named, ok := t.(*types.Named)
	return ok && named.Obj().Pkg() != nil && isInternal(named.Obj().Pkg().Path())
}
