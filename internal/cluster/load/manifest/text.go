package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const bom = "\ufeff"

var (
	errFileTooLarge = fmt.Errorf("it is larger than the limit of %d GiB", MaxFileBytes>>30)
	errNotText      = errors.New("it has NUL bytes, so it is binary data, UTF-32, or UTF-16 with no byte order mark")
)

func unreadable(file string, err error) Problem {
	fix := "Check that the file exists and that you may read it."
	switch {
	case errors.Is(err, errFileTooLarge):
		fix = "Split it into several files."
	case errors.Is(err, errNotText):
		fix = "Save it as UTF-8 YAML or JSON, or unpack it if it is an archive."
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return Problem{Position: Position{File: file}, Reason: "the file could not be read: " + err.Error(), Fix: fix}
}

// textReader yields UTF-8 with LF line ends. Its first error is final.
type textReader struct {
	r       io.Reader
	size    int64
	afterCR bool
	err     error
}

func newTextReader(r io.Reader) *textReader {
	return &textReader{r: transform.NewReader(r, unicode.BOMOverride(transform.Nop))}
}

func (t *textReader) Read(p []byte) (n int, err error) {
	if t.err != nil {
		return 0, t.err
	}
	n, t.err = t.r.Read(p)
	if bytes.IndexByte(p[:n], 0) >= 0 {
		n, t.err = 0, errNotText
	}
	if t.size += int64(n); t.size > MaxFileBytes {
		t.err = errFileTooLarge
	}
	text := p[:n]
	if t.afterCR {
		text = bytes.TrimPrefix(text, []byte("\n"))
	}
	if t.afterCR = bytes.HasSuffix(text, []byte("\r")); bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	return copy(p, text), t.err
}

// input is text with a position. Read errors look like its end; textReader keeps them.
type input struct {
	r           *bufio.Reader
	line        int
	atLineStart bool
}

func newInput(r io.Reader, line, bufferSize int) *input {
	return &input{r: bufio.NewReaderSize(r, bufferSize), line: line, atLineStart: true}
}

// peek returns the next n bytes, or fewer at the end.
func (in *input) peek(n int) []byte {
	b, _ := in.r.Peek(n)
	return b
}

// peekLine returns as much of the line as is at hand, which is nothing only at the end.
func (in *input) peekLine() []byte {
	b := in.peek(max(in.r.Buffered(), 1))
	if i := bytes.IndexByte(b, '\n'); i >= 0 {
		return b[:i+1]
	}
	return b
}

// skip consumes n bytes of what peekLine would return.
func (in *input) skip(n int) {
	if b := in.peek(n); len(b) > 0 {
		if in.atLineStart = b[len(b)-1] == '\n'; in.atLineStart {
			in.line++
		}
		_, _ = in.r.Discard(len(b))
	}
}

// appendLine consumes a line, and appends it until buf is longer than limit.
func (in *input) appendLine(buf []byte, limit int) []byte {
	for {
		b := in.peekLine()
		if len(buf) <= limit {
			buf = append(buf, b...)
		}
		if in.skip(len(b)); len(b) == 0 || in.atLineStart {
			return buf
		}
	}
}

func (in *input) skipLine() { in.appendLine(nil, -1) }

// atBoundary reports whether the input or a YAML document ends here. YAML
// allows these markers nowhere else at the start of a line, not even in a string.
func (in *input) atBoundary() bool {
	// Joined files have a byte order mark in the middle.
	for in.atLineStart && string(in.peek(len(bom))) == bom {
		_, _ = in.r.Discard(len(bom))
	}
	b := in.peek(4)
	marker := bytes.HasPrefix(b, []byte("---")) || bytes.HasPrefix(b, []byte("..."))
	return len(b) == 0 || in.atLineStart && marker && (len(b) == 3 || isSpace(b[3]))
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\n' }
