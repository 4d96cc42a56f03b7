package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const maxHeldBytes = 64 << 20

// list is a document whose items are being read. kubectl prints the items
// before the kind, so an item that names its own type is passed on at once,
// and one that does not is held until the list's type is known.
type list struct {
	of        metav1.TypeMeta
	known     bool
	held      []value
	heldBytes int
}

func isListKind(kind string) bool { return strings.HasSuffix(kind, "List") }

// newList takes the list's type from the fields that precede its items.
func newList(before []byte) *list {
	if t := newValue(before, 1).typeMeta(); t.APIVersion != "" && isListKind(t.Kind) {
		return &list{of: t, known: true}
	}
	return &list{}
}

// expand reads a list that is already in memory.
func (p *parser) expand(v value) {
	if p.listDepth >= MaxListDepth {
		p.report(&flaw{v.line, fmt.Sprintf("lists are nested deeper than the limit of %d", MaxListDepth), "Move the items into one list."})
		return
	}
	p.listDepth++
	p.jsonDocument(newInput(bytes.NewReader(v.data), v.line, 4096))
	p.listDepth--
}

func (l *list) hold(p *parser, item value) {
	const overhead = 256
	if l.known {
		l.release(p, item)
	} else if l.heldBytes <= maxHeldBytes {
		l.held = append(l.held, item)
		if l.heldBytes += len(item.data) + overhead; l.heldBytes > maxHeldBytes {
			p.report(&flaw{item.line, fmt.Sprintf("more than %d MiB of items name no kind", maxHeldBytes>>20), "Put the list's apiVersion and kind before its items."})
		}
	}
}

// release passes an item on, with the type that a list like PodList gives it.
func (l *list) release(p *parser, item value) {
	if item.data[0] != '{' {
		if l.of.Kind == "List" && string(item.data) != "null" {
			p.report(&flaw{item.line, "an item of the List is not an object", "Correct it or remove it."})
		}
		return
	}
	kind, own := strings.TrimSuffix(l.of.Kind, "List"), item.typeMeta()
	if kind != "" && own.Kind == "" {
		item.Kind, item.data = kind, withField(item.data, "kind", quote(kind))
	}
	if kind != "" && own.APIVersion == "" {
		item.APIVersion, item.data = l.of.APIVersion, withField(item.data, "apiVersion", quote(l.of.APIVersion))
	}
	p.object(item)
}

// finish ends the list. rest is its document without the items.
func (l *list) finish(p *parser, rest value) {
	l.of = rest.typeMeta()
	if l.of.Kind != "" && !isListKind(l.of.Kind) {
		// An ordinary object that happens to have a field called items.
		items := make([][]byte, len(l.held))
		for i, item := range l.held {
			items[i] = item.data
		}
		rest.data = withField(rest.data, "items", slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]")))
		p.object(rest)
		return
	}
	if l.of.Kind == "" && l.of.APIVersion != "" {
		p.report(&flaw{rest.line, "the list has no kind, so the file may have been cut short", "Save it again, or add kind: List."})
	}
	p.sawList(l.of)
	for _, item := range l.held {
		l.release(p, item)
	}
}

func (p *parser) sawList(t metav1.TypeMeta) {
	t.Kind = strings.TrimSuffix(t.Kind, "List")
	if t.Kind != "" && len(p.summary.TypedLists) < 1000 && !slices.Contains(p.summary.TypedLists, t) {
		p.summary.TypedLists = append(p.summary.TypedLists, t)
	}
}

// withField adds a field to the end of a JSON object, where it overrides an earlier one.
func withField(object []byte, name string, value []byte) []byte {
	open := bytes.TrimSuffix(bytes.TrimSpace(object), []byte("}"))
	var comma []byte
	if len(bytes.TrimSpace(open)) > 1 {
		comma = []byte(",")
	}
	return slices.Concat(open, comma, quote(name), []byte(":"), value, []byte("}"))
}

func quote(s string) []byte {
	quoted, _ := json.Marshal(s) // A string always encodes.
	return quoted
}
