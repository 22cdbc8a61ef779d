package watch

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/client-go/tools/cache"
)

type thing struct{ name string }

func TestHandlers(t *testing.T) {
	a, b := &thing{"a"}, &thing{"b"}
	for name, tc := range map[string]struct {
		event               func(cache.ResourceEventHandler)
		changes, everything string
	}{
		"the first list":    {func(h cache.ResourceEventHandler) { h.OnAdd(a, true) }, "", "<nil> &{a}"},
		"an addition":       {func(h cache.ResourceEventHandler) { h.OnAdd(a, false) }, "<nil> &{a}", "<nil> &{a}"},
		"an update":         {func(h cache.ResourceEventHandler) { h.OnUpdate(a, b) }, "&{a} &{b}", "&{a} &{b}"},
		"a deletion":        {func(h cache.ResourceEventHandler) { h.OnDelete(a) }, "&{a} <nil>", "&{a} <nil>"},
		"a missed deletion": {func(h cache.ResourceEventHandler) { h.OnDelete(cache.DeletedFinalStateUnknown{Obj: a}) }, "&{a} <nil>", "&{a} <nil>"},
		"another type":      {func(h cache.ResourceEventHandler) { h.OnDelete(cache.DeletedFinalStateUnknown{}) }, "", ""},
	} {
		var changes, everything string
		informer := &oneHandler{}
		if err := Changes(informer, func(before, after *thing) { changes += fmt.Sprint(before, after) }); err != nil {
			t.Fatal(err)
		}
		tc.event(informer.handler)
		tc.event(Everything(func(before, after *thing) { everything += fmt.Sprint(before, after) }))
		if changes != tc.changes || everything != tc.everything {
			t.Errorf("%s: Changes heard %q and Everything %q", name, changes, everything)
		}
	}
}

type oneHandler struct {
	cache.SharedInformer
	handler cache.ResourceEventHandler
}

func (i *oneHandler) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	i.handler = handler
	return nil, nil
}

func TestIndexBy(t *testing.T) {
	a, nameless := &thing{"a"}, &thing{}
	store := cache.NewIndexer(func(obj any) (string, error) { return fmt.Sprint(obj), nil },
		cache.Indexers{"name": IndexBy(func(t *thing) (string, bool) { return t.name, t.name != "" })})
	if err := store.Replace([]any{a, nameless, "no thing"}, ""); err != nil {
		t.Fatal(err)
	}
	filed, err := store.ByIndex("name", "a")
	if keys := store.ListIndexFuncValues("name"); err != nil || len(keys) != 1 || !slices.Equal(Typed[*thing](filed), []*thing{a}) {
		t.Errorf("got the keys %q and %v, %v", keys, filed, err)
	}
	if all := Typed[*thing](store.List()); len(all) != 2 {
		t.Errorf("the things are %v", all)
	}
}
