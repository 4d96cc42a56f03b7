package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// put writes a file under root, or a symbolic link if the content begins with "-> ".
func put(t testing.TB, root, name, content string) {
	t.Helper()
	file := filepath.Join(root, name)
	must(t, os.MkdirAll(filepath.Dir(file), 0o755))
	if target, ok := strings.CutPrefix(content, "-> "); ok {
		must(t, os.Symlink(target, file))
	} else {
		must(t, os.WriteFile(file, []byte(content), 0o644))
	}
}

func TestRebootRequired(t *testing.T) {
	outside := t.TempDir()
	put(t, outside, "reboot-required", "")
	for name, c := range map[string]struct {
		files     map[string]string
		want, bad bool
	}{
		"empty root":                {},
		"run":                       {files: map[string]string{"run/reboot-required": ""}, want: true},
		"var/run":                   {files: map[string]string{"var/run/reboot-required": ""}, want: true},
		"only the package list":     {files: map[string]string{"run/reboot-required.pkgs": ""}},
		"run is a file":             {files: map[string]string{"run": ""}},
		"absolute link":             {files: map[string]string{"var/run": "-> /state", "state/reboot-required": ""}, want: true},
		"relative link":             {files: map[string]string{"var/run": "-> ../state/", "state/reboot-required": ""}, want: true},
		"dots stop at the root":     {files: map[string]string{"var/run": "-> ../../../state", "state/reboot-required": ""}, want: true},
		"absolute link to outside":  {files: map[string]string{"var/run": "-> " + outside}},
		"relative link to outside":  {files: map[string]string{"run": "-> ../" + filepath.Base(outside)}},
		"loop":                      {files: map[string]string{"var/run": "-> /var/run"}, bad: true},
		"loop beside a true answer": {files: map[string]string{"run": "-> run", "var/run/reboot-required": ""}, want: true},
	} {
		root := t.TempDir()
		for file, content := range c.files {
			put(t, root, file, content)
		}
		if got, err := (host{root}).rebootRequired(); got != c.want || (err != nil) != c.bad {
			t.Errorf("%s: got %t, %v", name, got, err)
		}
	}
}

func TestBootID(t *testing.T) {
	for content, want := range map[string]string{
		"abc": "abc", "abc\n": "abc", "\ufeffabc\r\n": "abc",
		"": "", "\n": "", "a\nb": "", "a\x00": "", "\xff": "", strings.Repeat("a", 129): "",
	} {
		h := host{t.TempDir()}
		put(t, h.root, bootIDFile, content)
		if got, err := h.bootID(); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v", content, got, err)
		}
	}
	h := host{t.TempDir()}
	put(t, h.root, bootIDFile+"/x", "")
	if _, err := h.bootID(); err == nil || !strings.Contains(err.Error(), "not a plain file") {
		t.Errorf("a folder gave %v", err)
	}
}

func TestParseBootTime(t *testing.T) {
	if got := parseBootTime("cpu 1 2\nbtime 1700000000\r\nprocesses 3\n"); got == nil || got.Unix() != 1700000000 {
		t.Errorf("got %v", got)
	}
	for _, stat := range []string{"", "btime \n", "btime -1", "btime x", "btime 999999999999999", "xbtime 1"} {
		if got := parseBootTime(stat); got != nil {
			t.Errorf("%q gave %v", stat, got)
		}
	}
}

// Whatever a host contains, the API server must take the status made from it.
func FuzzHostText(f *testing.F) {
	f.Add("btime 68719476735", uint8(200))
	f.Add("a\x1b[2J \xffé\n", uint8(8))
	f.Fuzz(func(t *testing.T, text string, limit uint8) {
		if at := parseBootTime(text); at != nil && at.Year() > 9999 {
			t.Errorf("boot time %v", at)
		}
		line := clip(text, int(limit))
		if len(line) > int(limit) || !utf8.ValidString(line) || strings.ContainsAny(line, "\n\r\x1b\x00") || clip(line, int(limit)) != line {
			t.Errorf("clip gave %q", line)
		}
	})
}
