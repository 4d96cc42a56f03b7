package image

import (
	"context"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/image"
	"github.com/nodemolt/nodemolt/internal/image/catalog"
)

// nodesTried bounds the search for a node that has an agent.
const nodesTried = 5

// takeInventory fills in the contents of an image that has no release notes, from the agent of one
// node that runs it. It reports whether no answer is awaited.
func (k *Catalog) takeInventory(ctx context.Context, entry *v1alpha1.NodeImage, nodes []*cluster.Node) (done bool, err error) {
	if _, err := image.Parse(entry.Spec.ID); err == nil || entry.Status.Inventory != nil {
		return true, nil
	}
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n *cluster.Node) bool { return !image.SameBuild(catalog.ImageOf(n), entry.Spec.ID) })
	slices.SortFunc(nodes, func(a, b *cluster.Node) int { return strings.Compare(a.Name, b.Name) })
	for _, n := range nodes[:min(len(nodes), nodesTried)] {
		state := &v1alpha1.NodeState{}
		if err := k.Client.Get(ctx, client.ObjectKey{Name: n.Name}, state); client.IgnoreNotFound(err) != nil {
			return false, err
		}
		if !state.Reporting(time.Now()) {
			continue
		}
		ask := client.MergeFrom(state.DeepCopy())
		switch answer := state.Status.Inventory; {
		case answer != nil && answer.Image == entry.Name:
			entry.Status.Inventory, state.Spec.InventoryOf = answer.DeepCopy(), ""
			return true, k.Client.Patch(ctx, state, ask)
		case state.Spec.InventoryOf != entry.Name:
			state.Spec.InventoryOf = entry.Name
			return false, k.Client.Patch(ctx, state, ask)
		}
		return false, nil
	}
	return true, nil
}
