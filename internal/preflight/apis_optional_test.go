package preflight_test

import (
	"testing"

	"github.com/nodemolt/nodemolt/internal/preflight"
	"github.com/nodemolt/nodemolt/internal/preflight/apilifecycle"
)

func TestAnOptionalSourceIsUnknownOnceAnUpgradeRemovesSomething(t *testing.T) {
	gaps := []preflight.APIGap{{Reason: "no permission to list secrets", HarmlessBefore: 37}}
	for target, severity := range map[apilifecycle.Release]string{36: "Info", 37: "Unknown", 38: "Unknown"} {
		expectAPIFinding(t, &preflight.Facts{APIs: preflight.APIFacts{Target: target, Gaps: gaps}}, "removed-api", severity, "not checked: no permission")
	}
}
