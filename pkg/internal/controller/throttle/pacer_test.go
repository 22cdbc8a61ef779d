package throttle

import (
	"fmt"
	"path"
	"slices"
	"testing"
	"time"
)

// group is written "namespace/name", or just "name".
type group string

func (g group) GetNamespace() string { return path.Dir(string(g)) }

// Each group asks again a little after it is woken, as a worker does.
func TestThePacerKeepsToItsRateHoweverManyWait(t *testing.T) {
	start := time.Unix(0, 0)
	var woken group
	var at time.Time
	p := NewPacer(60, func(key group, when time.Time) { woken, at = key, when })
	var served []group
	for i := range 500 {
		if key := group(fmt.Sprint(i)); p.Take(key, start) {
			served = append(served, key)
		}
	}
	p.Leave("1")
	for at.Before(start.Add(time.Minute)) {
		key, when := woken, at
		if p.Take(key, when.Add(-time.Millisecond)) || p.Take("499", when) || !p.Take(key, when.Add(400*time.Millisecond)) {
			t.Fatalf("the token of %s at %v went wrong", key, when.Sub(start))
		}
		served = append(served, key)
	}
	if len(served) != 60 || served[1] != "2" || served[59] != "60" {
		t.Errorf("in a minute: %v", served)
	}
}

func TestThePacerSavesUpNoTokens(t *testing.T) {
	p, a, b := NewPacer(60, func(group, time.Time) {}), group("a"), group("b")
	at := time.UnixMilli
	if !p.Take(a, at(0)) || !p.Take(a, at(1900)) || p.Take(b, at(2800)) || !p.Take(b, at(9000)) || p.Take(a, at(9900)) {
		t.Error("two tokens came within one interval")
	}
}

func TestNamespacesTakeTurns(t *testing.T) {
	var woken group
	var at time.Time
	start := time.Unix(0, 0)
	p := NewPacer(60, func(key group, when time.Time) { woken, at = key, when })
	for i := range 40 {
		p.Take(group(fmt.Sprint("busy/", i)), start)
	}
	p.Take("gone/web", start)
	p.Take("quiet/web", start)
	p.Leave("gone/web")
	var served []group
	for i := range 6 {
		key := woken
		if !p.Take(key, at) {
			t.Fatalf("%s was woken for nothing", key)
		}
		if served = append(served, key); i == 1 { // It needs a second move.
			p.Take("quiet/web", at)
		}
	}
	if want := []group{"busy/1", "quiet/web", "busy/2", "quiet/web", "busy/3", "busy/4"}; !slices.Equal(served, want) {
		t.Errorf("the tokens went to %v, want %v", served, want)
	}
}
