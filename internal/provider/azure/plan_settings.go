package azure

import (
	"fmt"
	"strings"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/provider/azure/arm"
)

func changeBy(op *v1alpha1.CloudOperation) arm.Change {
	change := changeOf(op.Settings)
	change.Image = op.Image
	if op.Size != nil {
		change.Size = new(int(*op.Size))
	}
	return change
}

func changeOf(s v1alpha1.PoolSettings) arm.Change {
	var change arm.Change
	if b := s.Autoscaler; b != nil {
		change.Bounds = &provider.Bounds{Min: int(b.Min), Max: int(b.Max)}
	}
	if u := s.Upgrade; u != nil {
		change.Upgrade = &provider.UpgradeSettings{
			MaxSurge: u.MaxSurge, MaxUnavailable: u.MaxUnavailable, DrainTimeoutMinutes: int(u.DrainTimeoutMinutes), SoakMinutes: int(u.SoakMinutes),
		}
	}
	return change
}

func settingsOf(change arm.Change) v1alpha1.PoolSettings {
	var s v1alpha1.PoolSettings
	if b := change.Bounds; b != nil {
		s.Autoscaler = &v1alpha1.AutoscalerBounds{Min: int32(b.Min), Max: int32(b.Max)}
	}
	if u := change.Upgrade; u != nil {
		s.Upgrade = &v1alpha1.PoolUpgradeSettings{
			MaxSurge: u.MaxSurge, MaxUnavailable: u.MaxUnavailable, DrainTimeoutMinutes: int32(u.DrainTimeoutMinutes), SoakMinutes: int32(u.SoakMinutes),
		}
	}
	return s
}

// undo returns the change that puts back what is still as the rollout set it.
func (p *planner) undo() arm.Change {
	original := changeOf(p.memo.Original)
	if original.Upgrade == nil {
		original.Upgrade = &p.pool.Upgrade
	}
	return changeOf(p.memo.Applied).Undo(*p.pool, original.Bounds, *original.Upgrade)
}

// followSettings makes whatever someone else has set the thing to go back to.
func (p *planner) followSettings() {
	if !p.ownFailure() {
		p.memo.FailedVersion = ""
	}
	undo, now := p.undo(), arm.Change{}
	if undo.Bounds != nil {
		now.Bounds = p.pool.Bounds
	}
	if undo.Upgrade != nil {
		now.Upgrade = &p.pool.Upgrade
	}
	p.memo.Original, p.memo.Applied = settingsOf(undo), settingsOf(now)
}

// restoreSettings puts the settings back, and reports whether that is behind us.
func (p *planner) restoreSettings() bool {
	switch {
	case p.memo.Applied == v1alpha1.PoolSettings{}:
		return true
	case !p.mayUpdate():
		p.abandonSettings(fmt.Sprintf("its last operation ended %s, and any update would resume an upgrade", p.pool.State))
		return true
	}
	p.update(v1alpha1.CloudOperation{Settings: p.memo.Original, Restores: true})
	return false
}

func (p *planner) abandonSettings(why string) {
	if p.memo.Applied == (v1alpha1.PoolSettings{}) {
		return
	}
	flags := []string{"az aks nodepool update --name", p.memo.InCloud()}
	original := changeOf(p.memo.Original)
	if b := original.Bounds; b != nil {
		flags = append(flags, fmt.Sprintf("--update-cluster-autoscaler --min-count %d --max-count %d", b.Min, b.Max))
	}
	if original.Upgrade != nil {
		u := original.Upgrade.Effective()
		flags = append(flags, fmt.Sprintf("--max-surge %s --max-unavailable %s --drain-timeout %d --node-soak-duration %d", u.MaxSurge, u.MaxUnavailable, u.DrainTimeoutMinutes, u.SoakMinutes))
	}
	p.leave("the settings of pool %s are not restored, since %s: when ready, run %s with your --resource-group and --cluster-name", p.memo.Name, why, strings.Join(flags, " "))
	p.memo.Applied = v1alpha1.PoolSettings{}
}
