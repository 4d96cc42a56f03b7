//go:build outsidetools

package main

import (
	"bytes"
	"crypto/x509"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/nodemolt/nodemolt/internal/sandbox/controlplane"
)

// shell runs a script in dir, checks its output for each text, and returns it.
func shell(t *testing.T, dir, script string, texts ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "KUBECONFIG="+filepath.Join(dir, "none"))
	out, err := cmd.CombinedOutput()
	for _, text := range append(texts, "") {
		if err != nil || !strings.Contains(string(out), text) {
			t.Fatalf("%s: %v, want %q in\n%s", script, err, text, out)
		}
	}
	return string(out)
}

func written(t *testing.T, platforms string, compile compiler) string {
	dir := t.TempDir()
	files, _ := assembled(t, platforms, compile)
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestSkopeoAndHelmReadTheRelease(t *testing.T) {
	dir := written(t, allPlatforms, labeled)
	shell(t, dir, "sha256sum -c checksums.txt")
	shell(t, dir, "helm lint nodemolt-*.tgz && helm template nodemolt-*.tgz", "noderollouts.nodemolt.io")
	for name, want := range map[string]struct{ program, user string }{"nodemolt": {"nodemolt-controller", "65532:65532"}, "nodemolt-agent": {"nodemolt-agent", "0:0"}} {
		skopeo, source := "skopeo --insecure-policy --override-os linux --override-arch arm64 ", " oci-archive:$(echo "+name+"_*_image.tar) "
		shell(t, dir, skopeo+"inspect --config"+source, `"/`+want.program+`"`, want.user)
		shell(t, dir, skopeo+"copy"+source+"dir:"+name)
		manifest := must(v1.ParseManifest(bytes.NewReader(must(os.ReadFile(filepath.Join(dir, name, "manifest.json")))(t))))(t)
		shell(t, filepath.Join(dir, name), "tar xzf "+manifest.Layers[0].Digest.Hex+"; test -x "+want.program+"; cat "+want.program, want.program+" for linux/arm64")
	}
	if !x509.NewCertPool().AppendCertsFromPEM(must(os.ReadFile(filepath.Join(dir, "nodemolt/etc/ssl/certs/ca-certificates.crt")))(t)) {
		t.Error("the controller's image trusts no certificate")
	}
}

func TestTheArchiveWorksElsewhere(t *testing.T) {
	// The release's own compiler flags would rebuild every dependency.
	programs := t.TempDir()
	shell(t, must(os.Getwd())(t), "go build -ldflags '-s -w' -o "+programs+" "+module+"/cmd/...")
	dir := written(t, runtime.GOOS+"/"+runtime.GOARCH, func(program string, _ platform) ([]byte, error) { return os.ReadFile(filepath.Join(programs, program)) })
	t.Setenv("PATH", strings.Join([]string{dir, must(controlplane.Provision(t.Context(), os.Stderr))(t), os.Getenv("PATH")}, ":"))
	shell(t, dir, "tar xzf nodemolt_*.tar.gz && kubectl nodemolt completion kubectl | cmp - kubectl_complete-nodemolt")
	shell(t, dir, "kubectl nodemolt restart --help", "kubectl nodemolt restart [flags]")
	shell(t, dir, "kubectl __complete nodemolt unins", "uninstall")
	shell(t, dir, "kubectl nodemolt demo")
}
