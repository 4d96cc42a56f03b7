package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/deploy"
	"github.com/nodemolt/nodemolt/internal/install"
)

type installOptions struct {
	crdsOnly, dryRun bool
	file, format     string
	assignments      []string
	// fromFile is nil unless a file is given.
	fromFile install.Values
}

func (a *app) installCommand() *cobra.Command {
	var o installOptions
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install or upgrade nodemolt in a cluster",
		Long: `Install the Helm chart as the release nodemolt in nodemolt-system, with no need for the helm command: the CRDs, the roles,
the controller and the agents. It changes no node, and is safe to run again. It remembers its values: --set changes one,
and --values replaces all. It refuses to change an installation that another tool made.`,
		Example: a.example("install --set image.registry=example.azurecr.io", "# Write plain manifests instead", "install --values values.yaml --dry-run > nodemolt.yaml"),
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if o.file != "" {
				if o.fromFile, err = readInput(cmd.Context(), a.In, o.file, install.ReadValues); err != nil {
					return fmt.Errorf("--values %s: %w", o.file, err)
				}
			}
			return a.install(cmd.Context(), o)
		},
	}
	flags := cmd.Flags()
	flags.VarP(parsedValue(&o.file, "", parseName).once("put all values in one file"), "values", "f", "Read the chart's values from this `FILE`")
	flags.StringArrayVar(&o.assignments, "set", nil, "Set one of the chart's values with `KEY=VALUE`, as in Helm; null resets it. Repeat it for more")
	flags.BoolVar(&o.crdsOnly, "crds-only", false, "Install the CRDs and the namespaces, and no workload")
	flags.BoolVar(&o.dryRun, "dry-run", false, "Print the manifests, from the given values alone, and contact no cluster")
	addOutputFlag(cmd, &o.format)
	return cmd
}

func (a *app) install(ctx context.Context, o installOptions) error {
	if o.crdsOnly && (o.file != "" || len(o.assignments) > 0) {
		return errors.New("--crds-only takes no values: remove --set and --values, or --crds-only")
	}
	if o.dryRun {
		return a.printManifests(o)
	}
	c, err := a.connect(ctx)
	if err != nil {
		return err
	}
	var objects []*unstructured.Unstructured
	var notes string
	if o.crdsOnly {
		objects, err = a.installTarget(c).InstallFoundation(ctx)
		notes = "Run the controller: " + a.commandLine("controller") + "\nFor restarts, run on each node: nodemolt-agent --node-name NODE --kubeconfig FILE"
	} else {
		objects, notes, err = a.installTarget(c).Install(ctx, o.fromFile, o.assignments)
	}
	if err != nil {
		return c.explainAny(err, "install", "nodemolt")
	}
	err = a.printObjects(o.format, objects, "applied")
	a.notef("\nInstalled in context %s.\n%s", c.context, notes)
	return err
}

func (a *app) installTarget(c *connection) install.Cluster {
	return install.Cluster{Client: c, Config: c.config, Version: c.serverVersion, Notef: a.notef, Warnf: a.warnf}
}

func (o installOptions) manifests() ([]*unstructured.Unstructured, error) {
	if o.crdsOnly {
		return install.Foundation()
	}
	values := install.Values{}
	maps.Copy(values, o.fromFile)
	if err := install.Set(values, o.assignments...); err != nil {
		return nil, err
	}
	return install.Render(values)
}

func (a *app) printManifests(o installOptions) error {
	objects, err := o.manifests()
	if err != nil {
		return err
	}
	if o.format == formatJSON {
		return a.print(o.format, map[string]any{"apiVersion": "v1", "kind": "List", "items": objects})
	}
	for _, object := range objects {
		if err := errors.Join(a.printf("---"), a.print(formatYAML, object)); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) printObjects(format string, objects []*unstructured.Unstructured, done string) error {
	refs := []v1alpha1.ObjectRef{}
	var lines []string
	for _, o := range objects {
		refs = append(refs, v1alpha1.ObjectRef{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()})
		lines = append(lines, deploy.ID(o)+" "+done)
	}
	if format != "" {
		return a.print(format, refs)
	}
	return a.printLines(lines)
}

// controllerDeployment is empty if there is none.
func (c *connection) controllerDeployment(ctx context.Context) (*appsv1.Deployment, error) {
	deployment := &appsv1.Deployment{}
	err := c.Get(ctx, client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: deploy.ControllerDeployment}, deployment)
	return deployment, c.explain(client.IgnoreNotFound(err), "get", "deployments.apps")
}

var refusedRequest = regexp.MustCompile(`cannot (\w+) resource "([^"]+)" in API group "([^"]*)"`)

// explainAny is explain for work of many requests: it names the one that was refused.
func (c *connection) explainAny(err error, verb, what string) error {
	if apierrors.IsForbidden(err) {
		if m := refusedRequest.FindStringSubmatch(err.Error()); m != nil {
			if verb, what = m[1], m[2]; m[3] != "" {
				what += "." + m[3]
			}
		}
	}
	return c.explain(err, verb, what)
}
