package arm

import (
	"strings"

	"github.com/nodemolt/nodemolt/internal/provider"
)

// Change is what to alter in a pool. Nil parts are left alone.
type Change struct {
	// Size needs the autoscaler off. Without [Update.Shrink] it cannot go below the number of
	// machines that exist, since the cloud would choose which to remove: use DeleteMachines.
	Size *int
	// Bounds needs the autoscaler on. The update finishes before the autoscaler reaches a raised minimum.
	Bounds *provider.Bounds
	// Upgrade replaces all four settings.
	Upgrade *provider.UpgradeSettings
	// Image and Policy are for self-managed scale sets. Image is for new machines, and is refused if the pool would restart the rest.
	Image  string
	Policy *provider.ScaleSetPolicy
}

// MetBy reports whether the pool is as the change would leave it.
func (c Change) MetBy(p provider.Pool) bool {
	return (c.Image == "" || strings.EqualFold(c.Image, p.Image)) &&
		(c.Policy == nil || p.Policy != nil && *c.Policy == *p.Policy) &&
		(c.Size == nil || *c.Size == p.Size) &&
		(c.Bounds == nil || p.Bounds != nil && *c.Bounds == *p.Bounds) &&
		(c.Upgrade == nil || c.Upgrade.Effective() == p.Upgrade.Effective())
}

// Undo returns the change that takes back c. It needs the pool as it is now, and the bounds and
// upgrade settings from before c. A value that someone else has changed since is kept. Size is
// not undone: delete the surplus machines instead.
func (c Change) Undo(now provider.Pool, bounds *provider.Bounds, upgrade provider.UpgradeSettings) Change {
	var undo Change
	if c.Bounds != nil && bounds != nil && now.Bounds != nil {
		back := provider.Bounds{
			Min: restore(bounds.Min, c.Bounds.Min, now.Bounds.Min),
			Max: restore(bounds.Max, c.Bounds.Max, now.Bounds.Max),
		}
		// Where an old bound would cross someone's new one, the old one gives way.
		if back.Min > back.Max && back.Min == now.Bounds.Min {
			back.Max = back.Min
		}
		back.Min = min(back.Min, back.Max)
		if back != *now.Bounds {
			undo.Bounds = &back
		}
	}
	if c.Upgrade != nil {
		back := now.Upgrade
		back.DrainTimeoutMinutes = restore(upgrade.DrainTimeoutMinutes, c.Upgrade.DrainTimeoutMinutes, back.DrainTimeoutMinutes)
		back.SoakMinutes = restore(upgrade.SoakMinutes, c.Upgrade.SoakMinutes, back.SoakMinutes)
		// These two are valid only as a pair: exactly one is above zero.
		if pace(back) == pace(*c.Upgrade) {
			back.MaxSurge, back.MaxUnavailable = upgrade.MaxSurge, upgrade.MaxUnavailable
		}
		if back.Effective() != now.Upgrade.Effective() {
			undo.Upgrade = &back
		}
	}
	return undo
}

func pace(s provider.UpgradeSettings) [2]string {
	s = s.Effective()
	return [2]string{s.MaxSurge, s.MaxUnavailable}
}

func restore(before, ours, now int) int {
	if now == ours {
		return before
	}
	return now
}
