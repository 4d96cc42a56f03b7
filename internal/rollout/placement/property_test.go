package placement

import (
	"slices"
	"testing"

	"github.com/nodemolt/nodemolt/internal/cluster"
	ft "github.com/nodemolt/nodemolt/internal/cluster/clustertest"
)

// fitsOnceLifted returns the nodes that would take a pod if it left its own.
func fitsOnceLifted(x *Session, p *cluster.Pod) []string {
	x.build()
	at := x.where(p).node
	x.settle(p, nowhere)
	defer x.settle(p, at)
	return cluster.Names(slices.Collect(x.Fits(p, 0)))
}

// A session that has tried and committed much must answer as a new one does on a snapshot in which it all happened.
func TestSessionAgreesWithAFreshOne(t *testing.T) {
	for seed := range uint64(150) {
		g := newTangle(seed, pick(newTangle(seed, 2), 6, 6, 6, 12, 140))
		s := ft.Snapshot(append(tangleNamespaces(), g.objects()...)...)
		x, real := New(s), s.Clone()
		for range min(g.nodes, 12) {
			n := pick(g, s.AllNodes()...)
			result := x.Try(n, n.Pods)
			if again := x.Try(n, n.Pods); !slices.Equal(result.Stuck, again.Stuck) || !slices.Equal(result.places, again.places) {
				t.Fatalf("seed %d: trying %s changed the session", seed, n.Name)
			}
			if !g.oneIn(3) {
				continue
			}
			x.Commit(result)
			real.Nodes[n.Name].Cordoned = true
			for _, at := range result.places {
				moved := *at.pod
				if moved.Node = ""; at.node != nowhere {
					moved.Node = x.nodes[at.node].Name
				}
				real.PutPod(moved, moved.Labels())
				if to := real.Nodes[moved.Node]; to != nil && (!to.Available() || to.Used.Pods > to.Allocatable.Pods) {
					t.Fatalf("seed %d: %s was placed on %s, which is closed or full", seed, moved.Key, to.Name)
				}
			}
		}
		for key, p := range s.Pods {
			if got, want := fitsOnceLifted(x, p), fitsOnceLifted(New(real), real.Pods[key]); !slices.Equal(got, want) {
				t.Fatalf("seed %d: %s fits on %v, but in a fresh session on %v", seed, key, got, want)
			}
		}
	}
}

func BenchmarkTry(b *testing.B) {
	for _, c := range []struct {
		name string
		fill float64
	}{{"roomy", 0.6}, {"full", 1}} {
		s := ft.Large(5000, c.fill).Snapshot()
		try := func(nodes []*cluster.Node) func(*testing.B) {
			return func(b *testing.B) {
				for b.Loop() {
					x := New(s)
					for _, n := range nodes {
						x.Try(n, slices.DeleteFunc(slices.Clone(n.Pods), func(p *cluster.Pod) bool { return p.Daemon() }))
					}
				}
			}
		}
		b.Run(c.name+"/5000", try(s.AllNodes()))
		b.Run(c.name+"/300", try(s.AllNodes()[:300]))
		b.Run(c.name+"/1", try(s.AllNodes()[:1]))
	}
}
