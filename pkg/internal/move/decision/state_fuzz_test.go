package decision

import (
	"encoding/json"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/berth-scheduler/berth/test/testbed/property"
)

// FuzzState wants a workload to keep all its replicas, whatever its binding says was under way.
func FuzzState(f *testing.F) {
	const step = `"step": {"from": {"a": 1}, "to": {"b": 1}, "noSurge": true, "rescue": false, "since": "2025-01-01T00:00:00Z", "replicas": 4}`
	property.Seed(f, `{`+step+`, "rest": {"failures": 1, "until": "2025-01-01T00:00:00Z"}, "templateSince": 1, "maxSurge": 1}`,
		`{`+step+`, "rest": {"failures": -1}}`, `{`+step+`, "rest": {"failures": 9223372036854775807}}`, `{"step": {"from": {"a": -9999999999}, "to": {}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		w := newWorld(t, 4, ruleOf("a=50;b=50")).settle()
		var honest State
		if err := json.Unmarshal(w.state, &honest); err != nil {
			t.Fatal(err)
		}
		state := StateOf(text)
		state.Rule, state.Template, state.MaxSurge = honest.Rule, honest.Template, honest.MaxSurge // Or it would pass for an edit.
		for _, available := range []int{2, 0} {
			b := w.Copies["b"]
			b.Available = available
			w.Copies["b"] = b
			if d := Decide(&w.Workload, state, w.now); !d.Counts.Plausible() || d.Counts.Total() < 4 {
				t.Fatalf("the counts become %s", d.Counts)
			}
		}
	})
}

func TestStoredStateKeepsItsFields(t *testing.T) {
	const at = `"2025-01-01T00:00:00Z"`
	const stored = `{"rule":"r","policy":"p","maxSurge":2,"template":"t","templateSince":3,"dueSince":` + at + `,"driftSince":` + at + `,"uncreatedSince":` + at +
		`,"step":{"from":{"a":1},"to":{"b":1},"noSurge":true,"rescue":true,"grows":true,"since":` + at + `,"replicas":4},"rest":{"until":` + at + `,"failures":2,"why":"w"},` +
		`"paces":{"a":{"maxSurge":1,"maxUnavailable":2},"b":{}},"floors":{"a":1},"unsummed":["b"],"noGrowthUntil":{"a":` + at + `}}`
	written, err := json.Marshal(StateOf(stored))
	if err != nil || !jsonpatch.Equal(written, []byte(stored)) {
		t.Errorf("got %s, %v", written, err)
	}
}
