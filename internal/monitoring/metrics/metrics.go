// Package metrics tells Prometheus how the cluster stands. Its gauges are worked out at each scrape from
// what the API server stores, so a new leader is right at once and the rollout loop knows nothing of them.
package metrics

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/version"
	"github.com/nodemolt/nodemolt/internal/view"
)

// inspectEvery spaces the looks at the cluster's credential, which cost several calls to Azure.
const inspectEvery = time.Hour

// Metrics is one controller's registry.
type Metrics struct {
	registry                           *prometheus.Registry
	requests, throttled, notifications *prometheus.CounterVec
	options                            Options
	// source is set while this controller leads.
	source atomic.Pointer[source]
}

// source is where the gauges come from.
type source struct {
	cluster func() *cluster.Snapshot
	cloud   func(s *cluster.Snapshot, notBefore time.Time) *provider.Facts
}

// New serves nothing yet.
func New(options Options) (*Metrics, error) {
	if err := options.checkCertificate(); err != nil {
		return nil, err
	}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: "nodemolt", Name: name, Help: help}, labels)
	}
	m := &Metrics{
		options:       options,
		registry:      prometheus.NewRegistry(),
		requests:      counter("azure_requests_total", "Requests to Azure, by the status of the answer, or none.", "method", "code"),
		throttled:     counter("azure_throttled_total", "Requests that Azure refused for its rate limits, or that nodemolt put off to stay within them.", "by"),
		notifications: counter("notifications_total", "Notifications that were delivered, or given up.", "format", "result"),
	}
	// A counter that begins at 0 shows its first step as an increase.
	m.throttled.WithLabelValues("azure")
	m.throttled.WithLabelValues("nodemolt")
	m.registry.MustRegister(m.requests, m.throttled, m.notifications, state{m},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m, nil
}

// Answered counts a request to Azure. The status is 0 if no answer came.
func (m *Metrics) Answered(method string, status int) {
	code := "none"
	if status != 0 {
		code = strconv.Itoa(status)
	}
	m.requests.WithLabelValues(cmp.Or(method, http.MethodGet), code).Inc()
	if status == http.StatusTooManyRequests {
		m.throttled.WithLabelValues("azure").Inc()
	}
}

// PutOff counts a request that was not sent, so as to stay within Azure's limits.
func (m *Metrics) PutOff() { m.throttled.WithLabelValues("nodemolt").Inc() }

// Notifications returns the function that counts one format's notifications.
func (m *Metrics) Notifications(format string) func(delivered bool) {
	good, bad := m.notifications.WithLabelValues(format, "delivered"), m.notifications.WithLabelValues(format, "failed")
	return func(delivered bool) {
		if delivered {
			good.Inc()
		} else {
			bad.Inc()
		}
	}
}

// WhileLeading returns what adds the cluster's state to the metrics, for as long as it runs.
func (m *Metrics) WhileLeading(nodes func() *cluster.Snapshot, cloud func(*cluster.Snapshot, time.Time) *provider.Facts) manager.RunnableFunc {
	return func(ctx context.Context) error {
		m.source.Store(&source{nodes, cloud})
		defer m.source.Store(nil)
		<-ctx.Done()
		return nil
	}
}

// state is an unchecked collector: its series depend on the cluster.
type state struct{ *Metrics }

func (state) Describe(chan<- *prometheus.Desc) {}

func (s state) Collect(out chan<- prometheus.Metric) {
	g, from, now := gauges{out: out}, s.source.Load(), time.Now()
	g.with("version", version.String()).set("build_info", "Always 1.", 1)
	g.flag("leader", "1 on the controller that holds the Lease. Only it reports the cluster's state.", from != nil)
	if from == nil {
		return
	}
	nodes := from.cluster()
	writeState(g, view.StoredIn(nodes), now)
	if len(nodes.Nodes) == 0 {
		return
	}
	if facts := from.cloud(nodes, now.Add(-inspectEvery)); facts != nil && len(facts.SecretExpiries) > 0 {
		const help = "When the first and the last secret of the cluster's service principal expire."
		g.with("secret", "first").moment("credential_expiry", help, &metav1.Time{Time: slices.MinFunc(facts.SecretExpiries, time.Time.Compare)})
		g.with("secret", "last").moment("credential_expiry", help, &metav1.Time{Time: slices.MaxFunc(facts.SecretExpiries, time.Time.Compare)})
	}
}
