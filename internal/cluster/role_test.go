package cluster_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	ft "github.com/nodemolt/nodemolt/internal/cluster/clustertest"
)

func TestNodesAreToldApartByTheirLabelsAndTaints(t *testing.T) {
	type changes = []func(*corev1.Node)
	tainted := func(key string) func(*corev1.Node) {
		return func(n *corev1.Node) { n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key}) }
	}
	hostedPool := ft.Labeled(ft.PoolLabel, "hostedpool")
	for name, c := range map[string]struct {
		changes      changes
		controlPlane bool
		excluded     cluster.Exclusion
	}{
		"worker":              {},
		"kubeadm":             {changes{ft.ControlPlane}, true, ""},
		"old kubeadm":         {changes{ft.Labeled("node-role.kubernetes.io/master", "")}, true, ""},
		"RKE":                 {changes{ft.Labeled("node-role.kubernetes.io/controlplane", "true")}, true, ""},
		"etcd alone":          {changes{ft.Labeled("node-role.kubernetes.io/etcd", "true")}, true, ""},
		"not etcd":            {changes{ft.Labeled("node-role.kubernetes.io/etcd", "false")}, false, ""},
		"kOps":                {changes{ft.Labeled("kubernetes.io/role", "master")}, true, ""},
		"AKS's agent role":    {changes{ft.Labeled("kubernetes.io/role", "agent")}, false, ""},
		"virtual by label":    {changes{ft.Labeled("type", "virtual-kubelet")}, false, cluster.Virtual},
		"virtual by taint":    {changes{tainted("virtual-kubelet.io/provider")}, false, cluster.Virtual},
		"Fargate":             {changes{ft.Labeled("eks.amazonaws.com/compute-type", "fargate")}, false, cluster.Virtual},
		"deallocated":         {changes{ft.Deallocated}, false, cluster.Deallocated},
		"only NotReady":       {changes{ft.NotReady}, false, ""},
		"started again":       {changes{tainted("node.cloudprovider.kubernetes.io/shutdown")}, false, ""},
		"hosted by pool":      {changes{hostedPool, ft.Labeled("kubernetes.azure.com/mode", "system")}, false, cluster.Hosted},
		"hosted by taint":     {changes{tainted("kubernetes.azure.com/hostedvm")}, false, cluster.Hosted},
		"a user's hostedpool": {changes{hostedPool, ft.Labeled("kubernetes.azure.com/mode", "user")}, false, ""},
	} {
		n := ft.Snapshot(cluster.Trim(ft.Node("n", c.changes...))).Nodes["n"]
		if n.ControlPlane != c.controlPlane || n.Excluded != c.excluded {
			t.Errorf("%s: control plane %t, excluded as %q", name, n.ControlPlane, n.Excluded)
		}
	}
}

func TestSelectLeavesExcludedNodesOutAndSaysSo(t *testing.T) {
	s := ft.Snapshot(ft.Node("a"), ft.Node("off", ft.Deallocated), ft.Node("aci", ft.Labeled("type", "virtual-kubelet")))
	pool := v1alpha1.Target{Pool: ft.Pool}
	if nodes, err := s.Select(pool); err != nil || !slices.Equal(cluster.Names(nodes), []string{"a"}) {
		t.Errorf("got %v and %v", cluster.Names(nodes), err)
	}
	if got := s.LeftOut(pool); got != "1 virtual node (aci) and 1 deallocated machine (off)" {
		t.Errorf("left out %q", got)
	}
	if _, err := s.Select(v1alpha1.Target{NodeNames: []string{"off"}}); err == nil || !strings.Contains(err.Error(), "only 1 deallocated machine (off)") {
		t.Errorf("naming a deallocated machine gives %v", err)
	}
}
