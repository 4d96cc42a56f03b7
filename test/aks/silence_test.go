package aks

import (
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/sandbox/akscluster/akstest"
	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
)

// callTimeout is how long the controller waits for an answer.
const callTimeout = 30 * time.Second

// Azure falls silent for every pool, so this test has a cluster of its own.
func TestASilentAzureDelaysNeitherAPauseNorAnotherPool(t *testing.T) {
	t.Parallel()
	c := sceneIn(t, akstest.Dedicated(t, options(azuresim.Likely())), plain, 4)
	other := c.AKS.Pool("system").State().Machines[0].Name
	c.StartAgent(other)
	over := make(chan struct{})
	answer := sync.OnceFunc(func() { close(over) })
	defer answer()
	silenced := c.Azure.Before(c.on(azuresim.RestartInstance), func(azuresim.Request) {
		c.Azure.Before(azuresim.Match{Times: azuresim.Always}, func(azuresim.Request) { <-over })
		<-over
	})
	spec := viaScaleSet()
	spec.Strategy = atOnce(2)
	r := c.begin(spec)
	c.reach(silenced)

	began := time.Now()
	c.Edit(r, func() { r.Spec.Suspend = true })
	c.WaitReason(r, v1alpha1.ReasonSuspended)
	c.WaitPhase(c.Rollout(Spec{Target: v1alpha1.Target{NodeNames: []string{other}}}), v1alpha1.RolloutSucceeded)
	if took := time.Since(began); took >= callTimeout {
		t.Errorf("the pause and the other pool's restart took %s, as if they had waited for Azure", took)
	}

	answer()
	c.Edit(r, func() { r.Spec.Suspend = false })
	c.succeeds(r)
}

func TestRolloutsThatWaitShareTheirReadingsOfAzure(t *testing.T) {
	c := start(t, plain, 2)
	reads := func() (count int) {
		for _, request := range c.Azure.Requests(azuresim.GetPool) {
			if request.Pool == c.pool.Name() {
				count++
			}
		}
		return count
	}
	// readsWith adds some rollouts, and counts the readings of the next three seconds.
	readsWith := func(more int) int {
		spec := replace(1)
		spec.RequireApproval = true
		for range more {
			c.WaitReason(c.begin(spec), v1alpha1.ReasonAwaitingApproval)
		}
		before := reads()
		sandboxtest.Consistently(t, 3*time.Second, func() error { return sandboxtest.Expect(len(c.sent()) == 0, "Azure was written to") })
		return reads() - before
	}
	if one, twelve := readsWith(1), readsWith(11); one == 0 || twelve > 2*one+4 {
		t.Errorf("the pool was read %d times for one rollout, and %d times for twelve", one, twelve)
	}
}

func atOnce(n int) v1alpha1.Strategy {
	return v1alpha1.Strategy{MaxUnavailable: new(intstr.FromInt(n)), Canary: new(int32(0))}
}
