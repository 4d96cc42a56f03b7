package metrics

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/time/rate"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/nodemolt/nodemolt/internal/cluster/stored"
	"github.com/nodemolt/nodemolt/internal/provider"
)

const (
	path           = "/metrics"
	requestTimeout = 30 * time.Second
	// Each request costs the API server two reviews, and anyone can make one.
	requestsPerSecond = 20
)

// Options say how the metrics are served.
type Options struct {
	Address string
	// CertDir holds tls.crt and tls.key. Without it the certificate is self-signed.
	CertDir   string
	PoolLabel string
	// Connect, if set, is asked when the cluster's credential expires.
	Connect provider.Connector
}

// AddTo has every controller serve /metrics over HTTPS, and the leader follow the cluster.
func (m *Metrics) AddTo(mgr manager.Manager, opts Options) error {
	certificate, err := certificates(opts.CertDir)
	if err != nil {
		return err
	}
	c, err := client.NewWithWatch(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme(), HTTPClient: mgr.GetHTTPClient(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return err
	}
	listener, err := tls.Listen("tcp", opts.Address, &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: certificate})
	if err != nil {
		return fmt.Errorf("cannot serve metrics: %w: choose another --metrics-address", err)
	}
	log, routes := mgr.GetLogger().WithName("metrics"), http.NewServeMux()
	routes.Handle("GET "+path, guard(c, log, promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})))
	server := &http.Server{
		Handler: routes, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: 3 * requestTimeout, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(logr.ToSlogHandler(log), slog.LevelDebug),
	}
	return errors.Join(
		mgr.Add(&manager.Server{Name: "metrics", Server: server, Listener: listener, ShutdownTimeout: new(time.Second)}),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			m.lead(ctx, &stored.Follower{Client: c, PoolLabel: opts.PoolLabel}, opts.Connect)
			return nil
		})),
	)
}

// certificates reads a folder at each handshake, so that a renewed certificate is used at once.
func certificates(dir string) (func(*tls.ClientHelloInfo) (*tls.Certificate, error), error) {
	if dir == "" {
		public, private, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
		if err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair(public, private)
		return func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &pair, nil }, err
	}
	load := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
		return &pair, err
	}
	if _, err := load(nil); err != nil {
		return nil, fmt.Errorf("--metrics-cert-dir must hold tls.crt and tls.key, as a TLS Secret does: %w", err)
	}
	return load, nil
}

// guard lets through those whom the API server knows and allows to get /metrics. controller-runtime's
// filter does the same, but would link k8s.io/apiserver, CEL and gRPC into the kubectl plugin.
func guard(c client.Writer, log logr.Logger, next http.Handler) http.Handler {
	limiter := rate.NewLimiter(requestsPerSecond, 5*requestsPerSecond)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		status, err := http.StatusUnauthorized, error(nil)
		switch token = strings.TrimSpace(token); {
		case !strings.EqualFold(scheme, "Bearer") || token == "":
		case !limiter.Allow():
			status = http.StatusTooManyRequests
		default:
			status, err = review(r.Context(), c, token)
		}
		if err != nil {
			log.Error(err, "Cannot check who asks for metrics: the controller needs create on tokenreviews and subjectaccessreviews")
		}
		if status == http.StatusOK {
			next.ServeHTTP(w, r)
		} else {
			http.Error(w, http.StatusText(status)+": send a bearer token that may get the non-resource URL "+path, status)
		}
	})
}

func review(ctx context.Context, c client.Writer, token string) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	who := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	if err := c.Create(ctx, who); err != nil {
		return http.StatusServiceUnavailable, err
	}
	if !who.Status.Authenticated {
		return http.StatusUnauthorized, nil
	}
	user := who.Status.User
	may := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		NonResourceAttributes: &authorizationv1.NonResourceAttributes{Path: path, Verb: "get"},
	}}
	for key, values := range user.Extra {
		may.Spec.Extra[key] = authorizationv1.ExtraValue(values)
	}
	if err := c.Create(ctx, may); err != nil {
		return http.StatusServiceUnavailable, err
	}
	if !may.Status.Allowed {
		return http.StatusForbidden, nil
	}
	return http.StatusOK, nil
}
