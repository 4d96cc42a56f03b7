package manifest

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestAliasesAreLimitedForEachFile(t *testing.T) {
	// Each doubling is one more line, so a short document expands to 2^levels values.
	document := func(leaf string, levels int) string {
		text := yamlPod("a") + "a0: &a0 " + leaf + "\n"
		for i := 1; i < levels; i++ {
			text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
		}
		return text + "---\n"
	}
	long := strings.Repeat("x", 1000)
	for name, c := range map[string]struct {
		document       string
		copies, passes int
	}{
		"many values":       {document("x", 14), 50, 1},
		"long strings":      {document(long, 11), 20, 1},
		"long keys":         {document("{"+long+": 1}", 11), 20, 1},
		"a few in each one": {document("{a: 1, b: 2}", 4), 3000, 3000},
	} {
		summary, err := Read("f", strings.NewReader(strings.Repeat(c.document, c.copies)), func(Object) error { return nil })
		if err != nil || summary.Objects != c.passes || c.passes < c.copies && !strings.Contains(summary.Problems[0].Reason, "aliases expand") {
			t.Errorf("%s: %d objects were read, want %d: %v, %d problems", name, summary.Objects, c.passes, err, len(summary.Problems))
		}
	}
}

func TestQuantitiesAreLimitedAndOtherTextIsNot(t *testing.T) {
	node := func(label, cpu string) (corev1.Node, error) {
		var n corev1.Node
		err := Object{JSON: fmt.Appendf(nil, `{"metadata":{"labels":{"commit":%s}},"status":{"capacity":{"cpu":%s}}}`, label, cpu)}.Decode(&n)
		return n, err
	}
	digits := strings.Repeat("9", 1<<20)
	for _, huge := range []string{`"1e999999999"`, `"1E-999999999"`, `" +1.5e+999999999 "`, `1e999999999`, `"1.e100"`, `"` + digits + `Gi"`, `"0.` + digits + `"`, digits, `"1e999999999","cpu":"1"`} {
		if _, err := node(`"a"`, huge); !errors.Is(err, errQuantity) {
			t.Errorf("%.30s: got %v", huge, err)
		}
	}
	for label, want := range map[string]string{`"1e234567"`: "1e234567", `"` + digits + `"`: digits, `"\u1e00"`: "\u1e00", `"\u0e011"`: "\u0e011"} {
		if n, err := node(label, `"12e3"`); err != nil || n.Labels["commit"] != want || n.Status.Capacity.Cpu().Value() != 12000 {
			t.Errorf("%.30s: got %.30q, %v", label, n.Labels["commit"], err)
		}
	}
}

func TestClusterInfoDumpIsOneProblem(t *testing.T) {
	const logs = clusterInfoMarker + "dns of pod kube-system/dns-0 ====\nready: {\n" + `{"apiVersion":"v1","kind":"Node"}` + "\n==== END logs for container dns of pod kube-system/dns-0 ====\n"
	for format, text := range map[string]string{
		"JSON": `{"kind":"PodList","apiVersion":"v1","items":[]}` + "\n" + logs + logs,
		"YAML": "apiVersion: v1\nitems: []\nkind: PodList\n" + logs + "---\n" + yamlPod("a"),
	} {
		if got := outline(t, strings.NewReader(text)); len(got) != 1 || !strings.Contains(got[0], "kubectl cluster-info dump") {
			t.Errorf("%s: got %q", format, got)
		}
	}
	if got := outline(t, strings.NewReader(yamlPod("a")+"log: |\n  "+clusterInfoMarker+"\n")); len(got) != 1 || got[0] != "1 v1 Pod a" {
		t.Errorf("a marker in a string gave %q", got)
	}
}
