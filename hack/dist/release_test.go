package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"strings"
	"testing"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func assembled(t *testing.T, platforms string, compile compiler) (files map[string][]byte, version string) {
	r := must(newRelease(platforms, "https://example.com/r/", []byte("terms")))(t)
	files = map[string][]byte{}
	for _, f := range must(r.assemble(compile))(t) {
		files[f.name] = f.data
	}
	return files, r.chart.AppVersion
}

func labeled(program string, p platform) ([]byte, error) {
	return []byte(program + " for " + p.OS + "/" + p.Architecture), nil
}

func TestEveryFileIsListedAndRepeatable(t *testing.T) {
	files, version := assembled(t, allPlatforms, labeled)
	again, _ := assembled(t, allPlatforms, labeled)
	if len(files) != 10 {
		t.Errorf("got %d files, want 5 archives, 2 images, the chart, the krew manifest and the checksums", len(files))
	}
	for name, data := range files {
		sum := fmt.Sprintf("%x", sha256.Sum256(data))
		if name != "checksums.txt" && !bytes.Contains(files["checksums.txt"], []byte(sum+"  "+name+"\n")) {
			t.Errorf("%s has no checksum", name)
		}
		download := "sha256: " + sum + "\n    uri: https://example.com/r/" + version + "/" + name
		if (strings.HasSuffix(name, ".zip") || strings.HasSuffix(name, ".tar.gz")) && !bytes.Contains(files["krew-nodemolt.yaml"], []byte(download)) {
			t.Errorf("krew lacks %s:\n%s", name, files["krew-nodemolt.yaml"])
		}
		if !bytes.Equal(data, again[name]) {
			t.Errorf("%s differs between two builds", name)
		}
	}
	windows := files["nodemolt_"+version+"_windows_amd64.zip"]
	archive := must(zip.NewReader(bytes.NewReader(windows), int64(len(windows))))(t)
	if got := must(fs.ReadFile(archive, "kubectl-nodemolt.exe"))(t); string(got) != "nodemolt for windows/amd64" {
		t.Errorf("the plugin for Windows is %q", got)
	}
}

func TestAnUnknownPlatformIsRefused(t *testing.T) {
	if _, err := parsePlatforms("linux/amd64,macos"); err == nil || !strings.Contains(err.Error(), `"macos": choose from linux/amd64`) {
		t.Errorf("got %v", err)
	}
}
