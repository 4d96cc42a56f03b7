package upkeep

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/image/patchset"
)

func TestOneHonestNodeIsEnoughForAnInventory(t *testing.T) {
	honest, forged := &v1alpha1.PackageContents{OS: "honest"}, &v1alpha1.PackageContents{OS: "forged"}
	digest, now, s := patchset.Digest(honest), time.Unix(1e9, 0), cluster.New("")
	for i := range 5000 {
		name := fmt.Sprintf("node-%04d", i)
		s.States[name] = &v1alpha1.NodeState{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: v1alpha1.NodeStateStatus{Packages: &v1alpha1.PackageReport{Inventory: digest}}}
	}
	// The first sends other contents under the shared name, and the second sends nothing.
	answers := map[string]*v1alpha1.PackageContents{"node-0000": forged, "node-0001": nil}
	var collector Collector
	stored, asked := map[string]string{"unused": ""}, 0
	for range 10 {
		now = now.Add(transferTimeout / 2)
		for _, state := range s.States {
			state.Status.ReportTime = new(metav1.NewTime(now))
		}
		next := collector.Next(s, slices.Collect(maps.Keys(stored)), now)
		for _, inventory := range next.Create {
			stored[inventory.Name] += inventory.Contents.OS
		}
		for _, name := range next.Delete {
			delete(stored, name)
		}
		for name, request := range next.Ask {
			state := s.States[name]
			if state.Spec.SendInventory, state.Status.Packages.Contents = request, nil; request == "" {
				continue
			}
			answer, dishonest := answers[name]
			if asked++; !dishonest {
				answer = honest
			}
			state.Status.Packages.Contents = answer
		}
	}
	if !maps.Equal(stored, map[string]string{digest: "honest"}) || asked != 3 {
		t.Errorf("after asking %d nodes, the store has %v", asked, stored)
	}
	for name, state := range s.States {
		if state.Spec.SendInventory != "" {
			t.Errorf("%s is still asked", name)
		}
	}
}
