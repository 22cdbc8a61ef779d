package textfile

import (
	"bytes"
	"strings"
)

// Values estimates, without parsing, how many values YAML or JSON holds. It counts what can start one: a line, a comma,
// an opening bracket or the mark of an entry. Those within a string or a comment do not count.
func Values(text []byte) (n int) {
	for doc := range Documents(text) {
		s := scanner{text: bytes.TrimPrefix(doc.Text, []byte("\ufeff")), indents: []int{-1}, key: -1}
		for _, lineBreak := range []string{"\r", "\u0085", "\u2028", "\u2029"} {
			if bytes.Contains(s.text, []byte(lineBreak)) {
				s.text = bytes.ReplaceAll(s.text, []byte(lineBreak), []byte("\n"))
			}
		}
		for s.at < len(s.text) {
			s.token()
		}
		n += s.values
	}
	return n
}

// scanner finds where strings start and end by the rules of the YAML parser's own, and keeps nothing. What it makes
// of the text after a syntax error does not matter, since the parser stops there.
type scanner struct {
	text []byte
	// at is the offset of the next byte, and line that of its line.
	at, line int
	// flow is the depth of brackets, and indents holds the columns of the open block collections.
	flow    int
	indents []int
	// key is the column at which what may be this line's key starts, or -1.
	key    int
	values int
	// stream is set once a bracket has closed outside all blocks. Only a stream of JSON values can go on after that.
	stream bool
}

// peek gives a line break past the end.
func (s *scanner) peek(ahead int) byte {
	if s.at+ahead < len(s.text) {
		return s.text[s.at+ahead]
	}
	return '\n'
}

func (s *scanner) isBlank(ahead int) bool {
	c := s.peek(ahead)
	return c == ' ' || c == '\t' || c == '\n'
}

func (s *scanner) skip() {
	if s.peek(0) == '\n' {
		s.line = s.at + 1
	}
	s.at++
}

// skipTo stops at one of these bytes, or at the end of the line.
func (s *scanner) skipTo(stops string) {
	for s.peek(0) != '\n' && strings.IndexByte(stops, s.peek(0)) < 0 {
		s.at++
	}
}

func (s *scanner) indent() int { return s.indents[len(s.indents)-1] }

func (s *scanner) token() {
	c, column := s.peek(0), s.at-s.line
	switch {
	case c == '#':
		s.skipTo("")
		return
	case s.isBlank(0):
		if c == '\n' {
			if s.key = -1; s.at == 0 || strings.IndexByte(",[{", s.text[s.at-1]) < 0 {
				s.values++
			}
		}
		s.skip()
		return
	}
	for s.flow == 0 && s.indent() > column {
		s.indents = s.indents[:len(s.indents)-1]
	}
	if s.key < 0 {
		s.key = column
	}
	switch {
	case c == '[' || c == '{':
		s.at, s.flow, s.values = s.at+1, s.flow+1, s.values+1
	case c == ']' || c == '}':
		s.at, s.flow = s.at+1, max(s.flow-1, 0)
		s.stream = s.flow == 0 && len(s.indents) == 1
	case s.stream && len(s.indents) == 1 && bytes.HasPrefix(s.text[s.at:], []byte("null")):
		s.at += len("null")
	case c == ',':
		s.at, s.values = s.at+1, s.values+1
	case (c == '-' && s.isBlank(1)) || ((c == '?' || c == ':') && (s.flow > 0 || s.isBlank(1))):
		if c != ':' || s.key == column {
			s.values++
		}
		if s.flow == 0 && s.key > s.indent() && len(s.indents) <= maxDepth {
			s.indents = append(s.indents, s.key)
		}
		s.at, s.key = s.at+1, -1
	case c == '!':
		s.skipTo(" \t")
	case c == '&' || c == '*':
		s.skipTo(" \t?:,]}")
	case c == '"' || c == '\'':
		s.quoted(c)
	case s.flow == 0 && (c == '|' || c == '>'):
		s.block()
	default:
		s.plain()
	}
}

// maxDepth is the nesting past which the parser gives up.
const maxDepth = 10_000

func (s *scanner) quoted(quote byte) {
	for s.at++; s.at < len(s.text); s.skip() {
		switch c := s.peek(0); {
		case (quote == '"' && c == '\\') || (quote == '\'' && c == quote && s.peek(1) == quote):
			s.at++
		case c == quote:
			s.at++
			return
		}
	}
}

// block stops at the break before the first line that is indented less than the string.
func (s *scanner) block() {
	indent := 0
	for ahead := 1; ahead <= 2 && !s.isBlank(ahead) && s.peek(ahead) != '#'; ahead++ {
		if c := s.peek(ahead); c >= '1' && c <= '9' {
			indent = max(s.indent(), 0) + int(c-'0')
		}
	}
	for least := max(s.indent()+1, 1); ; s.skip() {
		s.skipTo("")
		spaces := 0
		for s.peek(1+spaces) == ' ' {
			spaces++
		}
		least = max(least, spaces)
		empty := s.peek(1+spaces) == '\n'
		if indent == 0 && !empty {
			indent = least
		}
		if s.at >= len(s.text) || (!empty && spaces < indent) {
			return
		}
	}
}

// plain stops after the last word, which in a block may be on any following line that is indented enough.
func (s *scanner) plain() {
	for {
		s.at++
		for !s.isBlank(0) && !s.endsPlain() {
			s.at++
		}
		end, line := s.at, s.line
		for s.at < len(s.text) && s.isBlank(0) {
			s.skip()
		}
		if s.at >= len(s.text) || s.peek(0) == '#' || s.endsPlain() || (s.flow == 0 && s.at-s.line <= s.indent()) {
			s.at, s.line = end, line
			return
		}
	}
}

func (s *scanner) endsPlain() bool {
	c := s.peek(0)
	return (c == ':' && s.isBlank(1)) || (s.flow > 0 && strings.IndexByte(",?[]{}", c) >= 0)
}
