package cluster_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/internal/cluster"
	ft "github.com/nodemolt/nodemolt/internal/cluster/clustertest"
)

type changes = []func(*corev1.Pod)

// trimmedPod goes through Trim, as a pod from a watch does.
func trimmedPod(changes ...func(*corev1.Pod)) *cluster.Pod {
	return ft.Snapshot(ft.Node("n"), cluster.Trim(ft.Pod("p", "0", "n", changes...))).Nodes["n"].Pods[0]
}

func TestWhatAPodIs(t *testing.T) {
	marked := ft.Annotated("cluster-autoscaler.kubernetes.io/daemonset-pod", "true")
	tied := func(p *corev1.Pod) {
		name := corev1.NodeSelectorRequirement{Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: []string{"n"}}
		p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{name}}},
		}}}
	}
	tolerant := func(p *corev1.Pod) { p.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}} }
	claiming := func(p *corev1.Pod) {
		p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	}
	for name, c := range map[string]struct {
		changes changes
		want    string
	}{
		"a Deployment's":                   {nil, "replica"},
		"a custom owner's":                 {changes{ft.OwnedBy("Cluster")}, "replica"},
		"a Job's":                          {changes{ft.OwnedBy("Job")}, "run-once"},
		"a workflow's step":                {changes{ft.OwnedBy("Workflow"), ft.RunOnce}, "run-once"},
		"a virtual machine's":              {changes{ft.OwnedBy("VirtualMachineInstance"), ft.RunOnce, func(p *corev1.Pod) { p.Labels["kubevirt.io"] = "virt-launcher" }}, "replica"},
		"with no owner":                    {changes{ft.Bare}, "bare"},
		"marked as a DaemonSet's":          {changes{ft.OwnedBy("Service"), marked}, "daemon"},
		"marked so, but a Deployment's":    {changes{marked}, "replica"},
		"made as a DaemonSet's":            {changes{ft.OwnedBy("Service"), tied, tolerant}, "daemon"},
		"tied, but kept off by a cordon":   {changes{ft.OwnedBy("Service"), tied}, "replica"},
		"tied to a node that has its disk": {changes{ft.OwnedBy("Cluster"), tied, tolerant, claiming}, "replica"},
	} {
		p := trimmedPod(c.changes...)
		for kind, is := range map[string]bool{"replica": p.Replica(), "run-once": p.RunOnce, "bare": p.Bare(), "daemon": p.Daemon()} {
			if is != (kind == c.want) {
				t.Errorf("%s: %s is %v, and the pod should be %s", name, kind, is, c.want)
			}
		}
	}
}

func TestWhichHostPathsHoldData(t *testing.T) {
	for _, c := range []struct {
		workload, agent bool
		paths           []string
	}{
		{true, true, []string{
			"/mnt/db", "/data", "/var/lib/longhorn/", "/var/lib/mysql", "/var/lib/cloudbeaver", "/etcd", "/var/log/../lib/db", `D:\data`, `C:\data`,
			"/usr/local/pgsql/data", "/usr/share/elasticsearch/data", "/var/lib/docker/volumes/pg/_data", "/var/lib/kubelet-data",
		}},
		{true, false, []string{"/", "/var/lib", "/tmp/hostpath-provisioner/db", "/var/lib/vector", "/var/lib/filebeat-logs-data", "/usr/local/nvidia"}},
		{false, false, []string{
			"/var/log/pods", "/var/lib/kubelet/plugins", "/etc/ssl", "/opt/cni/bin", "/run/cilium", "/usr/share/zoneinfo/UTC",
			"/srv/agent.sock", `C:\var\log`, `\\.\pipe\csi-proxy`,
		}},
	} {
		for _, path := range c.paths {
			workload, agent := trimmedPod(ft.OnHostPath(path, false)), trimmedPod(ft.OnHostPath(path, false), ft.OwnedBy("DaemonSet"))
			if (workload.HostData != "") != c.workload || (agent.HostData != "") != c.agent {
				t.Errorf("%s holds a workload's data %q and an agent's %q, want %v and %v", path, workload.HostData, agent.HostData, c.workload, c.agent)
			}
		}
	}
	if p := trimmedPod(ft.OnHostPath("/data", true)); p.HostData != "" {
		t.Error("a path that is only read holds data")
	}
	if p := trimmedPod(ft.OnHostPath("/data", true), func(p *corev1.Pod) { p.Spec.Containers[0].VolumeMounts = nil }); p.HostData == "" {
		t.Error("a path whose mounts are not known holds no data")
	}
	if p := trimmedPod(ft.OnHostPath("/data", false), ft.OwnedBy("DaemonSet"), func(p *corev1.Pod) { p.Namespace = "kube-system" }); p.HostData != "" {
		t.Error("the platform's own agent holds data")
	}
}
