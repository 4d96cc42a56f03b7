package aks

import (
	"fmt"
	"testing"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/sandbox/akscluster/akstest"
	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
)

// Azure's clock, the provider's PDB and the controller's pauses all run this much faster than life.
const speedup = 20

func TestLargeRolloutsStayWithinTheRateLimits(t *testing.T) {
	t.Parallel()
	nodes, cases := 12, []Spec{replace(3)}
	if long {
		nodes, cases = 100, []Spec{surgeRestart(10), replace(10)}
	}
	for _, spec := range cases {
		t.Run(fmt.Sprint(spec.Action, nodes), func(t *testing.T) {
			o, epoch := options(azuresim.Likely()), time.Now()
			o.Azure.Unthrottled, o.Configure = false, connected(speedup, 30*time.Second/speedup)
			o.Azure.Now = func() time.Time { return epoch.Add(time.Since(epoch) * speedup) }
			c := sceneIn(t, akstest.Dedicated(t, o), plain, nodes)

			r, began := c.begin(spec), c.Azure.Now()
			for done := int32(0); done < int32(nodes); done = r.Status.Nodes.Done {
				c.WaitRollout(r, func(r *Rollout) bool { return r.Status.Nodes.Done > done })
			}
			c.succeeds(r)
			if throttled := c.Azure.Throttled(); len(throttled) > 0 {
				t.Errorf("%d requests got a 429, the first: %+v", len(throttled), throttled[0])
			}
			if updates := len(c.sent(azuresim.PutPool)); spec.Action == v1alpha1.ActionRestart && updates != 1 {
				t.Errorf("the pool was updated %d times", updates)
			}
			t.Logf("%d requests, %d updates and %d deletions in %s of Azure's time", len(c.Azure.Requests()),
				len(c.sent(azuresim.PutPool)), len(c.sent(azuresim.DeleteMachines)), c.Azure.Now().Sub(began).Round(time.Second))
		})
	}
}
