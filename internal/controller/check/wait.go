package check

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

const (
	pollInterval = 500 * time.Millisecond
	// callTimeout bounds one poll, and the clean-up.
	callTimeout = 15 * time.Second
)

// Wait runs the checks that apply, once each and side by side, and deletes their Jobs however it ends.
// It returns a finding for every one: Unknown for those that ctx cut short. The error is ctx's, or
// names a Job that was left behind.
func (r *Runner) Wait(ctx context.Context, checks []v1alpha1.PreflightCheck, run Run) (findings []v1alpha1.Finding, err error) {
	run.nonce, run.began = rand.Text(), time.Now()
	picked := run.pick(checks)
	// A create that is cut off may still take effect, after the clean-up. So calls are left to end.
	detached := context.WithoutCancel(ctx)
	defer func() { err = errors.Join(err, r.cleanUp(detached, picked, run)) }()

	for done := len(picked) == 0; !done; {
		if err = ctx.Err(); err != nil {
			break
		}
		call, cancel := context.WithTimeout(detached, callTimeout)
		findings, done = r.Poll(call, checks, run)
		cancel()
		if !done {
			select {
			case <-ctx.Done():
			case <-time.After(pollInterval):
			}
		}
	}
	for _, check := range picked {
		if !slices.ContainsFunc(findings, func(f v1alpha1.Finding) bool { return f.Check == Name(check) }) {
			findings = append(findings, findingOf(check, run, "", outcome{Result: notRun, Message: "was interrupted"}))
		}
	}
	return findings, err
}

func (r *Runner) cleanUp(ctx context.Context, checks []*v1alpha1.PreflightCheck, run Run) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var errs []error
	for _, check := range checks {
		name := jobName(check.Name, run, 1)
		err := r.delete(ctx, name)
		if apierrors.IsForbidden(err) {
			// Someone who may not delete Jobs has most likely made none.
			if jobs, _, listErr := r.list(ctx, run); listErr != nil || len(jobs[check.Name]) == 0 {
				continue
			}
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("the Job %s/%s may be left until an hour after it ends: %w", v1alpha1.ChecksNamespace, name, err))
		}
	}
	return errors.Join(errs...)
}
