package policy

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster/clustertest"
)

func TestARiskierEditEndsAnApproval(t *testing.T) {
	windows := func(text string) string { return "schedule: {windows: [" + text + "]}" }
	const sunday = "{days: [Sun], start: '3:00', duration: 2h}"
	// Each edit is riskier in the setting that it names, and its reverse is not unless both is set.
	for _, c := range []struct {
		before, after, setting string
		both                   bool
	}{
		{"", "drain: {force: true}", "drain.force", false},
		{"", "allowDataLoss: true", "allowDataLoss", false},
		{"", "preflight: {skip: true}", "preflight.skip", false},
		{"", "preflight: {whenBlocked: Proceed}", "preflight.whenBlocked", false},
		{"preflight: {checks: {a: Block}}", "", "preflight.checks.a", false},
		{"", "preflight: {waivers: [" + waiver("a", "2030") + "]}", "preflight.waivers", false},
		{"preflight: {waivers: [" + waiver("a", "2030") + "]}", "preflight: {waivers: [" + waiver("a", "2031") + "]}", "preflight.waivers", false},
		{"drain: {timeout: '0'}", "drain: {timeout: 9h}", "drain.timeout", false},
		{"", "drain: {waitForJobs: false}", "drain.waitForJobs", false},
		{"drain: {waitForPods: {matchLabels: {a: b}}}", "", "drain.waitForPods", false},
		{"strategy: {maxUnavailable: 1}", "strategy: {maxUnavailable: 2}", "strategy.maxUnavailable", false},
		{"strategy: {maxUnavailable: 1}", "", "strategy.maxUnavailable", false},
		{"strategy: {maxUnavailable: 3}", "strategy: {maxUnavailable: 20%}", "strategy.maxUnavailable", true},
		{"strategy: {maxSurge: 1}", "strategy: {maxSurge: 1, maxUnavailable: 1}", "strategy.maxUnavailable", false},
		{"", "strategy: {canary: 0}", "strategy.canary", false},
		{"", "strategy: {soak: 1s}", "strategy.soak", false},
		{"", "strategy: {maxFailedNodes: 1}", "strategy.maxFailedNodes", false},
		{"", "strategy: {minSurge: 1}", "strategy.minSurge", true},
		{"health: {prometheus: {url: 'http://a'}}", "health: {prometheus: {url: 'http://a', ignoreAlerts: x}}", "health.prometheus", true},
		{"patch: {exclude: [a, b]}", "patch: {exclude: [b]}", "patch.exclude", false},
		{"patch: {mirror: 'http://m/hunter2'}", "patch: {mirror: 'http://m/hunter22'}", "patch.mirror", true},
		{windows(sunday), "", "schedule.windows", false},
		{windows(sunday), windows(sunday + ", {start: '3:00', duration: 1h}"), "schedule.windows", false},
		{windows(sunday), windows(strings.Replace(sunday, "2h", "3h", 1)), "schedule.windows", false},
		{"schedule: {blackouts: [{from: 2030-01-01, to: 2030-01-02}]}", "", "schedule.blackouts", false},
		{"schedule: {blackouts: [{from: 2020-01-01, to: 2020-01-02}]}", "", "", false},
		{windows(sunday), windows(strings.Replace(sunday, "3:00", "4:00", 1)), "", false},
		{"", "suspend: true, drain: {timeout: 30m, waitForJobs: true}, preflight: {whenBlocked: Hold}", "", false},
	} {
		review := func(before, after string) string {
			r := &v1alpha1.NodeRollout{ObjectMeta: metav1.ObjectMeta{UID: "1"}, Spec: parse[v1alpha1.NodeRolloutSpec](t, "requireApproval: true, "+before)}
			if Approve(r); strings.Contains(encode(r.Annotations), "hunter2") {
				t.Errorf("the approval holds a token: %v", r.Annotations)
			}
			r.Spec = parse[v1alpha1.NodeRolloutSpec](t, "requireApproval: true, "+after)
			if edit := ReviewApproval(r, clustertest.Now()); edit != nil {
				edit(r)
			}
			why := r.Annotations[v1alpha1.ApprovalWithdrawnAnnotation]
			if r.AwaitsApproval() != (why != "") {
				t.Errorf("the annotations are %v", r.Annotations)
			}
			return why
		}
		if got := review(c.before, c.after); got != c.setting {
			t.Errorf("from {%s} to {%s} is riskier in %q, want %q", c.before, c.after, got, c.setting)
		}
		if got := review(c.after, c.before); (got != "") != c.both {
			t.Errorf("from {%s} to {%s} is riskier in %q", c.after, c.before, got)
		}
	}
}

func TestAnApprovalByAnnotationCoversInheritedSettings(t *testing.T) {
	r := &v1alpha1.NodeRollout{ObjectMeta: metav1.ObjectMeta{UID: "1", Annotations: map[string]string{v1alpha1.ApproveAnnotation: "1"}}}
	inherited, _ := inherit(t, "", "drain: {waitForPods: {matchLabels: {a: b}}}")
	r.Spec.RequireApproval, r.Status.Inherited = true, inherited.Summary
	if ReviewApproval(r, clustertest.Now())(r); r.AwaitsApproval() || ReviewApproval(r, clustertest.Now()) != nil {
		t.Fatalf("the annotations are %v", r.Annotations)
	}
	r.Status.Inherited = nil
	if ReviewApproval(r, clustertest.Now())(r); !r.AwaitsApproval() {
		t.Error("the approval has outlasted the policy's safeguard")
	}
}

func TestSwitchingToManualPausesWhatRuns(t *testing.T) {
	const manual = "restart: {whenRequired: true}"
	w := newWorld(t, restarts)
	w.outcome, w.Cluster.States["a"].Status.RebootRequired = nil, true
	started := w.active()
	for range 2 {
		w.edit(manual)
		if w.want("UpToDate False Progressing", ""); w.active().UID != started.UID || !w.active().CancelsDrains() {
			t.Fatalf("under Manual the rollout is %+v", w.active())
		}
		if Approve(w.active()); w.active().Paused() {
			t.Fatal("the approval does not count")
		}
		w.edit(restarts)
		w.settle()
	}
}
