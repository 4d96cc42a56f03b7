package policy

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/cluster/clustertest"
	"github.com/nodemolt/nodemolt/internal/rollout/drain"
	"github.com/nodemolt/nodemolt/internal/rollout/window"
)

func parse[T any](t *testing.T, text string) (spec T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), &spec); err != nil {
		t.Fatal(text, err)
	}
	return spec
}

// inherit puts a rollout on one node of each policy. The policy "-" stands for none.
func inherit(t *testing.T, own string, specs ...string) (Inheritance, v1alpha1.NodeRolloutSpec) {
	t.Helper()
	var policies []v1alpha1.PoolPolicy
	var nodes []*cluster.Node
	for i, text := range specs {
		name := fmt.Sprint("p", i)
		if nodes = append(nodes, &cluster.Node{Pool: name}); text != "-" {
			policies = append(policies, v1alpha1.PoolPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: parse[v1alpha1.PoolPolicySpec](t, "pool: "+name+", "+text)})
		}
	}
	r := &v1alpha1.NodeRollout{Spec: parse[v1alpha1.NodeRolloutSpec](t, own)}
	r.Spec.Action = cmp.Or(r.Spec.Action, v1alpha1.ActionPatch)
	inherited := Inherit(r, NewClaims(policies), nodes, clustertest.Now())
	return inherited, inherited.Apply(r.Spec)
}

func waiver(name, year string) string {
	return "{check: bare-pod, object: {name: " + name + "}, reason: known, expires: '" + year + "-01-01T00:00:00Z'}"
}

func TestARolloutTakesTheStrictestOfItsPolicies(t *testing.T) {
	const all = "drain: {timeout: 1m, waitForJobs: false}, health: {workloadTimeout: 1h}, patch: {mirror: 'https://m', exclude: [a]}, " +
		"preflight: {whenBlocked: Proceed, checks: {custom/a.b: Ignore}}"
	for name, c := range map[string]struct {
		own      string
		policies []string
		want     string
	}{
		"one policy, loose or not": {"", []string{all}, all},
		"not the pace or the window": {"", []string{
			"strategy: {maxUnavailable: 9}, suspend: true, schedule: {timeZone: Asia/Tokyo, windows: [{start: '1:00', duration: 1h}]}"}, ""},
		"no consent":           {"", []string{"drain: {force: true}, preflight: {skip: true}, patch: {includeRuntime: true}"}, ""},
		"no past blackout":     {"", []string{"schedule: {blackouts: [{from: 2020-01-01, to: 2020-01-02}]}"}, ""},
		"no patch for a drain": {"action: Drain", []string{"patch: {exclude: [a]}"}, "action: Drain"},
		"its own field by field": {"drain: {timeout: 1s}, preflight: {checks: {a: Ignore}}",
			[]string{"drain: {timeout: 1h, waitTimeout: 2h}, preflight: {checks: {a: Block, b: Block}}"},
			"drain: {timeout: 1s, waitTimeout: 2h}, preflight: {checks: {a: Ignore, b: Block}}"},
		"ignored by name": {"ignorePolicy: [drain, preflight.checks.a, schedule.blackouts]",
			[]string{"drain: {timeout: 1h}, preflight: {checks: {a: Block, ab: Block}}, schedule: {blackouts: [{from: 2030-01-01, to: 2030-01-02}]}"},
			"ignorePolicy: [drain, preflight.checks.a, schedule.blackouts], preflight: {checks: {ab: Block}}"},
		"the defaults of the other": {"", []string{strings.Replace(all, "mirror: 'https://m', ", "", 1), ""}, "patch: {exclude: [a]}"},
		"a node with no policy": {"", []string{"drain: {timeout: 1m, loadBalancerDelay: 1h}, preflight: {checks: {a: Warn, b: Block}}", "-"},
			"drain: {loadBalancerDelay: 1h}, preflight: {checks: {b: Block}}"},
		"no limit is the longest": {"", []string{
			"drain: {timeout: '0', loadBalancerDelay: '0'}, health: {workloadTimeout: '0'}", "drain: {timeout: 9h, loadBalancerDelay: 1s}, health: {workloadTimeout: 9h}"},
			"drain: {timeout: '0', loadBalancerDelay: 1s}, health: {workloadTimeout: 9h}"},
		"waivers of all, and its own": {"preflight: {waivers: [" + waiver("own", "2030") + "]}",
			[]string{"preflight: {waivers: [" + waiver("both", "2031") + ", " + waiver("one", "2031") + "]}", "preflight: {waivers: [" + waiver("both", "2032") + "]}"},
			"preflight: {waivers: [" + waiver("both", "2031") + ", " + waiver("own", "2030") + "]}"},
	} {
		want := parse[v1alpha1.NodeRolloutSpec](t, c.want)
		want.Action = cmp.Or(want.Action, v1alpha1.ActionPatch)
		for range 2 {
			if inherited, got := inherit(t, c.own, c.policies...); encode(got) != encode(want) || inherited.Conflict != "" {
				t.Errorf("%s: %s\n got %s\nwant %s", name, inherited.Conflict, encode(got), encode(want))
			}
			slices.Reverse(c.policies)
		}
	}
}

func TestEveryPolicysPodsGatesAndBlackoutsCount(t *testing.T) {
	policy := func(name, zone, day string) string {
		return "drain: {waitForPods: {matchLabels: {wait: " + name + "}}}, health: {prometheus: {url: 'http://" + name + "/hunter2'}}, patch: {exclude: [" + name + "]}, " +
			"schedule: {timeZone: " + zone + ", blackouts: [{from: " + day + ", to: " + day + "}]}"
	}
	inherited, spec := inherit(t, "schedule: {timeZone: Europe/Zurich}", policy("a", "Asia/Tokyo", "2026-03-02"), policy("b", "America/New_York", "2026-03-02"), "-")
	rules, err := drain.NewRules(spec.Drain)
	if err != nil {
		t.Fatal(err)
	}
	for label, want := range map[string]bool{"a": true, "b": true, "c": false} {
		for _, p := range clustertest.Snapshot(clustertest.Pod("x", "0", "n", func(p *corev1.Pod) { p.Labels["wait"] = label })).Pods {
			if waited := rules.Role(p) == drain.MustFinish; waited != want {
				t.Errorf("the pod %s is waited for: %t", label, waited)
			}
		}
	}
	if gate := spec.Health.Prometheus; gate.URL != "http://a/hunter2" || len(gate.Also) != 1 || gate.Also[0].URL != "http://b/hunter2" || len(spec.Patch.Exclude) != 2 {
		t.Errorf("the gate is %+v, and %v are excluded", gate, spec.Patch.Exclude)
	}
	calendar, err := window.New(spec.Schedule)
	if err != nil {
		t.Fatal(err)
	}
	// The day begins in Tokyo and ends in New York.
	if next, _ := calendar.Next(time.Date(2026, 3, 1, 15, 0, 0, 0, time.UTC)); !next.Start.Equal(time.Date(2026, 3, 3, 5, 0, 0, 0, time.UTC)) {
		t.Errorf("work goes on at %s", next.Start)
	}
	if summary := encode(inherited.Summary); strings.Contains(summary, "hunter2") || !strings.Contains(summary, "http://b/") || inherited.Summary.Overridden != nil {
		t.Errorf("the summary is %s", summary)
	}
}

func TestPoliciesThatCannotBeObeyedStopARolloutUntilItOverridesThem(t *testing.T) {
	for path, c := range map[string]struct {
		policies []string
		want     string
	}{
		"patch.mirror":       {[]string{"patch: {mirror: 'http://a'}", "patch: {mirror: 'http://b'}"}, "policy p0 and policy p1 differ"},
		"patch.proxy":        {[]string{"patch: {proxy: 'http://a'}", "-"}, "the nodes with no policy"},
		"drain.waitForPods":  {[]string{"", "drain: {waitForPods: {matchLabels: {'a b': c}}}"}, "policy p1 is not valid"},
		"health.prometheus":  {[]string{"health: {prometheus: {url: 'http://a', alerts: '('}}"}, "policy p0 is not valid"},
		"schedule.blackouts": {[]string{"schedule: {timeZone: Mars/Olympus, blackouts: [{from: 2030-01-01, to: 2030-01-01}]}"}, "time zone"},
	} {
		if got, _ := inherit(t, "", c.policies...); !strings.Contains(got.Conflict, c.want) || !strings.Contains(got.Conflict, path) {
			t.Errorf("%s: the conflict is %q", path, got.Conflict)
		}
		if got, _ := inherit(t, "ignorePolicy: ["+path+"]", c.policies...); got.Conflict != "" || !slices.Equal(got.Summary.Overridden, []string{path}) || CheckIgnored(path) != nil {
			t.Errorf("%s: once ignored, it gives %+v", path, got)
		}
	}
	for _, name := range []string{"", "blackouts", "schedule", "drain.timeot", "strategy.soak"} {
		if CheckIgnored(name) == nil {
			t.Errorf("%q can be ignored", name)
		}
	}
}

func TestANodeWhosePolicyIsInDoubtGetsEveryCandidatesSettings(t *testing.T) {
	var policies []v1alpha1.PoolPolicy
	for name, text := range map[string]string{
		"default": "drain: {timeout: 2h}",
		"invalid": "nodeSelector: {matchExpressions: [{key: a, operator: Like}]}, drain: {timeout: 1m, loadBalancerDelay: 3h}",
		"rival-1": "pool: shared, drain: {timeout: 4h}",
		"rival-2": "pool: shared, drain: {loadBalancerDelay: 5h}",
	} {
		policies = append(policies, v1alpha1.PoolPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: parse[v1alpha1.PoolPolicySpec](t, text)})
	}
	r := &v1alpha1.NodeRollout{}
	for pool, want := range map[string]v1alpha1.Duration{"other": "2h3h", "shared": "4h5h"} {
		if got := Inherit(r, NewClaims(policies), []*cluster.Node{{Pool: pool}}, clustertest.Now()).Apply(r.Spec).Drain; got.Timeout+got.LoadBalancerDelay != want {
			t.Errorf("%s: %+v", pool, got)
		}
	}
	r.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(&policies[0], v1alpha1.GroupVersion.WithKind("PoolPolicy"))}
	if got := Inherit(r, NewClaims(policies), []*cluster.Node{{}}, clustertest.Now()); got.Summary != nil {
		t.Errorf("a policy's own rollout inherits %+v", got.Summary)
	}
}

// A field with no rule is still inherited, but two policies that differ in it would stop the rollout, and a
// switch could not be turned off again.
func TestEverySettingThatIsInheritedHasARule(t *testing.T) {
	var visit func(path string, of reflect.Type)
	visit = func(path string, of reflect.Type) {
		if of.Kind() == reflect.Map {
			path += ".name"
		}
		if ruleOf(path) != nil {
			return
		}
		if of.Kind() != reflect.Struct {
			t.Errorf("ruleOf does not say which value of %s is the stricter", path)
			return
		}
		for field := range of.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "-" {
				visit(strings.TrimSuffix(path+"."+name, "."), field.Type)
			}
		}
	}
	visit("drain", reflect.TypeFor[v1alpha1.DrainSettings]())
	visit("preflight", reflect.TypeFor[v1alpha1.PreflightSettings]())
	visit("health", reflect.TypeFor[v1alpha1.HealthGates]())
	visit("patch", reflect.TypeFor[v1alpha1.PatchSettings]())
}

func TestAMalformedPrometheusURLIsNotInherited(t *testing.T) {
	got, _ := inherit(t, "", "health: {prometheus: {url: 'http://a/token%zz'}}")
	if !strings.Contains(got.Conflict, "well-formed URL") || strings.Contains(got.Conflict, "token") {
		t.Errorf("the conflict is %q, want one that does not quote the URL", got.Conflict)
	}
}
