package azure

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
)

func parse(t *testing.T, f *Flags, args ...string) provider.Connector {
	t.Helper()
	set := pflag.NewFlagSet("test", pflag.ContinueOnError)
	f.Register(set)
	if err := set.Parse(args); err != nil {
		t.Fatal(err)
	}
	return New(f.Options).Connect
}

func TestBadValuesNameTheirFlag(t *testing.T) {
	for _, arg := range []string{
		"--aks-cluster=prod", "--azure-cloud=mars", "--azure-credential=default", "--azure-endpoint=http://127.0.0.1",
		"--azure-endpoint=https://user:hunter2@127.0.0.1", "--azure-graph-endpoint=https://127.0.0.1/v1.0",
	} {
		var f Flags
		parse(t, &f, arg)
		flag, _, _ := strings.Cut(arg, "=")
		if err := f.Validate(); err == nil || !strings.Contains(err.Error(), flag) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", arg, err)
		}
	}
}

func TestEachFlagReachesAzure(t *testing.T) {
	server, err := azuresim.Start(azuresim.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	cluster, err := server.AddCluster(azuresim.ClusterSpec{})
	if err != nil {
		t.Fatal(err)
	}
	cluster.UseServicePrincipal(time.Now())
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, server.CertificatePEM(), 0o600); err != nil {
		t.Fatal(err)
	}
	env := map[string]string{
		"AZURE_AUTHORITY_HOST": server.URL(), "AZURE_TENANT_ID": azuresim.TenantID,
		"AZURE_CLIENT_ID": server.Identity().ClientID, "AZURE_CLIENT_SECRET": server.Identity().Secret,
	}
	inspect := func(args ...string) *provider.Facts {
		var f Flags
		f.Getenv = func(name string) string { return env[name] }
		return parse(t, &f, append(args, "--azure-endpoint", server.URL(), "--azure-ca-file", ca)...).Inspect(t.Context(), []string{""})
	}
	if facts := inspect(); facts != nil || len(server.Requests()) > 0 {
		t.Fatalf("a cluster that is not on Azure gave %+v, after %+v", facts, server.Requests())
	}
	named, graph := "--aks-cluster="+cluster.ID(), "--azure-graph-endpoint="+server.GraphURL()
	if facts := inspect(named, graph); len(facts.Gaps) > 0 || len(facts.SecretExpiries) != 1 {
		t.Errorf("got %+v", facts)
	}
	for want, args := range map[string][]string{
		"no known Microsoft Graph":         {named},
		"turns Azure off":                  {named, "--azure-credential=none"},
		"management.core.chinacloudapi.cn": {named, "--azure-cloud=china"},
		"api://other":                      {named, "--azure-audience=api://other"},
	} {
		if gaps := inspect(args...).Gaps; len(gaps) != 1 || !strings.Contains(gaps[0].Cause.Message, want) {
			t.Errorf("%v: got %+v, want %q", args, gaps, want)
		}
	}
}
