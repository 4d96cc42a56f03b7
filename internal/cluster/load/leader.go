package load

import (
	"context"
	"encoding/json"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/cluster/load/manifest"
)

// ControllerNode is the node of the controller that holds the Lease. It is empty if that one runs outside the cluster.
func (r *Result) ControllerNode() string {
	if pod := r.Cluster.Pods[cluster.Key{Namespace: v1alpha1.SystemNamespace, Name: r.Leader}]; pod != nil {
		return pod.Node
	}
	return ""
}

// leader returns no error, since a Lease that cannot be read changes only which node a plan puts last.
func (c *client) leader(ctx context.Context) string {
	var lease coordinationv1.Lease
	body, err := c.get().AbsPath("/apis", coordinationv1.SchemeGroupVersion.String()).Namespace(v1alpha1.SystemNamespace).
		Resource("leases").Name(v1alpha1.LeaderLease).SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	if err != nil || json.Unmarshal(body, &lease) != nil {
		return ""
	}
	return holderOf(&lease)
}

func isLeaderLease(o manifest.Object) bool {
	return o.Kind == "Lease" && o.Namespace == v1alpha1.SystemNamespace && o.Name == v1alpha1.LeaderLease
}

func (d *dump) addLeader(o manifest.Object) {
	var lease coordinationv1.Lease
	if o.Decode(&lease) == nil {
		d.Leader = holderOf(&lease)
	}
}

// holderOf reads an identity of the form HOST_UUID. A pod's host name is its name.
func holderOf(lease *coordinationv1.Lease) string {
	if lease.Spec.HolderIdentity == nil {
		return ""
	}
	host, _, _ := strings.Cut(*lease.Spec.HolderIdentity, "_")
	return host
}
