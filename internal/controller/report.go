package controller

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/preflight"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// Bounds that keep a PreflightReport, and the events about it, small.
const (
	maxReportedFindings = 200
	maxReportedNodes    = 20
	maxFindingBytes     = 2048
	maxEventsOfAKind    = 10
)

// storeReport keeps the rollout's PreflightReport current, and reports whether it is. Once the
// rollout has started, most findings change with every node, so only a change in the blockers counts.
func (e *engine) storeReport(ctx context.Context, t *task, run *node.Run) bool {
	memory := &t.checks
	findings := bounded(memory.report.Findings)
	same := func(stored []preflight.Finding) bool {
		if run.Started() {
			return slices.Equal(blockers(stored), blockers(findings))
		}
		return equality.Semantic.DeepEqual(stored, findings)
	}
	if memory.storedKnown && same(memory.stored) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	report := &v1alpha1.PreflightReport{ObjectMeta: metav1.ObjectMeta{Name: run.Name}}
	var before []preflight.Finding
	_, err := controllerutil.CreateOrUpdate(ctx, e.client, report, func() error {
		// One that an earlier rollout of this name left behind is taken over.
		if metav1.IsControlledBy(report, run.NodeRollout) {
			if before = report.Findings; same(before) {
				return nil
			}
		}
		report.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(run.NodeRollout, v1alpha1.GroupVersion.WithKind("NodeRollout"))}
		report.ChangeTime, report.Verdict, report.Counts, report.Findings = metav1.Now(), memory.report.Verdict, memory.report.Counts(), findings
		return nil
	})
	if err != nil {
		if ctx.Err() == nil {
			e.log.Error(err, "Cannot store the pre-flight report", "rollout", run.Name)
		}
		return false
	}
	memory.stored, memory.storedKnown = report.Findings, true
	e.announceFindings(run.NodeRollout, before, report.Findings)
	return true
}

func bounded(findings []preflight.Finding) []preflight.Finding {
	// Blockers come first whatever their severity, so that advisory findings cannot crowd them out.
	findings = slices.Concat(
		slices.DeleteFunc(slices.Clone(findings), func(f preflight.Finding) bool { return !preflight.Holds(f) }),
		slices.DeleteFunc(slices.Clone(findings), preflight.Holds),
	)
	findings = findings[:min(len(findings), maxReportedFindings)]
	for i := range findings {
		f := &findings[i]
		f.Nodes, f.Message, f.Fix = f.Nodes[:min(len(f.Nodes), maxReportedNodes)], phrase.Clip(f.Message, maxFindingBytes), phrase.Clip(f.Fix, maxFindingBytes)
	}
	return findings
}

// subject is what a finding is about, without the details that come and go.
type subject struct {
	check  string
	object v1alpha1.ObjectRef
}

func blockers(findings []preflight.Finding) []subject {
	var subjects []subject
	for _, f := range findings {
		if preflight.Holds(f) {
			subjects = append(subjects, subject{f.Check, f.Object})
		}
	}
	return subjects
}

func eventReason(f preflight.Finding) string {
	switch {
	case preflight.Holds(f):
		return "PreflightBlocked"
	case f.Check == "removed-api" && (f.Severity == v1alpha1.SeverityWarn || f.Severity == v1alpha1.SeverityBlock):
		return "DeprecatedAPI"
	}
	return ""
}

func (e *engine) announceFindings(r *v1alpha1.NodeRollout, before, after []preflight.Finding) {
	told := map[string]int{}
	for _, f := range after {
		reason := eventReason(f)
		known := slices.ContainsFunc(before, func(old preflight.Finding) bool {
			return old.Check == f.Check && old.Object == f.Object && eventReason(old) == reason
		})
		if reason == "" || known || told[reason] == maxEventsOfAKind {
			continue
		}
		told[reason]++
		// Events that differ only in their text are merged, so each names its object.
		related := &corev1.ObjectReference{APIVersion: f.Object.APIVersion, Kind: f.Object.Kind, Namespace: f.Object.Namespace, Name: f.Object.Name, FieldPath: f.Check}
		e.tell(r, related, corev1.EventTypeWarning, reason, describeFinding(f))
	}
	if len(blockers(before)) > 0 && len(blockers(after)) == 0 {
		e.tell(r, nil, corev1.EventTypeNormal, "PreflightCleared", "no pre-flight check holds the rollout any more")
	}
}
