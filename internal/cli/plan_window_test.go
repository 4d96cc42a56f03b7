package cli

import (
	"strings"
	"testing"
)

func TestPlanFailsForAWindowThatIsTooShortForSurge(t *testing.T) {
	plan := planDump(t, "1") + "--pool workers --window '22:00 15m'"
	if status, stdout, stderr := typeOffline(t, plan); status != exitOK {
		t.Errorf("without surge: got status %d and\n%s%s", status, stdout, stderr)
	}
	if status, stdout, stderr := typeOffline(t, plan+" --max-surge 1"); status != exitFailed || !strings.Contains(stdout, "4 nodes would never be done") {
		t.Errorf("with surge: got status %d and\n%s%s", status, stdout, stderr)
	}
}
