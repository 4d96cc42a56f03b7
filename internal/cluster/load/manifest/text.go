package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

var (
	errFileTooLarge = fmt.Errorf("it is larger than the limit of %d GiB", MaxFileBytes>>30)
	errNotText      = errors.New("it holds binary data, not text")
)

func unreadable(file string, err error) Problem {
	fix := "Check that the file exists and that you may read it."
	switch {
	case errors.Is(err, errFileTooLarge):
		fix = "Split it into several files."
	case errors.Is(err, errNotText):
		fix = "Unpack it if it is an archive, or save it as UTF-8 YAML or JSON."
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
	buffered := bufio.NewReader(r)
	start, err := buffered.Peek(64)
	t := &textReader{r: buffered}
	if err != nil {
		// Peek has consumed the end of the input, and a terminal sends that only once.
		t.r = io.MultiReader(bytes.NewReader(start), failingReader{err})
	}
	if wide := wideEncoding(start); wide != nil {
		t.r = wide.NewDecoder().Reader(t.r)
	}
	return t
}

type failingReader struct{ err error }

func (f failingReader) Read([]byte) (int, error) { return 0, f.err }

// wideEncoding recognises UTF-16 and UTF-32 by a byte order mark or, without
// one, by where the zero bytes of the leading ASCII fall. It is nil for UTF-8.
func wideEncoding(start []byte) encoding.Encoding {
	has := func(prefix string) bool { return bytes.HasPrefix(start, []byte(prefix)) }
	switch {
	case has("\xff\xfe\x00\x00"):
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case has("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.BigEndian, utf32.UseBOM)
	case has("\xff\xfe"), len(start) > 1 && start[0] != 0 && start[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case has("\xfe\xff"), len(start) > 1 && start[0] == 0 && start[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return nil
}

func (t *textReader) Read(p []byte) (int, error) {
	if t.err != nil {
		return 0, t.err
	}
	var n int
	n, t.err = t.r.Read(p)
	if i := bytes.IndexByte(p[:n], 0); i >= 0 {
		n, t.err = i, errNotText
	}
	if t.size += int64(n); t.size > MaxFileBytes {
		t.err = errFileTooLarge
	}
	if !t.afterCR && bytes.IndexByte(p[:n], '\r') < 0 {
		return n, t.err
	}
	kept := 0
	for _, c := range p[:n] {
		secondHalf := t.afterCR && c == '\n'
		if t.afterCR = c == '\r'; t.afterCR {
			c = '\n'
		}
		if !secondHalf {
			p[kept] = c
			kept++
		}
	}
	return kept, t.err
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

// buffered returns the bytes at hand, which are none only at the end.
func (in *input) buffered() []byte {
	in.peek(1)
	return in.peek(in.r.Buffered())
}

func (in *input) skip(n int) {
	if b := in.peek(n); len(b) > 0 {
		in.line += bytes.Count(b, []byte{'\n'})
		in.atLineStart = b[len(b)-1] == '\n'
		_, _ = in.r.Discard(len(b))
	}
}

// skipSpace skips white space and returns the next byte, or 0 at the end.
func (in *input) skipSpace() byte {
	for {
		b := in.buffered()
		rest := bytes.TrimLeft(b, " \t\n")
		in.skip(len(b) - len(rest))
		if len(rest) > 0 {
			return rest[0]
		}
		if len(b) == 0 {
			return 0
		}
	}
}

// appendLine consumes a line, and appends it until buf is longer than limit.
func (in *input) appendLine(buf []byte, limit int) []byte {
	for {
		b := in.buffered()
		if i := bytes.IndexByte(b, '\n'); i >= 0 {
			b = b[:i+1]
		}
		if len(buf) <= limit {
			buf = append(buf, b...)
		}
		in.skip(len(b))
		if len(b) == 0 || in.atLineStart {
			return buf
		}
	}
}

func (in *input) skipLine() { in.appendLine(nil, -1) }

// skipBOM drops a byte order mark, which joined files have in the middle too.
func (in *input) skipBOM() {
	const bom = "\ufeff"
	for string(in.peek(len(bom))) == bom {
		_, _ = in.r.Discard(len(bom))
	}
}

// atBoundary reports whether the input or a YAML document ends here. YAML
// allows these markers nowhere else at the start of a line, not even in a string.
func (in *input) atBoundary() bool {
	if !in.atLineStart {
		return len(in.peek(1)) == 0
	}
	in.skipBOM()
	b := in.peek(4)
	marker := bytes.HasPrefix(b, []byte("---")) || bytes.HasPrefix(b, []byte("..."))
	return len(b) == 0 || marker && (len(b) == 3 || isSpace(b[3]))
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\n' }
