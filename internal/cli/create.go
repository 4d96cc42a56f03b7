package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/rollout/action"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
	"github.com/nodemolt/nodemolt/internal/view"
)

// maxNamedNodes is how many nodes a message spells out.
const maxNamedNodes = 30

// operation is what sets one command that creates a rollout apart from the others.
type operation struct {
	action v1alpha1.Action
	// addFlags adds the flags that only this action has. It may be nil.
	addFlags func(*cobra.Command, *specFlags)
	// complete fills in what only the cluster can tell, and beforeCreate is the last step before the
	// rollout exists. Either may be nil.
	complete     func(context.Context, *connection, *v1alpha1.NodeRolloutSpec) error
	beforeCreate func(context.Context, *connection, v1alpha1.NodeRolloutSpec) error
	// mayRunLocally adds --local.
	mayRunLocally bool
}

// creation is one run of such a command.
type creation struct {
	*app
	operation
	flags             specFlags
	rolloutName       string
	wait, dryRun, yes bool
	timeout           time.Duration
	format            string
	local             localFlags
	// shown contains the findings that the user has seen.
	shown []v1alpha1.Finding
}

// rolloutCommand makes a command, which so far has only its help, create a NodeRollout.
func (a *app) rolloutCommand(op operation, cmd *cobra.Command) *cobra.Command {
	r := &creation{app: a, operation: op}
	cmd.Args = noArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return r.run(cmd.Context()) }

	a.addTargetFlags(cmd, &r.flags)
	flags := cmd.Flags()
	flags.Var(parsedValue(&r.rolloutName, "", parseRolloutName), "name", "The `NAME` of the rollout (default made from the action, the pool and the date)")
	flags.BoolVar(&r.wait, "wait", false, "Show the rollout until it ends, and exit with 1 unless it succeeds")
	addTimeoutFlag(cmd, &r.timeout, "--wait")
	flags.BoolVar(&r.dryRun, "dry-run", false, "Print the NodeRollout as YAML and create nothing")
	flags.BoolVarP(&r.yes, "yes", "y", false, "Do not ask for confirmation on a terminal")
	flags.BoolVar(&r.flags.given.Suspend, "paused", false, "Create the rollout paused, to be started with resume")
	addOutputFlag(cmd, &r.format)
	addScheduleFlags(cmd, &r.flags)
	addStrategyFlags(cmd, &r.flags)
	addDrainFlags(cmd, &r.flags)
	addPreflightFlags(cmd, &r.flags)
	addIgnorePolicyFlag(cmd, &r.flags)
	if op.addFlags != nil {
		op.addFlags(cmd, &r.flags)
	}
	if op.mayRunLocally {
		r.local.register(cmd)
	}
	return cmd
}

func parseRolloutName(text string) (string, error) {
	if len(validation.IsDNS1123Subdomain(text)) > 0 {
		return "", errors.New("use lower-case letters, digits, - and ., such as workers-new-dns")
	}
	return text, nil
}

func (r *creation) run(ctx context.Context) error {
	spec, err := r.flags.spec(r.action)
	err = cmp.Or(err, r.local.validate())
	switch {
	case err != nil:
		return err
	case !r.flags.hasTarget():
		return fmt.Errorf("say which nodes to %s: give --pool, --selector, --node or --all", strings.ToLower(string(r.action)))
	case r.timeout > 0 && !r.wait && !r.local.on:
		return errors.New("--timeout limits --wait, which was not given: add --wait, or limit each drain with --drain-timeout")
	}

	// A misspelled check would otherwise be a setting that does nothing.
	if err := (&preflightRequest{spec: spec}).validate(); err != nil {
		return err
	}

	c, err := r.connect(ctx)
	if r.dryRun && errors.Is(err, errNoCluster) && r.complete == nil {
		r.warnf("no cluster is configured, so the nodes were not looked up")
		r.announceWindow(spec, time.Now())
		return r.printManifest(r.rollout(spec))
	} else if err != nil {
		return err
	}
	nodes, err := r.resolve(ctx, c, &spec.Target)
	if err == nil && r.complete != nil {
		err = r.complete(ctx, c, &spec)
	}
	if err != nil {
		return err
	}
	rollout := r.rollout(spec)
	if r.local.on {
		return r.runLocal(ctx, c, rollout, nodes)
	}
	if r.dryRun {
		r.announce(c, spec, nodes)
		found, err := r.survey(ctx, c, rollout)
		if err != nil {
			return err
		}
		if err := r.brief(found, rollout); err != nil {
			return err
		}
		return r.printManifest(rollout)
	}
	if err := r.rehearse(ctx, c, rollout); err != nil {
		return err
	}
	r.announce(c, spec, nodes)
	r.warnOfTwins(ctx, c, spec)
	if err := r.prepare(ctx, c, rollout, nodes); err != nil {
		if ctx.Err() != nil {
			return &interruption{advice: "No rollout was created."}
		}
		return err
	}
	if r.beforeCreate != nil {
		if err := r.beforeCreate(ctx, c, spec); err != nil {
			return err
		}
	}
	return r.create(ctx, c, rollout)
}

// resolve returns the target's nodes, and spells its pool as the cluster does.
func (r *creation) resolve(ctx context.Context, c *connection, target *v1alpha1.Target) ([]string, error) {
	snapshot, err := c.nodes(ctx, r.flags.poolLabel)
	if err != nil {
		return nil, err
	}
	nodes, err := snapshot.Select(*target)
	if err != nil {
		return nil, err
	}
	if leftOut := snapshot.LeftOut(*target); leftOut != "" {
		r.notef("Leaving out %s.", leftOut)
	}
	if workable := node.Workable(action.Action{Patches: r.action == v1alpha1.ActionPatch}, nodes); len(workable) == 0 {
		return nil, errors.New("the nodes run Windows, which nodemolt cannot patch: upgrade their image")
	} else if len(workable) < len(nodes) {
		r.warnf("leaving %s alone, which only a new image updates", phrase.Count(len(nodes)-len(workable), "Windows node"))
		nodes = workable
	}
	if target.Pool != "" {
		target.Pool = nodes[0].Pool
	}
	return cluster.Names(nodes), nil
}

func (r *creation) rollout(spec v1alpha1.NodeRolloutSpec) *v1alpha1.NodeRollout {
	rollout := &v1alpha1.NodeRollout{ObjectMeta: metav1.ObjectMeta{Name: r.rolloutName}, Spec: spec}
	if rollout.Name == "" {
		rollout.Name = defaultName(spec, time.Now(), rand.String(4))
	}
	// The controller may go by another label, and would then take other nodes than those named here.
	if label := r.flags.poolLabel; label != "" && spec.Pool != "" {
		rollout.Spec.Target = v1alpha1.Target{NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{label: spec.Pool}}}
	}
	return rollout
}

// defaultName stays short enough for a label's value. Pools may be spelled in ways that names may not.
func defaultName(spec v1alpha1.NodeRolloutSpec, now time.Time, suffix string) string {
	words := strings.FieldsFunc(strings.ToLower(string(spec.Action)+" "+spec.Pool), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9')
	})
	stem := strings.Join(words, "-")
	return fmt.Sprintf("%s-%s-%s", strings.TrimRight(stem[:min(len(stem), 40)], "-"), now.Format("20060102"), suffix)
}

func (r *creation) printManifest(rollout *v1alpha1.NodeRollout) error {
	if r.format == "" {
		return r.printRollout(formatYAML, rollout)
	}
	return r.printRollout(r.format, rollout)
}

func (r *creation) announce(c *connection, spec v1alpha1.NodeRolloutSpec, nodes []string) {
	r.notef("%s of %s in context %s, %s: %s", spec.Action, view.Target(spec.Target), r.style(r.Err).Bold(c.context),
		phrase.Count(len(nodes), "node"), phrase.List(nodes, maxNamedNodes))
	r.announceWindow(spec, time.Now())
	if spec.Via == v1alpha1.ViaScaleSet {
		r.warnf("restarting through the scale set is outside AKS's support policy")
	}
	if spec.Drain.Force {
		r.warnf("--force deletes the pods that are left at the drain timeout, which violates their PodDisruptionBudgets")
	}
}

// rehearse finds missing CRDs, a missing permission, a taken name or a refused spec, and stores nothing.
func (r *creation) rehearse(ctx context.Context, c *connection, rollout *v1alpha1.NodeRollout) error {
	if err := c.Create(ctx, rollout.DeepCopy(), client.DryRunAll, strictFields); err != nil {
		return r.explainCreate(c, rollout, err)
	}
	if r.wait {
		err := c.Get(ctx, client.ObjectKeyFromObject(rollout), &v1alpha1.NodeRollout{})
		return c.explain(client.IgnoreNotFound(err), "get", rolloutsResource)
	}
	return nil
}

// strictFields makes CRDs that are older than this program refuse a setting, and not drop it.
const strictFields = client.FieldValidation(metav1.FieldValidationStrict)

func (r *creation) explainCreate(c *connection, rollout *v1alpha1.NodeRollout, err error) error {
	switch {
	case apierrors.IsAlreadyExists(err):
		return fmt.Errorf("there is already a rollout %s, and a rollout runs once: give another --name, or see it with: %s",
			rollout.Name, r.commandLine("status", rollout.Name))
	case apierrors.IsBadRequest(err) && strings.Contains(err.Error(), "unknown field"):
		return fmt.Errorf("the cluster's CRDs are older than this program (%w): update them with: %s", err, r.commandLine("install", "--crds-only"))
	}
	return c.explain(err, "create", rolloutsResource)
}

// warnOfTwins catches a command that is run a second time, which would disrupt each node twice.
func (r *creation) warnOfTwins(ctx context.Context, c *connection, spec v1alpha1.NodeRolloutSpec) {
	others, _ := c.rollouts(ctx)
	for _, other := range unfinished(others) {
		if other.Spec.Action == spec.Action && equality.Semantic.DeepEqual(other.Spec.Target, r.rollout(spec).Spec.Target) {
			r.warnf("rollout %s does the same and has not finished: each node would be taken by both", other.Name)
		}
	}
}

// prepare makes sure that the rollout can be carried out, and that the user wants it.
func (r *creation) prepare(ctx context.Context, c *connection, rollout *v1alpha1.NodeRollout, nodes []string) error {
	spec := rollout.Spec
	skew, err := r.awaitController(ctx, c)
	if err != nil {
		return err
	}
	found, err := r.survey(ctx, c, rollout)
	if err != nil {
		return err
	}
	if action.Of(&v1alpha1.NodeRollout{Spec: spec}).NeedsAgent() {
		proceed := found.Inherit(rollout).Apply(spec).Preflight.WhenBlocked == v1alpha1.BlockedProceed
		if err := r.awaitAgents(ctx, c, nodes, skew, proceed); err != nil {
			return err
		}
	}
	if err := r.brief(found, rollout); err != nil {
		return err
	}
	if r.yes || !r.interactive() {
		return ctx.Err()
	}
	return r.confirm(ctx, fmt.Sprintf("%s %s?", spec.Action, phrase.Count(len(nodes), "node")))
}

// interactive reports whether someone is there to see a question and answer it.
func (a *app) interactive() bool {
	_, _, keyboard := view.TerminalSize(a.In)
	_, _, screen := view.TerminalSize(a.Err)
	return keyboard && screen
}

func (a *app) confirm(ctx context.Context, question string) error {
	_, _ = fmt.Fprintf(a.Err, "%s [y/N] ", question)
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(a.In).ReadString('\n')
		answers <- strings.TrimSpace(answer)
	}()
	select {
	case answer := <-answers:
		if _, err := choose(answer, "y", "yes"); err == nil {
			return nil
		}
		a.notef("No rollout was created.")
		return exitWith(exitFailed)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *creation) submit(ctx context.Context, c *connection, rollout *v1alpha1.NodeRollout) error {
	// Ctrl-C does not cut this request short, or no one could say whether the rollout exists.
	creating, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if err := c.Create(creating, rollout, strictFields); err != nil {
		if _, answered := errors.AsType[*apierrors.StatusError](err); answered && !apierrors.IsTimeout(err) && !apierrors.IsInternalError(err) {
			return r.explainCreate(c, rollout, err)
		}
		return fmt.Errorf("%w\nThe rollout may exist all the same. See with: %s", r.explainCreate(c, rollout, err), r.commandLine("status", rollout.Name))
	}
	return nil
}

func (r *creation) create(ctx context.Context, c *connection, rollout *v1alpha1.NodeRollout) error {
	if err := r.submit(ctx, c, rollout); err != nil {
		return err
	}
	if !r.wait {
		err := r.acknowledge(r.format, rollout, "created")
		r.notef("%s", r.nextSteps(rollout.Name))
		return err
	}
	last, err := r.follow(ctx, c, rollout, following{goal: untilSuccess, timeout: r.timeout, live: r.withWarnings(ctx, c, rollout)})
	if r.format != "" {
		err = errors.Join(err, r.printRollout(r.format, last))
	}
	return err
}
