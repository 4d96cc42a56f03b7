package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	kubeyaml "sigs.k8s.io/yaml"
)

// outline reads r and returns a line for each object, then one for each problem.
func outline(t *testing.T, r io.Reader) []string {
	t.Helper()
	var lines []string
	summary, err := Read("f", r, func(o Object) error {
		var decoded struct {
			APIVersion string `json:"apiVersion"`
		}
		if err := o.Decode(&decoded); err != nil || decoded.APIVersion != o.APIVersion {
			t.Errorf("JSON of %s %s is %s: %v", o.APIVersion, o.Name, o.JSON, err)
		}
		lines = append(lines, fmt.Sprintf("%d %s %s %s", o.Line, o.APIVersion, o.Kind, o.Name))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range summary.Problems {
		lines = append(lines, fmt.Sprintf("%d ! %s", p.Line, p.Reason))
	}
	return lines
}

func yamlPod(name string) string {
	return "apiVersion: v1\nkind: Pod\nmetadata: {name: " + name + "}\n"
}

func jsonPod(name string) string {
	return `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"` + name + `"}}`
}

const template = "! this is a template that has not been rendered"

var documents = map[string]struct {
	text string
	want []string
}{
	"empty":           {"", nil},
	"empty documents": {"---\n# nothing\n---\n\n---\nnull\n---\n" + yamlPod("a") + "---", []string{"8 v1 Pod a"}},
	"markers": {
		"%YAML 1.1\n--- # one\n" + yamlPod("a") + "...\n--- {apiVersion: v1, kind: Pod, metadata: {name: b}}\n",
		[]string{"3 v1 Pod a", "7 v1 Pod b"},
	},
	"dashes in text": {
		yamlPod("a") + "# ------\npem: |\n  -----BEGIN X-----\n  ---\nrule: a --- b\n---\n" + yamlPod("b"),
		[]string{"1 v1 Pod a", "10 v1 Pod b"},
	},
	"indented":     {"  apiVersion: v1\n  kind: Pod\n", []string{"1 v1 Pod "}},
	"joined files": {yamlPod("a") + "\ufeff---\n\ufeff" + yamlPod("b"), []string{"1 v1 Pod a", "5 v1 Pod b"}},
	"not ASCII":    {yamlPod("größe-😀"), []string{"1 v1 Pod größe-😀"}},
	"other files":  {"apiVersion: v2\nname: chart\n---\n- op: add\n---\nwords\n---\n{\"kind\": {}, \"metadata\": 1}", nil},
	"JSON stream": {
		jsonPod("a") + jsonPod("b") + "\n\n " + jsonPod("c") + "\n---\n" + yamlPod("d"),
		[]string{"1 v1 Pod a", "1 v1 Pod b", "3 v1 Pod c", "5 v1 Pod d"},
	},
	"JSON array":             {"[\n" + jsonPod("a") + ",\n" + jsonPod(`b\"]}`) + "\n]", []string{"2 v1 Pod a", `3 v1 Pod b"]}`}},
	"JSON trailing comma":    {`{"apiVersion": "v1", "kind": "Pod",}`, []string{"1 ! invalid JSON: invalid character '}' looking for beginning of object key string"}},
	"flow style":             {"{\n  apiVersion: \"v1\",\n  kind: \"Pod\",\n}\n", []string{"1 v1 Pod "}},
	"items that are no list": {`{"apiVersion":"x/v1","items":{"a":[1]},"kind":"Cart"} # note`, []string{"1 x/v1 Cart "}},
	"broken indented list": {
		"{\n  \"items\": [\n    " + jsonPod("a") + ",\n    {\n      \"a\": 1,\n    },\n    " + jsonPod("b") + "\n  ]\n}\n" + jsonPod("c"),
		[]string{"3 v1 Pod a", "10 v1 Pod c", "6 ! invalid JSON: invalid character '}' looking for beginning of object key string"},
	},
	"broken line of a list": {
		"{\"items\": [\n" + jsonPod("a") + ",\n{\"a\": x},\n" + jsonPod("b") + ",\n" + jsonPod("c") + "\n]}",
		[]string{"2 v1 Pod a", "4 v1 Pod b", "5 v1 Pod c", "3 ! invalid JSON: invalid character 'x' looking for beginning of value"},
	},
	"kubectl list": {
		"{\n  \"apiVersion\": \"v1\",\n  \"items\": [\n    " + jsonPod("a") + ",\n    " + jsonPod("b") + "\n  ],\n  \"kind\": \"List\"\n}\n",
		[]string{"4 v1 Pod a", "5 v1 Pod b"},
	},
	"typed list, kind last": {
		`{"apiVersion":"batch/v1beta1","items":[{"metadata":{"name":"a"}},{}],"kind":"CronJobList"}`,
		[]string{"1 batch/v1beta1 CronJob a", "1 batch/v1beta1 CronJob "},
	},
	"nested lists": {
		"apiVersion: v1\nkind: List\nitems:\n- apiVersion: apps/v1\n  kind: DeploymentList\n  items:\n  - metadata: {name: a}\n\n  - metadata: {name: b}\n- " + jsonPod("c") + "\n",
		[]string{"7 apps/v1 Deployment a", "9 apps/v1 Deployment b", "10 v1 Pod c"},
	},
	"empty list":         {"apiVersion: v1\nkind: List\nitems:\n", nil},
	"items of an object": {`{"apiVersion":"x/v1","items":[1,{"a":2}],"kind":"Cart"}`, []string{"1 x/v1 Cart "}},
	"shared anchors": {
		"apiVersion: v1\nkind: List\nitems:\n- &a {apiVersion: v1, kind: Pod, metadata: {name: a}}\n- <<: *a\n  metadata: {name: b}\n",
		[]string{"4 v1 Pod a", "5 v1 Pod b"},
	},
	"braces in strings": {yamlPod("a") + "x: '{{ a }}'\nz: |\n  {{ b }}\nw: c-{{ d }}\n", []string{"1 v1 Pod a"}},

	"broken YAML": {
		yamlPod("a") + "---\nkind: Pod\na: b: c\n---\n" + yamlPod("b"),
		[]string{"1 v1 Pod a", "8 v1 Pod b", "6 ! invalid YAML: mapping values are not allowed in this context"},
	},
	"missing marker":     {yamlPod("a") + yamlPod("b"), []string{"4 ! apiVersion appears twice in one document"}},
	"template value":     {"apiVersion: v1\nkind: Pod\nmetadata:\n  name: {{ .Values.name }}\n", []string{"4 " + template}},
	"template block":     {"{{- if .Values.on }}\n" + yamlPod("a") + "{{- end }}\n---\n" + yamlPod("b"), []string{"7 v1 Pod b", "1 " + template}},
	"template version":   {"apiVersion: '{{ .v }}'\nkind: Pod\n", []string{"1 " + template}},
	"template in JSON":   {"{\"kind\": \"Pod\",\n\"spec\": {{ .spec }}}", []string{"2 " + template}},
	"no apiVersion":      {"apiversion: v1\nkind: Pod\nmetadata: {}\n", []string{"1 ! the object has no apiVersion"}},
	"no kind":            {"apiVersion: apps/v1\n", []string{"1 ! the object has no kind"}},
	"unclosed JSON line": {"{\"a\": 1,\n" + jsonPod("a"), []string{"2 v1 Pod a", "2 ! invalid JSON: invalid character '{' looking for beginning of object key string"}},
	"unclosed string":    {"{\"a\n" + jsonPod("a"), []string{"2 v1 Pod a", `1 ! invalid JSON: invalid character '\n' in string literal`}},
	"noise between JSON": {
		jsonPod("a") + "\nWarning: x\n" + jsonPod("b"),
		[]string{"1 v1 Pod a", "3 v1 Pod b", "2 ! invalid JSON: text follows the end of a value"},
	},
	"broken item": {
		"{\"items\": [\n{\"a\"\n: \"b\" \"c\"},\n" + jsonPod("a") + "]}",
		[]string{"4 v1 Pod a", `3 ! invalid JSON: invalid character '"' after object key:value pair`},
	},
	"JSON list cut short": {`{"items": [` + jsonPod("a"), []string{"1 v1 Pod a", "1 ! invalid JSON: the value is never closed"}},
	"YAML list cut short": {
		"apiVersion: v1\nitems:\n- " + jsonPod("a"),
		[]string{"3 v1 Pod a", "1 ! the list has no kind, so the file may have been cut short"},
	},
}

func TestDocumentsReadAlikeHoweverSaved(t *testing.T) {
	encode := func(e encoding.Encoding) func(string) string {
		return func(s string) string {
			encoded, err := e.NewEncoder().String(strings.ReplaceAll(s, "\n", "\r\n"))
			if err != nil {
				t.Fatal(err)
			}
			return encoded
		}
	}
	forms := map[string]func(string) string{
		"plain":    func(s string) string { return s },
		"CR":       func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"CRLF":     encode(unicode.UTF8),
		"BOM":      encode(unicode.UTF8BOM),
		"UTF-16LE": encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16BE": encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
	}
	for name, document := range documents {
		t.Run(name, func(t *testing.T) {
			for form, save := range forms {
				saved := save(document.text)
				for _, r := range []io.Reader{strings.NewReader(saved), iotest.OneByteReader(strings.NewReader(saved))} {
					if diff := cmp.Diff(document.want, outline(t, r)); diff != "" {
						t.Fatalf("%s (-want +got):\n%s", form, diff)
					}
				}
			}
		})
	}
}

func TestOtherEncodingsAreRefusedByName(t *testing.T) {
	for name, e := range map[string]encoding.Encoding{
		"UTF-16LE": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"UTF-16BE": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		"UTF-32LE": utf32.UTF32(utf32.LittleEndian, utf32.UseBOM),
		"UTF-32BE": utf32.UTF32(utf32.BigEndian, utf32.UseBOM),
	} {
		for _, text := range []string{yamlPod("a"), jsonPod("a")} {
			saved, err := e.NewEncoder().String(text)
			if err != nil {
				t.Fatal(err)
			}
			for _, r := range []io.Reader{strings.NewReader(saved), iotest.OneByteReader(strings.NewReader(saved))} {
				if got := outline(t, r); len(got) != 1 || !strings.Contains(got[0], "UTF-32, or UTF-16 with no byte order mark") {
					t.Errorf("%s: got %q", name, got)
				}
			}
		}
	}
}

func TestProblemsQuoteNoValues(t *testing.T) {
	for _, text := range []string{"a: *hunter2", "a: hunter2: b", "a: \"hunter2", `{"a": hunter2}`, `{"a": "hunter2`, `{"items": ["a" "hunter2"]}`} {
		if got := outline(t, strings.NewReader(text)); len(got) != 1 || strings.Contains(got[0], "hunter") {
			t.Errorf("%s: got %q", text, got)
		}
	}
}

func TestYAMLMeansWhatItDoesToKubectl(t *testing.T) {
	text := []byte(yamlPod("a") + `
base: &base {a: 1, b: two}
merged: {<<: *base, b: 3}
several: {<<: [{a: 0}, *base, *base], c: [], d: {}}
values: [yes, "yes", Off, 0755, 0x1f, 1e3, 1.50, ~, "", 2026-01-02, 22:00, !!str 5, "\u00e9<"]
twice: {a: {x: 1}, a: {z: 2}}
1: numeric key
`)
	converted, err := kubeyaml.YAMLToJSON(text)
	if err != nil {
		t.Fatal(err)
	}
	var want, got any
	if err := json.Unmarshal(converted, &want); err != nil {
		t.Fatal(err)
	}
	if _, err := Read("f", bytes.NewReader(text), func(o Object) error { return json.Unmarshal(o.JSON, &got) }); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestLimitsAffectOnlyTheirDocument(t *testing.T) {
	bomb, mergeBomb := "a0: &a0 [x, x]\n", "a0: &a0 {}\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
		mergeBomb += fmt.Sprintf("a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i, i-1)
	}
	huge := strings.Repeat("x", MaxObjectBytes)
	for name, c := range map[string]struct{ text, want string }{
		"aliases":      {bomb, "aliases expand"},
		"merges":       {mergeBomb, "aliases expand"},
		"alias loop":   {"a: &a [*a]", "nested deeper"},
		"deep YAML":    {"a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300), "nested deeper"},
		"deeper YAML":  {"a: " + strings.Repeat("[", 20000), "nested deeper"},
		"deep JSON":    {strings.Repeat(`{"a":`, 300), "nested deeper"},
		"closed JSON":  {strings.Repeat(`{"a":`, 300) + "1" + strings.Repeat("}", 300), "nested deeper"},
		"larger JSON":  {`{"items": [{"a": "` + huge + huge + `"}]}`, "larger than"},
		"deep lists":   {strings.Repeat(`{"apiVersion":"v1","kind":"List","items":[`, 20) + strings.Repeat("]}", 20), "lists are nested"},
		"large YAML":   {"a: " + huge, "larger than"},
		"large JSON":   {`{"a": "` + huge + `"}`, "larger than"},
		"Windows-1252": {"a: caf\xe9", "neither UTF-8"},
	} {
		got := outline(t, strings.NewReader(c.text+"\n---\n"+yamlPod("a")))
		if len(got) != 2 || !strings.HasSuffix(got[0], "v1 Pod a") || !strings.Contains(got[1], c.want) {
			t.Errorf("%s: got %q, want the pod and a problem with %q", name, got, c.want)
		}
	}
}

func TestLargeListsAreStreamed(t *testing.T) {
	const items = 1200
	padding := strings.Repeat("x", 8<<10) // The whole list is over MaxObjectBytes.
	for name, form := range map[string]struct{ head, item, tail string }{
		"YAML":       {"apiVersion: v1\nitems:\n", "- apiVersion: v1\n  kind: Pod\n  x: |\n    - " + padding + "\n", "kind: List\n"},
		"typed YAML": {"kind: PodList\napiVersion: v1\nitems:\n", "  - spec:\n      a: 1\n# note\n    x: " + padding + "\n", ""},
		"JSON":       {"{\"apiVersion\": \"v1\",\n\"items\": [\n", "{\"apiVersion\": \"v1\",\n\"kind\": \"Pod\",\n\"x\":\n\"" + padding + "\"},\n", "null], \"kind\": \"List\"}"},
	} {
		r := strings.NewReader(form.head + strings.Repeat(form.item, items) + form.tail)
		line := strings.Count(form.head, "\n") + 1
		summary, err := Read("f", r, func(o Object) error {
			if o.Line != line || o.Kind != "Pod" {
				return fmt.Errorf("got %s at line %d, want a Pod at %d", o.Kind, o.Line, line)
			}
			if consumed := int(r.Size()) - r.Len(); consumed-line/4*len(form.item) > 2*splitListAbove {
				return fmt.Errorf("%d bytes were read before line %d was passed on", consumed, line)
			}
			line += 4
			return nil
		})
		if err != nil || summary.Err() != nil || summary.Objects != items {
			t.Errorf("%s: %d objects, %v, %v", name, summary.Objects, err, summary.Err())
		}
	}
}

func TestFailuresOfTheWholeFile(t *testing.T) {
	broken := io.MultiReader(strings.NewReader(yamlPod("a")), iotest.ErrReader(errors.New("disk fault")))
	if diff := cmp.Diff([]string{"1 v1 Pod a", "0 ! the file could not be read: disk fault"}, outline(t, broken)); diff != "" {
		t.Error(diff)
	}
	if got := outline(t, strings.NewReader("PK\x03\x04\x00\x00")); !strings.Contains(got[len(got)-1], "binary data") {
		t.Errorf("an archive gave %q", got)
	}
	got := outline(t, strings.NewReader(strings.Repeat("a: b: c\n---\n", 130)))
	if len(got) != 101 || got[100] != "0 ! 30 more documents could not be read" {
		t.Errorf("got %d problems, the last %q", len(got), got[len(got)-1])
	}
}

func TestReadPaths(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, text := range map[string]string{
		"d/a.YAML": yamlPod("a"), "d/sub/b.Json": jsonPod("b"), "d/.deploy/c.yml": yamlPod("c"), "named.txt": yamlPod("named"),
		"d/NOTES.txt": "{{ x }}", "d/_helpers.tpl": "{{ x }}", "d/._a.yaml": "\x00", "d/.git/x.json": "{", "d/huge.json": "",
	} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(os.Symlink("..", "d/sub/loop"), os.Symlink("gone", "d/dangling.yaml"), os.Truncate("d/huge.json", MaxFileBytes+1)); err != nil {
		t.Fatal(err)
	}
	var got []string
	visit := func(o Object) error {
		got = append(got, o.String()+" "+o.Name)
		return nil
	}
	summary, err := ReadPaths([]string{"d", "d/a.YAML", "named.txt", "-", "-"}, strings.NewReader(yamlPod("piped")), visit)
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range summary.Problems {
		got = append(got, p.File+": "+p.Reason)
	}
	want := []string{
		"d/.deploy/c.yml:1 c", "d/a.YAML:1 a", "d/sub/b.Json:1 b", "named.txt:1 named", "stdin:1 piped",
		"d/dangling.yaml: the file could not be read: no such file or directory",
		"d/huge.json: the file could not be read: it is larger than the limit of 2 GiB",
	}
	if diff := cmp.Diff(want, got); diff != "" || summary.Files != 5 {
		t.Errorf("%d files (-want +got):\n%s", summary.Files, diff)
	}
	if _, err := ReadPaths([]string{"missing"}, nil, visit); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing path gave %v", err)
	}
	stop := errors.New("stop")
	if summary, err := ReadPaths([]string{"d"}, nil, func(Object) error { return stop }); !errors.Is(err, stop) || summary.Objects != 1 {
		t.Errorf("after an error from visit: %d objects, %v", summary.Objects, err)
	}
}

func FuzzRead(f *testing.F) {
	for _, document := range documents {
		f.Add([]byte(document.text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := Read("f", bytes.NewReader(data), func(o Object) error {
			if !json.Valid(o.JSON) || o.Kind == "" || o.APIVersion == "" || o.Line < 1 || o.Line > len(data) {
				return fmt.Errorf("malformed object %+v: %s", o.Position, o.JSON)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}
