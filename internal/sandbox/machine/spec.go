package machine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
)

// AKSPoolLabel is the label that contains a machine's pool, unless its Spec names another.
const AKSPoolLabel = "kubernetes.azure.com/agentpool"

// A Spec describes a machine. Only the name is required.
type Spec struct {
	Name string
	// Pool is the value of the pool label. Without it the node has no such label.
	Pool string
	// PoolLabel replaces the two labels that AKS uses.
	PoolLabel string
	Zone      string
	// Labels add to the usual ones, and win over them.
	Labels, Annotations map[string]string
	Taints              []corev1.Taint
	ProviderID          string
	// Capacity adds to, and wins over, 8 CPUs, 32 GiB and 110 pods. All of it is allocatable.
	Capacity corev1.ResourceList
	// OS is "linux" by default.
	OS, OSImage, Kernel string
	// KubeletVersion is the API server's version by default.
	KubeletVersion string
	// Uptime is how long the machine has been up when it is added.
	Uptime time.Duration
	// RebootTime runs from the order to reboot until the node is Ready.
	RebootTime time.Duration
	// GracefulShutdown has the kubelet announce a reboot and end its pods, as with a shutdownGracePeriod.
	GracefulShutdown bool
	Faults           Faults
}

// Faults are the ways in which a machine's reboots go wrong.
type Faults struct {
	// StaleReady leaves the Node's conditions alone when the kubelet stops. A real node looks like
	// that until its Lease has gone unrenewed for 50 s, which is longer than a quick reboot.
	StaleReady bool
	// RefusesReboot makes Reboot return an error.
	RefusesReboot bool
	// IgnoresReboot makes Reboot succeed and do nothing.
	IgnoresReboot bool
	// NeverReturns leaves the machine off after a reboot, until PowerOn.
	NeverReturns bool
	// SameBootID brings the machine back with the boot ID that it had.
	SameBootID bool
	// DaemonSetsFail makes DaemonSet pods crash-loop once the machine has rebooted.
	DaemonSetsFail bool
}

// Pool describes count machines like template, named after its pool and numbered from 0, and
// dealt out over the zones.
func Pool(template Spec, count int, zones ...string) []Spec {
	specs := make([]Spec, count)
	for i := range specs {
		specs[i] = template.clone()
		specs[i].Name = fmt.Sprintf("%s-%02d", cmp.Or(template.Name, template.Pool, "node"), i)
		if len(zones) > 0 {
			specs[i].Zone = zones[i%len(zones)]
		}
	}
	return specs
}

// clone returns a copy whose maps are not nil.
func (s Spec) clone() Spec {
	s.Labels, s.Annotations = merged(s.Labels), merged(s.Annotations)
	s.Capacity, s.Taints = merged(s.Capacity), slices.Clone(s.Taints)
	return s
}

func (s Spec) withDefaults(version string, rebootTime time.Duration) Spec {
	s = s.clone()
	s.Capacity = merged(corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("8"),
		corev1.ResourceMemory:           resource.MustParse("32Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("128Gi"),
		corev1.ResourcePods:             resource.MustParse("110"),
	}, s.Capacity)
	s.OS = cmp.Or(s.OS, string(corev1.Linux))
	if s.OS == string(corev1.Windows) {
		s.OSImage, s.Kernel = cmp.Or(s.OSImage, "Windows Server 2022 Datacenter"), cmp.Or(s.Kernel, "10.0.20348.4052")
	}
	s.OSImage, s.Kernel = cmp.Or(s.OSImage, "Ubuntu 22.04.5 LTS"), cmp.Or(s.Kernel, "5.15.0-1092-azure")
	s.KubeletVersion, s.RebootTime = cmp.Or(s.KubeletVersion, version), cmp.Or(s.RebootTime, rebootTime)
	return s
}

// validate checks the name before it becomes a folder. The API server judges the rest.
func (s Spec) validate() error {
	if problems := validation.IsDNS1123Subdomain(s.Name); len(problems) > 0 {
		return fmt.Errorf("%q cannot name a machine: %s", s.Name, strings.Join(problems, "; "))
	}
	return nil
}

func (s Spec) nodeLabels() map[string]string {
	labels := map[string]string{corev1.LabelHostname: s.Name, corev1.LabelOSStable: s.OS, corev1.LabelArchStable: "amd64"}
	if s.Zone != "" {
		labels[corev1.LabelTopologyZone] = s.Zone
	}
	switch {
	case s.Pool == "":
	case s.PoolLabel != "":
		labels[s.PoolLabel] = s.Pool
	default:
		labels[AKSPoolLabel], labels["agentpool"] = s.Pool, s.Pool
	}
	return merged(labels, s.Labels)
}

// merged returns a new map in which later sources win.
func merged[M ~map[K]V, K comparable, V any](sources ...M) M {
	result := M{}
	for _, source := range sources {
		maps.Copy(result, source)
	}
	return result
}
