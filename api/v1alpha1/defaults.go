package v1alpha1

import (
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// Defaults are resolved here and not by the schema, so that a preview with no cluster uses the same ones.
const (
	DefaultMaxUnavailable      = "10%"
	DefaultCanary              = 1
	DefaultSoak                = time.Minute
	DefaultNodeTimeout         = 15 * time.Minute
	DefaultDrainTimeout        = 30 * time.Minute
	DefaultLoadBalancerDelay   = 30 * time.Second
	DefaultVolumeDetachTimeout = 2 * time.Minute
	DefaultTerminatingTimeout  = 2 * time.Minute
	DefaultWorkloadTimeout     = 10 * time.Minute
	DefaultCheckTimeout        = 5 * time.Minute
)

// Surge returns how many nodes may be added to a pool of the given size.
func (s Strategy) Surge(poolSize int) int {
	return scaled(s.MaxSurge, poolSize)
}

// Surges reports whether the strategy asks for any surge.
func (s Strategy) Surges() bool {
	return s.Surge(100) > 0
}

// Unavailable returns how many nodes of a pool of the given size may be down.
func (s Strategy) Unavailable(poolSize int) int {
	if s.MaxUnavailable == nil && !s.Surges() {
		return scaled(new(intstr.FromString(DefaultMaxUnavailable)), poolSize)
	}
	return scaled(s.MaxUnavailable, poolSize)
}

// Canaries returns how many nodes go first.
func (s Strategy) Canaries() int {
	if s.Canary == nil {
		return DefaultCanary
	}
	return int(*s.Canary)
}

// MovesAhead reports whether pods may be evicted before their node's turn.
func (s Strategy) MovesAhead() bool { return s.MoveAhead == nil || *s.MoveAhead }

// scaled rounds up. A missing or malformed value gives 0, which disrupts nothing.
func scaled(value *intstr.IntOrString, total int) int {
	n, err := intstr.GetScaledValueFromIntOrPercent(value, total, true)
	if err != nil {
		return 0
	}
	return max(n, 0)
}
