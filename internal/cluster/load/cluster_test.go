package load_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"

	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/cluster/load"
)

func TestClusterReadsEveryPageAndEverySource(t *testing.T) {
	config := controlPlane(t).Config()
	got, err := load.Cluster(t.Context(), config, load.Options{ScanAPIs: true})
	must(t, err)
	if len(got.Cluster.Nodes) != 3 || len(got.Cluster.Pods) != webPods+1 || len(got.Cluster.PDBs) != 1 || len(got.Cluster.Gaps) != 0 {
		t.Errorf("%d nodes, %d pods, %d budgets, gaps %v", len(got.Cluster.Nodes), len(got.Cluster.Pods), len(got.Cluster.PDBs), got.Cluster.Gaps)
	}
	if got.Autoscaler.Headroom["workers"] != 3 || !strings.HasPrefix(got.APIs.Server, "v1.") {
		t.Errorf("autoscaler %v, server %q", got.Autoscaler, got.APIs.Server)
	}
	uses := usesOf(got.APIs)
	if !slices.Contains(uses, "Metric v1 componentstatuses") {
		t.Errorf("the metric is missing from %q", uses)
	}
	want := []string{
		"HelmRelease batch/v1beta1 hook shop/web",
		"LastApplied extensions/v1beta1 cart",
		"ManagedFields resource.k8s.io/v1beta1 gpu old-operator",
		"HelmRelease policy/v1beta1 old shop/db",
	}
	if diff := cmp.Diff(want, slices.DeleteFunc(uses, func(use string) bool { return strings.HasPrefix(use, "Metric") })); diff != "" {
		t.Error(diff)
	}
	for _, gap := range got.APIs.Gaps {
		if !gap.OnlyIfRemoved {
			t.Errorf("unexpected gap %+v", gap)
		}
	}
	if diff := cmp.Diff(got.APIs, load.APIs(t.Context(), config)); diff != "" {
		t.Errorf("APIs alone finds something else: %s", diff)
	}
}

func TestClusterReadsOnlyWhatIsAsked(t *testing.T) {
	got, err := load.Cluster(t.Context(), controlPlane(t).Config(), load.Options{
		PoolLabel: "kubernetes.io/hostname", Kinds: []cluster.Kind{cluster.Nodes, cluster.Deployments},
	})
	must(t, err)
	if pools, uses := got.Cluster.Pools(), usesOf(got.APIs); len(got.Cluster.Pods) > 0 || len(pools) != 3 || len(uses) != 1 {
		t.Errorf("%d pods, pools %v, uses %v", len(got.Cluster.Pods), pools, uses)
	}
}

func TestARefusalIsAGapThatNamesThePermission(t *testing.T) {
	config, kubeconfig := account(t, "nodes-only", rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes", "pods"}, Verbs: []string{"list"}})
	got, err := load.Cluster(t.Context(), config, load.Options{ScanAPIs: true})
	must(t, err)
	if gap := got.Cluster.Gaps[cluster.PDBs]; gap.Reason != "no permission to list poddisruptionbudgets.policy" {
		t.Errorf("budgets: %+v", gap)
	}
	// nodemolt's kinds are refused too, but are not installed.
	for _, kind := range []cluster.Kind{cluster.Nodes, cluster.Pods, cluster.States, cluster.Rollouts} {
		if gap, found := got.Cluster.Gaps[kind]; found {
			t.Errorf("%s: %+v", kind, gap)
		}
	}
	text, _ := json.Marshal([]any{got.APIs.Gaps, got.Notes})
	for _, want := range []string{"list secrets", "list configmaps", "get /metrics", "ingresses.networking.k8s.io", "cluster-autoscaler-status"} {
		if !strings.Contains(string(text), want) {
			t.Errorf("%q is not in %s", want, text)
		}
	}

	path := filepath.Join(t.TempDir(), "capture.json")
	if _, stderr, status := nodemolt(t, kubeconfig, "capture", path); status != 2 || !strings.Contains(stderr, "poddisruptionbudgets.policy") {
		t.Errorf("capture: status %d, %s", status, stderr)
	}
	saved, err := load.Dump(path, nil, load.Options{ScanAPIs: true})
	must(t, err)
	if diff := cmp.Diff([]any{got.Cluster.Gaps, got.APIs, got.Notes}, []any{saved.Cluster.Gaps, saved.APIs, saved.Notes}); diff != "" {
		t.Errorf("the capture lost gaps: %s", diff)
	}
}

func TestAListThatFailsHalfwayIsAGap(t *testing.T) {
	config := controlPlane(t).Config()
	address, err := url.Parse(config.Host)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.Transport, err = rest.TransportFor(config)
	must(t, err)
	flaky := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("continue") || strings.HasSuffix(r.URL.Path, "/ingresses") {
			http.Error(w, "etcd is away", http.StatusServiceUnavailable)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	defer flaky.Close()
	got, err := load.Cluster(t.Context(), &rest.Config{Host: flaky.URL}, load.Options{ScanAPIs: true})
	must(t, err)
	if len(got.Cluster.Gaps) != 1 || !strings.Contains(got.Cluster.Gaps[cluster.Pods].Reason, "could not list pods") {
		t.Errorf("gaps %v", got.Cluster.Gaps)
	}
	if text, _ := json.Marshal(got.APIs.Gaps); !strings.Contains(string(text), "could not list ingresses") || len(got.APIs.Uses) < 4 {
		t.Errorf("gaps %s, uses %v", text, usesOf(got.APIs))
	}
}

func TestAnUnreachableClusterIsAnError(t *testing.T) {
	serve := func(handler http.HandlerFunc) *httptest.Server {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return server
	}
	closed := serve(nil)
	closed.Close()
	silent := serve(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	website := serve(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") })
	expired := controlPlane(t).Config()
	expired.BearerToken = "expired"
	for want, config := range map[string]*rest.Config{
		"cannot reach the cluster at " + closed.URL: {Host: closed.URL},
		"cannot reach the cluster at " + silent.URL: {Host: silent.URL, Timeout: 100 * time.Millisecond},
		"is not a Kubernetes API server":            {Host: website.URL},
		"did not accept the credentials":            expired,
	} {
		if _, err := load.Cluster(t.Context(), config, load.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if gaps := load.APIs(t.Context(), config).Gaps; len(gaps) != 1 {
			t.Errorf("%s: gaps %v", want, gaps)
		}
	}
}

func TestACaptureGivesTheLiveFindingsAndNoSecret(t *testing.T) {
	kubeconfig, path := controlPlane(t).Kubeconfig(), filepath.Join(t.TempDir(), "capture")
	for _, format := range []string{"json", "yaml"} {
		if stdout, stderr, status := nodemolt(t, kubeconfig, "capture", path, "-o", format); status != 0 || stdout != "" {
			t.Fatalf("capture: status %d: %s%s", status, stdout, stderr)
		}
		saved, err := os.ReadFile(path)
		must(t, err)
		if strings.Contains(string(saved), password) || json.Valid(saved) != (format == "json") {
			t.Errorf("the capture in %s holds the password, or is in another format", format)
		}
		for _, args := range [][]string{{"--pool", "workers"}, {"--target-version", "1.38"}, {"--action", "Drain", "--node", "c"}} {
			args = append([]string{"preflight", "-o", "json"}, args...)
			want, _, wantStatus := nodemolt(t, kubeconfig, args...)
			got, _, status := nodemolt(t, "no-such-kubeconfig", append(args, "--from", path)...)
			got = strings.ReplaceAll(got, `"source": "`+path+`"`, `"source": "cluster"`)
			if diff := cmp.Diff(want, got); diff != "" || status != wantStatus || !strings.Contains(got, "removed-api") || strings.Contains(want, password) {
				t.Errorf("%v: status %d live and %d from %s: %s", args, wantStatus, status, format, diff)
			}
		}
	}
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Errorf("left behind: %v", entries)
	}
}

func TestKubectlOutputGivesTheLiveSnapshot(t *testing.T) {
	plane := controlPlane(t)
	want, err := load.Cluster(t.Context(), plane.Config(), load.Options{})
	must(t, err)
	for _, format := range []string{"json", "yaml"} {
		output, err := plane.Kubectl(t.Context(), "get", "nodes,pods,pdb,deploy,secrets,cm", "-A", "-o", format).Output()
		must(t, err)
		got, err := load.Dump("-", strings.NewReader(string(output)), load.Options{ScanAPIs: true})
		must(t, err)
		cart := cluster.Key{Namespace: "shop", Name: "cart-0"}
		if a, b := got.Cluster.Pods[cart], want.Cluster.Pods[cart]; len(got.Cluster.Pods) != webPods+1 || a.Traits != b.Traits || !a.Ready || len(a.PDBs()) != 1 {
			t.Errorf("%s: %d pods, and cart is %+v", format, len(got.Cluster.Pods), a)
		}
		if uses := usesOf(got.APIs); len(uses) != 3 || got.Autoscaler.Headroom["workers"] != 3 {
			t.Errorf("%s: uses %q, autoscaler %v", format, uses, got.Autoscaler)
		}
	}
}
