package metrics

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net/http"
	"path/filepath"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// A request can cost the API server two reviews, and anyone can make one.
const requestsPerSecond = 20

// Options say how the metrics are served.
type Options struct {
	Address string
	// CertDir contains tls.crt and tls.key. Without it the certificate is self-signed.
	CertDir string
}

// checkCertificate is needed since the server would take a missing one as leave to sign its own.
func (o Options) checkCertificate() error {
	if o.CertDir == "" {
		return nil
	}
	if _, err := tls.LoadX509KeyPair(filepath.Join(o.CertDir, "tls.crt"), filepath.Join(o.CertDir, "tls.key")); err != nil {
		return fmt.Errorf("--metrics-cert-dir must contain tls.crt and tls.key, as a TLS Secret does: %w", err)
	}
	return nil
}

// ServerOptions serve /metrics over HTTPS, to those whom the API server allows to get it.
func (m *Metrics) ServerOptions() server.Options {
	return server.Options{
		BindAddress: m.options.Address, SecureServing: true, FilterProvider: m.filter,
		// The server's default is a folder under /tmp, where anyone could put a certificate.
		CertDir: cmp.Or(m.options.CertDir, "/nonexistent"),
	}
}

// filter serves our own registry in place of controller-runtime's global one.
func (m *Metrics) filter(config *rest.Config, c *http.Client) (server.Filter, error) {
	authorize, err := filters.WithAuthenticationAndAuthorization(config, c)
	return func(log logr.Logger, _ http.Handler) (http.Handler, error) {
		guarded, err := authorize(log, promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
		limiter := rate.NewLimiter(requestsPerSecond, 5*requestsPerSecond)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "" && !limiter.Allow() {
				http.Error(w, http.StatusText(http.StatusTooManyRequests), http.StatusTooManyRequests)
				return
			}
			guarded.ServeHTTP(badTokenIs401{w, r}, r)
		}), err
	}, err
}

// badTokenIs401 corrects the filter, which answers a token that is not valid with 500.
type badTokenIs401 struct {
	http.ResponseWriter
	request *http.Request
}

func (w badTokenIs401) WriteHeader(status int) {
	// The filter removes the header once it has accepted the token.
	if status == http.StatusInternalServerError && w.request.Header.Get("Authorization") != "" {
		status = http.StatusUnauthorized
	}
	w.ResponseWriter.WriteHeader(status)
}
