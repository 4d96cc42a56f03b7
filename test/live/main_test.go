package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
)

const asProgram = "NODEMOLT_LIVE_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	m.Run()
}

// The program runs here against the simulated Azure, with no variable of the real environment.
func TestWritesNeedTheirOwnConsent(t *testing.T) {
	server, err := azuresim.Start(azuresim.Options{PollAfter: -1})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	cluster, err := server.AddCluster(azuresim.ClusterSpec{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := cluster.AddPool(t.Context(), azuresim.PoolSpec{Name: "work", Count: 1}); err != nil {
		t.Fatal(err)
	}
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, server.CertificatePEM(), 0o600); err != nil {
		t.Fatal(err)
	}
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	run := func(wantExit int, wantText string, args ...string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), program, slices.Concat(args, []string{
			"--azure-endpoint", server.URL(), "--azure-ca-file", ca, "--azure-credential", "environment", "--interval", "1ms",
		})...)
		cmd.Env = []string{
			asProgram + "=1", "AZURE_AUTHORITY_HOST=" + server.URL(), "AZURE_TENANT_ID=" + azuresim.TenantID,
			"AZURE_CLIENT_ID=" + server.Identity().ClientID, "AZURE_CLIENT_SECRET=" + server.Identity().Secret,
		}
		out, _ := cmd.CombinedOutput()
		if got := cmd.ProcessState.ExitCode(); got != wantExit || !strings.Contains(string(out), wantText) {
			t.Fatalf("%v: exit %d, want %d and %q:\n%s", args, got, wantExit, wantText, out)
		}
	}

	run(2, "name the cluster", "--pool", "work")
	run(2, "must repeat", "--aks-cluster", cluster.ID(), "--pool", "work", "--disrupt-pool", "yes")
	if requests := server.Requests(); len(requests) > 0 {
		t.Fatalf("a refused run sent %+v", requests)
	}
	run(0, "--- PASS: Contract/read", "--aks-cluster", cluster.ID(), "--pool", "work")
	run(1, "--- FAIL: Contract/read", "--aks-cluster", cluster.ID(), "--pool", "missing", "--disrupt-pool", "missing")
	if operations := server.Operations(); len(operations) > 0 {
		t.Fatalf("reading started %+v", operations)
	}

	server.Refuse(azuresim.Match{Call: azuresim.PutPool}, azuresim.Error{Code: "Refused", Message: "the write was sent"})
	run(1, "the write was sent", "--aks-cluster", cluster.ID(), "--pool", "work", "--disrupt-pool", "work")
}
