package check

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/deploy"
	"github.com/nodemolt/nodemolt/internal/cluster/clustertest"
	"github.com/nodemolt/nodemolt/internal/sandbox/controlplane"
)

// testCluster is a real control plane with the shipped roles, and two nodes whose kubelet is the test.
type testCluster struct {
	admin, controller, agent kubernetes.Interface
	objects                  client.Client
}

func startCluster(t *testing.T) testCluster {
	ctx := t.Context()
	cp, err := controlplane.Start(ctx, controlplane.Options{ControllerManagerFlags: []string{"--node-monitor-grace-period=1h"}})
	must(t, err)
	t.Cleanup(cp.Stop)
	scheme := runtime.NewScheme()
	must(t, v1alpha1.AddToScheme(scheme))
	c := testCluster{admin: kubernetes.NewForConfigOrDie(cp.Config())}
	c.objects, err = client.New(cp.Config(), client.Options{Scheme: scheme})
	must(t, err)
	crds, err := deploy.CRDs()
	must(t, err)
	roles, err := deploy.RBAC()
	must(t, err)
	must(t, deploy.Apply(ctx, c.objects, append(crds, roles...)))
	as := func(account string) kubernetes.Interface {
		config, err := cp.ServiceAccountConfig(ctx, v1alpha1.SystemNamespace, account, "")
		must(t, err)
		config.QPS = -1
		return kubernetes.NewForConfigOrDie(config)
	}
	c.controller, c.agent = as(deploy.ControllerAccount), as(deploy.AgentAccount)
	for _, name := range []string{"a", "b"} {
		_, err := c.admin.CoreV1().Nodes().Create(ctx, clustertest.Node(name, func(n *corev1.Node) { n.UID = "" }), metav1.CreateOptions{})
		must(t, err)
	}
	eventually(t, "the default service account", func() bool {
		_, err := c.admin.CoreV1().ServiceAccounts(v1alpha1.ChecksNamespace).Get(ctx, "default", metav1.GetOptions{})
		return err == nil
	})
	return c
}

func (c testCluster) jobs(t *testing.T, check string) []batchv1.Job {
	list, err := c.admin.BatchV1().Jobs(v1alpha1.ChecksNamespace).List(t.Context(), metav1.ListOptions{})
	must(t, err)
	var jobs []batchv1.Job
	for _, job := range list.Items {
		if job.Annotations[checkAnnotation] == check {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// pod waits for a pod of the check that has been scheduled and has not ended.
func (c testCluster) pod(t *testing.T, check string) (pod corev1.Pod) {
	t.Helper()
	eventually(t, "a pod of "+check, func() bool {
		for _, job := range c.jobs(t, check) {
			list, err := c.admin.CoreV1().Pods(job.Namespace).List(t.Context(), metav1.ListOptions{LabelSelector: batchv1.JobNameLabel + "=" + job.Name})
			must(t, err)
			for _, pod = range list.Items {
				if pod.Spec.NodeName != "" && pod.Status.Phase == corev1.PodPending {
					return true
				}
			}
		}
		return false
	})
	return pod
}

func (c testCluster) report(t *testing.T, pod corev1.Pod, phase corev1.PodPhase, state string) {
	t.Helper()
	patch := fmt.Appendf(nil, `{"status":{"phase":%q,"containerStatuses":[{"name":"check","image":"x","imageID":"","ready":false,"restartCount":0,"state":%s}]}}`, phase, state)
	_, err := c.admin.CoreV1().Pods(pod.Namespace).Patch(t.Context(), pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	must(t, err)
}

func (c testCluster) exit(t *testing.T, pod corev1.Pod, status int32, message string) {
	t.Helper()
	phase := corev1.PodFailed
	if status == 0 {
		phase = corev1.PodSucceeded
	}
	state, err := json.Marshal(corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: status, Message: message}})
	must(t, err)
	c.report(t, pod, phase, string(state))
}

func check(name string, changes ...func(*v1alpha1.PreflightCheckSpec)) []v1alpha1.PreflightCheck {
	c := v1alpha1.PreflightCheck{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.PreflightCheckSpec{Image: "example.invalid/check"}}
	for _, change := range changes {
		change(&c.Spec)
	}
	return []v1alpha1.PreflightCheck{c}
}

// outcomeIs polls until the one check is done with the severity.
func outcomeIs(t *testing.T, r *Runner, checks []v1alpha1.PreflightCheck, run Run, severity v1alpha1.Severity) v1alpha1.Finding {
	t.Helper()
	var findings []v1alpha1.Finding
	defer func() {
		if t.Failed() {
			t.Logf("last findings: %+v", findings)
		}
	}()
	eventually(t, "a finding of "+string(severity), func() (done bool) {
		findings, done = r.Poll(t.Context(), checks, run)
		return done && findings[0].Severity == severity
	})
	return findings[0]
}

func eventually(t *testing.T, what string, met func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !met(); time.Sleep(150 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
