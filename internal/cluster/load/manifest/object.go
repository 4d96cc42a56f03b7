package manifest

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/json"
)

// value is well-formed JSON: a document, or an item of a list.
type value struct {
	header
	data []byte
	line int
}

// header is the part of a value that says what it is. Its fields take any
// type because the value may not be a Kubernetes object at all.
type header struct {
	APIVersion any `json:"apiVersion"`
	Kind       any `json:"kind"`
	Metadata   *struct {
		Name         any `json:"name"`
		GenerateName any `json:"generateName"`
		Namespace    any `json:"namespace"`
	} `json:"metadata"`
	Items opening `json:"items"`
}

// opening keeps only the first byte of a JSON value, which tells its type.
type opening byte

func (o *opening) UnmarshalJSON(data []byte) error {
	*o = opening(data[0])
	return nil
}

// newValue takes JSON that begins at line, perhaps with empty lines.
func newValue(data []byte, line int) value {
	v := value{data: bytes.TrimLeft(data, "\n")}
	v.line = line + len(data) - len(v.data)
	_ = json.UnmarshalCaseSensitivePreserveInts(v.data, &v.header) // What has another shape stays empty.
	return v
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

// value handles a document, or an item of parent.
func (p *parser) value(v value, parent *list) {
	switch t := v.typeMeta(); {
	case v.Items == '[' && isListKind(t.Kind), parent == nil && (v.data[0] == '[' || v.Items == '[' && t.Kind == ""):
		p.expand(v)
	case parent != nil && (t.Kind == "" || t.APIVersion == ""):
		parent.hold(p, v)
	case string(v.data) != "null":
		p.object(v)
	}
}

func (p *parser) object(v value) {
	switch t := v.typeMeta(); {
	case p.err != nil:
	case len(v.data) > MaxObjectBytes:
		p.report(tooLarge(v.line))
	case nestsTooDeep(v.data):
		p.report(tooDeep(v.line))
	case strings.ContainsAny(t.APIVersion+t.Kind, "{$"):
		p.report(unrendered(v.line))
	case t.APIVersion != "" && isListKind(t.Kind) && v.Items != '{' && (v.Metadata == nil || v.Metadata.Name == nil):
		p.sawList(t)
	case t.APIVersion != "" && t.Kind != "":
		o := Object{Position: Position{p.file, v.line}, APIVersion: t.APIVersion, Kind: t.Kind, JSON: v.data}
		if m := v.Metadata; m != nil {
			o.Namespace, o.Name = scalar(m.Namespace), cmp.Or(scalar(m.Name), scalar(m.GenerateName))
		}
		p.summary.Objects++
		p.err = p.visit(o)
	case v.Metadata != nil && t.Kind != "":
		p.report(&flaw{v.line, "the object has no apiVersion", "Add one, spelled exactly so."})
	case t.APIVersion != "" && (v.Metadata != nil || strings.Contains(t.APIVersion, "/")):
		p.report(&flaw{v.line, "the object has no kind", "Add one, spelled exactly so."})
	default:
		p.summary.Other++
	}
}
