package render

import (
	"fmt"
	"io"
	"strings"
)

// Progress returns a function that draws a progress bar, and erases it when all is done.
// It draws nothing unless out is a terminal.
func Progress(out io.Writer, label string) func(done, total int) {
	const width = 24
	if !isTerminal(out) {
		return func(int, int) {}
	}
	drawn := 0
	return func(done, total int) {
		if done >= total {
			_, _ = fmt.Fprintf(out, "\r%*s\r", drawn, "")
			return
		}
		filled := width * done / total
		drawn, _ = fmt.Fprintf(out, "\r%s [%s%s] %d/%d", label, strings.Repeat("#", filled), strings.Repeat("-", width-filled), done, total)
	}
}
