// Package check runs the pre-flight checks in the controller, and users' own PreflightChecks as Jobs.
package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/preflight"
)

// DefaultRetryAfter is the pause before a check that holds a rollout is run again.
const DefaultRetryAfter = time.Minute

// Runner runs checks. It is safe for concurrent use.
type Runner struct {
	Client kubernetes.Interface
	// RetryAfter is DefaultRetryAfter if zero.
	RetryAfter time.Duration

	mu sync.Mutex
	// stuck is why the pods of running Jobs cannot start. Losing it costs only a vaguer message.
	stuck map[types.UID]stuckPod
}

type stuckPod struct {
	outcome
	forget time.Time
}

// Run is one occasion on which checks run. Equal occasions share their Jobs.
type Run struct {
	Stage v1alpha1.CheckStage
	// Rollout gives the settings and, if it has a UID, owns the Jobs. It may be nil.
	Rollout *v1alpha1.NodeRollout
	// Pools are those of the target nodes, or of Node.
	Pools []string
	// Node is empty before a rollout.
	Node string
	// Attempt tells one turn of a node from the next.
	Attempt int32

	// nonce and began are set for a run that is waited for: it shares no Job, and trusts only its own clock.
	nonce string
	began time.Time
}

// Name is the name under which a check's findings appear, and which settings and waivers use.
func Name(check *v1alpha1.PreflightCheck) string { return preflight.CustomPrefix + check.Name }

// Applies reports whether the check runs on this occasion.
func (r Run) Applies(check *v1alpha1.PreflightCheck) bool {
	if settings := r.settings(); settings.Skip || settings.Checks[Name(check)] == v1alpha1.CheckIgnore || check.DeletionTimestamp != nil {
		return false
	}
	when, pools := check.Spec.When, check.Spec.Pools
	return (slices.Contains(when, r.Stage) || len(when) == 0 && r.Stage == v1alpha1.BeforeRollout) &&
		(len(pools) == 0 || slices.ContainsFunc(pools, func(pool string) bool {
			return slices.ContainsFunc(r.Pools, func(target string) bool { return strings.EqualFold(pool, target) })
		}))
}

func (r Run) settings() v1alpha1.PreflightSettings {
	if r.Rollout == nil {
		return v1alpha1.PreflightSettings{}
	}
	return r.Rollout.Spec.Preflight
}

func (r Run) pick(checks []v1alpha1.PreflightCheck) []*v1alpha1.PreflightCheck {
	var picked []*v1alpha1.PreflightCheck
	for i := range checks {
		if r.Applies(&checks[i]) {
			picked = append(picked, &checks[i])
		}
	}
	slices.SortFunc(picked, func(a, b *v1alpha1.PreflightCheck) int { return cmp.Compare(a.Name, b.Name) })
	return picked
}

// Poll starts or looks at the Jobs of the checks that apply, and never waits. done is true when each
// has a finding: Info if it passed. Settings and waivers are left to [preflight.Run] or [preflight.Weigh].
//
// A check that holds the rollout is run again after RetryAfter, and any check at once if it was
// edited. Its failure stands meanwhile, so keep polling for as long as a finding holds.
func (r *Runner) Poll(ctx context.Context, checks []v1alpha1.PreflightCheck, run Run) (findings []v1alpha1.Finding, done bool) {
	picked := run.pick(checks)
	if len(picked) == 0 {
		return nil, true
	}
	jobs, pods, err := r.list(ctx, run)
	done = true
	for _, check := range picked {
		if err != nil {
			findings = append(findings, refused(check, run, "could not be read", err))
		} else if finding, ok := r.step(ctx, check, run, jobs[check.Name], pods); ok {
			findings = append(findings, finding)
		} else {
			done = false
		}
	}
	return findings, done
}

// list returns a run's Jobs by check, oldest first, and the latest pod of each Job.
func (r *Runner) list(ctx context.Context, run Run) (map[string][]*batchv1.Job, map[types.UID]*corev1.Pod, error) {
	options := metav1.ListOptions{LabelSelector: runLabel + "=" + run.id()}
	jobList, err := r.Client.BatchV1().Jobs(v1alpha1.ChecksNamespace).List(ctx, options)
	if err != nil {
		return nil, nil, err
	}
	// Pods are read second, so they are no older than what their Jobs say of them.
	podList, err := r.Client.CoreV1().Pods(v1alpha1.ChecksNamespace).List(ctx, options)
	if err != nil {
		return nil, nil, err
	}
	slices.SortFunc(jobList.Items, func(a, b batchv1.Job) int { return tryOf(&a) - tryOf(&b) })
	jobs, pods := map[string][]*batchv1.Job{}, map[types.UID]*corev1.Pod{}
	for i := range jobList.Items {
		job := &jobList.Items[i]
		jobs[job.Annotations[checkAnnotation]] = append(jobs[job.Annotations[checkAnnotation]], job)
	}
	for i := range podList.Items {
		pod := &podList.Items[i]
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
			if known := pods[owner.UID]; known == nil || known.CreationTimestamp.Before(&pod.CreationTimestamp) {
				pods[owner.UID] = pod
			}
		}
	}
	return jobs, pods, nil
}

// step moves one check on, and returns its finding if it has one yet.
func (r *Runner) step(ctx context.Context, check *v1alpha1.PreflightCheck, run Run, jobs []*batchv1.Job, pods map[types.UID]*corev1.Pod) (v1alpha1.Finding, bool) {
	if len(jobs) == 0 {
		return r.start(ctx, check, run, 1, outcome{})
	}
	job := jobs[len(jobs)-1]
	for _, old := range jobs[:len(jobs)-1] {
		// The next poll tries again, and the Job's own time to live comes after that.
		_ = r.delete(ctx, old.Name)
	}
	now := r.read(job, pods[job.UID], time.Since(cmp.Or(run.began, job.CreationTimestamp.Time)))
	shown := now
	if now.Result == running {
		shown = lastFailure(job)
	}
	finding := findingOf(check, run, job.Name, shown)
	again := now.bad() && !now.ended.IsZero() && run.nonce == "" && time.Since(now.ended) >= cmp.Or(r.RetryAfter, DefaultRetryAfter) &&
		slices.ContainsFunc(preflight.ApplySettings([]v1alpha1.Finding{finding}, run.settings(), time.Now()), preflight.Blocks)
	if again || job.Annotations[specAnnotation] != specID(check) {
		return r.start(ctx, check, run, tryOf(job)+1, shown)
	}
	return finding, shown.Result != running
}

func (r *Runner) start(ctx context.Context, check *v1alpha1.PreflightCheck, run Run, try int, last outcome) (v1alpha1.Finding, bool) {
	job := newJob(check, run, try, last)
	if _, err := r.Client.BatchV1().Jobs(job.Namespace).Create(ctx, job, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return refused(check, run, "could not be run", err), true
	}
	return findingOf(check, run, job.Name, last), last.bad()
}

func (r *Runner) read(job *batchv1.Job, pod *corev1.Pod, age time.Duration) outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	for uid, entry := range r.stuck {
		if time.Now().After(entry.forget) {
			delete(r.stuck, uid)
		}
	}
	o := outcomeOf(job, pod, age, r.stuck[job.UID].outcome)
	if o.ended.IsZero() && pod != nil && pod.Status.Phase != corev1.PodFailed {
		if r.stuck == nil {
			r.stuck = map[types.UID]stuckPod{}
		}
		r.stuck[job.UID] = stuckPod{obstacle(job, pod, true), time.Now().Add(keepFinished)}
	}
	return o
}

func (r *Runner) delete(ctx context.Context, name string) error {
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	if err := r.Client.BatchV1().Jobs(v1alpha1.ChecksNamespace).Delete(ctx, name, options); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

func findingOf(check *v1alpha1.PreflightCheck, run Run, job string, o outcome) v1alpha1.Finding {
	f := v1alpha1.Finding{
		Check: Name(check), Severity: v1alpha1.SeverityInfo, Message: o.Message, Source: preflight.SourceCluster,
		Object: v1alpha1.ObjectRef{APIVersion: v1alpha1.GroupVersion.String(), Kind: "PreflightCheck", Name: check.Name},
	}
	if run.Node != "" {
		f.Nodes = []string{run.Node}
	}
	switch o.Result {
	case failed:
		f.Severity, f.Fix = cmp.Or(check.Spec.Severity, v1alpha1.SeverityBlock), phrase.Kubectl(v1alpha1.ChecksNamespace, "logs", "job/"+job)
	case notRun:
		f.Severity, f.Fix = v1alpha1.SeverityUnknown, phrase.Kubectl(v1alpha1.ChecksNamespace, "describe", "job", job)
		// A check whose failure would hold nothing holds nothing by not running.
		f.Advisory = cmp.Or(check.Spec.Severity, v1alpha1.SeverityBlock) != v1alpha1.SeverityBlock
	}
	if o.bad() && run.nonce != "" {
		// The Job will be gone by the time this is read.
		f.Fix = phrase.Kubectl("", "describe", "preflightcheck", check.Name)
	}
	return f
}

func refused(check *v1alpha1.PreflightCheck, run Run, what string, err error) v1alpha1.Finding {
	f := findingOf(check, run, "", outcome{Result: notRun, Message: fmt.Sprintf("%s: %v", what, err)})
	switch {
	case apierrors.IsNotFound(err):
		f.Fix = "nodemolt install"
	case apierrors.IsForbidden(err):
		f.Fix = "Grant create, list and delete on jobs, and list on pods, in the namespace " + v1alpha1.ChecksNamespace + "."
	case apierrors.IsInvalid(err):
		f.Fix = phrase.Kubectl("", "edit", "preflightcheck", check.Name)
	default:
		f.Fix = "Try again once the API server answers."
	}
	return f
}
