// Package controller carries out NodeRollouts. It watches the cluster into one snapshot, asks the
// pure packages what to do, and writes. All its state is in the Kubernetes API, so it may be killed
// at any moment.
package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/controller/image"
	"github.com/nodemolt/nodemolt/internal/controller/scalesets"
	"github.com/nodemolt/nodemolt/internal/provider"
)

const (
	fieldManager         = "nodemolt"
	defaultLeaseDuration = 15 * time.Second
	defaultRecheck       = 30 * time.Second
	// callTimeout bounds each call, so that a silent server cannot stop the loop.
	callTimeout = 30 * time.Second
)

// Options adjust the controller. The zero value works.
type Options struct {
	Logger logr.Logger
	// PoolLabel is the node label that names pools. By default those of the known platforms are tried.
	PoolLabel string
	// NodeName is the node that the controller runs on, if any. Rollouts take it last.
	NodeName string
	// Connect reaches the cloud. Without it, rollouts that need one fail.
	Connect provider.Connector
	// Images adjusts the catalog of NodeImages.
	Images image.Options
	// HealthAddress, if set, serves /healthz and /readyz.
	HealthAddress string
	// Extensions add to the manager before it starts.
	Extensions []func(manager.Manager) error
	// OnStatus, if set, is told of each write to a rollout's status. It runs in the rollout loop, so it must not wait.
	OnStatus func(before, after *v1alpha1.NodeRollout)
	// LeaseDuration is how long a dead leader holds others up. The default is 15 s.
	LeaseDuration time.Duration
	// Recheck is the pause before a blocker outside the cluster is looked at again, and the scale of
	// the backoff after a cloud's failure. The default is 30 s.
	Recheck time.Duration
}

// Run takes the leader's Lease and works until ctx ends or the Lease is lost.
func Run(ctx context.Context, config *rest.Config, opts Options) error {
	config = rest.CopyConfig(config)
	// The API server's own fairness paces us, and the number of calls at once is bounded.
	config.QPS, config.RateLimiter = -1, nil
	if opts.Logger.GetSink() == nil {
		opts.Logger = logr.Discard()
	}
	opts.Recheck = cmp.Or(opts.Recheck, defaultRecheck)
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientscheme.AddToScheme, v1alpha1.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		return err
	}
	lease := cmp.Or(opts.LeaseDuration, defaultLeaseDuration)
	// A successor waits for the whole Lease, which leaves a fifth of it for a write on its way.
	term := &fence{lasts: lease * 4 / 5}
	electionConfig := rest.CopyConfig(config)
	electionConfig.Wrap(term.watchRenewals)
	config.Wrap(term.guardWrites)
	opts.Connect = term.guardCloud(opts.Connect)
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	if err := checkAccess(ctx, kube); err != nil {
		return err
	}

	mgr, err := manager.New(config, manager.Options{
		Scheme: scheme, Logger: opts.Logger, Metrics: metricsserver.Options{BindAddress: "0"}, HealthProbeBindAddress: opts.HealthAddress,
		LeaderElection: true, LeaderElectionConfig: electionConfig, LeaderElectionNamespace: v1alpha1.SystemNamespace, LeaderElectionID: v1alpha1.LeaderLease,
		LeaderElectionReleaseOnCancel: true, LeaseDuration: &lease, RenewDeadline: new(lease * 2 / 3), RetryPeriod: new(lease * 2 / 15),
	})
	if err != nil {
		return fmt.Errorf("set up the controller: %w", err)
	}
	writer, err := client.New(config, client.Options{Scheme: scheme, HTTPClient: mgr.GetHTTPClient(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return err
	}
	e := newEngine(opts, config, kube, client.WithFieldOwner(writer, fieldManager), mgr.GetEventRecorder(fieldManager))
	keeper := &image.Keeper{Options: opts.Images, Log: opts.Logger, Kube: kube, Client: e.client, Connect: opts.Connect, PoolLabel: opts.PoolLabel}
	if err := mgr.Add(keeper); err != nil {
		return err
	}
	if err := mgr.Add(&scalesets.Keeper{Log: opts.Logger, Client: e.client, Connect: opts.Connect, PoolLabel: opts.PoolLabel, Interval: opts.Recheck}); err != nil {
		return err
	}
	alive := func(*http.Request) error { return nil }
	err = errors.Join(mgr.AddHealthzCheck("process", alive), mgr.AddReadyzCheck("process", alive), mgr.AddReadyzCheck("watches", e.watches.ready), mgr.Add(manager.RunnableFunc(e.run)))
	if err != nil {
		return err
	}
	if err := mgr.Add(manager.RunnableFunc((&policies{engine: e}).run)); err != nil {
		return err
	}
	if err := mgr.Add(manager.RunnableFunc((&inventories{engine: e}).run)); err != nil {
		return err
	}
	for _, extend := range opts.Extensions {
		if err := extend(mgr); err != nil {
			return err
		}
	}
	return mgr.Start(ctx)
}
