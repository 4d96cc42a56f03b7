package manifest

import (
	"bytes"
	"slices"
)

func invalidJSON(line int, cause string) *flaw {
	return &flaw{line, "invalid JSON: " + cause, "Correct the syntax, or save the file again if it was cut short."}
}

// jsonDocument reads one top-level value, passing its items on one by one.
func (p *parser) jsonDocument(in *input) {
	if f := p.splitJSON(in); f != nil {
		p.report(f)
		in.skipToNextJSON()
	}
}

func (p *parser) splitJSON(in *input) *flaw {
	line := in.line
	if in.skipSpace() == '[' {
		in.skip(1)
		return p.jsonItems(in, &list{known: true})
	}
	document := cutter{line: line, stopAtItems: true}
	if f := document.cut(in); f != nil {
		return f
	}
	if len(document.open) == 0 {
		if h, data, f := p.readHeader(document.out, line); f != nil {
			p.report(f)
		} else if h.Items == '[' && isListKind(h.typeMeta().Kind) {
			// The key was not in plain JSON form, so the items are still inside.
			p.expand(data, line)
		} else {
			p.object(h, data, line)
		}
		return nil
	}
	var l list
	document.out = append(document.out, ']')
	l.learn(p, slices.Concat(document.out, []byte("}")))
	if f := p.jsonItems(in, &l); f != nil || p.err != nil {
		return f
	}
	document.open, document.last, document.stopAtItems = document.open[:1], ']', false
	if f := document.cut(in); f != nil {
		return f
	}
	l.finish(p, document.out, line)
	return nil
}

// jsonItems reads an array's elements and its closing bracket.
func (p *parser) jsonItems(in *input, l *list) *flaw {
	var scratch []byte
	for p.err == nil {
		if in.skipSpace() == ']' {
			in.skip(1)
			break
		}
		item := cutter{line: in.line, out: scratch[:0]}
		if f := item.cut(in); f != nil {
			return f
		}
		scratch = item.out
		p.value(bytes.Clone(bytes.TrimSpace(item.out)), item.line, l)
		switch in.skipSpace() {
		case ',':
			in.skip(1)
		case ']':
		case 0:
			return invalidJSON(in.line, "the input ends inside a list")
		default:
			return invalidJSON(in.line, "a comma or ] must follow an item")
		}
	}
	return nil
}

// skipToNextJSON moves past a broken value, to a line that can start a document.
func (in *input) skipToNextJSON() {
	for !in.atBoundary() && (!in.atLineStart || in.peek(1)[0] != '{') {
		in.skipLine()
	}
}

// cutter finds where a JSON value ends, leaving its syntax to the decoder.
// Unlike json.Decoder, it counts lines, bounds size and depth, and stops where
// the next value of a stream starts if this one is never closed. It drops
// indentation, which is over half of what kubectl prints.
type cutter struct {
	line int
	// stopAtItems ends the cut just after the bracket that opens a top-level "items".
	stopAtItems bool

	out  []byte
	open []byte // brackets not yet closed
	last byte   // latest byte outside strings that is not white space

	inString, escaped, inIndent bool
}

func (c *cutter) cut(in *input) *flaw {
	for {
		if in.atLineStart && len(c.open) > 0 && (in.atBoundary() || in.peek(1)[0] == '{' && !c.expectsValue()) {
			return invalidJSON(c.line, "the value is never closed")
		}
		chunk := in.buffered()
		if len(chunk) == 0 {
			return invalidJSON(c.line, "the input ends inside the value")
		}
		n, done, f := c.scan(chunk, in.line)
		in.skip(n)
		if f == nil && len(c.out) > MaxObjectBytes {
			f = tooLarge(c.line)
		}
		if done || f != nil {
			return f
		}
	}
}

func (c *cutter) expectsValue() bool {
	return c.last == ':' || c.last == '[' || c.last == ',' && c.open[len(c.open)-1] == '['
}

// scan consumes chunk up to the end of the value or of the line.
func (c *cutter) scan(chunk []byte, line int) (n int, done bool, f *flaw) {
	from := 0
	if c.inIndent {
		for from < len(chunk) && (chunk[from] == ' ' || chunk[from] == '\t') {
			from++
		}
		c.inIndent = from == len(chunk)
	}
	keep := func(end int) int {
		c.out = append(c.out, chunk[from:end]...)
		from = end
		return end
	}
	for i := from; i < len(chunk); i++ {
		b := chunk[i]
		switch {
		case b == '\n' && c.inString:
			return i + 1, false, invalidJSON(line, "a string is not closed on its line")
		case b == '\n':
			c.inIndent = true
			return keep(i + 1), false, nil
		case c.inString:
			c.inString = c.escaped || b != '"'
			c.escaped = !c.escaped && b == '\\'
			continue
		case b == ' ' || b == '\t':
			continue
		case len(c.open) == 0 && (b == ',' || b == ']'):
			return keep(i), true, nil
		case b == '"':
			c.inString = true
		case b == '{' || b == '[':
			if c.open = append(c.open, b); len(c.open) > MaxDepth {
				return i + 1, false, tooDeep(line)
			}
			if b == '[' && c.stopAtItems && len(c.open) == 2 && keep(i+1) > 0 && endsWithItemsKey(c.out) {
				return i + 1, true, nil
			}
		case b == '}' || b == ']':
			if len(c.open) == 0 || (b == '}') != (c.open[len(c.open)-1] == '{') {
				return i + 1, false, invalidJSON(line, "brackets do not match")
			}
			if c.open = c.open[:len(c.open)-1]; len(c.open) == 0 {
				return keep(i + 1), true, nil
			}
		}
		c.last = b
	}
	return keep(len(chunk)), false, nil
}

// endsWithItemsKey reports whether text ends with `"items": [`.
func endsWithItemsKey(text []byte) bool {
	for _, token := range []string{"[", ":", `"items"`} {
		var found bool
		if text, found = bytes.CutSuffix(bytes.TrimRight(text, " \t\n"), []byte(token)); !found {
			return false
		}
	}
	return !bytes.HasSuffix(text, []byte(`\`))
}
