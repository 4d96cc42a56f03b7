package manifest

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"io"
	"slices"

	"sigs.k8s.io/json"
)

func invalidJSON(line int, cause string) *flaw {
	return &flaw{line, "invalid JSON: " + cause, "Correct the syntax, or save the file again if it was cut short."}
}

// jsonReader feeds a decoder one line at a time, so that the input's line is
// the decoder's, and keeps the text that the decoder has been given.
type jsonReader struct {
	*parser
	in *input
	// decoder is encoding/json's, except that field names are case-sensitive.
	decoder json.Decoder
	// kept is the text from the decoder's offset taken onwards.
	kept  []byte
	taken int64
	// lent counts the bytes of the last Read. They stay in the input, since the next document may begin in them.
	lent int
}

// jsonDocument reads one value, passing its items on one by one. It reports whether the value was well-formed.
func (p *parser) jsonDocument(in *input) bool {
	r, line := &jsonReader{parser: p, in: in}, in.line
	r.decoder = json.NewDecoderCaseSensitivePreserveInts(r)
	err := r.document()
	in.skip(max(r.lent-len(r.kept), 0))
	if err == nil || p.err != nil {
		return true
	}
	switch f, ok := errors.AsType[*flaw](err); {
	case ok:
		p.report(f)
	case nestsTooDeep(r.kept):
		p.report(tooDeep(line))
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		p.report(invalidJSON(line, "the value is never closed"))
	case templateAction.Match(in.peekLine()):
		p.report(unrendered(in.line))
	default:
		p.report(invalidJSON(in.line, err.Error()))
	}
	if in.line == line {
		in.skipLine()
	}
	return false
}

func (r *jsonReader) Read(p []byte) (int, error) {
	r.in.skip(r.lent)
	r.lent = 0
	if len(r.kept) > MaxObjectBytes {
		_, line := r.locate(r.kept)
		return 0, tooLarge(line)
	}
	if r.in.atBoundary() {
		return 0, io.EOF
	}
	text, indent := r.in.peekLine(), 0
	// Indentation is over half of what kubectl prints.
	for r.in.atLineStart && indent < len(text)-1 && text[indent] == ' ' {
		indent++
	}
	r.lent = copy(p, text[indent:])
	r.kept = append(r.kept, p[:r.lent]...)
	r.in.skip(indent)
	return r.lent, nil
}

// take returns what the decoder has consumed since the last call.
func (r *jsonReader) take() []byte {
	n := r.decoder.InputOffset() - r.taken
	text := bytes.Clone(r.kept[:n])
	r.kept, r.taken = slices.Delete(r.kept, 0, int(n)), r.taken+n
	return text
}

// locate trims text, which ends on the decoder's line, to its value, and returns the line where that starts.
func (r *jsonReader) locate(text []byte) ([]byte, int) {
	text = bytes.TrimLeft(text, ", \t\n")
	return text, r.in.line - bytes.Count(text, []byte("\n"))
}

func (r *jsonReader) document() error {
	first, err := r.decoder.Token()
	if err != nil {
		return err
	}
	if first == stdjson.Delim('[') {
		r.take()
		return r.items(&list{known: true})
	}
	var (
		line   = r.in.line
		l      *list
		before []byte
	)
	err = r.fields(func(name any) error {
		if name != "items" || l != nil {
			return r.skipValue(name)
		}
		switch opens, err := r.decoder.Token(); opens {
		case stdjson.Delim('['):
			before = append(r.take(), ']')
			l = newList(slices.Concat(before, []byte("}")))
			return r.items(l)
		case stdjson.Delim('{'):
			return r.fields(r.skipValue)
		default:
			return err
		}
	})
	if err != nil {
		return err
	}
	if v := newValue(bytes.TrimSpace(append(before, r.take()...)), line); l != nil {
		l.finish(r.parser, v)
	} else {
		r.object(v)
	}
	return nil
}

// fields calls read before each value of an object that has been opened, and closes it.
func (r *jsonReader) fields(read func(name any) error) error {
	for {
		name, err := r.decoder.Token()
		if err != nil || name == stdjson.Delim('}') {
			return err
		}
		if err := read(name); err != nil {
			return err
		}
	}
}

func (r *jsonReader) skipValue(any) error { return r.decoder.Decode(new(opening)) }

// items reads the elements of an array that has been opened, and closes it.
func (r *jsonReader) items(l *list) error {
	for r.decoder.More() {
		var v value
		if err := r.decoder.Decode(&v.header); err != nil {
			if _, otherShape := errors.AsType[*stdjson.UnmarshalTypeError](err); !otherShape {
				return err
			}
		}
		v.data, v.line = r.locate(r.take())
		if r.value(v, l); r.err != nil {
			return r.err
		}
	}
	_, err := r.decoder.Token()
	if err == nil {
		r.take()
	}
	return err
}

// nestsTooDeep applies MaxDepth, which is stricter than the decoder's own limit.
func nestsTooDeep(data []byte) bool {
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) <= MaxDepth {
		return false
	}
	depth, inString := 0, false
	for i := 0; i < len(data) && depth <= MaxDepth; i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case !inString && (c == '{' || c == '['):
			depth++
		case !inString && (c == '}' || c == ']'):
			depth--
		}
	}
	return depth > MaxDepth
}
