package manifest

import (
	"bytes"
	"regexp"
)

// splitListAbove is the size past which a list's items are parsed one at a
// time. Smaller lists are parsed whole, so their items may share anchors.
const splitListAbove = 1 << 20

var itemsKey = regexp.MustCompile(`^items:\s*(#.*\s*)?$`)

// yamlDocument reads up to the next document marker.
func (p *parser) yamlDocument(in *input) {
	line := in.line
	var (
		text    []byte
		entries *blockItems // set while reading a top-level "items"
		split   *list       // set once that has proved too large to parse whole
	)
	for first := true; p.err == nil && (first || !in.atBoundary()); first = false {
		if p.refusesClusterInfo(in) {
			return
		}
		at, offset := in.line, len(text)
		if text = in.appendLine(text, MaxObjectBytes); len(text) > MaxObjectBytes {
			p.report(tooLarge(line))
			for !in.atBoundary() {
				in.skipLine()
			}
			return
		}
		if entries == nil {
			if split == nil && bytes.HasPrefix(text[offset:], []byte("items:")) && itemsKey.Match(text[offset:]) {
				entries = &blockItems{begin: len(text), indent: -1}
			}
			continue
		}
		starts, ends := entries.classify(text[offset:])
		if (starts || ends) && (split != nil || len(text) > splitListAbove) {
			if split == nil {
				before, _ := p.yamlToJSON(text[:entries.begin], line) // It is parsed again, with the rest.
				split = newList(before)
			}
			entries.flush(p, text[:offset], split)
			text, offset = append(text[:entries.begin], text[offset:]...), entries.begin
		}
		if starts {
			entries.starts = append(entries.starts, entryStart{offset, at})
		} else if ends {
			entries = nil
		}
	}
	if split != nil && entries != nil {
		entries.flush(p, text, split)
		text = text[:entries.begin]
	}
	switch data, f := p.yamlToJSON(text, line); {
	case f != nil:
		p.report(f)
	case split != nil:
		split.finish(p, newValue(data, line))
	default:
		p.value(newValue(data, line), nil)
	}
}

// blockItems tracks the "- " entries of a block sequence by their indentation.
type blockItems struct {
	begin  int // offset of the line after "items:"
	indent int // of the dashes, or -1 before the first
	starts []entryStart
}

type entryStart struct{ offset, line int }

// classify reports whether a line starts an entry or ends the sequence.
func (b *blockItems) classify(line []byte) (starts, ends bool) {
	text := bytes.TrimLeft(line, " ")
	indent := len(line) - len(text)
	if len(bytes.TrimSpace(text)) == 0 || text[0] == '#' || b.indent >= 0 && indent > b.indent {
		return false, false
	}
	if text[0] == '-' && (len(text) == 1 || isSpace(text[1])) && (b.indent < 0 || indent == b.indent) {
		b.indent = indent
		return true, false
	}
	return false, true
}

// flush passes on the entries in text, all of which are complete.
func (b *blockItems) flush(p *parser, text []byte, l *list) {
	for i, start := range b.starts {
		end := len(text)
		if i+1 < len(b.starts) {
			end = b.starts[i+1].offset
		}
		// Without its dash, an entry is an indented document.
		text[start.offset+b.indent] = ' '
		if data, f := p.yamlToJSON(text[start.offset:end], start.line); f != nil {
			p.report(f)
		} else {
			p.value(newValue(data, start.line), l)
		}
	}
	b.starts = b.starts[:0]
}
