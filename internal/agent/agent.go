// Package agent runs on a node. It reports the node's state in the node's NodeState, and patches or
// reboots the node when that object asks.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/version"
)

const (
	defaultResendGrace  = 45 * time.Second
	defaultPollInterval = time.Second
	// idlePolls is how many poll intervals pass between looks at the host when no reboot is outstanding.
	idlePolls = 5
	// rebootTimeout frees the agent from a Rebooter that hangs.
	rebootTimeout = 5 * time.Minute
)

// Rebooter orders the host to reboot.
type Rebooter interface {
	// Reboot returns nil if the host took the order, ErrNoAnswer or the context's error if that is not
	// known, ErrInhibited while a lock blocks it, and any other error if it refused. Run does not return before it does.
	Reboot(context.Context) error
}

// ErrNoAnswer means that an order to reboot was cut off, perhaps by the very shutdown that it began.
var ErrNoAnswer = errors.New("the host gave no answer")

// ErrInhibited means that a program on the host has asked for it not to be shut down yet.
var ErrInhibited = errors.New("an inhibitor lock blocks the reboot")

// Options configure an agent. NodeName, HostRoot and Rebooter are required.
type Options struct {
	NodeName string
	// HostRoot is where the host's files are. Nothing outside it is read.
	HostRoot string
	Rebooter Rebooter
	// Patcher may be nil, and then requests for package work fail.
	Patcher Patcher
	// Logger may be nil.
	Logger *slog.Logger
	// ResendGrace is how long an order of unknown fate has to take effect before it is sent again. The default is 45 s.
	ResendGrace time.Duration
	// PollInterval is how often the host is read while a reboot is outstanding. The default is 1 s.
	PollInterval time.Duration
	// ReportInterval is how often a report is renewed when nothing changes. The default is a minute.
	ReportInterval time.Duration
	// SurveyInterval is about how often the packages are looked at, and the updater's override renewed. The default is an hour.
	SurveyInterval time.Duration
}

// node lowers the case of the name, as the kubelet does with a host name.
func (o Options) node() string { return strings.ToLower(strings.TrimSpace(o.NodeName)) }

// Validate fails if the options cannot work, or the host root has no boot ID.
func (o Options) Validate() error {
	switch {
	case o.node() == "":
		return errors.New("no node name: pass --node-name or set NODE_NAME")
	case len(validation.IsDNS1123Subdomain(o.node())) > 0:
		return fmt.Errorf("%q cannot be the name of a node: give --node-name as kubectl get nodes shows it", o.NodeName)
	case o.HostRoot == "":
		return errors.New("no host root: pass --host-root, the folder where the host's files are mounted")
	case o.Rebooter == nil:
		return errors.New("no Rebooter in the agent's options")
	}
	if _, err := (host{root: o.HostRoot}).bootID(); err != nil {
		return fmt.Errorf("%w: mount the host's /proc under %s, or pass the right --host-root", err, o.HostRoot)
	}
	return nil
}

// Run serves one node until the context ends, and then returns nil. It fails only on options or a host
// root that cannot work: trouble with the API server is logged and outlasted.
func Run(ctx context.Context, config *rest.Config, opts Options) error {
	a, err := newAgent(config, opts)
	if err != nil {
		return err
	}
	a.log.Info("agent started", "version", version.String(), "hostRoot", opts.HostRoot)
	defer a.background.Wait()
	updates := make(chan *v1alpha1.NodeState)
	a.background.Go(func() { a.client.follow(ctx, updates, a.log) })

	trouble := troubleLog{log: a.log, message: "cannot report"}
	for {
		err := a.step(ctx)
		select {
		case <-ctx.Done():
			return nil
		default:
		}
		trouble.note(err)
		pause := a.opts.PollInterval
		if err != nil {
			pause = max(pause, trouble.backoff())
		} else if a.state == nil || !outstanding(a.state.Status.Reboot) {
			pause *= idlePolls
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		case state := <-updates:
			a.observe(state)
		case answer := <-a.answers:
			a.hear(answer)
		case ended := <-a.jobs:
			a.hearJob(ended)
		}
	}
}

type agent struct {
	opts   Options
	log    *slog.Logger
	host   host
	client *stateClient

	// state is nil while the NodeState does not exist. It may be stale: every write is conditional on it.
	state    *v1alpha1.NodeState
	reported time.Time
	latest   attempt
	answers  chan attempt
	work     workMemory
	jobs     chan *job

	sentinelTrouble troubleLog
	background      sync.WaitGroup
}

func newAgent(config *rest.Config, opts Options) (*agent, error) {
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	opts.ResendGrace = cmp.Or(opts.ResendGrace, defaultResendGrace)
	opts.PollInterval = cmp.Or(opts.PollInterval, defaultPollInterval)
	opts.ReportInterval = cmp.Or(opts.ReportInterval, v1alpha1.ReportInterval)
	opts.SurveyInterval = cmp.Or(opts.SurveyInterval, time.Hour)
	client, err := newStateClient(config, opts.node())
	if err != nil {
		return nil, fmt.Errorf("set up the API client: %w", err)
	}
	log := cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)).With("node", opts.node())
	return &agent{
		opts: opts, log: log, host: host{root: opts.HostRoot}, client: client, answers: make(chan attempt), jobs: make(chan *job),
		sentinelTrouble: troubleLog{log: log, message: "cannot tell whether a reboot is required"},
	}, nil
}

// observe takes a state from the watch, unless one of our own writes has overtaken it.
func (a *agent) observe(state *v1alpha1.NodeState) {
	if state != nil && a.state != nil && state.UID == a.state.UID {
		if order, err := resourceversion.CompareResourceVersion(state.ResourceVersion, a.state.ResourceVersion); err == nil && order < 0 {
			return
		}
	}
	a.state = state
}

// step brings the status up to date, reading the NodeState again whenever someone else wrote first.
func (a *agent) step(ctx context.Context) error {
	for a.state != nil {
		err := a.report(ctx)
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return err
		}
		fresh, readErr := a.client.get(ctx)
		if readErr != nil {
			return readErr
		}
		if fresh != nil && fresh.ResourceVersion == a.state.ResourceVersion {
			return err
		}
		a.state = fresh
	}
	return nil
}

// report stores the status if it is due, and only then acts on it.
func (a *agent) report(ctx context.Context) error {
	bootID, err := a.host.bootID()
	if err != nil {
		return err
	}
	now, stored := time.Now(), a.state.Status
	request := a.state.Spec.Reboot
	if a.work.patching() || a.work.inherited(stored.Patch) && !outstanding(stored.Reboot) {
		// A reboot must not cut an install short.
		request = nil
	}
	if a.state.Unreadable.In("spec") {
		// What could not be read may be the request's expiry.
		request = nil
	}
	next := decide(situation{
		request: request, stored: stored.Reboot, reportedBootID: stored.BootID, bootID: bootID,
		latest: a.latest, now: now, resendGrace: a.opts.ResendGrace, retryDelay: idlePolls * a.opts.PollInterval,
	})

	status := stored
	status.ProbeTime = a.state.Spec.ProbeTime
	status.AgentVersion = clip(version.String(), maxNameBytes)
	status.BootID, status.Kernel, status.Reboot = bootID, a.host.kernel(), next.status
	packageWork := a.situation(&status, now)
	packageWork.reportPackages(stored.BootID)
	work := packageWork.decide()
	required, err := a.host.rebootRequired()
	if a.sentinelTrouble.note(err); err == nil {
		status.RebootRequired = required || status.Packages != nil && status.Packages.RebootCause != ""
	}
	if now.Sub(a.reported) >= a.opts.ReportInterval || !equality.Semantic.DeepEqual(status, stored) {
		// These three cause no write of their own: the controller changes the spec at every step of a
		// drain, and the kernel's boot time moves with the clock.
		status.ObservedGeneration, status.ReportTime, status.BootTime = a.state.Generation, new(metav1.NewTime(now)), a.host.bootTime()
		written, err := a.client.writeStatus(ctx, a.state, status)
		if err != nil {
			return err
		}
		a.state, a.reported = written, now
		if r := next.status; r != nil && !equality.Semantic.DeepEqual(r, stored.Reboot) {
			a.log.Info("reboot request", "id", r.ID, "state", r.State, "attempts", r.Attempts, "message", r.Message)
		}
	}
	a.latest = next.latest
	if work != nil {
		a.begin(ctx, work)
	}
	if next.send {
		a.background.Go(func() { a.send(ctx, next.latest) })
	}
	return nil
}

// send runs beside the main loop, so that a slow host does not silence the agent.
func (a *agent) send(ctx context.Context, order attempt) {
	if ctx.Err() != nil {
		return
	}
	bounded, cancel := context.WithTimeout(ctx, rebootTimeout)
	defer cancel()
	err := a.opts.Rebooter.Reboot(bounded)
	order.fate, order.since = fateOf(err), time.Now()
	if err != nil {
		order.message = err.Error()
	}
	select {
	case a.answers <- order:
	case <-ctx.Done():
	}
}

func fateOf(answer error) fate {
	switch {
	case answer == nil:
		return taken
	case errors.Is(answer, ErrInhibited):
		return inhibited
	case errors.Is(answer, ErrNoAnswer), errors.Is(answer, context.Canceled), errors.Is(answer, context.DeadlineExceeded):
		return unknown
	default:
		return refused
	}
}

// hear takes the host's answer, unless a later request has replaced the one that it answers.
func (a *agent) hear(answer attempt) {
	if answer.request == a.latest.request && answer.number == a.latest.number {
		a.latest = answer
	}
}
