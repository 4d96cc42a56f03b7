package controlplane

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// AssetsVariable is the environment variable that names a folder of ready-made programs.
const AssetsVariable = "NODEMOLT_ASSETS"

const (
	etcd              = "etcd"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"
	kubectl           = "kubectl"
)

// servers are the programs that a control plane cannot do without.
func servers() []string { return []string{etcd, apiServer, controllerManager, scheduler} }

// Provision returns the folder that contains the control plane's programs: the one named by
// NODEMOLT_ASSETS, or else one in the user's cache, which it fills from conda-forge or by building
// with Go. It writes to progress, which may be nil, only when there is something to wait for.
// Any number of processes may call it at once, and an interrupted call leaves nothing half made.
func Provision(ctx context.Context, progress io.Writer) (string, error) {
	if dir := os.Getenv(AssetsVariable); dir != "" {
		if missing := missingServers(dir); len(missing) > 0 {
			return "", fmt.Errorf("%s names %q, which lacks %s; add them, or unset it to have a control plane fetched",
				AssetsVariable, dir, strings.Join(missing, ", "))
		}
		return filepath.Abs(dir)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no place to cache the control plane: %w; set HOME or %s", err, AssetsVariable)
	}
	if progress == nil {
		progress = io.Discard
	}
	return provision(ctx, filepath.Join(cache, "nodemolt", "controlplane"), []route{condaRoute(), goRoute()}, progress)
}

func provision(ctx context.Context, cache string, routes []route, progress io.Writer) (string, error) {
	if dir, ok := cached(cache, routes); ok {
		return dir, nil
	}
	unlock, err := lockCache(ctx, cache, progress)
	if err != nil {
		return "", err
	}
	defer unlock()
	if dir, ok := cached(cache, routes); ok {
		return dir, nil
	}
	// With the lock held, any work in progress belongs to a process that is gone.
	_ = os.RemoveAll(filepath.Join(cache, "partial"))

	var failures []error
	for _, r := range routes {
		tool, ok := firstOnPath(r.tools)
		if !ok {
			failures = append(failures, fmt.Errorf("not on PATH: %s", strings.Join(r.tools, ", ")))
			continue
		}
		fmt.Fprintln(progress, r.announcement)
		err := install(ctx, cache, r, tool, progress)
		if err == nil {
			return r.binDir(cache), nil
		}
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		fmt.Fprintf(progress, "That failed: %v\n", err)
		failures = append(failures, err)
	}
	return "", fmt.Errorf("cannot get a control plane; install Go or micromamba, or set %s to a folder with %s:\n%w",
		AssetsVariable, strings.Join(servers(), ", "), errors.Join(failures...))
}

func cached(cache string, routes []route) (string, bool) {
	for _, r := range routes {
		if dir := r.binDir(cache); len(missingServers(dir)) == 0 {
			return dir, true
		}
	}
	return "", false
}

func lockCache(ctx context.Context, cache string, progress io.Writer) (unlock func(), err error) {
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return nil, fmt.Errorf("create the control plane's cache: %w", err)
	}
	lock := flock.New(filepath.Join(cache, "lock"))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		fmt.Fprintln(progress, "Waiting for another process that is fetching the control plane")
		_, err = lock.TryLockContext(ctx, 100*time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("lock the control plane's cache: %w", err)
	}
	return func() { _ = lock.Unlock() }, nil
}

// install works in a scratch folder and publishes the result with one rename.
func install(ctx context.Context, cache string, r route, tool string, progress io.Writer) error {
	partial := filepath.Join(cache, "partial")
	if err := os.MkdirAll(partial, 0o755); err != nil {
		return err
	}
	defer os.Remove(partial)
	g, err := newGroup(partial, r.name)
	if err != nil {
		return err
	}
	defer g.close()
	defer reportElapsed(progress)()

	prefix := filepath.Join(g.dir, "prefix")
	if err := r.fill(ctx, g, tool, prefix); err != nil {
		return err
	}
	for _, name := range servers() {
		if err := g.run(ctx, exec.Command(filepath.Join(prefix, "bin", name), "--version")); err != nil {
			return err
		}
	}
	final := filepath.Join(cache, r.name)
	if err := os.RemoveAll(final); err != nil {
		return err
	}
	return os.Rename(prefix, final)
}

// reportElapsed shows that a long, silent build is still alive.
func reportElapsed(progress io.Writer) (stop func()) {
	began, ticker := time.Now(), time.NewTicker(30*time.Second)
	done := make(chan struct{})
	go func() {
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
				fmt.Fprintf(progress, "  still working (%s)\n", time.Since(began).Round(time.Second))
			}
		}
	}()
	return func() { done <- struct{}{} }
}

func missingServers(dir string) []string {
	var missing []string
	for _, name := range servers() {
		if !isProgram(filepath.Join(dir, name)) {
			missing = append(missing, name)
		}
	}
	return missing
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

func firstOnPath(names []string) (string, bool) {
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path, true
		}
	}
	return "", false
}
