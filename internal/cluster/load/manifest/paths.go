package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// StdinName is what positions call standard input.
const StdinName = "stdin"

// ReadPaths calls visit for each object in the named files and folders, where
// "-" is stdin. A file that is named is read whatever it is called. Folders are
// searched to any depth for YAML and JSON files, and no file is read twice.
//
// It returns an error if a path does not exist, or the first one from visit.
func ReadPaths(paths []string, stdin io.Reader, visit func(Object) error) (Summary, error) {
	w := walker{visit: visit, seen: map[string]bool{}}
	for _, path := range paths {
		var err error
		if path != "-" {
			err = w.path(path, true)
		} else if !w.seen[path] {
			w.seen[path] = true
			err = read(StdinName, stdin, visit, &w.summary)
		}
		if err != nil {
			return w.summary, err
		}
	}
	return w.summary, nil
}

type walker struct {
	visit   func(Object) error
	seen    map[string]bool
	summary Summary
}

func (w *walker) path(path string, named bool) error {
	info, err := os.Stat(path)
	switch {
	case named && errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cannot read %q: %w", path, fs.ErrNotExist)
	case errors.Is(err, fs.ErrNotExist) && !isManifestName(path):
		return nil
	case err != nil:
		w.fail(path, err)
		return nil
	case !named && !info.IsDir() && (!isManifestName(path) || !info.Mode().IsRegular()):
		return nil
	case !w.firstVisit(path):
		return nil
	case info.IsDir():
		return w.folder(path)
	case info.Size() > MaxFileBytes:
		w.fail(path, errFileTooLarge)
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		w.fail(path, err)
		return nil
	}
	defer file.Close()
	return read(path, file, w.visit, &w.summary)
}

func (w *walker) folder(path string) error {
	entries, err := os.ReadDir(path)
	if err != nil {
		w.fail(path, err)
	}
	for _, entry := range entries {
		// macOS leaves a binary ._name beside each file in archives and on shared disks.
		if name := entry.Name(); name == ".git" || name == "node_modules" || strings.HasPrefix(name, "._") {
			continue
		}
		if err := w.path(filepath.Join(path, entry.Name()), false); err != nil {
			return err
		}
	}
	return nil
}

// firstVisit also ends loops of symbolic links.
func (w *walker) firstVisit(path string) bool {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	first := !w.seen[path]
	w.seen[path] = true
	return first
}

func (w *walker) fail(path string, err error) {
	w.summary.Problems = append(w.summary.Problems, unreadable(path, err))
}

func isManifestName(path string) bool {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".yaml", ".yml", ".json", ".jsonl", ".ndjson":
		return true
	}
	return false
}
