package packages

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

// Trouble is a failure whose kind is known.
type Trouble struct {
	Reason  v1alpha1.Reason
	Message string
}

func (t *Trouble) Error() string { return t.Message }

// Passes reports whether trying again may help.
func (t *Trouble) Passes() bool {
	switch t.Reason {
	case v1alpha1.ReasonPackageLock, v1alpha1.ReasonDiskFull, v1alpha1.ReasonMirrorUnreachable, v1alpha1.ReasonInterrupted:
		return true
	}
	return false
}

func troublef(reason v1alpha1.Reason, format string, args ...any) *Trouble {
	return &Trouble{reason, fmt.Sprintf(format, args...)}
}

// symptom is a kind of failure, and the words by which the package managers show it.
type symptom struct {
	reason v1alpha1.Reason
	advice string
	signs  []string
}

// symptoms are in order of precedence: a full disk also makes downloads fail.
func symptoms() []symptom {
	return []symptom{
		{v1alpha1.ReasonDiskFull, "the disk is full: free some space", []string{
			"no space left on device", "enough free space", "more space needed", "more space on the", "insufficient disk space", "disk quota exceeded"}},
		{v1alpha1.ReasonPackageLock, "another program holds the package lock", []string{
			"could not get lock", "lock was locked by", "is locked by another", "already locked by", "transaction lock", "failed to acquire tdnf"}},
		{v1alpha1.ReasonInterrupted, "an install was cut off, and will be finished", []string{
			"dpkg was interrupted", "dpkg exited unexpectedly", "received signal", "killed by signal"}},
		{v1alpha1.ReasonPatchFailed, "the repository is not signed with a key that the node trusts", []string{
			"is not signed", "no_pubkey", "gpg check failed", "public key for"}},
		{v1alpha1.ReasonPackageMissing, "the node's sources do not have a package of the set", []string{
			"' was not found", "unable to locate package", "no match for argument", "no matching packages"}},
		{v1alpha1.ReasonMirrorUnreachable, "a repository cannot be reached: check the mirror and the proxy", []string{
			"failed to fetch", "does not have a release file", "no longer has a release file", "failed to download", "error downloading packages",
			"curl error", "failed to synchronize cache", "disabling repo:"}},
	}
}

// A node's own sources may contain a password or a token.
var urlSecrets = regexp.MustCompile(`(://)[^/\s]*@|(://[^?\s]*)\?\S*`)

// diagnose names the kind of a command's failure, and quotes the line that shows it.
func diagnose(program string, result Result) *Trouble {
	if result.Status < 0 {
		return troublef(v1alpha1.ReasonInterrupted, "%s was ended by a signal, and its work will be finished", program)
	}
	output := result.Output
	for range 2 {
		output = urlSecrets.ReplaceAllString(output, "$1$2")
	}
	lines := strings.FieldsFunc(output, func(r rune) bool { return r == '\n' || r == '\r' })
	for _, s := range symptoms() {
		for _, line := range lines {
			lower := strings.ToLower(line)
			if slices.ContainsFunc(s.signs, func(sign string) bool { return strings.Contains(lower, sign) }) {
				return troublef(s.reason, "%s (%s: %s)", s.advice, program, strings.TrimSpace(line))
			}
		}
	}
	return troublef(v1alpha1.ReasonPatchFailed, "%s failed with status %d: %s", program, result.Status, strings.Join(lines[max(0, len(lines)-4):], " "))
}
