package preflight

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/rollout/drain"
)

const spreadAdvice = "Add a topologySpreadConstraint on kubernetes.io/hostname to its pod template."

// lint reports each of the workloads that has an evicted pod with the flaw.
func lint(workloads []*workload, severity v1alpha1.Severity, flawed func(*workload) []*cluster.Pod, words func(*workload) (message, fix string)) []Finding {
	var findings []Finding
	for _, w := range workloads {
		if pods := flawed(w); len(pods) > 0 {
			message, fix := words(w)
			findings = append(findings, findingOn(w.Owner, pods, severity, message, fix))
		}
	}
	return findings
}

// byShape finds the evicted pods that have a flaw of their shape.
func byShape(flawed func(*workload, *cluster.Shape) bool) func(*workload) []*cluster.Pod {
	return func(w *workload) []*cluster.Pod {
		return w.shaped(w.moving, func(s *cluster.Shape) bool { return flawed(w, s) })
	}
}

func missingPDBs(f *Facts) []Finding {
	if f.lacks(cluster.PDBs) {
		return nil
	}
	var findings []Finding
	ledger := f.survey().ledger
	for _, w := range f.survey().services() {
		pods := w.movingWhere(func(p *cluster.Pod) bool { return w.replicas > 1 && len(p.PDBs()) == 0 })
		if len(pods) == 0 {
			continue
		}
		finding := findingOn(w.Owner, pods, v1alpha1.SeverityInfo, "", addPDBFix(f, w))
		limit, annotation := ledger.Limit(w.Owner), ledger.Annotation(w.Owner)
		finding.Message = fmt.Sprintf("has no PodDisruptionBudget, so its implicit budget lets %d of its %d pods be down at once", limit, w.replicas)
		if _, valid := drain.ScaledLimit(annotation, w.replicas); f.Spec.Drain.IgnoreImplicitBudgets {
			finding.Severity = v1alpha1.SeverityWarn
			finding.Message = "has no PodDisruptionBudget, and with drain.ignoreImplicitBudgets all its pods may be down at once"
		} else if annotation != "" && !valid {
			finding.Severity, finding.Fix = v1alpha1.SeverityWarn, "Set the annotation to a number or a percentage, such as 2 or 25%."
			finding.Message += fmt.Sprintf("; its annotation %s is %q, which is ignored", v1alpha1.MaxUnavailableAnnotation, phrase.Clip(annotation, 40))
		}
		findings = append(findings, finding)
	}
	return findings
}

func addPDBFix(f *Facts, w *workload) string {
	if selector := selectorFor(f, w); selector != "" && f.editable(w.Owner) {
		return phrase.Kubectl(w.Namespace, "create", "poddisruptionbudget", w.Name, "--selector="+selector, "--max-unavailable=1")
	}
	return "Give it a PodDisruptionBudget with maxUnavailable: 1."
}

// selectorFor returns the customary labels of the workload's pods, or "" if they take in other pods too.
func selectorFor(f *Facts, w *workload) string {
	set := maps.Clone(w.moving[0].Labels())
	maps.DeleteFunc(set, func(key, _ string) bool {
		return !slices.Contains([]string{"app", "k8s-app", "component", "app.kubernetes.io/name", "app.kubernetes.io/instance", "app.kubernetes.io/component"}, key)
	})
	if len(set) == 0 {
		return ""
	}
	for g := range f.Cluster.Matching(w.Namespace, labels.SelectorFromValidatedSet(set)) {
		if slices.ContainsFunc(g.Pods, func(p *cluster.Pod) bool { return p.Workload != w.Owner }) {
			return ""
		}
	}
	return set.String()
}

func unusedPDBs(f *Facts) []Finding {
	if f.lacks(cluster.Pods) {
		return nil
	}
	// A snapshot has no pod templates, so a PDB is paired with a workload scaled to zero by name.
	idle := map[string][]string{}
	for owner, w := range f.Cluster.Workloads {
		if w.Replicas == 0 && (owner.Kind == string(cluster.Deployments) || owner.Kind == string(cluster.StatefulSets)) {
			idle[owner.Namespace] = append(idle[owner.Namespace], owner.Name)
		}
	}
	var findings []Finding
	for _, b := range f.Cluster.PDBs {
		if len(b.Groups) > 0 {
			continue
		}
		selector := b.Selector.String()
		if slices.ContainsFunc(idle[b.Namespace], func(name string) bool { return strings.Contains(b.Name+" "+selector, name) }) {
			continue
		}
		findings = append(findings, findingOn(pdbOwner(b), nil, v1alpha1.SeverityInfo,
			fmt.Sprintf("selects no pod with %q, so it protects nothing", selector), phrase.Kubectl(b.Namespace, "get", "pods", "--show-labels")))
	}
	return findings
}

func readinessProbes(f *Facts) []Finding {
	return lint(f.survey().services(), v1alpha1.SeverityInfo,
		byShape(func(_ *workload, s *cluster.Shape) bool { return !s.Probed }),
		func(*workload) (string, string) {
			return "has no readiness probe, so a replacement counts as healthy before it serves", "Add a readinessProbe to its pod template."
		})
}

func noSpread(f *Facts) []Finding {
	return lint(f.survey().services(), v1alpha1.SeverityInfo,
		byShape(func(w *workload, s *cluster.Shape) bool {
			return w.replicas > 1 && len(s.Spread)+len(s.HostPorts) == 0 && (s.Affinity == nil || s.Affinity.PodAntiAffinity == nil)
		}),
		func(*workload) (string, string) {
			return "has no topology spread or anti-affinity, so its replicas may gather on the nodes that finish first", spreadAdvice
		})
}

func gracePeriods(f *Facts) []Finding {
	return lint(f.survey().evicted(), v1alpha1.SeverityWarn,
		byShape(func(_ *workload, s *cluster.Shape) bool { return s.Grace == 0 }),
		func(w *workload) (string, string) {
			fix := "Raise terminationGracePeriodSeconds."
			if f.editable(w.Owner) {
				fix = mergePatch(w.Owner, `{"spec":{"template":{"spec":{"terminationGracePeriodSeconds":30}}}}`)
			}
			return "has a grace period of zero, so an eviction kills it with no time to shut down", fix
		})
}

func cordonTolerations(f *Facts) []Finding {
	return lint(f.survey().evicted(), v1alpha1.SeverityInfo,
		byShape(func(w *workload, s *cluster.Shape) bool {
			return !s.Bare() && s.ToleratesCordon() && !w.ownController()
		}),
		func(*workload) (string, string) {
			return "tolerates a cordon, so its replacement may land on the same node; it is evicted last and once, and one that lands again goes down with the node, if its PodDisruptionBudget allows", "Tolerate only the taints that it needs."
		})
}

// runtimeSockets covers DaemonSets too: they are the usual users, and a new image can break them.
func runtimeSockets(f *Facts) []Finding {
	var findings []Finding
	mounts := func(s *cluster.Shape) bool { return s.RuntimeSocket != "" }
	for _, w := range f.survey().workloads {
		pods := slices.Concat(w.shaped(w.moving, mounts), w.shaped(w.waited, mounts), w.shaped(w.staying, mounts))
		if len(pods) == 0 {
			continue
		}
		socket := pods[0].RuntimeSocket
		severity, risk := v1alpha1.SeverityInfo, "which ties it to the node's container runtime"
		if strings.HasPrefix(path.Base(socket), "docker") {
			severity, risk = v1alpha1.SeverityWarn, "which nodes that run containerd do not have"
		}
		findings = append(findings, findingOn(w.Owner, pods, severity, fmt.Sprintf("mounts the runtime socket %s, %s", socket, risk),
			"Make sure that it works with the runtime of the new nodes, or remove the mount."))
	}
	return findings
}
