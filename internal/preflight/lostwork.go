package preflight

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// The checks on what an eviction destroys.

func barePods(f *Facts) []Finding {
	var findings []Finding
	for _, w := range f.survey().evicted() {
		if p := w.moving[0]; node.LostIfEvicted(f.Cluster, p) {
			findings = append(findings, findingOn(w.Owner, w.moving, v1alpha1.SeverityBlock,
				fmt.Sprintf("has no controller, so nothing would replace it once it is evicted from %s; delete it, "+
					"have the rollout wait for it with the annotation %s, or consent to its loss", p.Node, v1alpha1.DoNotDisruptAnnotation),
				annotatePod(p, cluster.SafeToEvict+"=true")))
		}
	}
	return findings
}

// runningJobs reports the run-once pods of any owner. One with none is barePods' to report.
func runningJobs(f *Facts) []Finding {
	var findings []Finding
	for _, w := range f.survey().evicted() {
		pods := w.shaped(w.moving, func(s *cluster.Shape) bool { return s.RunOnce && !s.Bare() })
		// The Jobs of users' own checks start again at no cost.
		if len(pods) == 0 || w.Namespace == v1alpha1.ChecksNamespace {
			continue
		}
		const waitForIt = v1alpha1.DoNotDisruptAnnotation + "=true"
		fix := annotatePod(pods[0], waitForIt)
		if w.Kind == jobKind {
			fix = phrase.Kubectl(w.Namespace, "annotate", "pods", "-l", "job-name="+w.Name, "--overwrite", waitForIt)
		}
		findings = append(findings, findingOn(w.Owner, pods, v1alpha1.SeverityWarn,
			fmt.Sprintf("is running, and would lose the work of %s and may count that as a failure", podsOn(pods)), fix))
	}
	return findings
}

func annotatePod(p *cluster.Pod, annotation string) string {
	return kubectlOn("annotate", cluster.Owner{Kind: string(cluster.Pods), Key: p.Key}, "--overwrite", annotation)
}

func emptyDirs(f *Facts) []Finding {
	var findings []Finding
	for _, w := range f.survey().evicted() {
		pods := w.shaped(w.moving, func(s *cluster.Shape) bool { return s.EmptyDir != "" })
		if len(pods) == 0 {
			continue
		}
		severity := v1alpha1.SeverityWarn
		if w.Namespace == metav1.NamespaceSystem {
			// The platform's own pods are made to be moved.
			severity = v1alpha1.SeverityInfo
		}
		findings = append(findings, findingOn(w.Owner, pods, severity,
			fmt.Sprintf("loses the contents of the emptyDir volume %s with %s", pods[0].EmptyDir, podsOn(pods)), "Keep what matters in a persistent volume."))
	}
	return findings
}
