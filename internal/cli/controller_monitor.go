package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/nodemolt/nodemolt/internal/monitoring/metrics"
	"github.com/nodemolt/nodemolt/internal/monitoring/notify"
)

const maxClusterNameBytes = 100

// monitorFlags ask the controller for metrics and notifications.
type monitorFlags struct {
	metrics     metrics.Options
	notify      []string
	clusterName string
}

func addMonitorFlags(cmd *cobra.Command, f *monitorFlags) {
	flags := cmd.Flags()
	flags.Var(parsedValue(&f.metrics.Address, "", parseListenAddress), "metrics-address",
		"Serve /metrics over HTTPS at this `ADDRESS`, such as :8443, to tokens that may get it")
	flags.StringVar(&f.metrics.CertDir, "metrics-cert-dir", "", "The `FOLDER` with tls.crt and tls.key for the metrics (default a self-signed certificate)")
	// It is parsed later: the error of a flag quotes its value, which may be a URL given by mistake.
	flags.StringArrayVar(&f.notify, "notify", nil, "Tell a webhook of rollouts, with `FORMAT=FILE`: slack, teams or json, and a file that holds its URL. Repeat it for more")
	flags.StringVar(&f.clusterName, "cluster-name", "", "The `NAME` of this cluster in notifications")
}

// endpoints checks the flags, and returns the webhooks.
func (f *monitorFlags) endpoints() ([]notify.Endpoint, error) {
	if f.metrics.CertDir != "" && f.metrics.Address == "" {
		return nil, errors.New("--metrics-cert-dir has no effect without --metrics-address")
	}
	if len(f.clusterName) > maxClusterNameBytes {
		return nil, fmt.Errorf("--cluster-name is longer than %d bytes", maxClusterNameBytes)
	}
	var endpoints []notify.Endpoint
	for _, text := range f.notify {
		endpoint, err := notify.ParseEndpoint(text)
		if err != nil {
			return nil, fmt.Errorf("--notify: %w", err)
		}
		endpoints = append(endpoints, endpoint)
	}
	return endpoints, nil
}

// addMonitors must run before the first call to Azure, which fixes the provider's options.
func (o *controllerOptions) addMonitors(endpoints []notify.Endpoint) {
	if serving := o.monitor.metrics; serving.Address != "" {
		m := metrics.New()
		o.azure.Observer, serving.PoolLabel, serving.Connect = m, o.PoolLabel, o.Connect
		o.Extensions = append(o.Extensions, func(mgr manager.Manager) error { return m.AddTo(mgr, serving) })
		for i := range endpoints {
			endpoints[i].Count = m.Notifications(string(endpoints[i].Format))
		}
	}
	if len(endpoints) > 0 {
		notifier := notify.New(notify.Options{Endpoints: endpoints, Cluster: o.monitor.clusterName, Logger: o.Logger})
		o.OnStatus = notifier.Changed
		o.Extensions = append(o.Extensions, func(mgr manager.Manager) error { return mgr.Add(notifier) })
	}
}
