// Package notes fetches AKS's release notes from a file, a mirror or the public repository.
package notes

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/nodemolt/nodemolt/internal/image"
)

// Public is where Microsoft publishes the notes.
const Public = "https://raw.githubusercontent.com/Azure/AgentBaker/main/vhdbuilder/release-notes"

const fetchTimeout = 30 * time.Second

// Library finds the notes of images.
type Library struct {
	// Mirror is a URL or a folder, laid out as the public repository or with files named ID.txt.
	// The default is [Public].
	Mirror string
	// Cache is a folder for what has been downloaded. If it is empty, nothing is kept.
	Cache string
}

// ReadFile parses the notes in a file.
func ReadFile(name string) (image.Contents, error) {
	file, err := os.Open(name)
	if err != nil {
		return image.Contents{}, err
	}
	defer file.Close()
	contents, _, err := parse(file)
	if err != nil {
		return image.Contents{}, fmt.Errorf("%s: %w", name, err)
	}
	return contents, nil
}

func parse(r io.Reader) (image.Contents, []byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, image.MaxNotesBytes+1))
	if err != nil {
		return image.Contents{}, nil, err
	}
	contents, err := image.ParseNotes(data)
	return contents, data, err
}

// Get returns an image's contents, and where they came from.
func (l Library) Get(ctx context.Context, id image.ID) (contents image.Contents, source string, err error) {
	mirror, names := cmp.Or(l.Mirror, Public), []string{}
	path, err := id.NotesPath()
	if err == nil {
		names = append(names, path)
	}
	if mirror != Public {
		names = append(names, image.Build(id.String())+".txt")
	} else if err != nil {
		return contents, "", err
	}
	if !strings.Contains(mirror, "://") {
		return readFolder(mirror, id, names)
	}
	base, err := url.Parse(mirror)
	if err != nil || base.Scheme != "https" && base.Scheme != "http" || base.Host == "" {
		return contents, "", errors.New("the mirror of release notes is neither a folder nor an http or https URL")
	}
	for _, name := range names {
		if contents, err := ReadFile(l.cached(base.JoinPath(name))); err == nil {
			return contents, shown(base.JoinPath(name)), nil
		}
	}
	for _, name := range names {
		address := base.JoinPath(name)
		if contents, err = l.download(ctx, address); err == nil {
			return contents, shown(address), nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return contents, "", fmt.Errorf("cannot get %s: %w", shown(address), err)
		}
	}
	return contents, "", missing(id, shown(base.JoinPath(names[0])))
}

func missing(id image.ID, place string) error {
	return fmt.Errorf("there are no release notes of %s at %s: check the ID, or give a file or another mirror", id, place)
}

// shown leaves out a password, a query and the folders of a mirror, any of which may contain a token.
func shown(address *url.URL) string {
	if text := unsigned(address); strings.HasPrefix(text, Public) {
		return text
	}
	return address.Scheme + "://" + address.Host + "/.../" + path.Base(address.Path)
}

func unsigned(address *url.URL) string {
	return (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
}

func readFolder(folder string, id image.ID, names []string) (image.Contents, string, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return image.Contents{}, "", fmt.Errorf("cannot read the mirror of release notes: %w", err)
	}
	for _, entry := range entries {
		if strings.EqualFold(entry.Name(), names[len(names)-1]) {
			names[len(names)-1] = entry.Name()
		}
	}
	for _, name := range names {
		file := filepath.Join(folder, filepath.FromSlash(name))
		if contents, err := ReadFile(file); !errors.Is(err, fs.ErrNotExist) {
			return contents, file, err
		}
	}
	return image.Contents{}, "", missing(id, folder)
}

func (l Library) cached(address *url.URL) string {
	if l.Cache == "" {
		return ""
	}
	return filepath.Join(l.Cache, fmt.Sprintf("%x.txt", sha256.Sum256([]byte(unsigned(address)))))
}

func (l Library) download(ctx context.Context, address *url.URL) (image.Contents, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return image.Contents{}, errors.New("the address is not valid")
	}
	response, err := http.DefaultClient.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return image.Contents{}, fmt.Errorf("%w: check the network, or give a file or another mirror", withURL.Err)
	} else if err != nil {
		return image.Contents{}, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return image.Contents{}, fs.ErrNotExist
	} else if response.StatusCode != http.StatusOK {
		return image.Contents{}, fmt.Errorf("the server answered %d: try again, or give a file or another mirror", response.StatusCode)
	}
	contents, data, err := parse(response.Body)
	if err == nil && l.Cache != "" {
		// A cache that cannot be written costs only time.
		_ = store(l.cached(address), data)
	}
	return contents, err
}

// store never lets a reader see half a file.
func store(name string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(name), "partial-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), name)
}
