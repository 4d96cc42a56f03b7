package pool

import (
	"testing"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/rollout"
)

func TestCallsArePaced(t *testing.T) {
	type result = rollout.PoolResult
	var (
		idle    provider.Memo
		planned = provider.Memo{Operation: &v1alpha1.CloudOperation{Kind: v1alpha1.OperationUpdatePool}}
		running = provider.Memo{Operation: &v1alpha1.CloudOperation{Kind: v1alpha1.OperationUpdatePool, Accepted: true}}
		atRest  = provider.Reading{Pool: &provider.Pool{State: provider.StateSucceeded}}
	)
	for name, c := range map[string]struct {
		call rollout.PoolCall
		last result
		err  error
		want time.Duration
	}{
		"nothing goes on":      {rollout.PoolCall{Memo: idle}, result{Reading: atRest}, nil, 15 * time.Second},
		"the cluster changed":  {rollout.PoolCall{Memo: idle, Basis: "new"}, result{Reading: atRest}, nil, time.Second},
		"a write is planned":   {rollout.PoolCall{Memo: planned}, result{Reading: atRest}, nil, 0},
		"a write is accepted":  {rollout.PoolCall{Memo: running}, result{Memo: planned}, nil, time.Second},
		"an operation runs":    {rollout.PoolCall{Memo: running}, result{Memo: running, Applied: provider.Result{Memo: running}}, nil, 5 * time.Second},
		"Retry-After on polls": {rollout.PoolCall{Memo: running}, result{Memo: running, Applied: provider.Result{Memo: running, RetryAfter: time.Minute}}, nil, time.Minute},
		"a call failed":        {rollout.PoolCall{Memo: planned}, result{}, &provider.Error{Class: provider.Unavailable}, 5 * time.Second},
		"throttled":            {rollout.PoolCall{Memo: planned}, result{}, &provider.Error{Class: provider.Throttled, RetryAfter: time.Hour}, time.Hour},
	} {
		last := rollout.Answer[result]{Value: c.last, Err: c.err, Ended: time.Unix(1e9, 0)}
		if got := nextCall(c.call, last, rollout.DefaultPace).Sub(last.Ended); got != c.want {
			t.Errorf("%s: the next call is after %s, want %s", name, got, c.want)
		}
	}
}
