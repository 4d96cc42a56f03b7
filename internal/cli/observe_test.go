package cli

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/view"
)

// troubledServer has no Lease and watches that stay silent. Reads of its rollout fail for a time, and it ends after an hour.
type troubledServer struct {
	client.WithWatch
	began    time.Time
	trouble  error
	lastsFor time.Duration
}

func (s troubledServer) Get(_ context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	rollout, ok := object.(*v1alpha1.NodeRollout)
	switch age := time.Since(s.began); {
	case !ok:
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	case age < s.lastsFor:
		return s.trouble
	case age > time.Hour:
		rollout.Status.Phase = v1alpha1.RolloutSucceeded
	}
	rollout.Name = key.Name
	return nil
}

func (troubledServer) Watch(ctx context.Context, _ client.ObjectList, _ ...client.ListOption) (watch.Interface, error) {
	w := watch.NewFake()
	context.AfterFunc(ctx, w.Stop)
	return w, nil
}

func TestFollowingThroughTrouble(t *testing.T) {
	forbidden := apierrors.NewForbidden(schema.GroupResource{}, "a", errors.New(`cannot get resource "noderollouts"`))
	for name, c := range map[string]struct {
		trouble  error
		lastsFor time.Duration
		status   int
		says     []string
	}{
		"a long outage":           {errors.New("connection refused"), 20 * time.Minute, exitOK, []string{"still trying", "the controller is not running"}},
		"a server that starts up": {forbidden, 10 * time.Second, exitOK, []string{"still trying"}},
		"a role that was revoked": {forbidden, time.Hour, exitUnknown, []string{"you may not get noderollouts", "The rollout goes on"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var stderr strings.Builder
				a := newApp("nodemolt", Process{Err: &stderr})
				server := &connection{WithWatch: troubledServer{began: time.Now(), trouble: c.trouble, lastsFor: c.lastsFor}}
				rollout := &v1alpha1.NodeRollout{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
				_, err := a.follow(t.Context(), server, rollout, following{goal: untilSuccess, live: &view.Log{Out: a.Out, Notices: a.Err}})
				if status := a.report(err); status != c.status {
					t.Errorf("status %d, want %d: %s", status, c.status, &stderr)
				}
				for _, text := range c.says {
					if strings.Count(stderr.String(), text) != 1 {
						t.Errorf("want %q once in: %s", text, &stderr)
					}
				}
			})
		})
	}
}
