package cli

import (
	"bufio"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodemolt/nodemolt/internal/provider/azure"

	"github.com/spf13/cobra"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/deploy"
	"github.com/nodemolt/nodemolt/internal/phrase"
)

const uninstallPoll = 500 * time.Millisecond

type uninstallOptions struct {
	dryRun, yes, keepNamespaces bool
	timeout                     time.Duration
	format, poolLabel           string
	azure                       azure.Flags
}

func (a *app) uninstallCommand() *cobra.Command {
	o := uninstallOptions{timeout: 30 * time.Minute}
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Uncordon nodemolt's nodes, then remove nodemolt",
		Long: `Delete every policy and rollout, wait until their cordons, taints and surge nodes are gone, and only then remove
the workloads, roles, CRDs and namespaces. If no controller is running, it runs one here for as long as that takes.
It is safe to interrupt and to run again. The cordons of a finished drain are yours, and stay.`,
		Example: a.example("uninstall --dry-run"),
		Args:    noArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.uninstall(cmd.Context(), &o) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.dryRun, "dry-run", false, "List what would be deleted, and change nothing")
	flags.BoolVarP(&o.yes, "yes", "y", false, "Do not ask for confirmation on a terminal")
	flags.BoolVar(&o.keepNamespaces, "keep-namespaces", false, "Keep nodemolt-system and nodemolt-checks even if they contain no pod, CronJob or volume claim of yours")
	flags.Var(parsedValue(&o.timeout, "30m", parseDuration), "timeout", "Stop waiting after this `TIME`; 0 is no limit")
	addPoolLabelFlag(cmd, &o.poolLabel)
	addOutputFlag(cmd, &o.format)
	o.azure.Getenv = a.Getenv
	o.azure.Register(flags)
	return cmd
}

func (a *app) uninstall(ctx context.Context, o *uninstallOptions) error {
	if err := o.azure.Validate(); err != nil {
		return err
	}
	c, err := a.connect(ctx)
	if err != nil {
		return err
	}
	installed, kept, err := o.installed(ctx, c)
	if err != nil {
		return err
	}
	for _, why := range kept {
		a.notef("%s", why)
	}
	left, err := c.leftovers(ctx)
	if err != nil {
		return err
	}
	all := slices.Concat(left.work, installed)
	if len(all) == 0 && left.none() {
		a.notef("nodemolt is not installed in context %s, and no node has a cordon, taint or label of nodemolt's.", c.context)
		return a.printObjects(o.format, nil, "")
	}
	a.notef("Context %s. To undo first: %s.", c.context, left)
	for _, object := range left.work {
		if channel, _, _ := unstructured.NestedString(object.Object, "status", "stoppedClusterChannel", "channel"); channel != "" {
			a.warnf("%s has stopped AKS's cluster channel over a removed API. Uninstalling sets it back to %s, and AKS may then upgrade the cluster",
				deploy.ID(object), phrase.Line(channel))
		}
		if holdsNewPool(object) {
			a.warnf("%s is moving a pool's work to a new pool. Uninstalling moves it back and deletes the new pool: to keep that, let the rollout finish first",
				deploy.ID(object))
		}
	}
	if o.dryRun {
		return a.printObjects(o.format, all, "would be deleted")
	}
	if !o.yes && a.interactive() && !a.agrees(ctx, "Uninstall nodemolt?") {
		a.notef("Nothing was changed.")
		return exitWith(exitFailed)
	}

	limited := ctx
	if o.timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, o.timeout)
		defer cancel()
	}
	switch waitingFor, err := a.dismantle(limited, c, o, installed); {
	case err == nil:
	case ctx.Err() != nil:
		return &interruption{advice: "It was waiting for " + waitingFor + ".\nTo go on, run: " + a.commandLine("uninstall")}
	case limited.Err() != nil:
		return failedf("timed out waiting for %s.\nTo go on, run: %s", waitingFor, a.commandLine("uninstall"))
	default:
		return err
	}
	err = a.printObjects(o.format, all, "deleted")
	a.notef("\nUninstalled from context %s.", c.context)
	if i := slices.IndexFunc(installed, hasHelmRelease); i >= 0 {
		release := installed[i].GetAnnotations()
		a.notef("If Helm still lists the release, run: helm uninstall %s --namespace %s",
			phrase.Line(release["meta.helm.sh/release-name"]), phrase.Line(release["meta.helm.sh/release-namespace"]))
	}
	return err
}

// holdsNewPool reports whether the object is a blue/green rollout that deleting would reverse.
func holdsNewPool(o *unstructured.Unstructured) bool {
	var rollout v1alpha1.NodeRollout
	if o.GetKind() != "NodeRollout" || runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &rollout) != nil {
		return false
	}
	return slices.ContainsFunc(rollout.Status.Pools, func(p v1alpha1.PoolStatus) bool {
		return p.BlueGreen != nil && !p.Released && p.BlueGreen.Phase != v1alpha1.BlueGreenDeleting
	})
}

func hasHelmRelease(o *unstructured.Unstructured) bool {
	return !isFoundation(o) && o.GetAnnotations()["meta.helm.sh/release-name"] != ""
}

// installed returns what is to be deleted, and why a namespace is not.
func (o *uninstallOptions) installed(ctx context.Context, c *connection) (doomed []*unstructured.Unstructured, kept []string, err error) {
	installed, err := deploy.Installed(ctx, c)
	if err != nil {
		return nil, nil, c.explainAny(err, "list", "nodemolt's objects")
	}
	for _, object := range installed {
		if object.GetKind() != "Namespace" {
			doomed = append(doomed, object)
			continue
		}
		if o.keepNamespaces {
			continue
		}
		guests, err := c.guestsIn(ctx, object.GetName())
		switch {
		case err != nil:
			return nil, nil, err
		case len(guests) == 0:
			doomed = append(doomed, object)
		default:
			kept = append(kept, fmt.Sprintf("Namespace %s stays, since it contains what is not nodemolt's: %s. To lose that too, run: kubectl delete namespace %[1]s",
				object.GetName(), phrase.List(guests, maxNamedNodes)))
		}
	}
	return doomed, kept, nil
}

// guestsIn names the work and data of others that would go with a namespace.
func (c *connection) guestsIn(ctx context.Context, namespace string) (guests []string, err error) {
	for _, kind := range []schema.GroupVersionKind{
		corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"), corev1.SchemeGroupVersion.WithKind("Pod"), batchv1.SchemeGroupVersion.WithKind("CronJob"),
	} {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind)
		if err := c.List(ctx, list, client.InNamespace(namespace)); err != nil {
			return nil, c.explainAny(err, "list", kind.Kind+"s")
		}
		for _, object := range list.Items {
			if !isOurs(object.GetLabels()) {
				guests = append(guests, kind.Kind+" "+object.GetName())
			}
		}
	}
	return guests, nil
}

func isOurs(labels map[string]string) bool {
	return labels["app.kubernetes.io/name"] == "nodemolt" || labels[deploy.ManagedByLabel] == "nodemolt"
}

func (a *app) agrees(ctx context.Context, question string) bool {
	_, _ = fmt.Fprintf(a.Err, "%s [y/N] ", question)
	agreed := make(chan bool, 1)
	go func() {
		answer, _ := bufio.NewReader(a.In).ReadString('\n')
		_, err := choose(strings.TrimSpace(answer), "y", "yes")
		agreed <- err == nil
	}()
	select {
	case yes := <-agreed:
		return yes
	case <-ctx.Done():
		return false
	}
}

// dismantle says, if it fails, what it was waiting for.
func (a *app) dismantle(ctx context.Context, c *connection, o *uninstallOptions, installed []*unstructured.Unstructured) (waitingFor string, err error) {
	// The policy that taints new nodes goes first: soon nothing will be left to lift that taint.
	for _, object := range installed {
		if strings.HasPrefix(object.GetKind(), "MutatingAdmissionPolicy") {
			if err := c.remove(ctx, object); err != nil {
				return deploy.ID(object), err
			}
		}
	}
	if left, err := a.restoreNodes(ctx, c, o); err != nil {
		return left.String() + ". The controller, the agents and the CRDs were kept", err
	}
	// A controller that ran here may have needed CRDs or a namespace that were gone.
	if installed, _, err = o.installed(ctx, c); err != nil {
		return "the API server", err
	}
	for _, object := range installed {
		if err := c.remove(ctx, object); err != nil {
			return deploy.ID(object), err
		}
	}
	if waitingFor, err := a.awaitRemoval(ctx, c, installed); err != nil {
		return waitingFor, err
	}
	return "the last start-up taints", c.removeLateStartupTaints(ctx)
}
