package agent

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	bootIDFile = "proc/sys/kernel/random/boot_id"
	kernelFile = "proc/sys/kernel/osrelease"
	statFile   = "proc/stat"

	maxLinks     = 40
	maxFileBytes = 1 << 20
)

// host reads a machine's files from the folder where they are mounted.
type host struct{ root string }

// resolve follows symbolic links as the host itself would, so that its /var/run -> /run stays inside the
// root. os.Root cannot do this: it refuses absolute links.
func (h host) resolve(name string) (string, error) {
	resolved, rest := "/", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(resolved, rest[0])
		rest = rest[1:]
		info, err := os.Lstat(filepath.Join(h.root, next))
		if err != nil {
			return "", err
		}
		if next == "/" || info.Mode()&fs.ModeSymlink == 0 {
			resolved = next
			continue
		}
		if links++; links > maxLinks {
			return "", fmt.Errorf("%s leads through more than %d symbolic links", filepath.Join(h.root, name), maxLinks)
		}
		target, err := os.Readlink(filepath.Join(h.root, next))
		if err != nil {
			return "", err
		}
		if path.IsAbs(target) {
			resolved = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return filepath.Join(h.root, resolved), nil
}

// findInRun returns the path of a file in the host's /run or /var/run, or "" if neither has it.
func (h host) findInRun(name string) (string, error) {
	var failures []error
	for _, dir := range []string{"run/", "var/run/"} {
		file, err := h.resolve(dir + name)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			failures = append(failures, err)
		}
	}
	return "", errors.Join(failures...)
}

func (h host) read(name string) (string, error) {
	file, err := h.resolve(name)
	if err != nil {
		return "", err
	}
	// Opening a pipe would block.
	if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a plain file", file)
	}
	f, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes))
	return strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff")), err
}

// bootID fails on an empty file, so that one caught while it is rewritten is not taken for a new boot.
func (h host) bootID() (string, error) {
	id, err := h.read(bootIDFile)
	if err != nil {
		return "", fmt.Errorf("read the boot ID: %w", err)
	}
	if id == "" || id != clip(id, maxNameBytes) {
		return "", fmt.Errorf("%s does not contain a boot ID, one line of 1 to %d bytes", filepath.Join(h.root, bootIDFile), maxNameBytes)
	}
	return id, nil
}

// kernel is empty if the host does not say.
func (h host) kernel() string {
	release, _ := h.read(kernelFile)
	return clip(release, maxNameBytes)
}

// bootTime is nil if the host does not say.
func (h host) bootTime() *metav1.Time {
	stat, _ := h.read(statFile)
	return parseBootTime(stat)
}

func parseBootTime(stat string) *metav1.Time {
	for line := range strings.Lines(stat) {
		if value, ok := strings.CutPrefix(line, "btime "); ok {
			// 36 bits keep the year to four digits, which is all that the API takes.
			if seconds, err := strconv.ParseUint(strings.TrimSpace(value), 10, 36); err == nil {
				return new(metav1.NewTime(time.Unix(int64(seconds), 0)))
			}
		}
	}
	return nil
}

func (h host) rebootRequired() (bool, error) {
	file, err := h.findInRun("reboot-required")
	return file != "", err
}
