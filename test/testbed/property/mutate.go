package property

import (
	"flag"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

var mutants = flag.Int("mutants", 100, "How many changed copies of its seeds each fuzz target gets.")

// token finds the values of JSON, and the words of any other text.
var token = regexp.MustCompile(`"[^"]*"|[\w.+-]+|\{\}|\[\]`)

var odd = []string{
	"", "0", "-1", "1", "101", "299999", "2147483647", "-2147483648", "9999999999", "9223372036854775807", "-9223372036854775808", "55.00000000000001", "1e30",
	"null", "true", "{}", "[]", "[null]", `""`, `"a"`, `"b"`, `"-"`, `"\u001b"`, `"1e-100000000"`, `"-5m"`, `"9999999h"`, `"2026-01-01t00:00:00z"`, `"0000-01-01T00:00:00Z"`,
	"=", ",", "/", `"` + strings.Repeat("x", 400) + `"`,
}

// Seed gives a fuzz target of one string its seeds, and copies of them in which odd values replace a few of their own.
// The copies are the same in every run, and "go test" tries them all.
func Seed(f *testing.F, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range *mutants {
		text := seeds[random.IntN(len(seeds))]
		for range 1 + random.IntN(3) {
			if places := token.FindAllStringIndex(text, -1); len(places) > 0 {
				at := places[random.IntN(len(places))]
				text = text[:at[0]] + odd[random.IntN(len(odd))] + text[at[1]:]
			}
		}
		f.Add(text)
	}
}
