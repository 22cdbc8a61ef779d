package textfile

import (
	"bytes"
	"iter"
	"slices"
)

// CutItems takes a List apart without parsing it, if it is written as kubectl does: "items:" on a line of its own, and
// below that an entry for each item. It returns the document without its items, and each of those as a document.
func (d Document) CutItems() (rest Document, items iter.Seq[Document], ok bool) {
	start, end, indent := 0, 0, -1
	for line := range bytes.Lines(d.Text) {
		column, isEntry := shapeOf(line)
		if start > 0 && indent < 0 && isEntry {
			indent = column
		}
		if start > 0 && column >= 0 && (indent < 0 || column < indent || (column == indent && !isEntry)) {
			break
		}
		if start == 0 && string(bytes.TrimRight(line, " \t\n")) == "items:" {
			start = end + len(line)
		}
		end += len(line)
	}
	if indent < 0 {
		return Document{}, nil, false
	}
	entries := Document{d.Number, d.Line + bytes.Count(d.Text[:start], []byte("\n")), d.Text[start:end]}
	return Document{d.Number, d.Line, slices.Concat(d.Text[:start], d.Text[end:])}, entries.entries(indent), true
}

// entries yields those of a sequence, each with a space in place of its dash.
func (d Document) entries(indent int) iter.Seq[Document] {
	return func(yield func(Document) bool) {
		start, end, first, number := -1, 0, 0, d.Line
		flush := func() bool {
			if start < 0 {
				return true
			}
			text := bytes.Clone(d.Text[start:end])
			text[indent] = ' '
			return yield(Document{d.Number, first, text})
		}
		for line := range bytes.Lines(d.Text) {
			if column, isEntry := shapeOf(line); isEntry && column == indent {
				if !flush() {
					return
				}
				start, first = end, number
			}
			end, number = end+len(line), number+1
		}
		flush()
	}
}

// shapeOf returns the column of a line's content, or -1 if it has none, and whether that starts an entry of a sequence.
func shapeOf(line []byte) (column int, isEntry bool) {
	content := bytes.TrimLeft(line, " ")
	if trimmed := bytes.TrimSpace(content); len(trimmed) == 0 || trimmed[0] == '#' {
		return -1, false
	}
	return len(line) - len(content), bytes.HasPrefix(content, []byte("- ")) || bytes.HasPrefix(content, []byte("-\n"))
}
