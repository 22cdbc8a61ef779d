package textfile

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func utf16(order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
	encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
	return encoded
}

func TestSavedTextReadsAsPlainUTF8(t *testing.T) {
	const first, second = "a: é\n", "b: 𝄞\n"
	for name, saved := range map[string]string{
		"plain":         first + second,
		"marked UTF-8":  "\ufeff" + first + second,
		"UTF-16LE":      utf16(unicode.LittleEndian, unicode.UseBOM, first+second),
		"UTF-16BE":      utf16(unicode.BigEndian, unicode.UseBOM, first+second),
		"CRLF":          strings.ReplaceAll(first+second, "\n", "\r\n"),
		"CR":            strings.ReplaceAll(first+second, "\n", "\r"),
		"joined UTF-8":  "\ufeff" + first + "\ufeff" + second,
		"joined UTF-16": utf16(unicode.LittleEndian, unicode.UseBOM, first) + utf16(unicode.LittleEndian, unicode.UseBOM, second),
	} {
		if got, err := Read(strings.NewReader(saved), 100); err != nil || string(got) != first+second {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestWhatCannotBeReadNamesTheFileAndTheCause(t *testing.T) {
	const limit = 1 << 20
	for name, tc := range map[string]struct{ saved, want string }{
		"unmarked UTF-16LE":   {utf16(unicode.LittleEndian, unicode.IgnoreBOM, "a: b\n"), "UTF-16 with no byte order mark"},
		"unmarked UTF-16BE":   {utf16(unicode.BigEndian, unicode.IgnoreBOM, "a: b\n"), "UTF-16 with no byte order mark"},
		"an archive":          {"PK\x03\x04\x00\x00", "not a text file"},
		"a byte over the top": {strings.Repeat("#", limit+1), "larger than the limit of 1 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := Read(strings.NewReader(tc.saved), limit); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("as a stream: got %v, want %q", err, tc.want)
			}
			path := filepath.Join(t.TempDir(), "web.yaml")
			if err := os.WriteFile(path, []byte(tc.saved), 0o600); err != nil {
				t.Fatal(err)
			}
			if _, err := ReadFile(path, limit); err == nil || !strings.HasPrefix(err.Error(), path) || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("as a file: got %v, want its path and %q", err, tc.want)
			}
		})
	}
}

func TestDocuments(t *testing.T) {
	// Each document is written as its number, its first line and its text.
	for text, want := range map[string][]string{
		"":                                nil,
		"# only\n---\n# comments\n":       nil,
		"a: 1\n---\nb: 2":                 {"1 1 a: 1", "2 2 b: 2"},
		"---\n---\n# none\n--- \na: 1\n":  {"1 4 a: 1"},
		"%YAML 1.1\n--- {a: 1}\n...\nb\n": {"1 2 {a: 1}", "2 3 b"},
		"a: |\n  ---\n----: 1\n":          {"1 1 a: |\n  ---\n----: 1"},
	} {
		var got []string
		for doc := range Documents([]byte(text)) {
			got = append(got, fmt.Sprintf("%d %d %s", doc.Number, doc.Line, strings.TrimSpace(string(doc.Text))))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
