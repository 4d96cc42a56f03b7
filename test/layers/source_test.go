package layers

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os/exec"
	"path"
	"strconv"
	"strings"
	"testing"
)

const (
	root   = "../.."
	module = "github.com/nodemolt/nodemolt/"
)

// source is one file that is not a test. The module's own packages go by their folders.
type source struct {
	name    string
	imports []string
	// uses holds the names taken from other packages, such as time.Now, whatever the import is called.
	uses []string
}

func (s source) dir() string { return path.Dir(s.name) }

// readSources reads the product's files for every platform.
func readSources(t *testing.T, tree fs.FS) (sources []source) {
	t.Helper()
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (entry.Name() == "testdata" || !isOurs(name)):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		text, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.SkipObjectResolution)
		if err == nil {
			sources = append(sources, describe(name, file))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return sources
}

func describe(name string, file *ast.File) source {
	s, imported := source{name: name}, map[string]string{}
	for _, spec := range file.Imports {
		full, _ := strconv.Unquote(spec.Path.Value) // The parser has checked it.
		s.imports = append(s.imports, strings.TrimPrefix(full, module))
		if spec.Name != nil {
			imported[spec.Name.Name] = full
		} else {
			imported[path.Base(full)] = full
		}
	}
	ast.Inspect(file, func(node ast.Node) bool {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			if from, ok := selector.X.(*ast.Ident); ok && imported[from.Name] != "" {
				s.uses = append(s.uses, imported[from.Name]+"."+selector.Sel.Name)
			}
		}
		return true
	})
	return s
}

// linked returns every package in a program as it is released, also those that libraries bring along.
func linked(t *testing.T, program string) []string {
	t.Helper()
	var complaint strings.Builder
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "./"+program)
	list.Dir, list.Stderr = root, &complaint
	list.Env = append(list.Environ(), "GOOS=linux", "CGO_ENABLED=0")
	out, err := list.Output()
	if err != nil {
		t.Fatalf("cannot list what %s links: %v\n%s", program, err, &complaint)
	}
	return strings.Fields(strings.ReplaceAll(string(out), module, ""))
}

// matches takes a pattern for one package, or with /** for that one and all beneath it.
func matches(name string, patterns ...string) bool {
	for _, pattern := range patterns {
		if dir, deep := strings.CutSuffix(pattern, "/**"); name == dir || deep && strings.HasPrefix(name, dir+"/") {
			return true
		}
	}
	return false
}
