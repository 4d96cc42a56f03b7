package check

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/controller/background"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/preflight"
)

// Bounds that keep a PreflightReport, and the events about it, small.
const (
	maxReportedFindings = 200
	maxReportedNodes    = 20
	maxFindingBytes     = 2048
	maxEventsOfAKind    = 10
)

// Reports stores the PreflightReports of rollouts and policies.
type Reports struct {
	Client client.Client
	Events background.Events
}

// SameFindings tells any two lists of findings apart.
func SameFindings(a, b []preflight.Finding) bool { return equality.Semantic.DeepEqual(a, b) }

func sameBlockers(a, b []preflight.Finding) bool { return slices.Equal(blockers(a), blockers(b)) }

// Store writes a report unless the stored one is the same, and tells of what is new in it.
func (r *Reports) Store(ctx context.Context, owner client.Object, name string, found preflight.Report, same func(a, b []preflight.Finding) bool) error {
	kind, err := r.Client.GroupVersionKindFor(owner)
	if err != nil {
		return err
	}
	report, findings := &v1alpha1.PreflightReport{ObjectMeta: metav1.ObjectMeta{Name: name}}, bounded(found.Findings)
	var before []preflight.Finding
	_, err = controllerutil.CreateOrUpdate(ctx, r.Client, report, func() error {
		// One that an earlier owner of this name left behind is taken over.
		if metav1.IsControlledBy(report, owner) {
			if before = report.Findings; same(before, findings) {
				return nil
			}
		}
		report.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, kind)}
		report.ChangeTime, report.Verdict, report.Counts, report.Findings = metav1.Now(), found.Verdict, found.Counts(), findings
		return nil
	})
	if err == nil {
		r.announce(owner, before, report.Findings)
	}
	return err
}

func bounded(findings []preflight.Finding) []preflight.Finding {
	// Blockers come first whatever their severity, so that advisory findings cannot crowd them out.
	findings = slices.Concat(
		slices.DeleteFunc(slices.Clone(findings), func(f preflight.Finding) bool { return !preflight.Blocks(f) }),
		slices.DeleteFunc(slices.Clone(findings), preflight.Blocks),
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
		if preflight.Blocks(f) {
			subjects = append(subjects, subject{f.Check, f.Object})
		}
	}
	return subjects
}

// eventFor returns no reason for a finding that deserves no event.
func eventFor(f preflight.Finding) (reason, message string) {
	switch {
	case f.Check == preflight.ClusterChannelCheck && f.Severity != v1alpha1.SeverityInfo:
		return "ClusterChannel", "to stop AKS's cluster channel, run " + f.Fix + "; " + f.Message
	case preflight.Blocks(f):
		reason = "PreflightBlocked"
	case f.Check == "removed-api" && (f.Severity == v1alpha1.SeverityWarn || f.Severity == v1alpha1.SeverityBlock):
		reason = "DeprecatedAPI"
	}
	return reason, preflight.Describe(f)
}

func (r *Reports) announce(owner client.Object, before, after []preflight.Finding) {
	told := map[string]int{}
	for _, f := range after {
		reason, message := eventFor(f)
		known := slices.ContainsFunc(before, func(old preflight.Finding) bool {
			return old.Check == f.Check && old.Object == f.Object && old.Severity == f.Severity && old.Advisory == f.Advisory
		})
		if reason == "" || known || told[reason] == maxEventsOfAKind {
			continue
		}
		told[reason]++
		// Events that differ only in their text are merged, so each names its object.
		related := &corev1.ObjectReference{APIVersion: f.Object.APIVersion, Kind: f.Object.Kind, Namespace: f.Object.Namespace, Name: f.Object.Name, FieldPath: f.Check}
		r.Events.Record(owner, related, true, reason, message)
	}
	if len(blockers(before)) > 0 && len(blockers(after)) == 0 {
		r.Events.Record(owner, nil, false, "PreflightCleared", "no pre-flight check blocks a rollout any more")
	}
}
