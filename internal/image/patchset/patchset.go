// Package patchset decides about packages: which sets and settings are acceptable, what a set comes to on one
// node, and what that node still lacks. The controller checks what an agent reports, and an agent what it is
// asked, so neither has to trust the other. It is pure.
package patchset

import (
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

// None of these can start an option, a path or a pattern, or contain a space. A final - or + on the last word
// of an argument is an order to apt, which is why a version cannot end in -.
var (
	nameSyntax    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9+._-]*(:[a-z0-9]+)?$`)
	versionSyntax = regexp.MustCompile(`^([0-9]+:)?[A-Za-z0-9]([A-Za-z0-9+._~^-]*[A-Za-z0-9+._~^])?$`)
	osSyntax      = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	patternSyntax = regexp.MustCompile(`^[A-Za-z0-9*][A-Za-z0-9*+._-]*$`)
	urlSyntax     = regexp.MustCompile(`^https?://[][A-Za-z0-9.:-]+(/[A-Za-z0-9._~/+-]*)?$`)
)

const (
	maxWordBytes = 128
	maxOSBytes   = 64
	maxURLBytes  = 256
	maxPatterns  = 64
)

// Exclusions returns the patterns of the packages that are left alone.
func Exclusions(settings v1alpha1.PatchSettings) []string {
	if settings.IncludeRuntime {
		return settings.Exclude
	}
	return append(kubernetesPackages(), settings.Exclude...)
}

// Excluded reports whether the settings leave the package alone.
func Excluded(settings v1alpha1.PatchSettings, name string) bool {
	return matches(name, Exclusions(settings)...)
}

// CheckSettings repeats the schema's rules. It does not quote a URL, which may contain a password.
func CheckSettings(settings v1alpha1.PatchSettings) error {
	for _, field := range [][2]string{{"proxy", settings.Proxy}, {"mirror", settings.Mirror}} {
		if url := field[1]; url != "" && (len(url) > maxURLBytes || !urlSyntax.MatchString(url)) {
			return fmt.Errorf("the %s must be an http or https URL of at most %d bytes, with no user, password or query", field[0], maxURLBytes)
		}
	}
	if len(settings.Exclude) > maxPatterns {
		return fmt.Errorf("%d packages are excluded, and the limit is %d: use * to cover several", len(settings.Exclude), maxPatterns)
	}
	for _, pattern := range settings.Exclude {
		if len(pattern) > maxWordBytes || !patternSyntax.MatchString(pattern) {
			return fmt.Errorf("cannot exclude %.40q: give a package's name, in which * stands for any text", pattern)
		}
	}
	return nil
}

// IsName reports whether the text can be a package's name, with or without an architecture.
func IsName(name string) bool {
	// dnf takes an argument that ends in .rpm for a file, and apt one that ends in .deb.
	return len(name) <= maxWordBytes && nameSyntax.MatchString(name) && !isFile(name)
}

func isVersion(version string) bool {
	return len(version) <= maxWordBytes && versionSyntax.MatchString(version) && !isFile(version)
}

func isFile(word string) bool {
	return slices.Contains([]string{".rpm", ".deb", ".ddeb", ".dsc", ".changes"}, path.Ext(word))
}

// Check says what is wrong with a set, if anything.
func Check(set *v1alpha1.PackageSet) error {
	switch {
	case set == nil:
		return fmt.Errorf("there is no package set")
	case len(set.OS) > maxOSBytes || !osSyntax.MatchString(set.OS):
		return fmt.Errorf("%.40q is not the name of an operating system", set.OS)
	case len(set.Packages) > v1alpha1.MaxPackages:
		return fmt.Errorf("the set has %d packages, and the limit is %d", len(set.Packages), v1alpha1.MaxPackages)
	case len(set.Unaffected) > v1alpha1.MaxInventoryPackages:
		return fmt.Errorf("the set names %d unaffected packages, and the limit is %d", len(set.Unaffected), v1alpha1.MaxInventoryPackages)
	}
	seen := make(map[string]bool, len(set.Packages))
	for _, p := range set.Packages {
		switch {
		case !IsName(p.Name):
			return fmt.Errorf("%.40q is not the name of a package", p.Name)
		case !isVersion(p.Version):
			return fmt.Errorf("%.40q is not a version of %s", p.Version, p.Name)
		case seen[p.Name]:
			return fmt.Errorf("%s is in the set twice", p.Name)
		}
		seen[p.Name] = true
	}
	return nil
}

// CheckResolved is Check for a set that was resolved under the settings, and so must heed them.
func CheckResolved(set *v1alpha1.PackageSet, settings v1alpha1.PatchSettings) error {
	if err := Check(set); err != nil {
		return err
	}
	for _, p := range set.Packages {
		if Excluded(settings, p.Name) {
			return fmt.Errorf("%s is in the set, but is excluded", p.Name)
		}
	}
	return nil
}

// Level is a short digest of a set, whatever its order.
func Level(set *v1alpha1.PackageSet) string {
	lines := make([]string, len(set.Packages))
	for i, p := range set.Packages {
		lines[i] = p.Name + " " + p.Version
	}
	slices.Sort(lines)
	sum := sha256.Sum256([]byte(set.OS + "\n" + strings.Join(lines, "\n")))
	return fmt.Sprintf("%x", sum[:6])
}
