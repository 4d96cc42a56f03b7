package preflight

import (
	"slices"
	"strings"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
)

// ObjectName gives an object's kind and name as one line.
func ObjectName(o v1alpha1.ObjectRef) string {
	return phrase.Line(strings.TrimSpace(o.Kind + " " + cluster.Key{Namespace: o.Namespace, Name: o.Name}.String()))
}

// Printable returns the findings with each text as one line that has no control character.
func Printable(findings []Finding) []Finding {
	clean := append([]Finding{}, findings...)
	for i := range clean {
		f := &clean[i]
		for _, text := range []*string{
			&f.Check, (*string)(&f.Severity), &f.Message, &f.Fix, &f.Source, &f.Object.APIVersion, &f.Object.Kind, &f.Object.Namespace, &f.Object.Name,
		} {
			*text = phrase.Line(*text)
		}
		f.Nodes = slices.Clone(f.Nodes)
		for j := range f.Nodes {
			f.Nodes[j] = phrase.Line(f.Nodes[j])
		}
	}
	return clean
}
