package cli

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster/clustertest"
)

func TestPreviewsOfADumpInherit(t *testing.T) {
	policy := func(name string, spec v1alpha1.PoolPolicySpec) *v1alpha1.PoolPolicy {
		kind := metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "PoolPolicy"}
		return &v1alpha1.PoolPolicy{TypeMeta: kind, ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
	}
	careful := planDump(t, "1", clustertest.Pod("batch", "0", clustertest.NodeName(0)), policy("careful", v1alpha1.PoolPolicySpec{
		Drain:    v1alpha1.DrainSettings{WaitForPods: clustertest.Selector("batch"), Force: true},
		Schedule: &v1alpha1.Schedule{Blackouts: []v1alpha1.Blackout{{From: "2026-01-01", To: "2029-12-31"}}},
	}))
	broken := planDump(t, "1", policy("broken", v1alpha1.PoolPolicySpec{Drain: v1alpha1.DrainSettings{WaitForPods: clustertest.Selector("a b")}}))
	checks := func(plan string) string { return "preflight -v" + strings.TrimPrefix(plan, "plan") }
	for _, c := range []struct{ line, want, lacks string }{
		{careful, "1 pod must finish in place", "Force deletes"},
		{careful, "inherits from policy careful: drain.waitForPods=", "overrides"},
		{careful, "does not take drain.force", "overrides"},
		{careful, "blackout ends, at Tue 2030-01-01", "overrides"},
		{careful + "--wait-for-pods a=b", "overrides drain.waitForPods of policy careful", "must finish in place"},
		{careful + "--ignore-policy schedule.blackouts", "overrides schedule.blackouts", "blackout ends"},
		{careful + "--ignore-policy blackouts", "is not inherited", "for 4 nodes"},
		{checks(careful), "matches drain.waitForPods", "overrides"},
		{checks(careful), "inherits from policy careful", "overrides"},
		{checks(careful) + "--ignore-policy drain", "overrides drain.force and drain.waitForPods", "matches drain.waitForPods"},
		{broken, "policy broken is not valid", "for 4 nodes"},
		{checks(broken), "policy broken is not valid", "inherits"},
	} {
		_, stdout, stderr := typeOffline(t, c.line)
		if got := strings.Join(strings.Fields(stdout+stderr), " "); !strings.Contains(got, c.want) || strings.Contains(got, c.lacks) {
			t.Errorf("%s: want %q and no %q in\n%s%s", c.line, c.want, c.lacks, stdout, stderr)
		}
	}
}
