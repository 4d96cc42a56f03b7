// Package apilifecycle knows when Kubernetes deprecates and removes each of its
// beta and stable API versions, and what replaces them.
package apilifecycle

import (
	"strings"
)

// API is one kind in one version that is deprecated, or is planned to be.
type API struct {
	APIVersion string
	Kind       string
	Deprecated Release
	// Removed is zero if no removal is planned.
	Removed Release
	// Replacement is the apiVersion to move to, followed by the kind if that
	// changes too. It is empty if there is none.
	Replacement      string
	ReplacementSince Release
}

// Find returns the lifecycle of a kind in a version, if it has an end. Letter case is ignored.
func Find(apiVersion, kind string) (API, bool) {
	return find(apiVersion, func(k string) bool { return strings.EqualFold(k, kind) })
}

// FindResource is Find for a resource's name in URLs, such as "ingresses".
func FindResource(apiVersion, resource string) (API, bool) {
	return find(apiVersion, func(kind string) bool { return resourceOf(kind) == resource })
}

func find(apiVersion string, match func(kind string) bool) (API, bool) {
	for _, row := range table {
		if !strings.EqualFold(row.apiVersion, apiVersion) {
			continue
		}
		for kind := range strings.FieldsSeq(row.kinds) {
			if match(kind) {
				return API{row.apiVersion, kind, row.deprecated, row.removed, row.replacement, row.replacementSince}, true
			}
		}
	}
	return API{}, false
}

// All returns every API in the table.
func All() []API {
	var all []API
	for _, row := range table {
		for kind := range strings.FieldsSeq(row.kinds) {
			all = append(all, API{row.apiVersion, kind, row.deprecated, row.removed, row.replacement, row.replacementSince})
		}
	}
	return all
}

// RemovedIn reports whether release r no longer serves the API.
func (a API) RemovedIn(r Release) bool { return a.Removed != 0 && r >= a.Removed }

// DeprecatedIn reports whether the API is deprecated, or already removed, in release r.
func (a API) DeprecatedIn(r Release) bool { return r >= a.Deprecated }

// Resource returns the kind's name in URLs.
func (a API) Resource() string { return resourceOf(a.Kind) }

// ReplacementIn returns what to move to for release r, and the release that
// first serves it, which is later than r if nothing serves yet.
func (a API) ReplacementIn(r Release) (replacement string, since Release) {
	if next, ok := Find(a.Replacement, a.Kind); ok && next.RemovedIn(r) {
		return next.ReplacementIn(r)
	}
	// Flow control went through two more betas, so its first was gone before v1 came.
	const flowControlBeta3, beta3Since = "flowcontrol.apiserver.k8s.io/v1beta3", 26
	if strings.HasPrefix(a.APIVersion, "flowcontrol.") && a.APIVersion != flowControlBeta3 && r < a.ReplacementSince {
		if r < beta3Since {
			return "flowcontrol.apiserver.k8s.io/v1beta2", 23
		}
		return flowControlBeta3, beta3Since
	}
	return a.Replacement, a.ReplacementSince
}

func resourceOf(kind string) string {
	name := strings.ToLower(kind)
	switch {
	case name == "endpoints":
		return name
	case strings.HasSuffix(name, "s"):
		return name + "es"
	case strings.HasSuffix(name, "y"):
		return strings.TrimSuffix(name, "y") + "ies"
	}
	return name + "s"
}
