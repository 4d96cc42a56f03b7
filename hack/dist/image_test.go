package main

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

type login struct{ authn.Basic }

func (l *login) Resolve(authn.Resource) (authn.Authenticator, error) { return &l.Basic, nil }

// privateRegistry returns the address of a registry on loopback that admits one user.
func privateRegistry(t *testing.T, user *login) string {
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name, password, _ := r.BasicAuth(); name != user.Username || password != user.Password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		store.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestPushedImagesAreThoseOfTheArchives(t *testing.T) {
	user := &login{authn.Basic{Username: "me", Password: "secret"}}
	address := privateRegistry(t, user) + "/team"
	r := must(newRelease(allPlatforms, "", nil))(t)
	must(r.assemble(labeled))(t)
	programs := map[string]string{"nodemolt": "nodemolt-controller", "nodemolt-agent": "nodemolt-agent"}
	for _, i := range r.images {
		if _, err := i.push(t.Context(), address, &login{}); err == nil || !strings.Contains(err.Error(), "log in") {
			t.Errorf("a push with no login: %v", err)
		}
		_, digest, _ := strings.Cut(must(i.push(t.Context(), address, user))(t), "@")
		tag := must(name.NewTag(address + "/" + i.name + ":" + r.chart.AppVersion))(t)
		index := must(remote.Index(tag, remote.WithAuthFromKeychain(user)))(t)
		if err := validate.Index(index); err != nil {
			t.Error(err)
		}
		if got := must(index.Digest())(t).String(); got != digest || !bytes.Contains(must(i.archive())(t), []byte(got)) {
			t.Errorf("the registry has %s, which is not the archive's %s", got, digest)
		}
		for _, architecture := range []string{"amd64", "arm64"} {
			img := must(remote.Image(tag, remote.WithAuthFromKeychain(user), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture})))(t)
			program, entrypoint := programs[i.name], must(img.ConfigFile())(t).Config.Entrypoint
			if len(entrypoint) != 1 || entrypoint[0] != "/"+program || !bytes.Contains(must(io.ReadAll(mutate.Extract(img)))(t), []byte(program+" for linux/"+architecture)) {
				t.Errorf("%s for %s runs %v, or lacks %s", i.name, architecture, entrypoint, program)
			}
		}
	}
	if !bytes.Contains(r.chart.Files["templates/controller.yaml"], []byte("command: [/"+programs["nodemolt"]+"]")) {
		t.Error("the chart runs another program than the image has")
	}
}

func TestARegistryNeedsAHost(t *testing.T) {
	for _, registry := range []string{"team", "https://r.example", "r.example/Team"} {
		if _, err := newImages("v1")[0].tag(registry); err == nil || !strings.Contains(err.Error(), "give a host") {
			t.Errorf("%s: got %v", registry, err)
		}
	}
}
