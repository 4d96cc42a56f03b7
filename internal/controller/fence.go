package controller

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nodemolt/nodemolt/internal/provider"
)

var errFenced = errors.New("the leader's Lease has not been renewed in time, so another controller may be at work")

// A fence stops a leader's writes once its Lease may have run out. Leader election alone does not: a
// process that wakes from a freeze works on for as long as it tries to renew, beside its successor.
type fence struct {
	lasts time.Duration
	// renewed is when the last write of the Lease that went through was sent. It is nil before the first.
	renewed atomic.Pointer[time.Time]
}

// check reads both clocks, since the monotonic one stands still while a machine is suspended.
func (f *fence) check() error {
	if at := f.renewed.Load(); at != nil && max(time.Since(*at), time.Since(at.Round(0))) > f.lasts {
		return errFenced
	}
	return nil
}

func (f *fence) watchRenewals(next http.RoundTripper) http.RoundTripper {
	return relay{next, func(r *http.Request) (*http.Response, error) {
		sent := time.Now()
		reply, err := next.RoundTrip(r)
		if err == nil && reply.StatusCode < http.StatusMultipleChoices && r.Method != http.MethodGet && strings.Contains(r.URL.Path, "/leases") {
			f.renewed.Store(&sent)
		}
		return reply, err
	}}
}

func (f *fence) guardWrites(next http.RoundTripper) http.RoundTripper {
	return relay{next, func(r *http.Request) (*http.Response, error) {
		if err := f.check(); err != nil && r.Method != http.MethodGet {
			if r.Body != nil {
				_ = r.Body.Close()
			}
			return nil, err
		}
		return next.RoundTrip(r)
	}}
}

// guardCloud returns a context under which each write to the cloud checks the fence first.
func (f *fence) guardCloud(ctx context.Context) context.Context {
	return provider.WithGuard(ctx, func(context.Context) error { return f.check() })
}

type relay struct {
	next http.RoundTripper
	send func(*http.Request) (*http.Response, error)
}

func (r relay) RoundTrip(request *http.Request) (*http.Response, error) { return r.send(request) }

// WrappedRoundTripper lets client-go reach the transport beneath.
func (r relay) WrappedRoundTripper() http.RoundTripper { return r.next }
