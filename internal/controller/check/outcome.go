package check

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/phrase"
)

const (
	// patience is how long a Job may have no pod, or none that fits, before the check is Unknown.
	patience = time.Minute
	// maxMessage bounds what is shown of a check's output, in bytes.
	maxMessage = 400
	// podDeadlineExceeded is the kubelet's reason for a pod that it ended at its activeDeadlineSeconds.
	podDeadlineExceeded = "DeadlineExceeded"
)

type result string

const (
	running result = ""
	passed  result = "passed"
	failed  result = "failed"
	// notRun is for a check that could not be run or read.
	notRun result = "notRun"
)

type outcome struct {
	Result  result `json:"result"`
	Message string `json:"message"`
	// ended is zero while the Job is still at it.
	ended time.Time
}

func (o outcome) bad() bool { return o.Result == failed || o.Result == notRun }

func (o outcome) encode() string {
	// Two strings always encode.
	encoded, _ := json.Marshal(o)
	return string(encoded)
}

// lastFailure returns what the try before this Job came to, if that was bad.
func lastFailure(job *batchv1.Job) outcome {
	var o outcome
	if json.Unmarshal([]byte(job.Annotations[lastAnnotation]), &o) != nil || !o.bad() {
		return outcome{}
	}
	return o
}

func couldNotRun(format string, args ...any) outcome {
	return outcome{Result: notRun, Message: "could not be run: " + phrase.Clip(fmt.Sprintf(format, args...), maxMessage)}
}

// outcomeOf reads a Job of the given age and its latest pod, which may be nil. stuck is why the pod
// was last seen unable to start: the cause is lost at the deadline.
func outcomeOf(job *batchv1.Job, pod *corev1.Pod, age time.Duration, stuck outcome) outcome {
	timeout := time.Duration(0)
	if seconds := cmp.Or(job.Spec.Template.Spec.ActiveDeadlineSeconds, job.Spec.ActiveDeadlineSeconds); seconds != nil {
		timeout = time.Duration(*seconds) * time.Second
	}
	for _, c := range job.Status.Conditions {
		var o outcome
		switch {
		case c.Status != corev1.ConditionTrue:
			continue
		case c.Type == batchv1.JobComplete || c.Type == batchv1.JobSuccessCriteriaMet:
			o = outcome{Result: passed, Message: "passed" + output(pod)}
		case c.Type != batchv1.JobFailed && c.Type != batchv1.JobFailureTarget:
			continue
		case c.Reason == batchv1.JobReasonDeadlineExceeded || pod != nil && pod.Status.Reason == podDeadlineExceeded:
			o = timedOut(job, pod, timeout, stuck)
		default:
			o = failure(pod)
		}
		o.ended = cmp.Or(c.LastTransitionTime.Time, job.CreationTimestamp.Time)
		return o
	}
	o := obstacle(job, pod, age >= patience || timeout > 0 && age > timeout)
	if timeout > 0 && age > timeout+2*patience {
		// No Job controller keeps the deadline.
		o = timedOut(job, pod, timeout, o)
		o.ended = job.CreationTimestamp.Add(timeout + 2*patience)
	}
	return o
}

func timedOut(job *batchv1.Job, pod *corev1.Pod, timeout time.Duration, stuck outcome) outcome {
	if o := obstacle(job, pod, true); o.bad() {
		return o
	}
	if stuck.bad() {
		return stuck
	}
	return outcome{Result: failed, Message: "timed out after " + phrase.Duration(timeout) + output(pod)}
}

func failure(pod *corev1.Pod) outcome {
	switch state := terminated(pod); {
	case state == nil && pod != nil && pod.Status.Reason != "":
		return couldNotRun("%s: %s", pod.Status.Reason, pod.Status.Message)
	case state == nil:
		return outcome{Result: failed, Message: "failed, and left no message"}
	case state.Reason == "StartError" || state.Reason == "ContainerCannotRun":
		return couldNotRun("%s", state.Message)
	case state.Reason == "OOMKilled":
		return outcome{Result: failed, Message: "failed for lack of memory" + output(pod)}
	default:
		return outcome{Result: failed, Message: fmt.Sprintf("failed with exit status %d%s", state.ExitCode, output(pod))}
	}
}

// obstacle says what keeps the check from starting. Causes that tend to pass by themselves count only when late.
func obstacle(job *batchv1.Job, pod *corev1.Pod, late bool) outcome {
	if pod == nil {
		status := job.Status
		if !late || status.Active+status.Failed+status.Succeeded > 0 || status.UncountedTerminatedPods != nil && len(status.UncountedTerminatedPods.Failed) > 0 {
			return outcome{}
		}
		if account := job.Spec.Template.Spec.ServiceAccountName; account != "" {
			return couldNotRun("its Job got no pod; the service account %s must exist in %s", account, v1alpha1.ChecksNamespace)
		}
		return couldNotRun("its Job got no pod")
	}
	for _, status := range pod.Status.ContainerStatuses {
		if waiting := status.State.Waiting; waiting != nil {
			switch waiting.Reason {
			case "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError", "CreateContainerError":
				return couldNotRun("%s: %s", waiting.Reason, waiting.Message)
			case "ErrImagePull", "ContainerCreating":
				if late && waiting.Message != "" {
					return couldNotRun("%s: %s", waiting.Reason, waiting.Message)
				}
			}
		}
	}
	if late && pod.Spec.NodeName == "" {
		for _, c := range pod.Status.Conditions {
			if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
				return couldNotRun("its pod fits on no node: %s", c.Message)
			}
		}
	}
	return outcome{}
}

func terminated(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	if pod == nil {
		return nil
	}
	for _, status := range pod.Status.ContainerStatuses {
		// Admission may have added sidecars.
		if status.Name == "check" {
			return status.State.Terminated
		}
	}
	return nil
}

// output keeps the end of a long message, since that is where a log says what went wrong.
func output(pod *corev1.Pod) string {
	state := terminated(pod)
	if state == nil {
		return ""
	}
	text := phrase.Line(strings.Join(strings.Fields(state.Message), " "))
	if len(text) > maxMessage {
		text = "…" + strings.ToValidUTF8(text[len(text)-maxMessage:], "")
	}
	if text == "" {
		return ""
	}
	return ": " + text
}
