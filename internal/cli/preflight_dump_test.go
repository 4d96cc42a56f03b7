package cli_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/internal/cluster/clustertest"
	"github.com/nodemolt/nodemolt/internal/preflight"
)

// troubledDump has a node for each flag to matter on.
func troubledDump(t *testing.T) string {
	claim := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
	objects := []any{
		clustertest.Pod("cart", "0", "budget"), clustertest.PDB("cart", 1, "0"),
		clustertest.Pod("big", "0", "full", func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"disk": "fast"} }),
		clustertest.Node("full", func(n *corev1.Node) { n.Labels["disk"] = "fast" }),
		clustertest.Pod("db", "0", "data", func(p *corev1.Pod) { p.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: claim}} }),
		json.RawMessage(`{"apiVersion":"v1","kind":"PersistentVolumeClaim","metadata":{"namespace":"shop","name":"data"},"spec":{"volumeName":"disk"}}`),
		json.RawMessage(`{"apiVersion":"v1","kind":"PersistentVolume","metadata":{"name":"disk"},"spec":{"local":{"path":"/mnt"}}}`),
		clustertest.Pod("batch", "0", "job", clustertest.OwnedBy("Job"), func(p *corev1.Pod) {
			p.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
		}),
		clustertest.Pod("stuck", "0", "job", func(p *corev1.Pod) {
			p.Finalizers, p.DeletionTimestamp = []string{"example.com/hold"}, new(metav1.NewTime(p.CreationTimestamp.Add(-time.Hour)))
		}),
		clustertest.Node("budget"), clustertest.Node("data"), clustertest.Node("job"), clustertest.Node("down", clustertest.NotReady),
		clustertest.Node("other", func(n *corev1.Node) { n.Labels[clustertest.PoolLabel] = "system" }),
	}
	list, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": objects})
	if err != nil {
		t.Fatal(err)
	}
	return string(list)
}

func TestPreflightOfADumpHeedsTheRolloutFlags(t *testing.T) {
	dump := troubledDump(t)
	findingsOf := func(check, flags string) string {
		stdout, stderr, _ := preflightOffline(t, dump, strings.Fields("--from - -o json "+flags)...)
		var report preflight.Report
		if err := json.Unmarshal([]byte(stdout), &report); err != nil {
			t.Fatalf("%s: %v: %s", flags, err, stderr)
		}
		var found string
		for _, f := range report.Findings {
			if f.Check == check {
				found += fmt.Sprintf("%s: %s\n", f.Severity, f.Message)
			}
		}
		return found
	}
	// Each flag must end a finding that is there without it.
	for _, c := range []struct{ check, finding, base, flag string }{
		{"disruption-budget", "Block", "", "--pool system"},
		{"disruption-budget", "Block", "", "--selector disk=fast"},
		{"disruption-budget", "Block", "", "--node job"},
		{"disruption-budget", "Block", "", "--pool-label disk --pool fast"},
		{"disruption-budget", "Block", "", "--force"},
		{"disruption-budget", "Block", "", "--wait-for-pods app=cart"},
		{"room", "Block", "--node full --action Drain", "--action Restart"},
		{"room", "Block", "--node full --action Drain", "--ignore-placement"},
		{"local-data", "Block", "--node data --action Replace", "--allow-data-loss"},
		{"waited-pod", "Warn", "--node job", "--wait-for-jobs=false"},
		{"terminating-pod", "Warn", "--node job", "--terminating-timeout 2h"},
		{"node-health", "the 1 node that may be unavailable", "--node job", "--max-unavailable 3"},
		{"node-health", "the 1 node that may be unavailable", "--node job", "--max-surge 3"},
	} {
		before, after := findingsOf(c.check, c.base), findingsOf(c.check, c.base+" "+c.flag)
		if !strings.Contains(before, c.finding) || strings.Contains(after, c.finding) {
			t.Errorf("%s should end %q of %s:\nwithout: %swith: %s", c.flag, c.finding, c.check, before, after)
		}
	}
	if _, stderr, status := preflightOffline(t, dump, "--from", "-", "--pool", "wrokers"); status != 2 || !strings.Contains(stderr, "the pools are system and workers") {
		t.Errorf("status %d: %s", status, stderr)
	}
}

func TestAClusterInfoDumpGetsOneMessage(t *testing.T) {
	dump := `{"kind":"PodList","apiVersion":"v1","items":[]}` + "\n==== START logs for container web of pod shop/web-0 ====\nlistening\n"
	stdout, stderr, status := preflightOffline(t, dump, "--from", "-")
	if status != 2 || stdout != "" || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, "cluster-info dump") || !strings.Contains(stderr, "nodemolt capture") {
		t.Errorf("status %d: %s%s", status, stdout, stderr)
	}
}

func TestADumpSaysWhatItLeavesOut(t *testing.T) {
	if stdout, _, _ := preflightOffline(t, troubledDump(t), "--from", "-"); !strings.Contains(stdout, "The dump has no serviceaccounts") {
		t.Error(stdout)
	}
}
