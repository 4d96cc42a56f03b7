// Package packages tests the agent's package work with real apt and real dnf, in throw-away roots and against
// repositories that the tests build and serve on loopback. It runs only when NODEMOLT_TEST_PACKAGES is set.
package packages

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/agent/packages"
	"github.com/nodemolt/nodemolt/internal/image/patchset"
)

func TestMain(m *testing.M) {
	if os.Getenv("NODEMOLT_TEST_PACKAGES") == "" {
		fmt.Println("not run: these tests need apt, dnf and root; use make test-packages")
		return
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, file, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(file), 0o755))
	must(t, os.WriteFile(file, []byte(text), 0o755))
}

// build runs a tool that makes packages or repositories.
func build(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command(args[0], args[1:]...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", args, err, out, stderr.String())
	}
	return string(out)
}

// server serves a folder, as a repository or as a proxy in front of one.
type server struct {
	*httptest.Server
	down     atomic.Bool
	requests atomic.Int32
}

func serve(t *testing.T, dir string) *server {
	s, files := &server{}, http.FileServer(http.Dir(dir))
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.requests.Add(1); s.down.Load() {
			http.Error(w, "down", http.StatusServiceUnavailable)
			return
		}
		// Files are rewritten within a second.
		r.Header.Del("If-Modified-Since")
		files.ServeHTTP(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

// root is a host in a folder. As a Runner it runs only the programs that it knows how to confine there.
type root struct {
	*testing.T
	*packages.Manager
	dir string
	// systemctl lists the calls to it, which are never made.
	systemctl []string
	// rebootCause is what the latest install found.
	rebootCause string
}

func newRoot(t *testing.T, osRelease string) *root {
	r := &root{T: t, dir: t.TempDir()}
	r.Manager = packages.New(r)
	r.put("etc/os-release", osRelease)
	r.put("run/.keep", "")
	r.put("var/lib/.keep", "")
	return r
}

func (r *root) put(name, text string) { put(r.T, filepath.Join(r.dir, name), text) }

func (r *root) has(name string) bool {
	_, err := os.Stat(filepath.Join(r.dir, name))
	return err == nil
}

var hostPath = regexp.MustCompile(`(^|=)/(etc|run|var|boot|lib)/`)

func (r *root) Run(ctx context.Context, c packages.Command) (packages.Result, error) {
	var args []string
	switch c.Args[0] {
	case "apt-get", "apt-cache", "apt-config", "apt-mark", "grep", "find":
	case "dpkg":
		args = dpkgOptions(r.dir)
	case "dpkg-query":
		args = []string{"--admindir=" + r.dir + "/var/lib/dpkg"}
	case "rpm":
		args = []string{"--root", r.dir}
	case "dnf":
		args = []string{"--installroot", r.dir, "--releasever", "9", "--config", r.dir + "/etc/dnf/dnf.conf"}
	case "cat", "tee", "touch", "mkdir", "rm":
		if slices.ContainsFunc(c.Args[1:], func(arg string) bool { return arg[0] != '-' && !hostPath.MatchString(arg) }) {
			return packages.Result{}, fmt.Errorf("the test cannot confine %v", c.Args)
		}
	case "systemctl":
		r.systemctl = append(r.systemctl, strings.Join(c.Args[1:], " "))
		return packages.Result{Output: "disabled\n"}, nil
	default:
		return packages.Result{Status: 127}, nil
	}
	for _, arg := range c.Args[1:] {
		args = append(args, hostPath.ReplaceAllString(arg, "${1}"+r.dir+"/${2}/"))
	}
	cmd := exec.CommandContext(ctx, c.Args[0], args...)
	cmd.Env = append([]string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "APT_CONFIG=" + r.dir + "/apt.conf"}, c.Env...)
	cmd.Dir, cmd.Stdin = r.dir, strings.NewReader(c.Input)
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		return packages.Result{}, err
	}
	r.Logf("%v: %v\n%s", c.Args, err, out)
	return packages.Result{Status: cmd.ProcessState.ExitCode(), Output: strings.ReplaceAll(string(out), r.dir+"/", "/")}, nil
}

func (r *root) run(args ...string) string {
	r.Helper()
	result, err := r.Run(r.Context(), packages.Command{Args: args})
	if err != nil || result.Status != 0 {
		r.Fatalf("%v: status %d, %v", args, result.Status, err)
	}
	return result.Output
}

func (r *root) resolve(settings v1alpha1.PatchSettings, want string) *v1alpha1.PackageSet {
	r.Helper()
	set, err := r.Resolve(r.Context(), settings)
	must(r.T, err)
	if got := pairsOf(set.Packages); got != want {
		r.Fatalf("resolved %q, want %q", got, want)
	}
	return set
}

func pairsOf(versions []v1alpha1.PackageVersion) string {
	var words []string
	for _, p := range versions {
		words = append(words, p.Name+"="+p.Version)
	}
	return strings.Join(words, " ")
}

// install is on an empty node that booted an hour ago.
func (r *root) install(settings v1alpha1.PatchSettings, set *v1alpha1.PackageSet) error {
	outcome, err := r.Install(r.Context(), &v1alpha1.PatchRequest{PatchSettings: settings, Install: set, Drain: v1alpha1.PatchDrainDone},
		patchset.Boot{Time: time.Now().Add(-time.Hour)})
	if outcome.Survey != nil {
		r.rebootCause = outcome.Survey.RebootCause
	}
	return err
}

func (r *root) apply(drain v1alpha1.PatchDrain, settings v1alpha1.PatchSettings, set *v1alpha1.PackageSet) packages.Outcome {
	r.Helper()
	outcome, err := r.Install(r.Context(), &v1alpha1.PatchRequest{PatchSettings: settings, Install: set, Drain: drain}, patchset.Boot{})
	must(r.T, err)
	return outcome
}

func (r *root) survey(settings v1alpha1.PatchSettings) patchset.Survey {
	r.Helper()
	survey := r.Survey(r.Context(), settings, patchset.Boot{})
	must(r.T, survey.Err)
	return survey
}

func wantUpdates(t *testing.T, survey patchset.Survey, want string) {
	t.Helper()
	var words []string
	for _, p := range survey.Contents.Packages {
		if p.Update != "" {
			words = append(words, strings.TrimSuffix(fmt.Sprintf("%s=%s(%s)", p.Name, p.Update, p.Excluded), "()"))
		}
	}
	if got := strings.Join(words, " "); got != want {
		t.Errorf("the updates are %q, want %q", got, want)
	}
}

func (r *root) wantListed(want string, query ...string) {
	r.Helper()
	words := strings.Fields(r.run(query...))
	slices.Sort(words)
	if got := strings.Join(words, " "); got != want {
		r.Errorf("the root has %q, want %q", got, want)
	}
}

func wantTrouble(t *testing.T, err error, want v1alpha1.Reason) {
	t.Helper()
	if trouble, ok := errors.AsType[*packages.Trouble](err); !ok || trouble.Reason != want {
		t.Fatalf("got %#v, want %s", err, want)
	}
}

func setOf(system string, pairs ...string) *v1alpha1.PackageSet {
	set := &v1alpha1.PackageSet{OS: system}
	for _, pair := range pairs {
		name, version, _ := strings.Cut(pair, "=")
		set.Packages = append(set.Packages, v1alpha1.PackageVersion{Name: name, Version: version})
	}
	return set
}

var defaults v1alpha1.PatchSettings
