// Command dist builds a release: the command line's archives, the images, the chart, a krew manifest and checksums.
// It needs no container engine and contacts a registry only with -push. The version is the chart's appVersion.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
)

const (
	module       = "github.com/nodemolt/nodemolt"
	allPlatforms = "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64"
)

type platform struct{ OS, Architecture string }

func (p platform) hasImages() bool { return p.OS == "linux" }

func main() {
	platforms := flag.String("platforms", allPlatforms, "build for these platforms")
	out := flag.String("out", "dist", "write to this folder")
	url := flag.String("url", "https://"+module+"/releases/download", "the krew manifest points to URL/VERSION/ARCHIVE")
	registry := flag.String("push", "", "also push the images to this `registry`, with the logins of docker or podman")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *platforms, *out, *url, *registry)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, platformList, out, url, registry string) error {
	license, err := os.ReadFile("LICENSE")
	if err != nil {
		return fmt.Errorf("%w: run this from the repository's root", err)
	}
	r, err := newRelease(platformList, url, license)
	if err != nil {
		return err
	}
	// Compiling takes minutes, so a push that cannot work is refused first.
	if registry != "" {
		if len(r.images) == 0 {
			return errors.New("there is no image to push: add a Linux platform to -platforms")
		}
		if _, err := r.images[0].tag(registry); err != nil {
			return err
		}
	}
	files, err := r.assemble(func(program string, p platform) ([]byte, error) { return compile(ctx, program, r.chart.AppVersion, p) })
	if err != nil {
		return err
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	for _, f := range files {
		fmt.Println(filepath.Join(out, f.name))
		err = errors.Join(err, os.WriteFile(filepath.Join(out, f.name), f.data, 0o644))
	}
	if err != nil || registry == "" {
		return err
	}
	for _, i := range r.images {
		pushed, err := i.push(ctx, registry, authn.DefaultKeychain)
		if err != nil {
			return err
		}
		fmt.Println(pushed)
	}
	return nil
}

func parsePlatforms(list string) ([]platform, error) {
	var platforms []platform
	for name := range strings.SplitSeq(list, ",") {
		if !slices.Contains(strings.Split(allPlatforms, ","), name) {
			return nil, fmt.Errorf("unknown platform %q: choose from %s", name, allPlatforms)
		}
		var p platform
		if p.OS, p.Architecture, _ = strings.Cut(name, "/"); !slices.Contains(platforms, p) {
			platforms = append(platforms, p)
		}
	}
	return platforms, nil
}

func compile(ctx context.Context, program, version string, p platform) ([]byte, error) {
	fmt.Fprintf(os.Stderr, "Compiling %s for %s/%s\n", program, p.OS, p.Architecture)
	dir, err := os.MkdirTemp("", "nodemolt-dist-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	out := filepath.Join(dir, program)
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-o", out,
		"-ldflags", "-s -w -X "+module+"/internal/version.release="+version, module+"/cmd/"+program)
	// Without cgo the programs are static, so their images need nothing else.
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.OS, "GOARCH="+p.Architecture), os.Stderr
	if err := build.Run(); err != nil {
		return nil, fmt.Errorf("compile %s: %w", program, err)
	}
	return os.ReadFile(out)
}
