package cluster

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

// nodemolt's kinds that only the controller's snapshot has.
const (
	Policies Kind = "PoolPolicy"
	Checks   Kind = "PreflightCheck"
	Images   Kind = "NodeImage"
	Reports  Kind = "PreflightReport"
)

// OwnKinds lists them.
func OwnKinds() []Resource {
	return []Resource{
		resource[v1alpha1.PoolPolicy](Policies, v1alpha1.GroupVersion, "poolpolicies"),
		resource[v1alpha1.PreflightCheck](Checks, v1alpha1.GroupVersion, "preflightchecks"),
		resource[v1alpha1.NodeImage](Images, v1alpha1.GroupVersion, "nodeimages"),
		resource[v1alpha1.PreflightReport](Reports, v1alpha1.GroupVersion, "preflightreports"),
	}
}

// Own contains the objects of those kinds.
type Own struct {
	Policies ByName[v1alpha1.PoolPolicy]
	Checks   ByName[v1alpha1.PreflightCheck]
	Images   ByName[v1alpha1.NodeImage]
	Reports  ByName[v1alpha1.PreflightReport]
}

// ByName contains the objects of one kind.
type ByName[T any] map[string]*T

// List returns shallow copies, in order of name.
func (b ByName[T]) List() (all []T) {
	for _, name := range slices.Sorted(maps.Keys(b)) {
		all = append(all, *b[name])
	}
	return all
}

func newOwn() Own {
	return Own{ByName[v1alpha1.PoolPolicy]{}, ByName[v1alpha1.PreflightCheck]{}, ByName[v1alpha1.NodeImage]{}, ByName[v1alpha1.PreflightReport]{}}
}

func (o *Own) setOwn(object runtime.Object) {
	switch object := object.(type) {
	case *v1alpha1.PoolPolicy:
		o.Policies[object.Name] = object
	case *v1alpha1.PreflightCheck:
		o.Checks[object.Name] = object
	case *v1alpha1.NodeImage:
		o.Images[object.Name] = object
	case *v1alpha1.PreflightReport:
		o.Reports[object.Name] = object
	}
}

func (o *Own) removeOwn(kind Kind, name string) {
	switch kind {
	case Policies:
		delete(o.Policies, name)
	case Checks:
		delete(o.Checks, name)
	case Images:
		delete(o.Images, name)
	case Reports:
		delete(o.Reports, name)
	}
}
