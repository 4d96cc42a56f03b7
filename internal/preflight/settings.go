package preflight

import (
	"fmt"
	"slices"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

// ApplySettings gives each finding the weight that the user chose, in a new slice. Info stays Info, and Unknown
// never becomes Block.
func ApplySettings(findings []Finding, settings v1alpha1.PreflightSettings, now time.Time) []Finding {
	findings = slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return settings.Checks[f.Check] == v1alpha1.CheckIgnore })
	for i := range findings {
		f := &findings[i]
		if f.Severity == v1alpha1.SeverityInfo {
			continue
		}
		switch settings.Checks[f.Check] {
		case v1alpha1.CheckBlock:
			f.Advisory = false
			if f.Severity == v1alpha1.SeverityWarn {
				f.Severity = v1alpha1.SeverityBlock
			}
		case v1alpha1.CheckWarn:
			f.Severity = v1alpha1.SeverityWarn
		}
		waive(f, settings.Waivers, now)
	}
	return findings
}

func waive(f *Finding, waivers []v1alpha1.Waiver, now time.Time) {
	note := ""
	for _, w := range waivers {
		if !w.Covers(f.Check, f.Object) {
			continue
		}
		expiry := w.Expires.UTC().Format(time.RFC3339)
		if now.Before(w.Expires.Time) {
			f.Severity, note = v1alpha1.SeverityInfo, fmt.Sprintf(" (waived until %s: %s)", expiry, w.Reason)
			break
		}
		note = fmt.Sprintf(" (its waiver expired at %s)", expiry)
	}
	f.Message += note
}
