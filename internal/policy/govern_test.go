package policy

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
)

func TestWhichPolicyGovernsANode(t *testing.T) {
	specs := map[string]v1alpha1.PoolPolicySpec{
		"default":  {},
		"default2": {},
		"workers":  {Pool: "Workers"},
		"deleted":  {Pool: "workers"},
		"other":    {Pool: "other"},
		"gpu":      {NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"gpu": "yes"}}},
		"broken":   {NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"a b": ""}}},
		"miscased": parse[v1alpha1.PoolPolicySpec](t, "nodeSelector: {matchExpressions: [{key: gpu, operator: exists}]}"),
		"narrow":   parse[v1alpha1.PoolPolicySpec](t, "nodeSelector: {matchLabels: {gpu: 'no'}, matchExpressions: [{key: gpu, operator: Like}]}"),
	}
	node := &cluster.Node{Pool: "workers", Labels: map[string]string{"gpu": "yes"}}
	for names, want := range map[string]string{
		"other":                    "",
		"default other":            "default",
		"default workers":          "workers",
		"default gpu":              "gpu",
		"default deleted":          "default",
		"default broken":           "conflict broken",
		"default broken workers":   "workers",
		"default miscased":         "conflict miscased",
		"default narrow":           "default",
		"default default2 workers": "workers",
		"default2 default":         "conflict default default2",
		"default workers gpu":      "conflict gpu workers",
	} {
		var policies []v1alpha1.PoolPolicy
		for name := range strings.FieldsSeq(names) {
			p := v1alpha1.PoolPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: specs[name]}
			if name == "deleted" {
				p.DeletionTimestamp = &metav1.Time{}
			}
			policies = append(policies, p)
		}
		claim, got := NewClaims(policies).Of(node), ""
		if claim.Policy != nil {
			got = claim.Policy.Name
		}
		if claim.Conflict != nil {
			got += "conflict " + strings.Join(claim.Conflict, " ")
		}
		if got != want {
			t.Errorf("with %s: got %q, want %q", names, got, want)
		}
	}
}
