package cluster

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

func (t *Traits) readVolumes(o *corev1.Pod) {
	// The platform's agents make their files anew on each node.
	platform := t.Daemon() && (o.Namespace == metav1.NamespaceSystem || o.Namespace == v1alpha1.SystemNamespace)
	for i := len(o.Spec.Volumes) - 1; i >= 0; i-- {
		switch v := &o.Spec.Volumes[i]; {
		case v.EmptyDir != nil && v.EmptyDir.Medium == corev1.StorageMediumDefault:
			t.EmptyDir = v.Name
		case v.HostPath != nil && isRuntimeSocket(v.HostPath.Path):
			t.RuntimeSocket = v.HostPath.Path
		case v.HostPath != nil:
			t.HostPath = v.HostPath.Path
			if !platform && mayHoldData(v.HostPath, t.Daemon() || t.Static) && !readOnly(&o.Spec, v.Name) {
				t.HostData = v.HostPath.Path
			}
		}
	}
}

func isRuntimeSocket(hostPath string) bool {
	switch path.Base(hostPath) {
	case "docker.sock", "dockershim.sock", "containerd.sock", "crio.sock", "cri-dockerd.sock":
		return true
	}
	return false
}

// readOnly is false for a volume of which no mount is known, since a capture may lack them.
func readOnly(spec *corev1.PodSpec, volume string) bool {
	mounted := false
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, mount := range c.VolumeMounts {
			if mount.Name == volume && !mount.ReadOnly {
				return false
			}
			mounted = mounted || mount.Name == volume
		}
	}
	return mounted
}

// mayHoldData gives a node agent more paths than a workload, which has no business with most of them.
func mayHoldData(source *corev1.HostPathVolumeSource, agent bool) bool {
	if t := source.Type; t != nil && (*t == corev1.HostPathSocket || *t == corev1.HostPathCharDev || *t == corev1.HostPathBlockDev) {
		return false
	}
	// A Windows path is read as its like on Linux.
	name := path.Clean("/" + strings.TrimPrefix(strings.ToLower(strings.ReplaceAll(source.Path, `\`, "/")), "c:"))
	if agent && slices.Contains([]string{"/", "/opt", "/usr", "/var", "/var/lib"}, name) {
		// It looks at the whole host.
		return false
	}
	for dir := name; dir != "/" && dir != "/var/lib/docker/volumes"; dir = path.Dir(dir) {
		if isSystemDir(dir) || agent && isAgentDir(dir) {
			return false
		}
	}
	return path.Ext(name) != ".sock"
}

// isSystemDir knows what belongs to the operating system and to Kubernetes. A new node has its own.
func isSystemDir(dir string) bool {
	return slices.Contains([]string{
		"/bin", "/boot", "/dev", "/etc", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys", "/var/lock", "/var/log", "/var/run",
		"/usr/bin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/sbin", "/usr/src", "/usr/local/bin", "/usr/local/sbin",
		"/usr/share/ca-certificates", "/usr/local/share/ca-certificates", "/usr/share/zoneinfo",
		"/var/lib/kubelet", "/var/lib/docker", "/var/lib/containerd", "/var/lib/containers", "/var/lib/cni", "/opt/cni",
		"/home/kubernetes", "/k", "/pipe", "/windows",
	}, dir)
}

// isAgentDir knows where common node agents keep what they can make again.
func isAgentDir(dir string) bool {
	if slices.Contains([]string{"/tmp", "/var/cache", "/var/tmp", "/programdata"}, dir) {
		return true
	}
	parent, name := path.Split(dir)
	if !slices.Contains([]string{"/var/lib/", "/var/opt/", "/var/", "/opt/", "/usr/local/", "/usr/share/"}, parent) {
		return false
	}
	return slices.ContainsFunc([]string{
		"containerd", "crio", "calico", "cilium", "dbus", "dpkg", "rpm", "systemd", "cloud",
		"azure", "microsoft", "waagent", "datadog", "dynatrace", "elastic-agent", "falco", "filebeat", "metricbeat", "fluent", "fluentd",
		"newrelic", "otelcol", "promtail", "alloy", "vector", "nvidia",
	}, func(agent string) bool { return name == agent || strings.HasPrefix(name, agent+"-") })
}
