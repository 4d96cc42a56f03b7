package manifest

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
)

// parser reads one file. YAML is turned into JSON with the same line numbers,
// so objects and lists are recognised in one place.
type parser struct {
	file      string
	visit     func(Object) error
	summary   *Summary
	problems  int
	listDepth int
	// aliasRoom is how many more values the aliases of the file may expand to.
	aliasRoom int
	err       error
}

// flaw is why a document cannot be read.
type flaw struct {
	line        int
	reason, fix string
}

func tooLarge(line int) *flaw {
	return &flaw{line, fmt.Sprintf("the object is larger than the limit of %d MiB", MaxObjectBytes>>20), "Leave it out: no API server would accept it."}
}

func tooDeep(line int) *flaw {
	return &flaw{line, fmt.Sprintf("the object is nested deeper than the limit of %d levels", MaxDepth), "Flatten it or leave it out."}
}

func unrendered(line int) *flaw {
	return &flaw{line, "this is a template that has not been rendered", "Render it first, for example with helm template, and pass the result."}
}

func (p *parser) report(f *flaw) {
	if p.problems++; p.problems <= maxProblemsPerFile {
		p.summary.Problems = append(p.summary.Problems, Problem{Position: Position{p.file, f.line}, Reason: f.reason, Fix: f.fix})
	}
}

// A quoted first key tells JSON from YAML's flow style and from a template.
var jsonStart = regexp.MustCompile(`^\s*(\[\s*)?\{\s*["}]`)

func (p *parser) stream(in *input) {
	afterJSON := false
	for p.err == nil {
		in.skipBOM()
		ahead := in.peek(1024)
		if len(ahead) == 0 {
			return
		}
		text := bytes.TrimLeft(ahead, " \t")
		switch {
		case len(text) == 0:
			in.skip(len(ahead))
		case text[0] == '\n' || text[0] == '#' || bytes.HasPrefix(ahead, []byte("%YAML")):
			in.skipLine()
		case jsonStart.Match(text):
			in.skipSpace()
			p.jsonDocument(in)
			afterJSON = true
		case in.atBoundary():
			in.skip(3)
			afterJSON = false
		case p.refusesClusterInfo(in):
		case afterJSON:
			p.report(invalidJSON(in.line, "text follows the end of a value"))
			in.skipLine()
			in.skipToNextJSON()
		default:
			p.yamlDocument(in)
		}
	}
}

// header is the part of a document that says what it is. Its fields take any
// type because the document may not be a Kubernetes object at all.
type header struct {
	APIVersion any       `json:"apiVersion"`
	Kind       any       `json:"kind"`
	Metadata   *metadata `json:"metadata"`
	Items      opening   `json:"items"`
}

type metadata struct {
	Name         any `json:"name"`
	GenerateName any `json:"generateName"`
	Namespace    any `json:"namespace"`
}

func (m *metadata) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return nil
	}
	type plain metadata
	return json.Unmarshal(data, (*plain)(m))
}

// opening keeps only the first byte of a JSON value, which tells its type.
type opening byte

func (o *opening) UnmarshalJSON(data []byte) error {
	*o = opening(data[0])
	return nil
}

func scalar(v any) string {
	switch v := v.(type) {
	case string:
		return v
	case int64, float64, bool:
		return fmt.Sprint(v)
	}
	return ""
}

func (h header) typeMeta() metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: strings.TrimSpace(scalar(h.APIVersion)), Kind: strings.TrimSpace(scalar(h.Kind))}
}

// readHeader also returns the JSON to use from now on. It differs from data
// when that is only valid as YAML, as with a trailing comma.
func (p *parser) readHeader(data []byte, line int) (header, []byte, *flaw) {
	var h header
	err := json.Unmarshal(data, &h)
	if err == nil {
		return h, data, nil
	}
	converted, yamlFlaw := p.yamlToJSON(data, line)
	if h = (header{}); yamlFlaw == nil && json.Unmarshal(converted, &h) == nil {
		return h, converted, nil
	}
	if syntax, ok := errors.AsType[*stdjson.SyntaxError](stdjson.Unmarshal(data, new(opening))); ok {
		at := line + bytes.Count(data[:max(0, min(int(syntax.Offset)-1, len(data)))], []byte{'\n'})
		if template := templateLine(data, line); template == at {
			return h, nil, unrendered(at)
		}
		line = at
	}
	return h, nil, invalidJSON(line, err.Error())
}

// value handles one JSON value: a document, or an item of parent.
func (p *parser) value(data []byte, line int, parent *list) {
	switch {
	case p.err != nil:
		return
	case bytes.HasPrefix(data, []byte("[")) && parent == nil:
		p.expand(data, line)
		return
	case !bytes.HasPrefix(data, []byte("{")):
		if parent != nil {
			parent.hold(p, data, line)
		} else if string(data) != "null" {
			p.summary.Other++
		}
		return
	}
	h, data, f := p.readHeader(data, line)
	t := h.typeMeta()
	switch {
	case f != nil:
		p.report(f)
	case h.Items == '[' && strings.HasSuffix(t.Kind, "List"), h.Items == '[' && t.Kind == "" && parent == nil:
		p.expand(data, line)
	case parent != nil && (t.Kind == "" || t.APIVersion == ""):
		parent.hold(p, data, line)
	default:
		p.object(h, data, line)
	}
}

// expand reads a list that is already in memory.
func (p *parser) expand(data []byte, line int) {
	if p.listDepth >= MaxListDepth {
		p.report(&flaw{line, fmt.Sprintf("lists are nested deeper than the limit of %d", MaxListDepth), "Move the items into one list."})
		return
	}
	p.listDepth++
	p.jsonDocument(newInput(bytes.NewReader(data), line, 4096))
	p.listDepth--
}

func (p *parser) object(h header, data []byte, line int) {
	t := h.typeMeta()
	switch {
	case p.err != nil:
	case strings.ContainsAny(t.APIVersion+t.Kind, "{$"):
		p.report(unrendered(line))
	case t.APIVersion != "" && isListKind(t.Kind) && h.Items != '{' && (h.Metadata == nil || h.Metadata.Name == nil):
		p.sawList(t)
	case t.APIVersion != "" && t.Kind != "":
		o := Object{Position: Position{p.file, line}, APIVersion: t.APIVersion, Kind: t.Kind, JSON: data}
		if m := h.Metadata; m != nil {
			o.Namespace = scalar(m.Namespace)
			if o.Name = scalar(m.Name); o.Name == "" {
				o.Name = scalar(m.GenerateName)
			}
		}
		p.summary.Objects++
		p.err = p.visit(o)
	case h.Metadata != nil && t.Kind != "":
		p.report(&flaw{line, "the object has no apiVersion", "Add one, spelled exactly so."})
	case t.APIVersion != "" && (h.Metadata != nil || strings.Contains(t.APIVersion, "/")):
		p.report(&flaw{line, "the object has no kind", "Add one, spelled exactly so."})
	default:
		p.summary.Other++
	}
}

func isListKind(kind string) bool { return strings.HasSuffix(kind, "List") }

func (p *parser) sawList(t metav1.TypeMeta) {
	t.Kind = strings.TrimSuffix(t.Kind, "List")
	if t.Kind != "" && len(p.summary.TypedLists) < 1000 && !slices.Contains(p.summary.TypedLists, t) {
		p.summary.TypedLists = append(p.summary.TypedLists, t)
	}
}
