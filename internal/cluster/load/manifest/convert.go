package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// aliasBytesPerValue makes a long string count as several values.
const aliasBytesPerValue = 32

var (
	yamlErrorLine = regexp.MustCompile(`^line (\d+): `)
	// An action at the start of a line or value, where no string can have begun.
	templateAction = regexp.MustCompile(`(^|:|^[ \t]*-)[ \t]*\{[{%]`)
)

// yamlToJSON converts one document that starts at line. Each JSON object
// begins on the line where its YAML mapping does.
func (p *parser) yamlToJSON(text []byte, line int) ([]byte, *flaw) {
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return []byte("null"), nil
	}
	if err == nil {
		// The parser stops early at text that cannot continue the document.
		if err = decoder.Decode(new(yaml.Node)); err == nil {
			err = errors.New("a second document has no --- before it")
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, invalidYAML(err, text, line)
	}
	p.aliasRoom = max(p.aliasRoom, 0) + len(text)
	c := converter{parser: p, firstLine: line, line: 1, out: make([]byte, 0, len(text))}
	if c.write(document.Content[0], 0, false); c.flaw != nil {
		return nil, c.flaw
	}
	return c.out, nil
}

func invalidYAML(err error, text []byte, line int) *flaw {
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.Contains(cause, "exceeded max depth") {
		return tooDeep(line)
	}
	for i, part := range bytes.Split(text, []byte("\n")) {
		if !utf8.Valid(part) {
			return &flaw{line + i, "the text is neither UTF-8 nor UTF-16", "Save the file as UTF-8."}
		} else if templateAction.Match(part) {
			return unrendered(line + i)
		}
	}
	if m := yamlErrorLine.FindStringSubmatch(cause); m != nil {
		n, _ := strconv.Atoi(m[1])
		line, cause = line+n-1, cause[len(m[0]):]
	}
	if strings.HasPrefix(cause, "unknown anchor") {
		// The name is left out: it may be an unquoted password that starts with *.
		cause = "an alias refers to an unknown anchor"
	}
	return &flaw{line, "invalid YAML: " + cause, "Correct the syntax at or just after this line."}
}

// converter writes the library's nodes as JSON. The library's own decoding would lose the
// lines, refuse repeated keys that kubectl takes, and limit aliases only within one document.
type converter struct {
	*parser
	out       []byte
	firstLine int // of the document, in its file
	line      int // of the end of out, in the document
	// flaw is the first one, and ends the work.
	flaw *flaw
}

func (c *converter) lineOf(n *yaml.Node) int { return c.firstLine + n.Line - 1 }

// admit applies the limits to one more value.
func (c *converter) admit(n *yaml.Node, depth int, aliased bool) bool {
	if aliased && c.flaw == nil {
		c.aliasRoom -= 1 + len(n.Value)/aliasBytesPerValue
	}
	switch {
	case c.flaw != nil:
	case c.aliasRoom < 0:
		c.flaw = &flaw{c.firstLine, fmt.Sprintf("the file's YAML aliases expand to more than the limit of %d values, plus one for each byte of YAML", MaxAliasValues), "Use fewer aliases."}
	case depth > MaxDepth:
		c.flaw = tooDeep(c.lineOf(n))
	case len(c.out) > MaxObjectBytes:
		c.flaw = tooLarge(c.firstLine)
	}
	return c.flaw == nil
}

func (c *converter) write(n *yaml.Node, depth int, aliased bool) {
	if !c.admit(n, depth, aliased) {
		return
	}
	for ; n.Kind != yaml.ScalarNode && c.line < n.Line; c.line++ {
		c.out = append(c.out, '\n')
	}
	switch n.Kind {
	case yaml.AliasNode:
		c.write(n.Alias, depth+1, true)
	case yaml.SequenceNode:
		c.out = append(c.out, '[')
		for _, element := range n.Content {
			c.write(element, depth+1, aliased)
			c.out = append(c.out, ',')
		}
		c.out = append(bytes.TrimSuffix(c.out, []byte(",")), ']')
	case yaml.MappingNode:
		c.out = append(c.out, '{')
		c.writeFields(n, map[string]*yaml.Node{}, depth, aliased)
		c.out = append(bytes.TrimSuffix(c.out, []byte(",")), '}')
	default:
		c.out = append(c.out, scalarJSON(n)...)
	}
}

// writeFields leaves out the names that are taken. So a mapping's own fields override
// merged ones, and of two with one name the later wins, as in kubectl.
func (c *converter) writeFields(n *yaml.Node, taken map[string]*yaml.Node, depth int, aliased bool) {
	for i := len(n.Content) - 2; i >= 0 && c.flaw == nil; i -= 2 {
		key := resolve(n.Content[i])
		cost := len(key.Value) / aliasBytesPerValue
		switch {
		case key.Kind != yaml.ScalarNode:
			// {{ .Values.name }} is well-formed YAML: a mapping whose key is a mapping.
			c.flaw = unrendered(c.lineOf(key))
		case key.Tag != "!!merge" && taken[key.Value] == nil:
			taken[key.Value] = n.Content[i]
		default:
			cost++ // It has no value to pay for it.
		}
		if aliased || key != n.Content[i] {
			c.aliasRoom -= cost
		}
	}
	var merges []*yaml.Node
	for i := 0; i+1 < len(n.Content) && c.flaw == nil; i += 2 {
		switch key, value := resolve(n.Content[i]), n.Content[i+1]; {
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merges = append(merges, value.Content...)
		case key.Tag == "!!merge":
			merges = append(merges, value)
		case taken[key.Value] == n.Content[i]:
			c.out = append(append(c.out, quote(key.Value)...), ':')
			c.write(value, depth+1, aliased)
			c.out = append(c.out, ',')
			taken[key.Value] = n // The same mapping may be merged again.
		case depth == 0 && (key.Value == "apiVersion" || key.Value == "kind"):
			c.flaw = &flaw{c.lineOf(taken[key.Value]), key.Value + " appears twice in one document", "Put a line with --- between the objects."}
		}
	}
	for _, source := range merges {
		if !c.admit(source, depth+1, aliased || source.Alias != nil) {
			return
		} else if resolve(source).Kind != yaml.MappingNode {
			c.flaw = &flaw{c.lineOf(source), "invalid YAML: << can merge only mappings", "Point it at a mapping."}
			return
		}
		c.writeFields(resolve(source), taken, depth+1, aliased || source.Alias != nil)
	}
}

func resolve(n *yaml.Node) *yaml.Node { return cmp.Or(n.Alias, n) }

func scalarJSON(n *yaml.Node) []byte {
	switch n.ShortTag() {
	case "!!null":
		return []byte("null")
	case "!!bool", "!!int", "!!float":
		var v any
		if n.Decode(&v) == nil {
			if encoded, err := json.Marshal(v); err == nil {
				return encoded
			}
		}
	}
	if n.Style == 0 {
		// kubectl reads YAML 1.1, which has more words for true and false.
		switch n.Value {
		case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON":
			return []byte("true")
		case "n", "N", "no", "No", "NO", "off", "Off", "OFF":
			return []byte("false")
		}
	}
	return quote(n.Value)
}
