package provider

import (
	"context"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestJoinGoesByResourceID(t *testing.T) {
	const set = "/subscriptions/s/resourceGroups/MC_g/providers/Microsoft.Compute/virtualMachineScaleSets/v/virtualMachines/"
	joined, booting, unmade := Machine{ID: MachineID(set + "1"), Name: "a"}, Machine{ID: MachineID(set + "10"), Name: "b"}, Machine{Name: "c"}
	byNode, nodeless := Join([]Machine{joined, booting, unmade}, map[string]string{
		"b": "azure://" + set + "1", "a": "azure://" + set + "2", "c": "",
	})
	if diff := cmp.Diff(map[string]Machine{"b": joined}, byNode) + cmp.Diff([]Machine{booting, unmade}, nodeless); diff != "" {
		t.Error(diff)
	}
}

func TestWithinStopsAtSegments(t *testing.T) {
	for scope, want := range map[string]bool{"/a/B": true, "/a/b/cd": true, "/a/b/c": false, "/a/b/cd/e": false, "": false} {
		if got := Within("azure:///A/b/cd", scope); got != want {
			t.Errorf("within %q = %t", scope, got)
		}
	}
}

func TestClassOf(t *testing.T) {
	for err, want := range map[error]Class{
		nil: "",
		fmt.Errorf("surging: %w", &Error{Class: Quota}): Quota,
		context.DeadlineExceeded:                        Unavailable,
	} {
		if got := ClassOf(err); got != want {
			t.Errorf("ClassOf(%v) = %q, want %q", err, got, want)
		}
	}
}
