package notes

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nodemolt/nodemolt/internal/image"
)

func TestMirrorsAndTheCache(t *testing.T) {
	whole, err := os.ReadFile("../../../image/testdata/ubuntu.txt")
	if err != nil {
		t.Fatal(err)
	}
	const line = "AKSUbuntu-2204gen2containerd-"
	folder := t.TempDir()
	put := func(name string, data []byte) {
		if err := store(filepath.Join(folder, name), data); err != nil {
			t.Fatal(err)
		}
	}
	put("AKSUbuntu/gen2/2204containerd/202603.02.0.txt", whole)
	put(line+"202603.09.0.txt", whole)
	put(line+"202603.16.0.txt", whole[:400])
	server := httptest.NewServer(http.StripPrefix("/secret", http.FileServer(http.Dir(folder))))
	defer server.Close()
	remote := Library{Mirror: strings.Replace(server.URL, "//", "//me:secret@", 1) + "/secret/?sig=secret", Cache: t.TempDir()}

	want := func(library Library, text, wantErr string) {
		t.Helper()
		id, _ := image.Parse(text)
		contents, source, err := library.Get(t.Context(), id)
		switch {
		case wantErr == "" && (err != nil || contents.Kernel != "5.15.0-1000-azure" || strings.Contains(source, "secret")):
			t.Errorf("%s: kernel %q from %s: %v", text, contents.Kernel, source, err)
		case wantErr != "" && (err == nil || !strings.Contains(err.Error(), wantErr) || strings.Contains(err.Error(), "secret")):
			t.Errorf("%s: got %v, want %q", text, err, wantErr)
		}
	}
	for _, library := range []Library{{Mirror: folder}, remote} {
		want(library, strings.ToLower(line)+"202603.02.0", "")
		want(library, line+"202603.09.0-2026.03.12", "")
		want(library, line+"202603.16.0", "cut short")
		want(library, line+"202603.23.0", "there are no release notes")
	}
	want(Library{Mirror: folder}, strings.ToUpper(line)+"202603.09.0", "")
	want(Library{Mirror: "ftp://127.0.0.1"}, line+"202603.02.0", "neither a folder nor")

	put(line+"202603.16.0.txt", whole)
	want(remote, line+"202603.16.0", "")
	server.Close()
	want(remote, line+"202603.02.0", "")
	want(remote, line+"202603.09.0", "")
	want(remote, line+"202603.23.0", "check the network")
}
