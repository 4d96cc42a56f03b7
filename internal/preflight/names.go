package preflight

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

// ClusterChannelCheck names the finding, which only a policy makes, that AKS's cluster channel is heading for trouble.
const ClusterChannelCheck = "cluster-channel"

// Names returns, in order, the names that settings and waivers may use beside those of users' own checks.
// The CRDs' list is generated from it.
func Names(providerChecks ...Check) []string {
	names := []string{ClusterChannelCheck}
	for _, check := range slices.Concat(Checks(), providerChecks) {
		names = append(names, check.Name)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// CheckNames fails if the settings name a check that does not exist.
func CheckNames(settings v1alpha1.PreflightSettings, providerChecks ...Check) error {
	named := slices.Sorted(maps.Keys(settings.Checks))
	for _, waiver := range settings.Waivers {
		named = append(named, waiver.Check)
	}
	if len(named) == 0 {
		return nil
	}
	known := Names(providerChecks...)
	for _, name := range named {
		if !slices.Contains(known, name) && !strings.HasPrefix(name, CustomPrefix) {
			return fmt.Errorf("there is no check %q: the checks are %s, and %sNAME for your own", name, strings.Join(known, ", "), CustomPrefix)
		}
	}
	return nil
}
