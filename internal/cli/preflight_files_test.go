package cli_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/nodemolt/nodemolt/internal/cli"
	"github.com/nodemolt/nodemolt/internal/preflight"
)

const (
	removedPDB  = "apiVersion: policy/v1beta1\nkind: PodDisruptionBudget\nmetadata:\n  name: cart\n  namespace: shop\n"
	plainConfig = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: fine}\n"
)

// preflightOffline names a kubeconfig that does not exist, so a run that wants a cluster fails.
func preflightOffline(t *testing.T, stdin string, args ...string) (stdout, stderr string, status int) {
	var out, errs strings.Builder
	args = append([]string{"nodemolt", "preflight", "--kubeconfig", filepath.Join(t.TempDir(), "none")}, args...)
	status = cli.Run(t.Context(), args, cli.Process{In: strings.NewReader(stdin), Out: &out, Err: &errs})
	return out.String(), errs.String(), status
}

func findingsAndSources(t *testing.T, stdout string) string {
	t.Helper()
	var report preflight.Report
	if err := json.Unmarshal([]byte(stdout), &report); err != nil || report.Findings == nil {
		t.Fatalf("%v: %q", err, stdout)
	}
	var found []string
	for _, f := range report.Findings {
		found = append(found, fmt.Sprintf("%s %s", f.Severity, filepath.Base(f.Source)))
	}
	return strings.Join(found, ", ")
}

func TestPreflightReadsManifestsAsPeopleHaveThem(t *testing.T) {
	two := plainConfig + "---\n" + removedPDB
	powerShell := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(strings.ReplaceAll(two, "\n", "\r\n"))) {
		powerShell = append(powerShell, byte(unit), byte(unit>>8))
	}
	for name, c := range map[string]struct {
		input, want string
		status      int
	}{
		"clean":                  {plainConfig, "", 0},
		"removed":                {two, "Block stdin:5", 1},
		"CRLF":                   {strings.ReplaceAll(two, "\n", "\r\n"), "Block stdin:5", 1},
		"BOM":                    {"\ufeff" + removedPDB, "Block stdin:1", 1},
		"UTF-16":                 {string(powerShell), "Block stdin:5", 1},
		"other letter case":      {"apiVersion: Batch/v1beta1\nkind: cronjob\n", "Block stdin:1", 1},
		"deprecated":             {"apiVersion: v1\nkind: Endpoints\nmetadata: {name: a}\n", "Warn stdin:1", 0},
		"empty documents":        {"---\n# nothing\n---\n" + plainConfig + "---\n", "", 0},
		"dashes in a string":     {plainConfig + "data:\n  pem: |\n    -----BEGIN-----\n    ---\n    apiVersion: batch/v1beta1\n    kind: CronJob\n# ------\n", "", 0},
		"braces in a string":     {plainConfig + "data: {alert: \"{{ $labels.pod }}\"}\n", "", 0},
		"an unknown kind":        {"apiVersion: example.com/v1beta1\nkind: Ingress\nmetadata: {name: a}\n", "", 0},
		"a List":                 {"apiVersion: v1\nkind: List\nitems:\n- {apiVersion: batch/v1beta1, kind: CronJob}\n", "Block stdin:4", 1},
		"a typed list in JSON":   {`{"apiVersion":"batch/v1beta1","kind":"CronJobList","items":[{"metadata":{"name":"a"}}]}`, "Block stdin:1", 1},
		"a template":             {"{{- if .Values.on }}\n" + plainConfig + "{{- end }}\n", "Unknown stdin:1", 2},
		"one broken among many":  {"a: b: c\n---\n" + removedPDB, "Block stdin:3, Unknown stdin:1", 1},
		"nothing at all":         {"", "Unknown stdin", 2},
		"exported from a server": {"apiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata: {name: a, uid: u, resourceVersion: '7'}\n", "Info stdin:1", 0},
	} {
		stdout, stderr, status := preflightOffline(t, c.input, "-f", "-", "--target-version", "v1.34.2", "-o", "json")
		if got := findingsAndSources(t, stdout); got != c.want || status != c.status {
			t.Errorf("%s: got %q and status %d, want %q and %d: %s", name, got, status, c.want, c.status, stderr)
		}
	}
}

func TestPreflightOfAChartFolderSaysToRenderIt(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"NOTES.txt": "{{ .Release.Name }}", "_helpers.tpl": "{{ define }}", "values.yaml": "on: true\n",
		"web.yaml": "{{ include \"web\" . }}\n", "old.YML": removedPDB,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	stdout, _, status := preflightOffline(t, "", "-f", dir)
	for _, want := range []string{"1 blocker, 1 unknown for 1 object in 3 files", "helm template", "web.yaml:1", "the newest release that this nodemolt knows"} {
		if !strings.Contains(stdout, want) || status != 1 {
			t.Errorf("status %d, and %q should be in\n%s", status, want, stdout)
		}
	}
}

func TestPreflightJSONHasTheDocumentedFields(t *testing.T) {
	stdout, _, _ := preflightOffline(t, removedPDB, "-f", "-", "-o", "json")
	var report map[string]any
	if err := json.Unmarshal([]byte(stdout), &report); err != nil {
		t.Fatal(err)
	}
	finding := report["findings"].([]any)[0].(map[string]any)
	got := fmt.Sprint(len(report), report["verdict"], finding["check"], finding["object"], slices.Sorted(maps.Keys(finding)))
	if want := "2Blockremoved-apimap[apiVersion:policy/v1beta1 kind:PodDisruptionBudget name:cart namespace:shop] [advisory check fix message object severity source]"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestPreflightFlags(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	empty := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(empty, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		args   string
		status int
		want   string
	}{
		{"-f - --target-version 1.24", 0, "due for removal"},
		{"-f - --target-version 1.20", 0, "Pass"},
		{"-f - --check removed-api=warn", 0, "Warn"},
		{"-f - --check removed-api=ignore --target-version 1.99", 2, "newer than nodemolt's table"},
		{"-f - --target-version 1.24 --check removed-api=block", 1, "Block"},
		{"-f - -v --waive check=removed-api,object=shop/cart,expires=1h,reason=soon", 0, "waived until"},
		{"-f - -o markdown", 1, "| Block | removed-api |"},
		{"-f - -o junit", 1, "<failure"},
		{"-f - -o sarif", 1, `"ruleId": "removed-api"`},
		{"-f - -o yaml", 1, "verdict: Block"},
		{"-f - --check removed-apis=warn", 2, `there is no check "removed-apis"`},
		{"-f - --target-version 1.3", 2, "if you meant 1.30"},
		{"-f - --target-version latest", 2, "not a Kubernetes version"},
		{"-f no-such-file", 2, "no-such-file"},
		{"-f - --pool workers", 2, "kubeconfig"},
		{"-f - --from -", 2, "cannot both read stdin"},
		{"--from - --run-checks", 2, "needs a live cluster"},
		{"--from - --pool workers", 2, "the dump has no Node"},
		{"--kubeconfig " + empty + " --server " + gone.URL, 2, "cannot reach"},
	} {
		stdout, stderr, status := preflightOffline(t, removedPDB, strings.Fields(c.args)...)
		if status != c.status || !strings.Contains(stdout+stderr, c.want) || strings.HasPrefix(stderr, "error:") && stdout != "" {
			t.Errorf("%s: status %d, want %d with %q:\n%s%s", c.args, status, c.status, c.want, stdout, stderr)
		}
	}
}
