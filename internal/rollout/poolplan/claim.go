package poolplan

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/image"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// Claim returns the first record of a pool, or why the rollout cannot start on it. latest is the
// latest image, for UpgradeImage.
func Claim(run *node.Run, targets []*cluster.Node, pool provider.Pool, machines []provider.Machine, latest string, now time.Time) Decision {
	size := int32(pool.Size)
	d := newDecider(View{Run: run, Pool: pool, Machines: machines, Now: now, Record: v1alpha1.PoolStatus{
		Name: targets[0].Pool, Size: size, LastSize: size, Image: latest, ChangeTime: metav1.NewTime(now).Rfc3339Copy(),
	}})
	upgrade := run.Spec.UpgradesPool()
	if !upgrade {
		d.record.Surge = int32(max(0, min(run.Spec.Strategy.Surge(pool.Size), len(targets), provider.MaxPoolSize-pool.Size)))
	}
	byNode, _ := d.join()
	stranger := slices.IndexFunc(targets, func(n *cluster.Node) bool { return byNode[n.Name].ID == "" && n.Ready })
	switch {
	case pool.Kind == provider.AvailabilitySet:
		d.fail(v1alpha1.ReasonInvalidSpec, "pool %s is an availability set, which AKS no longer supports: migrate it, or use Restart without surge", pool.Name)
	case upgrade && !pool.Unfinished && !pool.State.Busy() && image.SameBuild(pool.Image, latest) && len(d.strays()) == 0:
		d.Outcome = node.Success("pool " + pool.Name + " already runs the latest image, " + latest)
	case !upgrade && pool.Unscalable != "":
		d.fail(v1alpha1.ReasonInvalidSpec, "pool %s cannot be resized: %s", pool.Name, pool.Unscalable)
	case !upgrade && d.record.Surge == 0 && run.Spec.Strategy.Unavailable(pool.Size) == 0:
		d.fail(v1alpha1.ReasonInvalidSpec, "pool %s is at the limit of %d machines, so it cannot surge: set maxUnavailable", pool.Name, provider.MaxPoolSize)
	case !upgrade && d.record.Surge == 0 && pool.System && run.Spec.Strategy.Unavailable(pool.Size) >= pool.Size && len(targets) >= pool.Size:
		d.fail(v1alpha1.ReasonInvalidSpec, "the system pool %s must keep a machine: set maxSurge", pool.Name)
	case pool.State.Busy():
		d.Wait = busyWait(pool)
	case pool.Stopped:
		d.Wait = CloudWait("pool %s is stopped: start it", pool.Name)
	case !upgrade && stranger >= 0:
		d.Wait = CloudWait("node %s is no machine of pool %s in Azure: check --aks-cluster and --pool-label", targets[stranger].Name, pool.Name)
	case !d.mayUpdate() && (!upgrade || d.upgradeSettings() != nil):
		d.Wait = UnfinishedWait(pool)
	}
	d.record.Released = d.Outcome != nil
	return d.Decision
}

// Contended returns why other rollouts keep this one from the targets' pools, or the zero Wait.
func Contended(run *node.Run, targets []*cluster.Node) node.Wait {
	rivals := run.Rivals()
	for _, n := range targets {
		if rival := rivals[n.Pool]; rival != nil {
			return node.Wait{Reason: v1alpha1.ReasonOtherRollout, Message: "rollout " + rival.Name + " is changing pool " + n.Pool}
		}
		// AKS's upgrade knows nothing of our slots.
		if holder := node.Holder(run.Fleet, n); holder != nil && run.Spec.UpgradesPool() {
			return node.Wait{Reason: v1alpha1.ReasonOtherRollout, Message: "rollout " + holder.Rollout + " is working on pool " + n.Pool}
		}
	}
	return node.Wait{}
}

// Unpooled returns the outcome for targets of which some are in no pool, or nil.
func Unpooled(targets []*cluster.Node) *v1alpha1.Outcome {
	loose := slices.DeleteFunc(slices.Clone(targets), func(n *cluster.Node) bool { return n.Pool != "" })
	if len(loose) == 0 {
		return nil
	}
	return node.Failure(v1alpha1.ReasonInvalidSpec, "machines can be added and removed only in a pool, and no pool label is on %s: leave those nodes out", phrase.List(cluster.Names(loose), 5))
}

// join matches the pool's machines to nodes.
func (d *decider) join() (byNode map[string]provider.Machine, nodeless []provider.Machine) {
	ids := map[string]string{}
	for _, n := range d.Fleet.AllNodes() {
		ids[n.Name] = n.ProviderID
	}
	return provider.Join(d.Machines, ids)
}
