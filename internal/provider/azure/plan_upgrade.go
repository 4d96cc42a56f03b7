package azure

import (
	"math"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/provider/azure/arm"
)

// upgrade sets the pool's pace, and then starts AKS's own upgrade.
func (p *planner) upgrade() {
	switch settings := p.upgradeSettings(); {
	case p.memo.UpgradeEnded:
		p.Reached = true
	case p.goal.Paused():
	case settings != nil && !p.memo.UpgradeStarted:
		if p.memo.Original.Upgrade == nil {
			p.memo.Original.Upgrade = settingsOf(arm.Change{Upgrade: &p.pool.Upgrade}).Upgrade
		}
		p.update(v1alpha1.CloudOperation{Settings: settingsOf(arm.Change{Upgrade: settings})})
	default:
		p.begin(v1alpha1.CloudOperation{Kind: v1alpha1.OperationUpgradeImage})
	}
}

// upgradeSettings returns the pool's settings with what the rollout sets in their place, or nil if that changes nothing.
func (p *planner) upgradeSettings() *provider.UpgradeSettings {
	settings, strategy := p.pool.Upgrade, p.goal.Pace.Strategy
	// AKS takes surge or unavailability, not both, and neither for a spot pool.
	switch {
	case p.pool.Spot:
	case strategy.Surges():
		settings.MaxSurge, settings.MaxUnavailable = strategy.MaxSurge.String(), ""
	case strategy.MaxUnavailable != nil:
		settings.MaxSurge, settings.MaxUnavailable = "0", strategy.MaxUnavailable.String()
	}
	if timeout := p.goal.Pace.DrainTimeout; timeout != "" {
		settings.DrainTimeoutMinutes = minutes(timeout.Limit(0), 5, 1440)
	}
	if strategy.Soak != "" {
		settings.SoakMinutes = minutes(strategy.Soak.Or(0), 0, 30)
	}
	if settings.Effective() == p.pool.Upgrade.Effective() {
		return nil
	}
	return &settings
}

// minutes rounds up, within the range that AKS accepts.
func minutes(d time.Duration, least, most int) int {
	return min(max(int(math.Ceil(d.Minutes())), least), most)
}
