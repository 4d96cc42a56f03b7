// Package sandbox runs nodemolt on a disposable cluster. The control plane is real, and so are the
// controller and the agents, which run in this process under the roles that ship. The machines are
// simulated.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/deploy"
	"github.com/nodemolt/nodemolt/internal/agent"
	"github.com/nodemolt/nodemolt/internal/controller"
	"github.com/nodemolt/nodemolt/internal/sandbox/controlplane"
	"github.com/nodemolt/nodemolt/internal/sandbox/machine"
	"github.com/nodemolt/nodemolt/internal/sandbox/patchsim"
	"github.com/nodemolt/nodemolt/internal/sandbox/referee"
)

// Options adjust a sandbox. The zero value runs everything, on a cluster with no nodes.
type Options struct {
	ControlPlane controlplane.Options
	// Machines are Ready when Start returns.
	Machines []machine.Spec
	// RebootTime is for machines whose Spec has none. The default is 1 s.
	RebootTime time.Duration
	// NoInstall leaves out the CRDs and the roles, and so the controller and the agents too.
	NoInstall bool
	// NoController leaves the controller off until StartController.
	NoController bool
	// AdjustController may change the controller's options each time that it starts.
	AdjustController func(*controller.Options)
	// WrapController sees each of the controller's requests, and may delay, fail or count it.
	WrapController func(http.RoundTripper) http.RoundTripper
	// NoAgents leaves each machine without an agent until StartAgent.
	NoAgents bool
	// AdjustAgent may change an agent's options each time that it starts.
	AdjustAgent func(*agent.Options)
	// NoReferee spares a large cluster the record of its every change.
	NoReferee bool
	Referee   referee.Options
}

// A Sandbox is a running cluster.
type Sandbox struct {
	ControlPlane *controlplane.ControlPlane
	// Client acts as an administrator, knows nodemolt's kinds, and has no cache.
	Client   client.WithWatch
	Machines *machine.Simulator
	// Packages contains the updates that the machines can install, and what they have.
	Packages patchsim.World
	// Referee has watched the cluster since before its first node. It is nil with NoReferee.
	Referee *referee.Referee

	opts    Options
	log     *slog.Logger
	logFile *os.File

	// life ends at Stop, and with it every program.
	life     context.Context
	end      context.CancelFunc
	programs sync.WaitGroup

	mu         sync.Mutex
	controller *program
	agents     map[string]*program
	agentsOn   map[string]bool
	failures   []error
}

// Start returns a sandbox that is ready for use. The context bounds the start only.
func Start(ctx context.Context, opts Options) (*Sandbox, error) {
	cp, err := controlplane.Start(ctx, opts.ControlPlane)
	if err != nil {
		return nil, err
	}
	s := &Sandbox{ControlPlane: cp, opts: opts, agents: map[string]*program{}, agentsOn: map[string]bool{}}
	s.life, s.end = context.WithCancel(context.WithoutCancel(ctx))
	if err := s.start(ctx); err != nil {
		s.Stop()
		return nil, fmt.Errorf("start the sandbox: %w", err)
	}
	return s, nil
}

func (s *Sandbox) start(ctx context.Context) (err error) {
	if s.logFile, err = os.Create(s.LogPath()); err != nil {
		return err
	}
	s.log = slog.New(slog.NewTextHandler(s.logFile, nil))
	// Kubernetes' libraries log to stderr unless their context says otherwise.
	ctx, s.life = logr.NewContext(ctx, s.logger()), logr.NewContext(s.life, s.logger())

	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return err
	}
	if s.Client, err = client.NewWithWatch(s.ControlPlane.Config(), client.Options{Scheme: scheme}); err != nil {
		return err
	}
	if !s.opts.NoInstall {
		if err := s.install(ctx); err != nil {
			return err
		}
	}
	s.Machines, err = machine.Start(ctx, s.ControlPlane.SimulatorConfig(), machine.Options{Dir: s.ControlPlane.Dir(), RebootTime: s.opts.RebootTime})
	if err != nil {
		return err
	}
	s.Machines.Observe(s.followPower)
	if !s.opts.NoReferee {
		if s.Referee, err = referee.Start(ctx, s.ControlPlane.SimulatorConfig(), s.opts.Referee); err != nil {
			return err
		}
		s.Machines.Observe(s.tellReferee)
	}
	if _, err := s.AddMachines(ctx, s.opts.Machines...); err != nil || s.opts.NoInstall || s.opts.NoController {
		return err
	}
	s.StartController()
	return s.awaitLeader(ctx)
}

// tellReferee drops errors, since the referee puts them in its report.
func (s *Sandbox) tellReferee(event machine.Event) {
	switch event.Kind {
	case machine.Rebooting:
		_ = s.Referee.BeforeReboot(s.life, event.Machine.Name())
	case machine.Reimaging, machine.Removing:
		_ = s.Referee.BeforeRemoval(s.life, event.Machine.Name())
	}
}

func (s *Sandbox) logger() logr.Logger { return logr.FromSlogHandler(s.log.Handler()) }

func (s *Sandbox) install(ctx context.Context) error {
	crds, crdErr := deploy.CRDs()
	roles, roleErr := deploy.RBAC()
	if err := errors.Join(crdErr, roleErr); err != nil {
		return err
	}
	return deploy.Apply(ctx, s.Client, append(crds, roles...))
}

// AddMachines adds machines, and returns them in the same order once pods can be scheduled on them.
func (s *Sandbox) AddMachines(ctx context.Context, specs ...machine.Spec) ([]*machine.Machine, error) {
	machines := make([]*machine.Machine, len(specs))
	var group errgroup.Group
	group.SetLimit(8)
	for i, spec := range specs {
		group.Go(func() (err error) {
			machines[i], err = s.Machines.Add(ctx, spec)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for _, m := range machines {
		if err := m.WaitReady(ctx); err != nil {
			return nil, err
		}
	}
	return machines, nil
}

// LogPath is the file to which the controller and the agents log. Stop removes it.
func (s *Sandbox) LogPath() string { return filepath.Join(s.ControlPlane.Dir(), "nodemolt.log") }

// Err reports every program that has ended without being told to.
func (s *Sandbox) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.ControlPlane.Err(), errors.Join(s.failures...))
}

// Stop ends every process and removes every file. It may be called more than once.
func (s *Sandbox) Stop() {
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	if s.Machines != nil {
		s.Machines.Stop()
	}
	if s.Referee != nil {
		s.Referee.Stop()
	}
	s.programs.Wait()
	_ = s.logFile.Close()
	s.ControlPlane.Stop()
}
