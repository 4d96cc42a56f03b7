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
	held      []heldItem
	heldBytes int
}

type heldItem struct {
	data []byte
	line int
}

// learn takes the list's type from the fields that precede its items.
func (l *list) learn(p *parser, before []byte) {
	h, _, f := p.readHeader(before, 1)
	if t := h.typeMeta(); f == nil && t.APIVersion != "" && isListKind(t.Kind) {
		l.of, l.known = t, true
	}
}

func (l *list) hold(p *parser, data []byte, line int) {
	if l.known {
		l.release(p, heldItem{data, line})
		return
	}
	if l.heldBytes > maxHeldBytes {
		return
	}
	const overhead = 64
	l.held = append(l.held, heldItem{data, line})
	if l.heldBytes += len(data) + overhead; l.heldBytes > maxHeldBytes {
		p.report(&flaw{line, fmt.Sprintf("more than %d MiB of items name no kind", maxHeldBytes>>20), "Put the list's apiVersion and kind before its items."})
	}
}

// release passes an item on, with the type that a list like PodList gives it.
func (l *list) release(p *parser, item heldItem) {
	if !bytes.HasPrefix(item.data, []byte("{")) {
		if l.of.Kind == "List" && string(item.data) != "null" {
			p.report(&flaw{item.line, "an item of the List is not an object", "Correct it or remove it."})
		}
		return
	}
	h, data, f := p.readHeader(item.data, item.line)
	if f != nil {
		p.report(f)
		return
	}
	if kind := strings.TrimSuffix(l.of.Kind, "List"); kind != "" {
		own := h.typeMeta()
		if own.Kind == "" {
			h.Kind, data = kind, withField(data, "kind", quote(kind))
		}
		if own.APIVersion == "" {
			h.APIVersion, data = l.of.APIVersion, withField(data, "apiVersion", quote(l.of.APIVersion))
		}
	}
	p.object(h, data, item.line)
}

// finish ends the list. rest is its document without the items.
func (l *list) finish(p *parser, rest []byte, line int) {
	h, rest, f := p.readHeader(rest, line)
	if f != nil {
		p.report(f)
		return
	}
	t := h.typeMeta()
	if t.Kind != "" && !isListKind(t.Kind) {
		// An ordinary object that happens to have a field called items.
		items := make([][]byte, len(l.held))
		for i, item := range l.held {
			items[i] = item.data
		}
		whole := withField(rest, "items", slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]")))
		if h, whole, f = p.readHeader(whole, line); f != nil {
			p.report(f)
			return
		}
		p.object(h, whole, line)
		return
	}
	if t.Kind == "" && t.APIVersion != "" {
		p.report(&flaw{line, "the list has no kind, so the file may have been cut short", "Save it again, or add kind: List."})
	}
	l.of = t
	p.sawList(t)
	for _, item := range l.held {
		l.release(p, item)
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
