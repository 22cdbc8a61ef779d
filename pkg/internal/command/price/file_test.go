package price

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func read(t *testing.T, text string) (*List, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "prices.yaml")
	f.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return ReadFile(path)
}

func TestASavedFileReadsLikeACleanOne(t *testing.T) {
	const (
		first  = `- {nodeSelector: {gen: "2", spot: "true", v: "1.10"}, hourly: 0.031}` + "\n"
		second = "- {nodeSelector: {}, perCPUHour: 0.04}\n"
		clean  = first + second
		want   = "[gen=2,spot=true,v=1.10 0.031 false] [ 0.04 true]"
	)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	f.Must(t, err)
	for name, text := range map[string]string{
		"clean":           clean,
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":          utf16,
		"JSON with tabs":  "[\n\t{\"nodeSelector\":{\"gen\":2,\"spot\":true,\"v\":\"1.10\"},\n\t\"hourly\":3.1e-2,\"perCPUHour\":null},\n\t{\"nodeSelector\":{},\"perCPUHour\":0.04}\n]",
		"comments":        "# USD\n---\n" + first + "\n  # the rest\n" + second + "...\n",
		"two documents":   first + "---\n" + second,
		"quoted numbers":  strings.NewReplacer("0.031", `"0.031"`, "0.04", "' 0.04 '").Replace(clean),
		"unquoted values": strings.ReplaceAll(clean, `"`, ""),
		"blocks":          "- nodeSelector:\n    gen: 2\n    spot: true\n    v: 1.10\n  hourly: .031\n- nodeSelector:\n  perCPUHour: 0.040",
		"no selector":     first + "- perCPUHour: 0.04",
		"anchors":         "- {nodeSelector: {<<: {gen: 2, spot: &yes true}, spot: *yes, v: 1.10}, hourly: 0.031}\n" + second,
	} {
		list, err := read(t, text)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		var got []string
		for _, e := range list.entries {
			got = append(got, fmt.Sprintf("[%s %v %v]", e.selector, e.price, e.perCPU))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestABadEntryIsNamed(t *testing.T) {
	var manyKeys strings.Builder
	for i := range maxKeys + 1 {
		fmt.Fprintf(&manyKeys, "k%d: v, ", i)
	}
	for entry, want := range map[string]string{
		"{nodeSelector: {}, hourley: 1}":                   `unknown field "hourley"`,
		"{hourly: 1, perCPUHour: 1}":                       "it has both hourly and perCPUHour",
		"{nodeSelector: {a: b}}":                           "it has no price",
		"{hourly: }":                                       "it has no price",
		"{hourly: -0.1}":                                   "hourly: -0.1 is negative",
		"{perCPUHour: .nan}":                               `perCPUHour: ".nan" is not a number`,
		"{perCPUHour: NaN}":                                `perCPUHour: "NaN" is not a number`,
		"{perCPUHour: .inf}":                               `perCPUHour: ".inf" is not a number`,
		"{perCPUHour: 1e999}":                              "perCPUHour: 1e999 is above the limit",
		"{hourly: $0.03}":                                  `hourly: "$0.03" is not a number`,
		"hourly: 0,031":                                    `hourly: "0,031" is not a number`,
		"{hourly: 0,031}":                                  `unknown field "031"; write a price with a point`,
		"{hourly: [1]}":                                    "hourly: want one number",
		"{hourly: 1, hourly: 2}":                           `the key "hourly" appears twice`,
		"{nodeSelector: {a: b, a: c}, hourly: 1}":          `nodeSelector: the key "a" appears twice`,
		"{nodeSelector: {matchLabels: {a: b}}, hourly: 1}": "nodeSelector: matchLabels: want one label value",
		"{nodeSelector: {a: }, hourly: 1}":                 "nodeSelector: a: want one label value",
		"{nodeSelector: a=b, hourly: 1}":                   "nodeSelector: want a mapping",
		"{nodeSelector: {a b: c}, hourly: 1}":              `nodeSelector: "a b" is not a label name`,
		"{nodeSelector: {a: m7g.*}, hourly: 1}":            `nodeSelector: a: "m7g.*" is not a label value`,
		"{nodeSelector: {null: a}, hourly: 1}":             "nodeSelector: a key is not text",
		"{nodeSelector: {" + manyKeys.String() + "}}":      "more than the limit of 64 keys",
		"&self {<<: *self, hourly: 1}":                     "yaml: anchor 'self' value contains itself",
		"0.04":                                             "want a mapping",
	} {
		_, err := read(t, "# prices\n---\n- {hourly: 1}\n- "+entry)
		f.Expect(t, fmt.Sprint(err), "prices.yaml: entry 2 (line 4): "+want)
	}
}

func TestABadFileIsRefused(t *testing.T) {
	var shapes strings.Builder
	for i := range maxShapes + 1 {
		fmt.Fprintf(&shapes, "- {nodeSelector: {k%d: v}, hourly: 1}\n", i)
	}
	for text, want := range map[string]string{
		"":                                   "it holds no prices",
		"# to do\n[]":                        "it holds no prices",
		"\nprices:\n- {hourly: 1}":           "line 2: want a list",
		"- {hourly: 1}\n---\n- a: b\n\tc: d": "yaml: line 3",
		strings.Repeat("#", maxFileBytes+1):  "larger than the limit of 4 MiB",
		"[" + strings.Repeat("1,", 1<<20):    "more than the limit of 250000 values",
		shapes.String():                      "entry 1001 (line 1001): the selectors use more than the limit",
	} {
		_, err := read(t, text)
		f.Expect(t, fmt.Sprint(err), "prices.yaml: "+want)
	}
}
