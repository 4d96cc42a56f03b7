package catalog

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

const maxIDBytes = 200

// ImageOf returns the ID of a node's image. Where the platform gives none, the operating system
// and its kernel stand in. It is empty until the node has said either.
func ImageOf(subject *corev1.Node) string {
	info := subject.Status.NodeInfo
	described := strings.TrimSpace(info.OSImage + " " + info.KernelVersion)
	return phrase.Clip(cmp.Or(subject.Labels[node.ImageLabel], subject.Labels["eks.amazonaws.com/nodegroup-image"], described), maxIDBytes)
}
