package azure

import (
	"testing"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/provider"
)

func TestOnlyOtherPeoplesBoundsAreAdopted(t *testing.T) {
	type bounds = v1alpha1.AutoscalerBounds
	of := func(low, high int32) *bounds { return &bounds{Min: low, Max: high} }
	for name, c := range map[string]struct {
		seen, asked, now, want *bounds
		edited                 bool
	}{
		"no change":                      {of(0, 1), nil, of(0, 1), of(3, 6), false},
		"our write":                      {of(3, 6), of(0, 1), of(0, 1), of(3, 6), false},
		"a higher maximum":               {of(0, 1), nil, of(0, 9), of(3, 9), true},
		"an edit before our write":       {of(3, 6), of(0, 1), of(4, 6), of(4, 6), true},
		"an edit on top of our write":    {of(1, 6), of(2, 6), of(2, 8), of(3, 8), true},
		"a maximum below the minimum":    {of(1, 6), nil, of(1, 2), of(2, 2), true},
		"the old bounds are restored":    {of(0, 1), nil, of(3, 6), of(3, 6), true},
		"the autoscaler is switched on":  {nil, nil, of(1, 4), of(1, 4), true},
		"the autoscaler is switched off": {of(0, 1), nil, nil, of(3, 6), false},
	} {
		pool := &provider.Pool{Name: "old"}
		if c.now != nil {
			pool.Bounds = &provider.Bounds{Min: int(c.now.Min), Max: int(c.now.Max)}
		}
		p := newPlanner(&reading{pool: pool}, provider.Goal{}, provider.Memo{
			Original:  v1alpha1.PoolSettings{Autoscaler: of(3, 6)},
			BlueGreen: &v1alpha1.BlueGreenStatus{NewPool: "new", OldBounds: v1alpha1.BoundsRecord{Seen: c.seen, Asked: c.asked}},
		}, time.Time{})
		if edited, own := p.followBounds(), p.memo.Original.Autoscaler; edited != c.edited || *own != *c.want {
			t.Errorf("%s: got %v (edited: %t), want %v", name, own, edited, c.want)
		}
		if p.followBounds() {
			t.Errorf("%s: a second look finds another edit", name)
		}
	}
}
