package check

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/deploy"
)

type spec = v1alpha1.PreflightCheckSpec

func TestOnTheControlPlane(t *testing.T) {
	c := startCluster(t)
	// The cases mostly wait, so they run side by side however few cores there are.
	var cases sync.WaitGroup
	for name, test := range map[string]func(*testing.T, testCluster){
		"pass": testPass, "retry": testRetry, "edit": testEdit, "warning": testWarning, "timeout": testTimeout, "image": testImage,
		"eviction": testEviction, "account": testAccount, "refusals": testRefusals, "wait": testWait, "interrupt": testInterrupt,
	} {
		cases.Go(func() { t.Run(name, func(t *testing.T) { test(t, c) }) })
	}
	cases.Wait()
}

func beforeRollout() Run { return Run{Stage: v1alpha1.BeforeRollout} }

func started(t *testing.T, r *Runner, checks []v1alpha1.PreflightCheck, run Run) {
	t.Helper()
	if findings, done := r.Poll(t.Context(), checks, run); done || len(findings) > 0 {
		t.Fatalf("a check that has only started gives %+v, done %v", findings, done)
	}
}

func says(t *testing.T, f v1alpha1.Finding, want string) {
	t.Helper()
	if !strings.Contains(f.Message, want) {
		t.Errorf("got %+v, want a message with %q", f, want)
	}
}

func testPass(t *testing.T, c testCluster) {
	rollout := &v1alpha1.NodeRollout{ObjectMeta: metav1.ObjectMeta{Name: "dns"}, Spec: v1alpha1.NodeRolloutSpec{Target: v1alpha1.Target{Pool: "workers"}, Action: v1alpha1.ActionRestart}}
	must(t, c.objects.Create(t.Context(), rollout))
	name := strings.Repeat("long.", 40) + "name"
	checks := check(name, func(s *spec) {
		s.When, s.Env = []v1alpha1.CheckStage{v1alpha1.AfterNode}, map[string]string{"URL": "x", "NODEMOLT_NODE": "forged"}
	})
	for i, node := range []string{"a", "b", "b"} {
		run := Run{Stage: v1alpha1.AfterNode, Rollout: rollout, Pools: []string{"workers"}, Node: node, Attempt: int32(i / 2)}
		// Each poll has a new Runner, as after a restart.
		started(t, &Runner{Client: c.controller}, checks, run)
		started(t, &Runner{Client: c.controller}, checks, run)
		if jobs := c.jobs(t, name); len(jobs) != i+1 || !metav1.IsControlledBy(&jobs[0], rollout) || jobs[0].Spec.TTLSecondsAfterFinished == nil {
			t.Fatalf("want %d Jobs that the rollout owns and that expire, got %+v", i+1, jobs)
		}
		pod := c.pod(t, name)
		container := pod.Spec.Containers[0]
		env := []corev1.EnvVar{
			{Name: "NODEMOLT_STAGE", Value: "AfterNode"}, {Name: "NODEMOLT_ROLLOUT", Value: "dns"}, {Name: "NODEMOLT_POOL", Value: "workers"},
			{Name: "NODEMOLT_NODE", Value: node}, {Name: "URL", Value: "x"},
		}
		if pod.Spec.NodeName == node || len(pod.Spec.Volumes) > 0 || *container.SecurityContext.AllowPrivilegeEscalation || !slices.Equal(container.Env, env) ||
			container.TerminationMessagePolicy != corev1.TerminationMessageFallbackToLogsOnError {
			t.Errorf("the pod for %s is %+v", node, pod.Spec)
		}
		c.exit(t, pod, 0, "all good\n")
		f := outcomeIs(t, &Runner{Client: c.controller}, checks, run, v1alpha1.SeverityInfo)
		if f.Check != "custom/"+name || f.Message != "passed: all good" || !slices.Equal(f.Nodes, []string{node}) {
			t.Errorf("got %+v", f)
		}
	}
}

func testRetry(t *testing.T, c testCluster) {
	checks, patient, eager := check("retry"), &Runner{Client: c.controller, RetryAfter: time.Hour}, &Runner{Client: c.controller, RetryAfter: time.Nanosecond}
	started(t, patient, checks, beforeRollout())
	c.exit(t, c.pod(t, "retry"), 3, "lag is\n\x1b[2J40s")
	const message = "failed with exit status 3: lag is \uFFFD[2J40s"
	says(t, outcomeIs(t, patient, checks, beforeRollout(), v1alpha1.SeverityBlock), message)
	if jobs := c.jobs(t, "retry"); len(jobs) != 1 {
		t.Fatalf("%d Jobs before RetryAfter", len(jobs))
	}
	for range 3 {
		if findings, done := eager.Poll(t.Context(), checks, beforeRollout()); !done || findings[0].Message != message || findings[0].Severity != v1alpha1.SeverityBlock {
			t.Fatalf("while it is tried again, got %+v, done %v", findings, done)
		}
	}
	c.exit(t, c.pod(t, "retry"), 0, "")
	outcomeIs(t, eager, checks, beforeRollout(), v1alpha1.SeverityInfo)
	if jobs := c.jobs(t, "retry"); len(jobs) != 1 || tryOf(&jobs[0]) != 2 {
		t.Errorf("want the second Job alone, got %+v", jobs)
	}
}

func testEdit(t *testing.T, c testCluster) {
	checks, r := check("edit"), &Runner{Client: c.controller, RetryAfter: time.Hour}
	started(t, r, checks, beforeRollout())
	c.exit(t, c.pod(t, "edit"), 1, "")
	outcomeIs(t, r, checks, beforeRollout(), v1alpha1.SeverityBlock)
	checks[0].Spec.Args = []string{"--fixed"}
	outcomeIs(t, r, checks, beforeRollout(), v1alpha1.SeverityBlock)
	pod := c.pod(t, "edit")
	if !slices.Equal(pod.Spec.Containers[0].Args, checks[0].Spec.Args) {
		t.Errorf("the new pod has %v", pod.Spec.Containers[0].Args)
	}
	c.exit(t, pod, 0, "")
	outcomeIs(t, r, checks, beforeRollout(), v1alpha1.SeverityInfo)
}

func testWarning(t *testing.T, c testCluster) {
	checks, r := check("warning", func(s *spec) { s.Severity = v1alpha1.SeverityWarn }), &Runner{Client: c.controller, RetryAfter: time.Nanosecond}
	run := Run{Stage: v1alpha1.BeforeRollout, Rollout: &v1alpha1.NodeRollout{}}
	started(t, r, checks, run)
	c.exit(t, c.pod(t, "warning"), 1, "")
	outcomeIs(t, r, checks, run, v1alpha1.SeverityWarn)
	if jobs := c.jobs(t, "warning"); len(jobs) != 1 {
		t.Errorf("a failure that holds nothing made %d Jobs", len(jobs))
	}
	run.Rollout.Spec.Preflight.Checks = map[string]v1alpha1.CheckMode{"custom/warning": v1alpha1.CheckBlock}
	r.Poll(t.Context(), checks, run)
	if jobs := c.jobs(t, "warning"); len(jobs) != 2 {
		t.Errorf("a failure that is set to block made %d Jobs", len(jobs))
	}
}

func testTimeout(t *testing.T, c testCluster) {
	checks, r := check("timeout", func(s *spec) { s.Timeout = "2500ms" }), &Runner{Client: c.controller, RetryAfter: time.Hour}
	started(t, r, checks, beforeRollout())
	pod := c.pod(t, "timeout")
	if seconds := pod.Spec.ActiveDeadlineSeconds; seconds == nil || *seconds != 3 {
		t.Fatalf("the pod's deadline is %v, so its kubelet would not end it", seconds)
	}
	// As a kubelet does, which puts the end of the log in the message.
	_, err := c.admin.CoreV1().Pods(pod.Namespace).Patch(t.Context(), pod.Name, types.MergePatchType, []byte(`{"status":{"reason":"DeadlineExceeded"}}`), metav1.PatchOptions{}, "status")
	must(t, err)
	c.exit(t, pod, 137, "waiting for replica 2\n")
	f := outcomeIs(t, r, checks, beforeRollout(), v1alpha1.SeverityBlock)
	says(t, f, "timed out after 3s: waiting for replica 2")
	if kept, err := c.admin.CoreV1().Pods(pod.Namespace).Get(t.Context(), pod.Name, metav1.GetOptions{}); err != nil || kept.DeletionTimestamp != nil {
		t.Errorf("the pod is not kept for %q: %v", f.Fix, err)
	}
}

func testImage(t *testing.T, c testCluster) {
	checks, r := check("image"), &Runner{Client: c.controller}
	started(t, r, checks, beforeRollout())
	pod := c.pod(t, "image")
	c.report(t, pod, corev1.PodPending, `{"waiting":{"reason":"ImagePullBackOff","message":"no such image"}}`)
	says(t, outcomeIs(t, r, checks, beforeRollout(), v1alpha1.SeverityUnknown), "could not be run: ImagePullBackOff: no such image")
	c.exit(t, pod, 0, "")
	outcomeIs(t, r, checks, beforeRollout(), v1alpha1.SeverityInfo)
}

func testEviction(t *testing.T, c testCluster) {
	checks, r := check("eviction"), &Runner{Client: c.controller, RetryAfter: time.Hour}
	started(t, r, checks, beforeRollout())
	pod := c.pod(t, "eviction")
	must(t, c.controller.CoreV1().Pods(pod.Namespace).EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}))
	c.exit(t, pod, 143, "")
	// The Job controller pauses for 10 s before the next pod, so this waits only for it to have seen the first end.
	eventually(t, "the evicted pod to be accounted for", func() bool {
		seen, err := c.admin.CoreV1().Pods(pod.Namespace).Get(t.Context(), pod.Name, metav1.GetOptions{})
		return apierrors.IsNotFound(err) || err == nil && len(seen.Finalizers) == 0
	})
	started(t, r, checks, beforeRollout())
}

func testAccount(t *testing.T, c testCluster) {
	ctx, r := t.Context(), &Runner{Client: c.controller}
	checks := check("account", func(s *spec) { s.ServiceAccountName, s.Timeout = deploy.ControllerAccount, "1s" })
	says(t, outcomeIs(t, r, checks, beforeRollout(), v1alpha1.SeverityUnknown), "must exist in nodemolt-checks")

	for _, account := range []string{"default", deploy.ControllerAccount} {
		for _, namespace := range []string{v1alpha1.ChecksNamespace, v1alpha1.SystemNamespace} {
			review, err := c.admin.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: "system:serviceaccount:" + namespace + ":" + account, Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + namespace, "system:authenticated"},
				ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "patch", Resource: "nodes"},
			}}, metav1.CreateOptions{})
			must(t, err)
			if want := namespace == v1alpha1.SystemNamespace && account == deploy.ControllerAccount; review.Status.Allowed != want {
				t.Errorf("%s/%s may patch nodes: %v", namespace, account, review.Status.Allowed)
			}
		}
	}
	job := newJob(&checks[0], beforeRollout(), 1, outcome{})
	job.Namespace = v1alpha1.SystemNamespace
	if _, err := c.controller.BatchV1().Jobs(job.Namespace).Create(ctx, job, metav1.CreateOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("a Job beside the controller's account gives %v", err)
	}

	_, err := c.admin.CoreV1().ServiceAccounts(v1alpha1.ChecksNamespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "reader"}}, metav1.CreateOptions{})
	must(t, err)
	started(t, r, check("token", func(s *spec) { s.ServiceAccountName = "reader" }), beforeRollout())
	if pod := c.pod(t, "token"); pod.Spec.ServiceAccountName != "reader" || len(pod.Spec.Volumes) != 1 {
		t.Errorf("a named account gives the pod %+v", pod.Spec)
	}
}

func testRefusals(t *testing.T, c testCluster) {
	other := check("other", func(s *spec) { s.ServiceAccountName = "nodemolt-system/nodemolt-controller" })
	if f := outcomeIs(t, &Runner{Client: c.controller}, other, beforeRollout(), v1alpha1.SeverityUnknown); f.Fix != "kubectl edit preflightcheck other" {
		t.Errorf("an invalid account gives %+v", f)
	}
	findings, err := (&Runner{Client: c.agent}).Wait(t.Context(), check("forbidden"), beforeRollout())
	if err != nil || len(findings) != 1 || findings[0].Severity != v1alpha1.SeverityUnknown || !strings.HasPrefix(findings[0].Fix, "Grant") {
		t.Errorf("with no permission, got %+v, %v", findings, err)
	}
}

// waiting runs Wait in the background, and returns a way to get its results.
func waiting(ctx context.Context, c testCluster, checks []v1alpha1.PreflightCheck) func() ([]v1alpha1.Finding, error) {
	var findings []v1alpha1.Finding
	var err error
	var done sync.WaitGroup
	done.Go(func() {
		findings, err = (&Runner{Client: c.controller, RetryAfter: time.Nanosecond}).Wait(ctx, checks, beforeRollout())
	})
	return func() ([]v1alpha1.Finding, error) { done.Wait(); return findings, err }
}

func testWait(t *testing.T, c testCluster) {
	results := waiting(t.Context(), c, append(check("wait-a"), check("wait-b")...))
	c.exit(t, c.pod(t, "wait-a"), 1, "no")
	c.exit(t, c.pod(t, "wait-b"), 0, "")
	findings, err := results()
	if err != nil || len(findings) != 2 || findings[0].Severity != v1alpha1.SeverityBlock || findings[1].Severity != v1alpha1.SeverityInfo {
		t.Errorf("got %+v, %v", findings, err)
	}
	if left := append(c.jobs(t, "wait-a"), c.jobs(t, "wait-b")...); len(left) > 0 {
		t.Errorf("%d Jobs are left", len(left))
	}
}

func testInterrupt(t *testing.T, c testCluster) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	results := waiting(ctx, c, check("interrupt"))
	pod := c.pod(t, "interrupt")
	cancel()
	findings, err := results()
	if !errors.Is(err, context.Canceled) || len(findings) != 1 || findings[0].Severity != v1alpha1.SeverityUnknown || len(c.jobs(t, "interrupt")) > 0 {
		t.Errorf("got %+v, %v and the Jobs %v", findings, err, c.jobs(t, "interrupt"))
	}
	eventually(t, "the pod to be deleted", func() bool {
		seen, err := c.admin.CoreV1().Pods(pod.Namespace).Get(t.Context(), pod.Name, metav1.GetOptions{})
		return apierrors.IsNotFound(err) || err == nil && seen.DeletionTimestamp != nil
	})
}
