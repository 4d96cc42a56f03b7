package preflight

import (
	"cmp"
	"fmt"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
)

// The checks on pods that a drain waits for.

func waitedPods(f *Facts) []Finding {
	var findings []Finding
	runOnce := false
	for _, w := range f.survey().workloads {
		runOnce = runOnce || len(w.moving) > 0 && w.moving[0].RunOnce
		if len(w.waited) == 0 {
			continue
		}
		limit, fix := "with no time limit", "Let it finish first, or bound the wait with drain.waitTimeout."
		if timeout := f.Spec.Drain.WaitTimeout.Or(0); timeout > 0 {
			limit, fix = "for up to "+phrase.Duration(timeout), "Let it finish first."
		}
		message := fmt.Sprintf("the rollout will wait for %s to finish, %s: %s %s", podsOn(w.waited), limit, w.waited[0].Name, f.Rules.WhyMustFinish(w.waited[0]))
		if p := w.waited[0]; neverFinishes(p) {
			message += ", and such a pod never finishes by itself"
			fix = "Delete the pod once its node is cordoned and it is safe to, or let it be evicted: " + annotatePod(p, v1alpha1.DoNotDisruptAnnotation+"=false")
		}
		findings = append(findings, findingOn(w.Owner, w.waited, v1alpha1.SeverityWarn, message, fix))
	}
	if runOnce {
		// A PDB may be what makes a run-once pod one to wait for.
		findings = append(findings, f.lacking(cluster.PDBs)...)
	}
	return findings
}

func neverFinishes(p *cluster.Pod) bool {
	_, ends := p.DoNotDisruptEnd()
	return !p.RunOnce && (p.DoNotDisrupt || !ends)
}

func terminatingPods(f *Facts) []Finding {
	var findings []Finding
	for _, w := range f.survey().workloads {
		pods := podsWhere(w.leaving, f.overdue)
		if len(pods) == 0 {
			continue
		}
		cause := "the kubelet has not ended it"
		if finalizers := pods[0].Finalizers; len(finalizers) > 0 {
			cause = "its finalizers are " + phrase.List(finalizers, maxNamed)
		}
		findings = append(findings, findingOn(w.Owner, pods, v1alpha1.SeverityWarn,
			fmt.Sprintf("stuck terminating: %s; %s is %s past its grace period, and %s", podsOn(pods), pods[0].Name, pastGrace(f), cause),
			kubectlOn("describe", cluster.Owner{Kind: string(cluster.Pods), Key: pods[0].Key})))
	}
	return findings
}

// pastGrace gives a bound and not the time, so that a stored report does not change at every run.
func pastGrace(f *Facts) string { return "over " + phrase.Duration(f.stuckAfter()) }

func (f *Facts) overdue(p *cluster.Pod) bool {
	return p.Terminating() && f.Now.Sub(p.Deadline) > f.stuckAfter()
}

// stuckAfter has a limit even where the drain's wait has none.
func (f *Facts) stuckAfter() time.Duration {
	return cmp.Or(f.Spec.Drain.TerminatingTimeout.Or(0), v1alpha1.DefaultTerminatingTimeout)
}
