package controller

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodemolt/nodemolt/internal/provider"
)

func TestOnlyARenewalThatWentThroughKeepsTheFenceOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fence{lasts: 12 * time.Second}
		send := func(wrap func(http.RoundTripper) http.RoundTripper, method, path string, status int) error {
			server := relay{send: func(*http.Request) (*http.Response, error) {
				return &http.Response{StatusCode: status, Body: http.NoBody}, nil
			}}
			reply, err := wrap(server).RoundTrip(httptest.NewRequest(method, path, nil))
			if err != nil {
				return err
			}
			return reply.Body.Close()
		}
		guarded := f.guardCloud(t.Context())
		for _, step := range []struct {
			after        time.Duration
			method, path string
			status       int
			want         error
		}{
			{time.Hour, http.MethodGet, "/leases/l", http.StatusNotFound, nil},
			{0, http.MethodPost, "/leases", http.StatusCreated, nil},
			{11 * time.Second, http.MethodPut, "/leases/l", http.StatusConflict, nil},
			{2 * time.Second, http.MethodGet, "/leases/l", http.StatusOK, errFenced},
			{0, http.MethodPost, "/events", http.StatusCreated, errFenced},
			{0, http.MethodPut, "/leases/l", http.StatusOK, nil},
		} {
			time.Sleep(step.after)
			election := send(f.watchRenewals, step.method, step.path, step.status)
			read, write := send(f.guardWrites, http.MethodGet, "/nodes", http.StatusOK), send(f.guardWrites, http.MethodPatch, "/nodes/n", http.StatusOK)
			if cloud := provider.Guard(guarded); election != nil || read != nil || !errors.Is(write, step.want) || !errors.Is(cloud, step.want) {
				t.Errorf("after %+v: election %v, read %v, write %v, cloud %v", step, election, read, write, cloud)
			}
		}
	})
}
