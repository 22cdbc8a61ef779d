package rebalance

import (
	"fmt"
	"testing"
	"time"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// Each group asks again a little after it is woken, as a worker does.
func TestThePacerKeepsToItsRateHoweverManyWait(t *testing.T) {
	start := time.Unix(0, 0)
	var woken spread.GroupKey
	var at time.Time
	p := &pacer{interval: time.Second, wake: func(key spread.GroupKey, when time.Time) { woken, at = key, when }}
	var served []string
	for i := range 500 {
		if key := (spread.GroupKey{Name: fmt.Sprint(i)}); p.take(key, start) {
			served = append(served, key.Name)
		}
	}
	p.leave(spread.GroupKey{Name: "1"})
	for at.Before(start.Add(time.Minute)) {
		key, when := woken, at
		if p.take(key, when.Add(-time.Millisecond)) || p.take(spread.GroupKey{Name: "499"}, when) || !p.take(key, when.Add(400*time.Millisecond)) {
			t.Fatalf("the turn of %s at %v went wrong", key.Name, when.Sub(start))
		}
		served = append(served, key.Name)
	}
	if len(served) != 60 || served[1] != "2" || served[59] != "60" {
		t.Errorf("in a minute: %v", served)
	}
}

func TestThePacerSavesUpNoTurns(t *testing.T) {
	p, a, b := &pacer{interval: time.Second, wake: func(spread.GroupKey, time.Time) {}}, spread.GroupKey{Name: "a"}, spread.GroupKey{Name: "b"}
	at := time.UnixMilli
	if !p.take(a, at(0)) || !p.take(a, at(1900)) || p.take(b, at(2800)) || !p.take(b, at(9000)) || p.take(a, at(9900)) {
		t.Error("two turns came within one interval")
	}
}
