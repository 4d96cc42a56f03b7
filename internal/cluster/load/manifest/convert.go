package manifest

import (
	"bytes"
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
	c := converter{aliasRoom: &p.aliasRoom, firstLine: line, line: 1, out: make([]byte, 0, len(text))}
	if f := c.value(document.Content[0], 0, false); f != nil {
		return nil, f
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

type converter struct {
	out       []byte
	firstLine int // of the document, in its file
	line      int // of the end of out, in the document
	aliasRoom *int
}

func (c *converter) lineOf(n *yaml.Node) int { return c.firstLine + n.Line - 1 }

// admit applies the limits to one more value.
func (c *converter) admit(n *yaml.Node, depth int, aliased bool) *flaw {
	if aliased {
		*c.aliasRoom -= 1 + len(n.Value)/aliasBytesPerValue
	}
	switch {
	case *c.aliasRoom < 0:
		return &flaw{c.firstLine, fmt.Sprintf("the file's YAML aliases expand to more than the limit of %d values, plus one for each byte of YAML", MaxAliasValues), "Use fewer aliases."}
	case depth > MaxDepth:
		return tooDeep(c.lineOf(n))
	case len(c.out) > MaxObjectBytes:
		return tooLarge(c.firstLine)
	}
	return nil
}

func (c *converter) value(n *yaml.Node, depth int, aliased bool) *flaw {
	if f := c.admit(n, depth, aliased); f != nil {
		return f
	}
	for ; n.Kind != yaml.ScalarNode && c.line < n.Line; c.line++ {
		c.out = append(c.out, '\n')
	}
	switch n.Kind {
	case yaml.AliasNode:
		return c.value(n.Alias, depth+1, true)
	case yaml.SequenceNode:
		c.out = append(c.out, '[')
		for i, element := range n.Content {
			if i > 0 {
				c.out = append(c.out, ',')
			}
			if f := c.value(element, depth+1, aliased); f != nil {
				return f
			}
		}
		c.out = append(c.out, ']')
	case yaml.MappingNode:
		return c.mapping(n, depth, aliased)
	default:
		c.scalar(n)
	}
	return nil
}

type field struct {
	name    string
	value   *yaml.Node
	aliased bool
}

type fieldSet struct {
	list  []field
	index map[string]int
}

func (c *converter) mapping(n *yaml.Node, depth int, aliased bool) *flaw {
	fields := fieldSet{index: make(map[string]int, len(n.Content)/2)}
	if f := c.gather(&fields, n, depth, aliased, false); f != nil {
		return f
	}
	c.out = append(c.out, '{')
	for i, field := range fields.list {
		if i > 0 {
			c.out = append(c.out, ',')
		}
		if field.aliased {
			*c.aliasRoom -= len(field.name) / aliasBytesPerValue
		}
		c.out = append(append(c.out, quote(field.name)...), ':')
		if f := c.value(field.value, depth+1, field.aliased); f != nil {
			return f
		}
	}
	c.out = append(c.out, '}')
	return nil
}

// gather collects a mapping's fields. Its own override merged ones, and of two
// with one name the later wins, as in kubectl.
func (c *converter) gather(fields *fieldSet, n *yaml.Node, depth int, aliased, merged bool) *flaw {
	var merges []*yaml.Node
	for i := 0; i+1 < len(n.Content); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		if f := c.admit(key, depth, aliased && merged); f != nil {
			return f
		}
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		at, seen := fields.index[key.Value]
		switch {
		case key.Kind != yaml.ScalarNode:
			// {{ .Values.name }} is well-formed YAML: a mapping whose key is a mapping.
			return unrendered(c.lineOf(key))
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merges = append(merges, value.Content...)
		case key.Tag == "!!merge":
			merges = append(merges, value)
		case !seen:
			fields.index[key.Value] = len(fields.list)
			fields.list = append(fields.list, field{key.Value, value, aliased})
		case merged:
		case depth == 0 && (key.Value == "apiVersion" || key.Value == "kind"):
			return &flaw{c.lineOf(key), key.Value + " appears twice in one document", "Put a line with --- between the objects."}
		default:
			fields.list[at].value = value
		}
	}
	for _, source := range merges {
		viaAlias := source.Kind == yaml.AliasNode
		if viaAlias {
			source = source.Alias
		}
		if source.Kind != yaml.MappingNode {
			return &flaw{c.lineOf(source), "invalid YAML: << can merge only mappings", "Point it at a mapping."}
		}
		if f := c.admit(source, depth+1, viaAlias); f != nil {
			return f
		}
		if f := c.gather(fields, source, depth+1, aliased || viaAlias, true); f != nil {
			return f
		}
	}
	return nil
}

func (c *converter) scalar(n *yaml.Node) {
	switch n.ShortTag() {
	case "!!null":
		c.out = append(c.out, "null"...)
		return
	case "!!bool", "!!int", "!!float":
		var v any
		if n.Decode(&v) == nil {
			if encoded, err := json.Marshal(v); err == nil {
				c.out = append(c.out, encoded...)
				return
			}
		}
	}
	if n.Style == 0 {
		// kubectl reads YAML 1.1, which has more words for true and false.
		switch n.Value {
		case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON":
			c.out = append(c.out, "true"...)
			return
		case "n", "N", "no", "No", "NO", "off", "Off", "OFF":
			c.out = append(c.out, "false"...)
			return
		}
	}
	c.out = append(c.out, quote(n.Value)...)
}
