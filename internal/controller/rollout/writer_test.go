package rollout

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/rollout"
)

func TestAFailedDeletionIsReportedAndBacksOff(t *testing.T) {
	var logged []string
	w := newWriter(funcr.New(func(_, line string) { logged = append(logged, line) }, funcr.Options{}), time.Minute, func() {})
	defer w.queue.ShutDown()
	denied := apierrors.NewForbidden(schema.GroupResource{Resource: "nodestates"}, "gone", errors.New("no rule allows it"))
	l := &Loop{Client: fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{
		Delete: func(context.Context, client.WithWatch, client.Object, ...client.DeleteOption) error { return denied },
	}).Build()}
	state := &v1alpha1.NodeState{}
	state.Name = "gone"

	for attempt := range 4 {
		deletion, began := l.stateWrite(rollout.StateWrite{Before: state}, nil), time.Now()
		reply, err := deletion.send(t.Context())
		if w.answered(deletion, reply, err); deletion.rested.Sub(began) < firstBackoff<<attempt {
			t.Errorf("failure %d backs off for %s", attempt+1, deletion.rested.Sub(began))
		}
		var seen rollout.Observed
		if w.observe(&seen); !strings.Contains(seen.WriteFailures[deletion.Object], "no rule allows it") {
			t.Errorf("Step is told %v", seen.WriteFailures)
		}
	}
	if len(logged) != 1 || !strings.Contains(logged[0], "no rule allows it") {
		t.Errorf("want the cause logged once, got %q", logged)
	}
}

func TestALoopThatIsStuckFailsItsProbe(t *testing.T) {
	var l Loop
	for age, alive := range map[time.Duration]bool{time.Second: true, stuckAfter + time.Second: false} {
		if l.passBegan.Store(new(time.Now().Add(-age))); (l.Alive() == nil) != alive {
			t.Errorf("a pass of %s: got %v", age, l.Alive())
		}
	}
}
