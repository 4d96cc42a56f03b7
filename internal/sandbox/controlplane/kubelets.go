package controlplane

import (
	"net/netip"

	"k8s.io/client-go/rest"
)

// Kubelets describes real kubelets on other machines. The control plane stays on loopback: the caller
// forwards APIAddress to it.
type Kubelets struct {
	// Nodes are the names that may join. Each has a node's rights and no more.
	Nodes []string
	// ServiceRange contains the addresses of Services.
	ServiceRange netip.Prefix
}

// APIAddress is that of the Service kubernetes, which the kubelets use as their pods do.
func (k *Kubelets) APIAddress() netip.AddrPort {
	return netip.AddrPortFrom(k.ServiceRange.Masked().Addr().Next(), 443)
}

func nodeUser(node string) string { return "system:node:" + node }

// KubeletConfig returns the configuration for one of Options.Kubelets. It works only on that machine.
func (cp *ControlPlane) KubeletConfig(node string) *rest.Config {
	config := cp.configWithToken(cp.tokens[nodeUser(node)])
	config.Host = "https://" + cp.opts.Kubelets.APIAddress().String()
	return config
}
