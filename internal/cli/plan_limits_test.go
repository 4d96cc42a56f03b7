package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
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

func TestPlanNamesWhatItCannotReadOrHasAssumed(t *testing.T) {
	broken := filepath.Join(t.TempDir(), "broken.json")
	if err := os.WriteFile(broken, []byte("{\n\"kind\": \"List\",\n}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"plan --from " + shellquote.Join(broken): "broken.json:3: invalid JSON",
		planDump(t, "1") + "--max-surge 1":       "No node here has an Azure provider ID",
	} {
		if _, stdout, stderr := typeOffline(t, line); !strings.Contains(stdout+stderr, want) {
			t.Errorf("%s: no %q in\n%s%s", line, want, stdout, stderr)
		}
	}
}
