package check

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

func TestApplies(t *testing.T) {
	with := func(settings v1alpha1.PreflightSettings) *v1alpha1.NodeRollout {
		return &v1alpha1.NodeRollout{Spec: v1alpha1.NodeRolloutSpec{Preflight: settings}}
	}
	for name, c := range map[string]struct {
		spec spec
		run  Run
		want bool
	}{
		"by default before a rollout": {spec{}, beforeRollout(), true},
		"by default not per node":     {spec{}, Run{Stage: v1alpha1.BeforeNode}, false},
		"at another stage":            {spec{When: []v1alpha1.CheckStage{v1alpha1.AfterNode}}, beforeRollout(), false},
		"in its pool":                 {spec{Pools: []string{"Web"}}, Run{Stage: v1alpha1.BeforeRollout, Pools: []string{"db", "web"}}, true},
		"in another pool":             {spec{Pools: []string{"web"}}, Run{Stage: v1alpha1.BeforeRollout, Pools: []string{"db"}}, false},
		"skipped":                     {spec{}, Run{Stage: v1alpha1.BeforeRollout, Rollout: with(v1alpha1.PreflightSettings{Skip: true})}, false},
		"ignored": {spec{}, Run{Stage: v1alpha1.BeforeRollout, Rollout: with(v1alpha1.PreflightSettings{
			Checks: map[string]v1alpha1.CheckMode{"custom/x": v1alpha1.CheckIgnore},
		})}, false},
	} {
		if got := c.run.Applies(&check("x", func(s *spec) { *s = c.spec })[0]); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestOutcomes(t *testing.T) {
	job := func(reason string, pods int32) *batchv1.Job {
		j := newJob(&check("x")[0], beforeRollout(), 1, outcome{})
		if j.Status.Failed = pods; reason != "" {
			j.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: corev1.ConditionTrue, Reason: reason}}
		}
		return j
	}
	ended := func(reason, message string) *corev1.Pod {
		state := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Reason: reason, Message: message}}
		return &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "sidecar"}, {Name: "check", State: state}}}}
	}
	unfit := &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "0/1 nodes"}}}}
	lost, late := job(batchv1.JobReasonBackoffLimitExceeded, 1), job(batchv1.JobReasonDeadlineExceeded, 1)
	for name, c := range map[string]struct {
		job    *batchv1.Job
		pod    *corev1.Pod
		age    time.Duration
		want   result
		suffix string
	}{
		"no pod yet":            {job("", 0), nil, time.Second, running, ""},
		"no pod for long":       {job("", 0), nil, patience, notRun, "got no pod"},
		"no node yet":           {job("", 0), unfit, time.Second, running, ""},
		"no node for long":      {job("", 0), unfit, patience, notRun, "0/1 nodes"},
		"no Job controller":     {job("", 0), &corev1.Pod{}, time.Hour, failed, "timed out after 5m"},
		"deadline":              {late, nil, 0, failed, "timed out after 5m"},
		"no such command":       {lost, ended("StartError", "not found"), 0, notRun, "not found"},
		"turned away by a node": {lost, &corev1.Pod{Status: corev1.PodStatus{Reason: "OutOfcpu", Message: "full"}}, 0, notRun, "OutOfcpu: full"},
		"out of memory":         {lost, ended("OOMKilled", ""), 0, failed, "lack of memory"},
		"pod gone":              {lost, nil, 0, failed, "no message"},
		"long log":              {lost, ended("Error", strings.Repeat("€", 2000)+" the cause"), 0, failed, "€ the cause"},
	} {
		got := outcomeOf(c.job, c.pod, c.age, outcome{})
		if got.Result != c.want || !strings.HasSuffix(got.Message, c.suffix) || len(got.Message) > v1alpha1.MaxMessageBytes || !utf8.ValidString(got.Message) {
			t.Errorf("%s: got %+v", name, got)
		}
	}

	var r Runner
	r.read(job("", 0), unfit, time.Second)
	if got := r.read(late, nil, time.Hour); got.Result != notRun {
		t.Errorf("a pod that never started and was deleted at the deadline gives %+v", got)
	}
}

func TestOnlyABlockingCheckHoldsByNotRunning(t *testing.T) {
	for severity, advisory := range map[v1alpha1.Severity]bool{"": false, v1alpha1.SeverityBlock: false, v1alpha1.SeverityWarn: true} {
		f := findingOf(&check("x", func(s *spec) { s.Severity = severity })[0], beforeRollout(), "job", couldNotRun("why"))
		if f.Severity != v1alpha1.SeverityUnknown || f.Advisory != advisory {
			t.Errorf("%q: got %+v", severity, f)
		}
	}
}

func TestATimeoutOfZeroIsNoLimit(t *testing.T) {
	job := newJob(&check("x", func(s *spec) { s.Timeout = "0" })[0], beforeRollout(), 1, outcome{})
	if job.Spec.ActiveDeadlineSeconds != nil || job.Spec.Template.Spec.ActiveDeadlineSeconds != nil {
		t.Errorf("the Job has a deadline: %+v", job.Spec)
	}
	if got := outcomeOf(job, &corev1.Pod{}, 24*time.Hour, outcome{}); got.Result != running {
		t.Errorf("after a day, got %+v", got)
	}
}
