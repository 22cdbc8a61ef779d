package textfile

import (
	"fmt"
)

// An API server takes no object of more than 3 MiB. A value takes two bytes of text, and hundreds once it is parsed.
const (
	maxObjectBytes  = 16 << 20
	maxObjectValues = 250_000
)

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
