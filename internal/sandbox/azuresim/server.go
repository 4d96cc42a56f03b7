// Package azuresim simulates the parts of Azure that AKS node pools depend on: a stateful HTTPS
// server on loopback that the real SDK can call. It follows Azure's documentation and speaks
// plain JSON, so it shares no types with any client.
//
//	server, _ := azure.Start(azure.Options{})
//	defer server.Close()
//	cluster, _ := server.AddCluster(azure.ClusterSpec{})
//	pool, _ := cluster.AddPool(ctx, azure.PoolSpec{Name: "workers", Count: 3})
//
// Clients connect with Server.ClientOptions and Server.Credential. Methods of Server, Cluster and
// Pool change or read the state from outside; they are neither throttled nor subject to faults.
package azuresim

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// The one subscription and tenant that the server knows, and the one AKS API version it serves.
const (
	SubscriptionID = "11111111-1111-4111-8111-111111111111"
	TenantID       = "22222222-2222-4222-8222-222222222222"
	APIVersion     = "2026-04-01"

	subscriptionPath = "/subscriptions/" + SubscriptionID
)

// Options configure a Server. The zero value is usable.
type Options struct {
	// Unconfirmed chooses among the behaviors that Azure does not document.
	Unconfirmed Unconfirmed
	// Now is the clock for throttling, image age, rollback and maintenance windows. Default: time.Now.
	Now func() time.Time
	// Minute is how long one minute of a drain timeout or soak really takes. Default: 2 s.
	Minute time.Duration
	// PollAfter is the Retry-After of unfinished operations, rounded up to seconds.
	// Default: 1 s. A negative value leaves the header out.
	PollAfter time.Duration
	// PageSize is the most items on one page of a list. Default: 50.
	PageSize int
	// TokenLifetime is measured on the real clock, which clients also use. Default: 1 h.
	TokenLifetime time.Duration
	// Unthrottled turns rate limits off, for unrelated tests that share a server.
	Unthrottled bool
}

// Server is one Azure subscription with its identity platform and Microsoft Graph.
type Server struct {
	options     Options
	address     string
	graph       string
	certificate []byte
	client      *http.Client
	http        *http.Server
	routes      []route
	ctx         context.Context
	stop        context.CancelFunc
	running     sync.WaitGroup

	// mu guards everything below, and all clusters, pools and operations.
	mu              sync.Mutex
	skew            time.Duration
	serial          int
	clusters        []*Cluster
	own             selfManaged
	snapshots       map[string]*snapshot
	sizes           []Size
	quotas          map[string]int
	capacity        map[string]int
	published       map[string]time.Time
	retired         map[string]bool
	locks           []lock
	identities      map[string]*Identity
	tokens          map[string]token
	applications    map[string][]time.Time
	buckets         map[string]*rate.Limiter
	faults          []*Fault
	requests        []Request
	operations      []*operation
	operationsByID  map[string]*operation
	defaultIdentity Identity
}

// Start serves an empty subscription on loopback until Close.
func Start(options Options) (*Server, error) {
	if options.Now == nil {
		options.Now = time.Now
	}
	options.Minute = cmp.Or(options.Minute, 2*time.Second)
	options.PollAfter = cmp.Or(options.PollAfter, time.Second)
	options.PageSize = cmp.Or(max(options.PageSize, 0), 50)
	options.TokenLifetime = cmp.Or(options.TokenLifetime, time.Hour)

	certificate, encoded, err := newCertificate()
	if err != nil {
		return nil, fmt.Errorf("create the simulated Azure's certificate: %w", err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	management, err := tls.Listen("tcp", "127.0.0.1:0", config)
	if err != nil {
		return nil, fmt.Errorf("listen for the simulated Azure: %w", err)
	}
	graph, err := tls.Listen("tcp", "127.0.0.1:0", config)
	if err != nil {
		_ = management.Close()
		return nil, fmt.Errorf("listen for the simulated Microsoft Graph: %w", err)
	}

	s := &Server{
		options:        options,
		address:        management.Addr().String(),
		graph:          graph.Addr().String(),
		certificate:    encoded,
		routes:         withOwnScaleSets(routes()),
		snapshots:      map[string]*snapshot{},
		sizes:          standardSizes(),
		quotas:         map[string]int{},
		capacity:       map[string]int{},
		published:      map[string]time.Time{},
		retired:        map[string]bool{},
		identities:     map[string]*Identity{},
		tokens:         map[string]token{},
		applications:   map[string][]time.Time{},
		buckets:        map[string]*rate.Limiter{},
		operationsByID: map[string]*operation{},
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.client = newClient(certificate.Leaf, s.address, s.graph)
	s.defaultIdentity = s.AddIdentity(Grant{Actions: []string{"*"}})
	s.http = &http.Server{
		Handler:           http.HandlerFunc(s.serve),
		ReadHeaderTimeout: time.Minute,
		// Tests kill clients mid-handshake on purpose.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	for _, listener := range []net.Listener{management, graph} {
		s.running.Go(func() { _ = s.http.Serve(listener) })
	}
	return s, nil
}

// Close stops the server and its operations. It leaves the machines as they are.
func (s *Server) Close() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	_ = s.http.Close()
	s.client.CloseIdleConnections()
	s.running.Wait()
}

// Unconfirmed returns the switches that the server was started with.
func (s *Server) Unconfirmed() Unconfirmed { return s.options.Unconfirmed }

// Advance moves the server's clock forward: rate limits refill, and images and rollbacks age.
func (s *Server) Advance(d time.Duration) {
	defer s.lock()()
	s.skew += d
}

// Now reads the server's clock.
func (s *Server) Now() time.Time {
	defer s.lock()()
	return s.now()
}

func (s *Server) now() time.Time { return s.options.Now().Add(s.skew).UTC() }

// lock takes the mutex and returns its release, for `defer s.lock()()`.
func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

// locked runs f under the mutex.
func (s *Server) locked(f func()) {
	defer s.lock()()
	f()
}

// newID returns an ID in the form of a UUID, unique on this server.
func (s *Server) newID() string {
	s.serial++
	return fmt.Sprintf("a2e00000-0000-4000-8000-%012d", s.serial)
}
