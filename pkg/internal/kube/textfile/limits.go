package textfile

import (
	"bytes"
	"fmt"
)

// An API server takes no object of more than 3 MiB. A value takes two bytes of text, and hundreds once it is parsed.
const (
	maxObjectBytes  = 16 << 20
	maxObjectValues = 250_000
)

// Values estimates, without parsing, how many values YAML or JSON holds. It counts what can start one: a line, a comma,
// an opening bracket or the mark of an entry. Those in strings count too.
func Values(text []byte) int {
	count := func(marks ...string) (n int) {
		for _, mark := range marks {
			n += bytes.Count(text, []byte(mark))
		}
		return n
	}
	return count("\n", "\u0085", "\u2028", "\u2029", ",", "[", "{", "- ", "? ") - count(",\n", "[\n", "{\n")
}

// CheckObject refuses text that is too much for one object. It must come before the text is parsed.
func CheckObject(text []byte) error {
	if len(text) > maxObjectBytes {
		return fmt.Errorf("%w for one object", tooLarge(maxObjectBytes))
	}
	if len(text) > maxObjectValues && Values(text) > maxObjectValues {
		return fmt.Errorf("more than the limit of %d values for one object", maxObjectValues)
	}
	return nil
}
