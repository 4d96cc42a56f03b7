// Package chart renders a Helm chart without Helm's SDK, which would add much to the program. It knows only
// what nodemolt's own chart uses, and a test holds its output to that of helm template.
package chart

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/yaml"
)

// Metadata is what Chart.yaml says.
type Metadata struct {
	Name       string `json:"name"`
	Version    string `json:"version"`
	AppVersion string `json:"appVersion"`
}

// Release is what templates know of the installation.
type Release struct{ Name, Namespace, Service string }

// Files holds a chart's files by their paths. Templates call its methods.
type Files map[string][]byte

// Get returns a file, or nothing.
func (f Files) Get(name string) string { return string(f[name]) }

// Glob returns the files that match.
func (f Files) Glob(pattern string) Files {
	matches := maps.Clone(f)
	maps.DeleteFunc(matches, func(name string, _ []byte) bool {
		match, _ := path.Match(pattern, name)
		return !match
	})
	return matches
}

// Add reads the files under dir, and keeps them under prefix.
func (f Files) Add(from fs.FS, dir, prefix string) error {
	return fs.WalkDir(from, dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		f[prefix+strings.TrimPrefix(name, dir+"/")], err = fs.ReadFile(from, name)
		return err
	})
}

// A Chart is ready to render.
type Chart struct {
	Metadata
	Files    Files
	defaults Values
	schema   spec.Schema
}

// Load reads a chart's metadata, default values and schema.
func Load(files Files) (*Chart, error) {
	c := &Chart{Files: files}
	err := errors.Join(yaml.Unmarshal(files["Chart.yaml"], &c.Metadata), yaml.Unmarshal(files["values.yaml"], &c.defaults),
		c.schema.UnmarshalJSON(files["values.schema.json"]))
	if err != nil {
		return nil, fmt.Errorf("read the chart: %w", err)
	}
	return c, nil
}

// Render returns the manifests as one YAML stream, and the notes.
func (c *Chart) Render(release Release, given Values) (manifests, notes string, err error) {
	values := overlay(c.defaults, given)
	if err := c.validate(values); err != nil {
		return "", "", err
	}
	root := template.New(c.Name).Option("missingkey=zero")
	root.Funcs(functions(root))
	names := slices.Sorted(maps.Keys(c.Files.Glob("templates/*")))
	for _, name := range names {
		if _, err := root.New(name).Parse(c.Files.Get(name)); err != nil {
			return "", "", err
		}
	}
	scope := map[string]any{"Values": values, "Chart": c.Metadata, "Release": release, "Files": c.Files}
	for _, name := range names {
		text, err := execute(root, name, scope)
		if refused, ok := errors.AsType[refusal](err); ok {
			return "", "", refused
		} else if err != nil {
			return "", "", err
		}
		switch path.Ext(name) {
		case ".yaml":
			manifests += "\n---\n" + text
		case ".txt":
			notes = strings.TrimSpace(text)
		}
	}
	return manifests, notes, nil
}

func execute(root *template.Template, name string, scope any) (string, error) {
	var out strings.Builder
	err := root.ExecuteTemplate(&out, name, scope)
	return strings.ReplaceAll(out.String(), "<no value>", ""), err
}
