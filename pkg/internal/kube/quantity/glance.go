package quantity

import (
	"bytes"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// The characters of a number in JSON, and those of a quantity.
const (
	numeric  = "0123456789+-.eE"
	alphabet = numeric + "numkiKMGTP"
)

// Harmless reports whether no string or number in JSON would be an absurd quantity, wherever it stood. It takes a small
// part of the time of Check, which must judge the rest. What is no quantity at all it leaves to the decoder.
func Harmless(text []byte) bool {
	for len(text) > 0 {
		var value []byte
		switch c := text[0]; {
		case c == '"':
			end := 1
			for ; end < len(text) && text[end] != '"'; end++ {
				if text[end] == '\\' {
					end++
				}
			}
			if end >= len(text) {
				return false
			}
			value, text = bytes.TrimSpace(text[1:end]), text[end+1:]
		case c == '-' || ('0' <= c && c <= '9'):
			rest := bytes.TrimLeft(text, numeric)
			value, text = text[:len(text)-len(rest)], rest
		default:
			text = text[1:]
			continue
		}
		if !bytes.ContainsFunc(value, isForeign) && absurdity(string(value), v1.ResourceCPU) != "" { // CPU has the lowest limit.
			return false
		}
	}
	return true
}

func isForeign(r rune) bool { return !strings.ContainsRune(alphabet, r) }
