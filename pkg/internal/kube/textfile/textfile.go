// Package textfile reads YAML and JSON files as people really save them.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns at most limit bytes of text as UTF-8 with Unix line ends and no byte order mark.
// The text must be UTF-8, or UTF-16 that starts with a mark.
func Read(r io.Reader, limit int64) ([]byte, error) {
	if file, ok := r.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Size() > limit {
			return nil, tooLarge(limit)
		}
	}
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, tooLarge(limit)
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return nil, err
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("has NUL bytes, so it is UTF-16 with no byte order mark, or not a text file; save it as UTF-8")
	}
	// Files that were joined with cat each bring their own mark.
	for _, pair := range [][2]string{{"\r\n", "\n"}, {"\r", "\n"}, {"\n\ufeff", "\n"}} {
		if bytes.Contains(data, []byte(pair[0])) {
			data = bytes.ReplaceAll(data, []byte(pair[0]), []byte(pair[1]))
		}
	}
	return data, nil
}

func tooLarge(limit int64) error {
	return fmt.Errorf("larger than the limit of %d MiB", limit>>20)
}

// ReadFile is Read for a named file. Its errors name the file.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := Read(file, limit)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

// open gives up on a named pipe that has no writer, for which the system would wait for ever.
func open(path string) (*os.File, error) {
	const timeout = 3 * time.Second
	if !IsPipe(path) {
		return os.Open(path)
	}
	var file *os.File
	opened := make(chan error, 1)
	go func() {
		var err error
		file, err = os.Open(path)
		opened <- err
	}()
	select {
	case err := <-opened:
		return file, err
	case <-time.After(timeout):
		return nil, fmt.Errorf("%s: it is a pipe, and no program writes to it", path)
	}
}

// IsPipe reports whether a file is one, and so can be read only once.
func IsPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&os.ModeNamedPipe != 0
}

// Document is one YAML document of a file.
type Document struct {
	// Number counts the documents that have content, from 1, and Line is where this one starts.
	Number, Line int
	Text         []byte
}

// InPlace returns the text after as many empty lines as make a parser count lines as the file does.
func (d Document) InPlace() []byte {
	return append(bytes.Repeat([]byte("\n"), d.Line-1), d.Text...)
}

// Documents yields the documents of a text from Read, leaving out those that hold only comments.
func Documents(text []byte) iter.Seq[Document] {
	return func(yield func(Document) bool) {
		doc := Document{Number: 1, Line: 1}
		start, end, lineNumber, hasContent := 0, 0, 0, false
		flush := func() bool {
			if !hasContent {
				return true
			}
			doc.Text = text[start:end]
			more := yield(doc)
			doc.Number++
			return more
		}
		for line := range bytes.Lines(text) {
			lineNumber++
			content := line
			if isMarker(line) {
				if !flush() {
					return
				}
				content = line[len("---"):]
				start, doc.Line, hasContent = end+len("---"), lineNumber, false
			}
			end += len(line)
			content = bytes.TrimSpace(content)
			hasContent = hasContent || (len(content) > 0 && content[0] != '#' && line[0] != '%')
		}
		flush()
	}
}

// isMarker reports whether a line starts or ends a document.
func isMarker(line []byte) bool {
	if !bytes.HasPrefix(line, []byte("---")) && !bytes.HasPrefix(line, []byte("...")) {
		return false
	}
	return len(line) == 3 || line[3] == '\n' || line[3] == ' ' || line[3] == '\t'
}
