package azure

import (
	"cmp"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/provider"
)

// Blue/green sets the bounds of both pools' autoscalers. The memo's Original contains the bounds that the pool which
// stays is to end with, and takes over whatever someone else sets on either pool meanwhile.

func recorded(b *provider.Bounds) *v1alpha1.AutoscalerBounds {
	if b == nil {
		return nil
	}
	return &v1alpha1.AutoscalerBounds{Min: int32(b.Min), Max: int32(b.Max)}
}

func sameBounds(a, b *v1alpha1.AutoscalerBounds) bool {
	return a == b || a != nil && b != nil && *a == *b
}

func (p *planner) boundsRecord(pool string) *v1alpha1.BoundsRecord {
	if pool == p.memo.BlueGreen.NewPool {
		return &p.memo.BlueGreen.NewBounds
	}
	return &p.memo.BlueGreen.OldBounds
}

// followBounds stores someone's edit with the next write, which may erase it from the pool.
func (p *planner) followBounds() (edited bool) {
	for _, pool := range p.public().Pools() {
		record, now := p.boundsRecord(pool.Name), recorded(pool.Bounds)
		if sameBounds(now, record.Seen) {
			continue
		}
		if now != nil && !sameBounds(now, record.Asked) {
			p.memo.Original.Autoscaler, edited = adopt(*cmp.Or(p.memo.Original.Autoscaler, now), *record, *now), true
		}
		*record = v1alpha1.BoundsRecord{Seen: now}
	}
	return edited
}

// adopt returns own with each bound of now that is neither as it was seen nor as it was asked for.
func adopt(own v1alpha1.AutoscalerBounds, record v1alpha1.BoundsRecord, now v1alpha1.AutoscalerBounds) *v1alpha1.AutoscalerBounds {
	newMin, newMax := true, true
	for _, known := range []*v1alpha1.AutoscalerBounds{record.Seen, record.Asked} {
		if known != nil {
			newMin, newMax = newMin && now.Min != known.Min, newMax && now.Max != known.Max
		}
	}
	// Where the two would cross, the older one gives way.
	if newMin {
		own.Min, own.Max = now.Min, max(own.Max, now.Min)
	}
	if newMax {
		own.Min, own.Max = min(own.Min, now.Max), now.Max
	}
	return &own
}
