package catalog

import (
	"slices"
	"strings"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/image"
)

// PreviousModel is [Previous] for a self-managed scale set, whose history only the rollouts record.
// It returns "" if none of them tells.
func PreviousModel(rollouts []*v1alpha1.NodeRollout, pool string) string {
	rollouts = slices.DeleteFunc(slices.Clone(rollouts), func(r *v1alpha1.NodeRollout) bool {
		return !image.IsReference(r.Spec.Image) || !r.Status.Phase.Final() || r.Status.StartTime == nil || len(r.Status.Pools) == 0 || r.Status.Pools[0].Name != pool
	})
	slices.SortFunc(rollouts, func(a, b *v1alpha1.NodeRollout) int { return b.Status.StartTime.Compare(a.Status.StartTime.Time) })
	whole := ""
	for _, r := range rollouts {
		record, succeeded := r.Status.Pools[0], r.Status.Phase == v1alpha1.RolloutSucceeded
		moved := succeeded || record.ModelUpdated && r.Status.Nodes.Done+r.Status.Nodes.Failed > 0
		if moved && record.PreviousImage != "" && !strings.EqualFold(record.PreviousImage, whole) {
			return record.PreviousImage
		}
		if succeeded && whole == "" {
			whole = record.Image
		}
	}
	return ""
}
