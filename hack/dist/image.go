package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// An image runs one program, with a manifest for each platform.
type image struct {
	name, version, program, user string
	// base is what it has besides the program and the license.
	base  []file
	index v1.ImageIndex
}

func newImages(version string) []*image {
	return []*image{
		{name: "nodemolt", version: version, program: "nodemolt-controller", user: "65532:65532", base: trustStore(), index: empty.Index},
		{name: "nodemolt-agent", version: version, program: "nodemolt-agent", user: "0:0", index: empty.Index},
	}
}

func (i *image) add(p platform, files []file) error {
	data, err := tarOf(files)
	if err != nil {
		return err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressionLevel(gzip.DefaultCompression), tarball.WithCompressedCaching)
	if err != nil {
		return err
	}
	scratch := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	img, err := mutate.ConfigFile(scratch, &v1.ConfigFile{
		OS: p.OS, Architecture: p.Architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{User: i.user, Entrypoint: []string{"/" + i.program}, Labels: map[string]string{
			"org.opencontainers.image.version": i.version, "org.opencontainers.image.licenses": "Apache-2.0",
		}},
	})
	if err != nil {
		return err
	}
	if img, err = mutate.AppendLayers(img, layer); err != nil {
		return err
	}
	i.index = mutate.AppendManifests(i.index, mutate.IndexAddendum{
		Add: img, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: p.OS, Architecture: p.Architecture}},
	})
	return nil
}

// archive returns the image as a tar of an OCI layout.
func (i *image) archive() ([]byte, error) {
	dir, err := os.MkdirTemp("", "nodemolt-image-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	// containerd imports the image under the name that the chart uses by default.
	names := map[string]string{"org.opencontainers.image.ref.name": i.version, "io.containerd.image.name": "localhost/" + i.name + ":" + i.version}
	if _, err := layout.Write(dir, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: i.index, Descriptor: v1.Descriptor{Annotations: names}})); err != nil {
		return nil, err
	}
	var files []file
	err = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(os.DirFS(dir), path)
		files = append(files, file{name: path, data: data})
		return err
	})
	if err != nil {
		return nil, err
	}
	return tarOf(files)
}

// tag refuses a registry with no host, which would otherwise mean Docker Hub.
func (i *image) tag(registry string) (name.Tag, error) {
	tag, err := name.NewTag(registry+"/"+i.name+":"+i.version, name.StrictValidation)
	if strings.Contains(registry, "://") {
		err = errors.New("it is a URL")
	}
	if err != nil {
		return tag, fmt.Errorf("cannot push to %q: give a host and an optional path, such as example.azurecr.io/tools: %w", registry, err)
	}
	return tag, nil
}

// push returns the image's reference, with its digest.
func (i *image) push(ctx context.Context, registry string, logins authn.Keychain) (string, error) {
	tag, err := i.tag(registry)
	if err != nil {
		return "", err
	}
	if err := remote.WriteIndex(tag, i.index, remote.WithContext(ctx), remote.WithAuthFromKeychain(logins)); err != nil {
		return "", fmt.Errorf("push %s: %w: check the registry's name, and log in with docker, podman or az acr login", tag, err)
	}
	digest, err := i.index.Digest()
	return fmt.Sprintf("%s@%s", tag, digest), err
}

// trustStore has the public roots, but for those that are trusted only with a limit that PEM cannot carry.
func trustStore() []file {
	var roots []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return []file{
		{name: "etc/", executable: true},
		{name: "etc/ssl/", executable: true},
		{name: "etc/ssl/certs/", executable: true},
		{name: "etc/ssl/certs/ca-certificates.crt", data: roots},
	}
}
