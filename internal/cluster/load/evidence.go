package load

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster/load/manifest"
	"github.com/nodemolt/nodemolt/internal/preflight"
	"github.com/nodemolt/nodemolt/internal/preflight/apilifecycle"
)

// evidence gathers signs of deprecated APIs. It is safe for concurrent use.
type evidence struct {
	// harmlessBefore is set for the controller, whose role leaves some sources out on purpose.
	harmlessBefore apilifecycle.Release

	mu   sync.Mutex
	uses []preflight.APIUse
	gaps []preflight.APIGap
}

func (e *evidence) use(use preflight.APIUse) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.uses = append(e.uses, use)
}

func (e *evidence) gap(gap preflight.APIGap) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.gaps = append(e.gaps, gap)
}

func (e *evidence) problem(p manifest.Problem) {
	e.gap(preflight.APIGap{Reason: p.Reason, Fix: p.Fix, Source: p.String()})
}

// facts puts the evidence in an order that does not depend on which request came back first.
func (e *evidence) facts(server string) preflight.APIFacts {
	slices.SortStableFunc(e.uses, func(a, b preflight.APIUse) int {
		return cmp.Or(compareRefs(a.Object, b.Object), cmp.Compare(a.Evidence, b.Evidence), cmp.Compare(a.By, b.By))
	})
	slices.SortStableFunc(e.gaps, func(a, b preflight.APIGap) int {
		return cmp.Or(compareRefs(a.Object, b.Object), cmp.Compare(a.Reason, b.Reason))
	})
	return preflight.APIFacts{Server: server, Uses: slices.Compact(e.uses), Gaps: e.gaps}
}

func compareRefs(a, b v1alpha1.ObjectRef) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.APIVersion, b.APIVersion))
}

func refOf(o manifest.Object) v1alpha1.ObjectRef {
	return v1alpha1.ObjectRef{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}
}

func hasEnd(apiVersion, kind string) bool {
	_, found := apilifecycle.Find(apiVersion, kind)
	return found
}

// inMetadata looks at how a stored object was written. Its own apiVersion tells nothing, since a
// server converts to whichever the reader asks for.
func (e *evidence) inMetadata(kind string, o metav1.Object, source string) {
	if kind == "Pod" {
		return
	}
	useOf := func(evidence preflight.Evidence, apiVersion string) preflight.APIUse {
		ref := v1alpha1.ObjectRef{APIVersion: apiVersion, Kind: kind, Namespace: o.GetNamespace(), Name: o.GetName()}
		return preflight.APIUse{Evidence: evidence, Object: ref, Source: source, Platform: platformOwned(o.GetLabels())}
	}
	applied := lastAppliedVersion(kind, o)
	if hasEnd(applied, kind) {
		e.use(useOf(preflight.InLastApplied, applied))
	}
	for _, entry := range o.GetManagedFields() {
		sameApply := entry.APIVersion == applied && entry.Manager == "kubectl-client-side-apply"
		if sameApply || isControlPlane(entry.Manager) || !hasEnd(entry.APIVersion, kind) {
			continue
		}
		use := useOf(preflight.InManagedFields, entry.APIVersion)
		if use.By = entry.Manager; entry.Time != nil {
			use.Time = entry.Time.UTC()
		}
		e.use(use)
	}
}

// lastAppliedVersion ignores an annotation that a controller copied from another object.
func lastAppliedVersion(kind string, o metav1.Object) string {
	var applied struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        struct {
			Name string `json:"name"`
		} `json:"metadata"`
	}
	text := o.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	if text == "" || json.Unmarshal([]byte(text), &applied) != nil || applied.Kind != kind || applied.Metadata.Name != o.GetName() {
		return ""
	}
	return applied.APIVersion
}

// isControlPlane knows the writers that an upgrade itself replaces.
func isControlPlane(manager string) bool {
	return manager == "kube-apiserver" || manager == "kube-controller-manager" || manager == "kube-scheduler" ||
		strings.HasPrefix(manager, "api-priority-and-fairness-config-")
}

func platformOwned(labels map[string]string) bool {
	return labels["addonmanager.kubernetes.io/mode"] != "" || labels["kubernetes.azure.com/managedby"] == "aks" ||
		labels["eks.amazonaws.com/component"] != ""
}
