package quantity

import (
	"strings"
	"testing"
)

func TestHarmless(t *testing.T) {
	for text, want := range map[string]bool{
		`{"cpu": "250m", "memory": "1Gi", "port": 8080, "on": true, "none": ""}`:      true,
		`["1234e567-e89b-12d3-a456-426614174000", "` + strings.Repeat("x", 99) + `"]`: true,
		`["{\"cpu\": \"1e999\"}"]`:            true,
		`["\\", "1e999"]`:                     false,
		`["\"", " 1e-999 "]`:                  false,
		`[-1E999]`:                            false,
		`["9Ei"]`:                             false,
		`["10P"]`:                             false,
		`["` + strings.Repeat("0", 65) + `"]`: false,
		`["unended\`:                          false,
	} {
		if got := Harmless([]byte(text)); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}
