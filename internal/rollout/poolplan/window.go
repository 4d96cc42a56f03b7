package poolplan

import (
	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// keptSurge returns the surplus nodes that may not be drained now.
func keptSurge(run *node.Run) map[string]node.Wait {
	kept := map[string]node.Wait{}
	for _, m := range run.Members {
		if wait := run.SurgeWait(m); wait != (node.Wait{}) {
			kept[m.Node.Name] = wait
		}
	}
	return kept
}

// gated reports whether a window, a health gate or the cluster's switch holds the rollout. No write may then resume an upgrade.
func gated(v View) bool {
	return v.Status.Pause != nil && v.Status.Pause.Reason != v1alpha1.ReasonSurge
}

// withheld reports whether a gate keeps an operation from being sent: one that starts the cloud's
// own upgrade, or might resume one.
func withheld(v View, op *v1alpha1.CloudOperation) bool {
	if op == nil || op.Accepted || !gated(v) {
		return false
	}
	resumes := !v.WindsDown() || v.Pool.Unfinished && v.Pool.Version != v.Record.FailedVersion
	return op.Kind == v1alpha1.OperationUpgradeImage || op.Kind == v1alpha1.OperationUpdatePool && v.Spec.ResumeUpgrade && resumes
}

// ReadsBeforeSending reports whether only the pool's state can tell if the outstanding operation is withheld.
func ReadsBeforeSending(v View) bool {
	op := v.Record.Operation
	return op != nil && !op.Accepted && op.Kind == v1alpha1.OperationUpdatePool && v.Spec.ResumeUpgrade && v.WindsDown() && gated(v)
}
