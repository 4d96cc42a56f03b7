package forecast

import (
	"slices"
	"strings"
	"testing"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	ft "github.com/nodemolt/nodemolt/internal/cluster/clustertest"
)

// mostAtOnce returns how many of the nodes whose names have a prefix are in flight together.
func mostAtOnce(f *Forecast, prefix string) (most int) {
	nodes := slices.DeleteFunc(slices.Clone(f.Nodes), func(n Node) bool { return !strings.HasPrefix(n.Name, prefix) })
	for _, n := range nodes {
		most = max(most, len(slices.DeleteFunc(slices.Clone(nodes), func(other Node) bool { return other.Start > n.Start || other.End <= n.Start })))
	}
	return most
}

func withControlPlane() *cluster.Snapshot {
	s := ft.Snapshot()
	for _, id := range []string{"0", "1", "2"} {
		s.Set(ft.Node("master-"+id, ft.ControlPlane))
		s.Set(ft.StaticPod("etcd", "master-"+id))
		s.Set(ft.Node("worker-" + id))
		s.Set(ft.Pod("app"+id, "0", "worker-"+id))
		s.Set(ft.Pod("job"+id, "0", "worker-"+id))
	}
	return s
}

func TestControlPlaneNodesAreForecastOneAtATime(t *testing.T) {
	r := restart("100%")
	r.Spec.Strategy.Canary = new(int32(1))
	// With no work allowed, every time comes from the estimate.
	for _, limit := range []int{workLimit, 0} {
		f, err := runWithin(withControlPlane(), r, options(), limit)
		if err != nil {
			t.Fatal(err)
		}
		if len(f.Nodes) != 6 || mostAtOnce(f, "master") != 1 || !strings.HasPrefix(f.Nodes[0].Name, "worker") || f.Limit.Reason != v1alpha1.ReasonControlPlane {
			t.Errorf("limit %d: %s; %+v", limit, summary(f), f.Limit)
		}
	}
}

func TestAControlPlaneIsWipedOnlyWithConsent(t *testing.T) {
	reimage := restart("1")
	reimage.Spec.Action, reimage.Spec.Image = v1alpha1.ActionUpgradeImage, "publisher:offer:sku:1.0"
	for _, r := range []*v1alpha1.NodeRollout{surging(v1alpha1.ActionReplace, 3, 0), reimage} {
		opts := options()
		opts.Route = v1alpha1.RouteReimage
		if f := mustRun(t, withControlPlane(), r, opts); len(f.Blocked) != 3 || f.Blocked[0].Reason != v1alpha1.ReasonDataLoss || len(f.Nodes) != 3 {
			t.Errorf("%s: %s", r.Spec.Action, summary(f))
		}
		r.Spec.AllowDataLoss = true
		if f := mustRun(t, withControlPlane(), r, opts); len(f.Nodes) != 6 || mostAtOnce(f, "master") != 1 {
			t.Errorf("%s with consent: %s", r.Spec.Action, summary(f))
		}
	}
}

func TestACordonedPoolKeepsToItsSlots(t *testing.T) {
	for _, action := range []v1alpha1.Action{v1alpha1.ActionDrain, v1alpha1.ActionRestart} {
		s := ft.Snapshot(ft.Node("new", ft.Labeled(ft.PoolLabel, "new")))
		for _, id := range []string{"0", "1", "2", "3", "4"} {
			s.Set(ft.Node("old-"+id, ft.Cordoned))
			s.Set(ft.Pod("app"+id, "0", "old-"+id))
		}
		r := restart("2")
		r.Spec.Action, r.Spec.Pool = action, ft.Pool
		if f := mustRun(t, s, r, options()); len(f.Nodes) != 5 || mostAtOnce(f, "old") != 2 {
			t.Errorf("%s: %s", action, summary(f))
		}
	}
}

func TestExcludedNodesTakeNoTurnAndNoSlot(t *testing.T) {
	s := ft.Snapshot(ft.Node("a"), ft.Node("b"), ft.Node("off-0", ft.Deallocated), ft.Node("off-1", ft.Deallocated))
	for _, r := range []*v1alpha1.NodeRollout{restart("1"), surging(v1alpha1.ActionReplace, 0, 1)} {
		f := mustRun(t, s, r, options())
		if len(f.Nodes) != 2 || len(f.Blocked) > 0 || !slices.Contains(f.Notes, "Left out: 2 deallocated machines (off-0 and off-1).") {
			t.Errorf("%s: %s; %q", r.Spec.Action, summary(f), f.Notes)
		}
	}
}

func TestALocalServiceOnDrainingNodesHoldsNothingUp(t *testing.T) {
	s := ft.Snapshot(ft.Node("a"), ft.Node("b"), ft.Node("c"), ft.LocalService("web"), ft.PDB("web", 3, "1"),
		ft.Pod("web", "0", "a"), ft.Pod("web", "1", "a"), ft.Pod("web", "2", "b"))
	r := restart("2")
	r.Spec.NodeNames = []string{"a", "b"}
	if f := mustRun(t, s, r, options()); len(f.Nodes) != 2 || len(f.Blocked) > 0 {
		t.Error(summary(f))
	}
}
