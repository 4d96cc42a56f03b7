package arm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/nodemolt/nodemolt/internal/provider"
)

// route is how an operation is followed.
type route string

const (
	byStatus   route = "status"   // Azure-AsyncOperation: a record with a status
	byLocation route = "location" // Location: 202 until done
	byPool     route = "pool"     // no usable link: the pool's own state
)

func (r route) header() string {
	if r == byStatus {
		return "Azure-AsyncOperation"
	}
	return "Location"
}

// operation is what a [provider.Operation] contains.
type operation struct {
	// issuer names the provider and the version of its tokens.
	issuer string
	route  route
	// aborts means that Canceled is success.
	aborts bool
	// pool is empty for the restart of a machine.
	pool string
	// link has no host, so a stored token cannot send a credential anywhere.
	link string
}

// Tokens outlive the program that wrote them: add to this form, and never change it.
var tokenPattern = regexp.MustCompile(`^([a-z]+1):(status|location|pool):(abort|):([a-z0-9_.-]{0,64}):(/[!-~]*|)$`)

func (o operation) token() provider.Operation {
	verb := ""
	if o.aborts {
		verb = "abort"
	}
	return provider.Operation(strings.Join([]string{o.issuer, string(o.route), verb, strings.ToLower(o.pool), o.link}, ":"))
}

func parseOperation(token provider.Operation) (operation, bool) {
	if len(token) > provider.MaxOperationLength {
		return operation{}, false
	}
	parts := tokenPattern.FindStringSubmatch(string(token))
	if parts == nil {
		return operation{}, false
	}
	o := operation{issuer: parts[1], route: route(parts[2]), aborts: parts[3] != "", pool: parts[4], link: parts[5]}
	return o, (o.route == byPool) == (o.link == "")
}

// Tracker makes and follows one provider's operations.
type Tracker struct {
	API *Client
	// Issuer begins each token, and Noun names one in an error.
	Issuer, Noun string
	// ReadPool serves where an operation's record is out of reach.
	ReadPool func(c *Call, name string) (provider.Pool, error)
}

// Watch returns a token that follows the pool's own state. With aborts, Canceled is success.
func (t Tracker) Watch(pool string, aborts bool) provider.Operation {
	return operation{issuer: t.Issuer, route: byPool, pool: pool, aborts: aborts}.token()
}

// Track returns the token for a write that Azure accepted. It cannot fail, since the write has
// happened: a link that is too long or on another host gives way to the pool's state. pool is
// empty for work on one machine.
func (t Tracker) Track(got Reply, pool string, aborts bool) provider.Operation {
	o := operation{issuer: t.Issuer, pool: pool, aborts: aborts}
	for _, o.route = range []route{byStatus, byLocation} {
		o.link, _ = localPart(t.API.manager.endpoint, got.Header.Get(o.route.header()))
		if _, ok := parseOperation(o.token()); ok {
			return o.token()
		}
	}
	var a struct {
		Properties struct{ ProvisioningState string }
	}
	finished := got.Decode(&a) == nil && StateOf(a.Properties.ProvisioningState) == provider.StateSucceeded
	if got.Status != http.StatusAccepted && (finished || o.pool == "") {
		return ""
	}
	o.route, o.link = byPool, ""
	return o.token()
}

// Poll implements [arm.PoolAPI].
func (t Tracker) Poll(ctx context.Context, token provider.Operation) (provider.Progress, error) {
	if token == "" {
		return provider.Progress{Done: true}, nil
	}
	o, ok := parseOperation(token)
	if !ok || o.issuer != t.Issuer {
		return provider.Progress{}, Refusal(provider.Invalid, "", "%.80q is not %s", token, t.Noun)
	}
	c := t.API.Reading(ctx)
	if o.route == byPool {
		return t.infer(c, o)
	}
	got, done, err := c.poll(o)
	switch {
	case err != nil:
		return t.pollFailed(c, o, got.Status, err)
	case !done:
		return provider.Progress{RetryAfter: cmp.Or(retryAfter(got.Header, c.limiter.now()), c.limiter.defaultWait())}, nil
	}
	var record struct {
		Status string
		Error  json.RawMessage
	}
	// A Location's last reply is the operation's result, which need not be a record.
	_ = got.Decode(&record)
	return provider.Progress{Done: true, Failure: o.failure(StateOf(record.Status), Classify(0, record.Error))}, nil
}

// poll has the SDK's poller look once. The poller is made from the stored link each time: its own resume
// token names a host, and can outgrow the status.
func (c *Call) poll(o operation) (got Reply, done bool, _ error) {
	r := Request{Link: o.link}
	if err := c.admit(r); err != nil {
		return got, false, err
	}
	accepted := &http.Response{
		StatusCode: http.StatusAccepted, Header: http.Header{}, Body: http.NoBody, Request: &http.Request{Method: http.MethodPost, URL: c.manager.endpoint},
	}
	accepted.Header.Set(o.route.header(), c.manager.endpoint.String()+o.link)
	poller, err := runtime.NewPoller[struct{}](accepted, *c.manager.pipeline.Load(), nil)
	if err != nil {
		return got, false, Refusal(provider.Invalid, "", "cannot follow the operation: %v", err)
	}
	resp, err := poller.Poll(c.ctx)
	if refused, ok := errors.AsType[*azcore.ResponseError](err); ok {
		resp, err = refused.RawResponse, nil
	}
	if err == nil {
		defer func() { _ = resp.Body.Close() }()
	}
	got, err = c.receive(c.manager, r, resp, err)
	return got, poller.Done(), err
}

// pollFailed decides whether an error is about the look or about the operation: a Location
// reports a failed operation with that operation's own status code.
func (t Tracker) pollFailed(c *Call, o operation, status int, err error) (provider.Progress, error) {
	failure := provider.AsError(err)
	switch class := failure.Class; {
	case status == 0 || status == http.StatusTooManyRequests || class == provider.Unauthenticated:
		return provider.Progress{}, err
	case class == provider.NotFound || class == provider.Forbidden:
		return t.infer(c, o)
	case o.route == byStatus || status < http.StatusBadRequest:
		return provider.Progress{}, err
	case class != provider.Unavailable:
		return provider.Progress{Done: true, Failure: failure}, nil
	}
	// A server error could be either. A pool at rest settles it.
	if o.pool != "" {
		if progress, poolErr := t.infer(c, o); poolErr == nil && progress.Done {
			return progress, nil
		}
	}
	return provider.Progress{}, err
}

// infer reads an operation's end off its pool. A restart has none, and counts as done: its node's
// boot ID is what proves it.
func (t Tracker) infer(c *Call, o operation) (provider.Progress, error) {
	if o.pool == "" {
		return provider.Progress{Done: true, Inferred: true}, nil
	}
	pool, err := t.ReadPool(c, o.pool)
	switch {
	case provider.ClassOf(err) == provider.NotFound:
		return provider.Progress{Done: true, Inferred: true, Failure: provider.AsError(err)}, nil
	case err != nil:
		return provider.Progress{}, err
	case pool.State.Busy():
		return provider.Progress{Inferred: true, RetryAfter: c.limiter.defaultWait()}, nil
	case o.aborts:
		return provider.Progress{Done: true, Inferred: true}, nil
	}
	return provider.Progress{Done: true, Inferred: true, Failure: o.failure(pool.State, cmp.Or(pool.Failure, Classify(0, nil)))}, nil
}

// failure returns why an operation that ended in state failed, or nil if it did not.
func (o operation) failure(state provider.State, cause *provider.Error) *provider.Error {
	switch {
	case state == provider.StateFailed:
		return cause
	case state != provider.StateCanceled || o.aborts:
		return nil
	case cause.Code == "":
		return Refusal(provider.Canceled, "", "the operation was canceled")
	case cause.Class == provider.Failed:
		cause.Class = provider.Canceled
	}
	return cause
}
