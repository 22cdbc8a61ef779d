package admission

import "testing"

func TestWantedBundle(t *testing.T) {
	// Each letter stands for a CA.
	for _, c := range []struct{ name, current, listed, own, want string }{
		{"a first certificate", "", "", "S", "S"},
		{"a replaced CA is no longer trusted", "R", "", "S", "S"},
		{"a switch to self keeps the former CA", "F", "F", "S", "SF"},
		{"the next upgrade drops it", "SF", "", "S", "S"},
		{"an old replica adds the CA of the next source", "S", "SN", "S", "SN"},
		{"so does a new one", "S", "SN", "", "SN"},
		{"a replica with files leaves another's CA", "SFN", "FN", "", "SFN"},
		{"it has no say without a list", "N", "", "", ""},
	} {
		got := wantedBundle([]byte(c.current), []byte(c.listed), []byte(c.own))
		if string(got) != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
		for _, own := range []string{c.own, ""} {
			if again := wantedBundle(got, []byte(c.listed), []byte(own)); len(again) > 0 && string(again) != c.want {
				t.Errorf("%s: a replica with the CA %q changes it to %q", c.name, own, again)
			}
		}
	}
}
