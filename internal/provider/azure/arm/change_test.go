package arm

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodemolt/nodemolt/internal/provider"
)

func TestUndoKeepsOthersBounds(t *testing.T) {
	ours := Change{Size: new(5), Bounds: &provider.Bounds{Min: 5, Max: 5}}
	for name, c := range map[string]struct{ before, now, want *provider.Bounds }{
		"untouched":             {&provider.Bounds{Min: 2, Max: 3}, &provider.Bounds{Min: 5, Max: 5}, &provider.Bounds{Min: 2, Max: 3}},
		"their max":             {&provider.Bounds{Min: 2, Max: 3}, &provider.Bounds{Min: 5, Max: 9}, &provider.Bounds{Min: 2, Max: 9}},
		"their min":             {&provider.Bounds{Min: 2, Max: 3}, &provider.Bounds{Min: 1, Max: 5}, &provider.Bounds{Min: 1, Max: 3}},
		"their min above ours":  {&provider.Bounds{Min: 2, Max: 3}, &provider.Bounds{Min: 4, Max: 5}, &provider.Bounds{Min: 4, Max: 4}},
		"both theirs":           {&provider.Bounds{Min: 2, Max: 3}, &provider.Bounds{Min: 1, Max: 8}, nil},
		"undone already":        {&provider.Bounds{Min: 2, Max: 3}, &provider.Bounds{Min: 2, Max: 3}, nil},
		"autoscaler turned off": {&provider.Bounds{Min: 2, Max: 3}, nil, nil},
	} {
		got := ours.Undo(provider.Pool{Size: 5, Bounds: c.now}, c.before, provider.UpgradeSettings{})
		if diff := cmp.Diff(Change{Bounds: c.want}, got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestUndoKeepsOthersUpgradeSettings(t *testing.T) {
	before := provider.UpgradeSettings{MaxSurge: "10%", SoakMinutes: 1}
	ours := provider.UpgradeSettings{MaxSurge: "0", MaxUnavailable: "2", DrainTimeoutMinutes: 60, SoakMinutes: 5}
	for name, c := range map[string]struct {
		now  provider.UpgradeSettings
		want *provider.UpgradeSettings
	}{
		"untouched":      {ours, &before},
		"their timeout":  {provider.UpgradeSettings{MaxSurge: "0", MaxUnavailable: "2", DrainTimeoutMinutes: 90, SoakMinutes: 5}, &provider.UpgradeSettings{MaxSurge: "10%", MaxUnavailable: "", DrainTimeoutMinutes: 90, SoakMinutes: 1}},
		"half the pair":  {provider.UpgradeSettings{MaxSurge: "0", MaxUnavailable: "3", DrainTimeoutMinutes: 60, SoakMinutes: 5}, &provider.UpgradeSettings{MaxSurge: "0", MaxUnavailable: "3", DrainTimeoutMinutes: 0, SoakMinutes: 1}},
		"undone already": {before, nil},
	} {
		got := Change{Upgrade: &ours}.Undo(provider.Pool{Upgrade: c.now}, nil, before)
		if diff := cmp.Diff(Change{Upgrade: c.want}, got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}
