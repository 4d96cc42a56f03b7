// Package preflight tells beforehand whether a rollout will work. Each check is a pure function
// from facts to findings, in a file of its own.
package preflight

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/rollout/drain"
)

// SourceCluster is the source of findings on a live cluster.
const SourceCluster = "cluster"

// CustomPrefix comes before the name of a user's own check.
const CustomPrefix = "custom/"

// Finding is one thing that a check found.
type Finding = v1alpha1.Finding

// Facts is all that the checks may look at.
type Facts struct {
	Now time.Time
	// Source is SourceCluster or the name of a dump. Findings that give no source get it.
	Source string
	// Fleet is nil when only manifests are checked.
	Fleet *cluster.Snapshot
	// Targets are the nodes that the rollout has still to start, by name.
	Targets []*cluster.Node
	// Spec is the rollout. With no action, the cluster is judged as for a Restart, but nothing need be installed.
	Spec v1alpha1.NodeRolloutSpec
	// Rules are made from Spec.Drain.
	Rules drain.Rules
	// Rollout names the NodeRollout that the checks run for, if it exists. Fleet.Rollouts holds it too.
	Rollout string
	// Started is true once the rollout has touched a node. The effects of its own evictions then block nothing.
	Started bool

	APIs APIFacts
	// Cloud is nil for a cluster that has no provider.
	Cloud *provider.Facts
	// Autoscaler serves for the pools that Cloud does not know.
	Autoscaler Autoscaler
	// Route is nil unless a command previews an upgrade to an image. The controller refuses one by itself.
	Route *Route
	// Custom holds the results of users' own checks.
	Custom []Finding

	surveyed *survey
}

// Removes reports whether pods cannot come back to the nodes that they leave.
func (f *Facts) Removes() bool {
	return f.Spec.Action != "" && f.Spec.Action != v1alpha1.ActionRestart && f.Spec.Action != v1alpha1.ActionPatch
}

// Check is one named check.
type Check struct {
	// Name is stable: users' settings and waivers refer to it.
	Name string
	// Needs lists the kinds that Run cannot do without. If one has a gap, the check is Unknown
	// beside whatever it finds. A check that needs any is left out when there is no cluster.
	Needs []cluster.Kind
	// Advisory checks never hold a rollout, unless the user sets them to Block.
	Advisory bool
	// Run may leave the findings' Check and Source empty.
	Run func(*Facts) []Finding
}

// Checks returns every built-in check.
func Checks() []Check {
	return slices.Concat(clusterChecks(), apiChecks(), azureChecks(), blueGreenChecks())
}

// Report is the result of a run.
type Report struct {
	Verdict v1alpha1.Verdict `json:"verdict"`
	// Findings is never nil, and has the gravest first.
	Findings []Finding `json:"findings"`
}

// Run runs every check, and applies the user's settings and waivers.
func Run(f *Facts) Report {
	if f.Fleet != nil {
		// The survey goes on a copy, since the caller's snapshot may change before the next run.
		f = new(*f)
		if f.Spec.Strategy.BlueGreen != nil {
			f.Spec = f.Spec.AsReplace()
		}
		f.Rules.Now = f.Now
		f.surveyed = f.survey()
	}
	found := [][]Finding{f.Custom}
	for _, check := range Checks() {
		if f.Spec.Preflight.Checks[check.Name] != v1alpha1.CheckIgnore {
			found = append(found, check.findings(f))
		}
	}
	findings := Weigh(slices.Concat(found...), f.Spec.Preflight, f.Now)
	for i := range findings {
		findings[i].Source = cmp.Or(findings[i].Source, f.Source, SourceCluster)
	}
	findings = gravestFirst(findings)
	report := Report{Verdict: v1alpha1.VerdictPass, Findings: findings}
	if len(findings) > 0 && findings[0].Severity != v1alpha1.SeverityInfo {
		report.Verdict = v1alpha1.Verdict(findings[0].Severity)
	}
	return report
}

// gravestFirst sorts positions, since findings are large and may number tens of thousands.
func gravestFirst(findings []Finding) []Finding {
	order := make([]int, len(findings))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int {
		a, b := &findings[i], &findings[j]
		if by := cmp.Or(gravity(b.Severity)-gravity(a.Severity), strings.Compare(a.Check, b.Check)); by != 0 {
			return by
		}
		if by := cmp.Or(strings.Compare(a.Object.Namespace, b.Object.Namespace), strings.Compare(a.Object.Name, b.Object.Name)); by != 0 {
			return by
		}
		return cmp.Or(strings.Compare(a.Object.Kind, b.Object.Kind), strings.Compare(a.Message, b.Message), i-j)
	})
	sorted := make([]Finding, len(findings))
	for to, from := range order {
		sorted[to] = findings[from]
	}
	return sorted
}

func (c Check) findings(f *Facts) []Finding {
	if f.Fleet == nil && len(c.Needs) > 0 {
		return nil
	}
	drainsNothing := f.Spec.Action == v1alpha1.ActionPatch && !f.Spec.Reboots()
	findings := slices.Insert(c.Run(f), 0, f.lacking(c.Needs...)...)
	for i := range findings {
		findings[i].Check = cmp.Or(findings[i].Check, c.Name)
		findings[i].Advisory = findings[i].Advisory || c.Advisory || drainsNothing
		if drainsNothing && c.Name != "agent" {
			findings[i].Severity = v1alpha1.SeverityInfo
		}
	}
	return findings
}

// Unknown is the finding of a check that lacks a kind.
func Unknown(kind cluster.Kind, gap cluster.Gap) Finding {
	return Finding{
		Severity: v1alpha1.SeverityUnknown, Object: v1alpha1.ObjectRef{Kind: string(kind)},
		Message: "not checked: " + gap.Reason, Fix: gap.Fix, Source: gap.Source,
	}
}

// Holds reports whether a finding keeps a rollout from its nodes.
func Holds(f Finding) bool {
	return !f.Advisory && (f.Severity == v1alpha1.SeverityBlock || f.Severity == v1alpha1.SeverityUnknown)
}

// Counts counts the findings by severity.
func (r Report) Counts() v1alpha1.FindingCounts {
	var n [4]int32
	for _, f := range r.Findings {
		n[gravity(f.Severity)]++
	}
	return v1alpha1.FindingCounts{Info: n[0], Warn: n[1], Unknown: n[2], Block: n[3]}
}

func gravity(s v1alpha1.Severity) int {
	switch s {
	case v1alpha1.SeverityInfo:
		return 0
	case v1alpha1.SeverityWarn:
		return 1
	case v1alpha1.SeverityBlock:
		return 3
	}
	return 2
}
