package check

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

// A Job carries all that is needed to take a check up again after a restart.
const (
	runLabel        = "nodemolt.io/check-run"
	checkAnnotation = "nodemolt.io/check"
	specAnnotation  = "nodemolt.io/check-spec"
	tryAnnotation   = "nodemolt.io/check-try"
	// lastAnnotation holds the failure of the try before, which stands until this one ends.
	lastAnnotation = "nodemolt.io/check-last-failure"

	keepFinished = time.Hour
	// stopSeconds is short, since a shell ignores SIGTERM and a check that has timed out has nothing to save.
	stopSeconds = 5
)

func digest(parts ...any) string {
	// The parts are strings, numbers and API types, which always encode.
	encoded, _ := json.Marshal(parts)
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}

func (r Run) id() string {
	var name, uid string
	if r.Rollout != nil {
		name, uid = r.Rollout.Name, string(r.Rollout.UID)
	}
	return digest(name, uid, r.Stage, r.Node, r.Attempt, r.nonce)
}

// specID leaves out what does not change a run: severity, stages and pools.
func specID(check *v1alpha1.PreflightCheck) string {
	s := check.Spec
	return digest(s.Image, s.Command, s.Args, s.Env, s.ServiceAccountName, timeoutOf(check))
}

// timeoutOf is 0 for no limit.
func timeoutOf(check *v1alpha1.PreflightCheck) time.Duration {
	return check.Spec.Timeout.Or(v1alpha1.DefaultCheckTimeout)
}

// deadline is the check's timeout and some more, in seconds. It is nil for no limit.
func deadline(check *v1alpha1.PreflightCheck, more time.Duration) *int64 {
	timeout := timeoutOf(check)
	if timeout == 0 {
		return nil
	}
	return new(int64(min(math.Ceil((timeout + more).Seconds()), math.MaxInt32)))
}

// jobName fits in a label value, as a Job's name must.
func jobName(check string, run Run, try int) string {
	stem := strings.TrimRight(strings.ReplaceAll(check[:min(len(check), 34)], ".", "-"), "-")
	return fmt.Sprintf("%s-%s-%d", stem, digest(check, run.id()), try)
}

func tryOf(job *batchv1.Job) int {
	try, _ := strconv.Atoi(job.Annotations[tryAnnotation])
	return try
}

func newJob(check *v1alpha1.PreflightCheck, run Run, try int, last outcome) *batchv1.Job {
	labels := map[string]string{runLabel: run.id(), "app.kubernetes.io/managed-by": "nodemolt"}
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: v1alpha1.ChecksNamespace, Name: jobName(check.Name, run, try), Labels: labels,
			Annotations: map[string]string{checkAnnotation: check.Name, specAnnotation: specID(check), tryAnnotation: strconv.Itoa(try)},
		},
		Spec: batchv1.JobSpec{
			BackoffLimit: new(int32(0)),
			// A Job's deadline deletes the pod, and its log with it. This one is for a pod that no kubelet ends.
			ActiveDeadlineSeconds:   deadline(check, patience),
			TTLSecondsAfterFinished: new(int32(keepFinished / time.Second)),
			// A drain, perhaps our own, may evict the pod. That says nothing of the check.
			PodFailurePolicy: &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{
				Action:          batchv1.PodFailurePolicyActionIgnore,
				OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}},
			}}},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: podSpec(check, run)},
		},
	}
	if last.bad() {
		job.Annotations[lastAnnotation] = last.encode()
	}
	if r := run.Rollout; r != nil && r.UID != "" {
		job.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: "NodeRollout", Name: r.Name, UID: r.UID, Controller: new(true),
		}}
	}
	return job
}

func podSpec(check *v1alpha1.PreflightCheck, run Run) corev1.PodSpec {
	where := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: corev1.LabelOSStable, Operator: corev1.NodeSelectorOpNotIn, Values: []string{"windows"}},
	}}
	if run.Node != "" {
		where.MatchFields = []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpNotIn, Values: []string{run.Node}}}
	}
	return corev1.PodSpec{
		RestartPolicy:                 corev1.RestartPolicyNever,
		ActiveDeadlineSeconds:         deadline(check, 0),
		TerminationGracePeriodSeconds: new(int64(stopSeconds)),
		ServiceAccountName:            check.Spec.ServiceAccountName,
		AutomountServiceAccountToken:  new(check.Spec.ServiceAccountName != ""),
		EnableServiceLinks:            new(false),
		SecurityContext:               &corev1.PodSecurityContext{SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
		Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{where}},
		}},
		Containers: []corev1.Container{{
			Name: "check", Image: check.Spec.Image, Command: check.Spec.Command, Args: check.Spec.Args, Env: environment(check, run),
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		}},
	}
}

// environment puts ours first, so that the user's values can refer to them as $(NODEMOLT_NODE).
func environment(check *v1alpha1.PreflightCheck, run Run) []corev1.EnvVar {
	rollout := ""
	if run.Rollout != nil {
		rollout = run.Rollout.Name
	}
	ours := []corev1.EnvVar{
		{Name: "NODEMOLT_STAGE", Value: string(run.Stage)}, {Name: "NODEMOLT_ROLLOUT", Value: rollout},
		{Name: "NODEMOLT_POOL", Value: strings.Join(run.Pools, ",")}, {Name: "NODEMOLT_NODE", Value: run.Node},
	}
	env := slices.Clone(ours)
	for _, name := range slices.Sorted(maps.Keys(check.Spec.Env)) {
		if !slices.ContainsFunc(ours, func(v corev1.EnvVar) bool { return v.Name == name }) {
			env = append(env, corev1.EnvVar{Name: name, Value: check.Spec.Env[name]})
		}
	}
	return env
}
