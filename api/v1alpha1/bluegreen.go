package v1alpha1

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// PoolLabel, on a node, names its pool in place of the platform's label. It keeps a pool's name
	// when blue/green replaces the pool.
	PoolLabel = "nodemolt.io/pool"
	// DeleteOldPoolAnnotation ends the final soak of the blue/green rollout whose UID it contains.
	DeleteOldPoolAnnotation = "nodemolt.io/delete-old-pool"

	// DefaultBlueGreenStep stands in for maxSurge.
	DefaultBlueGreenStep = "10%"
	// DefaultFinalSoak is how long the old pool is kept once it is empty.
	DefaultFinalSoak = 10 * time.Minute
)

// BlueGreen has UpgradeImage move the work to a new pool on the image, and delete the old pool.
// The new pool grows by maxSurge nodes at a time, 10% by default, as emptied machines of the old
// one are deleted. Until the old pool is deleted, cancelling moves the work back.
type BlueGreen struct {
	// FinalSoak is how long the old pool is kept once it is empty. The default is 10m.
	// +optional
	FinalSoak Duration `json:"finalSoak,omitempty"`
	// KeepOldPool keeps the old pool until nodemolt approve.
	// +optional
	KeepOldPool bool `json:"keepOldPool,omitempty"`
}

// BlueGreenPhase is how far the replacement of a pool has come.
type BlueGreenPhase string

// The phases.
const (
	BlueGreenMoving  BlueGreenPhase = "Moving"
	BlueGreenSoaking BlueGreenPhase = "Soaking"
	// BlueGreenDeleting is deleting the old pool, and can no longer be cancelled.
	BlueGreenDeleting  BlueGreenPhase = "Deleting"
	BlueGreenReversing BlueGreenPhase = "Reversing"
)

// BlueGreenStatus is the record of a pool's replacement.
type BlueGreenStatus struct {
	Phase BlueGreenPhase `json:"phase"`
	// NewPool is the cloud's name for the new pool. It is stored before the pool is created.
	NewPool string `json:"newPool"`
	// Created is set once the new pool has been seen.
	// +optional
	Created bool `json:"created,omitempty"`
	// SoakStartTime is when the old pool was empty and the new one whole.
	// +optional
	SoakStartTime *metav1.Time `json:"soakStartTime,omitempty"`
	// Writing names the pool that the outstanding operation is on.
	// +optional
	Writing string `json:"writing,omitempty"`
	// OldBounds is what is known of the old pool's autoscaler.
	// +optional
	OldBounds BoundsRecord `json:"oldBounds,omitzero"`
	// NewBounds is what is known of the new pool's.
	// +optional
	NewBounds BoundsRecord `json:"newBounds,omitzero"`
}

// BoundsRecord tells the rollout's changes to a pool's autoscaler from other people's.
type BoundsRecord struct {
	// Seen are the bounds that the pool last had.
	// +optional
	Seen *AutoscalerBounds `json:"seen,omitempty"`
	// Asked are those that the rollout is setting. They are stored before they are sent.
	// +optional
	Asked *AutoscalerBounds `json:"asked,omitempty"`
}

// The kinds of operation that only blue/green has.
const (
	OperationCreatePool OperationKind = "CreatePool"
	OperationDeletePool OperationKind = "DeletePool"
)

// ReasonFinalSoak is the wait before the old pool is deleted.
const ReasonFinalSoak Reason = "FinalSoak"

// InCloud returns the cloud's name for the pool.
func (p *PoolStatus) InCloud() string { return cmp.Or(p.CloudName, p.Name) }

// BlueGreen returns the record of a rollout that is replacing its pool, or nil.
func (r *NodeRollout) BlueGreen() *BlueGreenStatus {
	if len(r.Status.Pools) == 0 {
		return nil
	}
	return r.Status.Pools[0].BlueGreen
}

// Route returns how the rollout's pool reaches its image. It is empty until the rollout starts.
func (r *NodeRollout) Route() ImageRoute {
	if len(r.Status.Pools) == 0 {
		return ""
	}
	return r.Status.Pools[0].Route
}
