package machine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The pod annotations that spell out a Behavior. They may change while the pod runs.
const (
	annotationPrefix      = "sandbox.nodemolt.io/"
	startAnnotation       = annotationPrefix + "start"
	stopAnnotation        = annotationPrefix + "stop"
	faultAnnotation       = annotationPrefix + "fault"
	exitAfterAnnotation   = annotationPrefix + "exit-after"
	exitCodeAnnotation    = annotationPrefix + "exit-code"
	exitMessageAnnotation = annotationPrefix + "exit-message"
)

func behaviorAnnotations() []string {
	return []string{startAnnotation, stopAnnotation, faultAnnotation, exitAfterAnnotation, exitCodeAnnotation, exitMessageAnnotation}
}

// A PodFault is a way in which a pod misbehaves.
type PodFault string

// The faults of a pod.
const (
	// CrashLoop is Running and never Ready.
	CrashLoop PodFault = "CrashLoop"
	// NeverStart stays Pending.
	NeverStart PodFault = "NeverStart"
	// IgnoreDeletion stays Terminating, past its grace period too.
	IgnoreDeletion PodFault = "IgnoreDeletion"
)

// Behavior is what a pod does on a machine. The zero value is ready at once and gone at once.
type Behavior struct {
	// Start is the time from binding, or from a boot, to Ready.
	Start time.Duration
	// Stop is the time from deletion to gone. The grace period cuts it short.
	Stop  time.Duration
	Fault PodFault
	// Exit ends the pod, whatever its restart policy.
	Exit *Exit
}

// An Exit ends a pod as Succeeded, with code 0, or as Failed.
type Exit struct {
	// After counts from binding.
	After time.Duration
	Code  int32
	// Message is the containers' termination message.
	Message string
}

// Annotations returns what a pod needs in order to behave so.
func (b Behavior) Annotations() map[string]string {
	annotations := map[string]string{startAnnotation: b.Start.String(), stopAnnotation: b.Stop.String()}
	if b.Fault != "" {
		annotations[faultAnnotation] = string(b.Fault)
	}
	if b.Exit != nil {
		return merged(annotations, b.Exit.annotations())
	}
	return annotations
}

func (e Exit) annotations() map[string]string {
	return map[string]string{
		exitAfterAnnotation: e.After.String(), exitCodeAnnotation: strconv.Itoa(int(e.Code)), exitMessageAnnotation: e.Message,
	}
}

// parseBehavior also reports whether the annotations say anything.
func parseBehavior(annotations map[string]string) (b Behavior, found bool, err error) {
	var exit Exit
	var problems []error
	for _, key := range behaviorAnnotations() {
		value, ok := annotations[key]
		if !ok {
			continue
		}
		var err error
		switch key {
		case startAnnotation:
			b.Start, err = parseDuration(value)
		case stopAnnotation:
			b.Stop, err = parseDuration(value)
		case faultAnnotation:
			b.Fault, err = parseFault(value)
		case exitAfterAnnotation:
			exit.After, err = parseDuration(value)
			b.Exit = &exit
		case exitCodeAnnotation:
			exit.Code, err = parseExitCode(value)
			b.Exit = &exit
		case exitMessageAnnotation:
			exit.Message = value
			b.Exit = &exit
		}
		found = true
		if err != nil {
			problems = append(problems, fmt.Errorf("annotation %s is %.40q: %w", key, value, err))
		}
	}
	return b, found, errors.Join(problems...)
}

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.TrimSpace(text))
	if err != nil || d < 0 {
		return 0, errors.New("write a duration such as 5s")
	}
	return d, nil
}

func parseExitCode(text string) (int32, error) {
	code, err := strconv.ParseUint(strings.TrimSpace(text), 10, 8)
	if err != nil {
		return 0, errors.New("write a number from 0 to 255")
	}
	return int32(code), nil
}

func parseFault(text string) (PodFault, error) {
	for _, fault := range []PodFault{"", CrashLoop, NeverStart, IgnoreDeletion} {
		if strings.EqualFold(strings.TrimSpace(text), string(fault)) {
			return fault, nil
		}
	}
	return "", fmt.Errorf("write %s, %s or %s", CrashLoop, NeverStart, IgnoreDeletion)
}

// A PodHook gives the behavior of a pod that has no such annotations, or false to leave it to
// others. It is asked once per pod, and must not change the pod.
type PodHook func(*corev1.Pod) (Behavior, bool)

// HookPods adds a hook until cancel is called. The newest is asked first.
func (s *Simulator) HookPods(hook PodHook) (cancel func()) { return s.podHooks.add(hook) }

func (s *Simulator) askHooks(pod *corev1.Pod) Behavior {
	for _, hook := range slices.Backward(s.podHooks.all()) {
		if behavior, ok := (*hook)(pod); ok {
			return behavior
		}
	}
	return Behavior{}
}

// SetBehavior changes what one pod does from now on.
func (s *Simulator) SetBehavior(ctx context.Context, namespace, name string, behavior Behavior) error {
	return s.annotate(ctx, namespace, name, behaviorAnnotations(), behavior.Annotations())
}

// FinishPod makes a pod exit now.
func (s *Simulator) FinishPod(ctx context.Context, namespace, name string, code int32, message string) error {
	return s.annotate(ctx, namespace, name, nil, Exit{Code: code, Message: message}.annotations())
}

func (s *Simulator) annotate(ctx context.Context, namespace, name string, remove []string, set map[string]string) error {
	annotations := map[string]*string{}
	for _, key := range remove {
		annotations[key] = nil
	}
	for key, value := range set {
		annotations[key] = &value
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": annotations}})
	if err != nil {
		return err
	}
	_, err = s.client.CoreV1().Pods(namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
