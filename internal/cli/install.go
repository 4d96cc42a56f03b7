package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/deploy"
	"github.com/nodemolt/nodemolt/internal/install/chart"
	"github.com/nodemolt/nodemolt/internal/install/doctor"
)

// valuesAnnotation, on the controller's Deployment, remembers the values that install was given.
const valuesAnnotation = "nodemolt.io/values"

type installOptions struct {
	crdsOnly, dryRun bool
	file, format     string
	assignments      []string
	// fromFile is nil unless a file is given.
	fromFile chart.Values
}

func (a *app) installCommand() *cobra.Command {
	var o installOptions
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install or upgrade nodemolt in a cluster",
		Long: `Apply the manifests of the Helm chart, with no need for Helm: the CRDs, the roles, the controller and the agents.
It changes no node, and is safe to run again. It remembers its values: --set changes one, and --values replaces all.`,
		Example: a.example("install --set image.registry=example.azurecr.io", "# Write plain manifests instead", "install --values values.yaml --dry-run > nodemolt.yaml"),
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if o.file != "" {
				if o.fromFile, err = readInput(cmd.Context(), a.In, o.file, chart.ReadValues); err != nil {
					return fmt.Errorf("--values %s: %w", o.file, err)
				}
			}
			return a.install(cmd.Context(), o)
		},
	}
	flags := cmd.Flags()
	flags.VarP(parsedValue(&o.file, "", parseName).once("put all values in one file"), "values", "f", "Read the chart's values from this `FILE`")
	flags.StringArrayVar(&o.assignments, "set", nil, "Set one of the chart's values with `KEY=VALUE`; null resets it. Repeat it for more")
	flags.BoolVar(&o.crdsOnly, "crds-only", false, "Install the CRDs and the namespaces, and no workload")
	flags.BoolVar(&o.dryRun, "dry-run", false, "Print the manifests, from the given values alone, and contact no cluster")
	addOutputFlag(cmd, &o.format)
	return cmd
}

// values applies the flags to the remembered values, which are JSON or empty.
func (o installOptions) values(remembered string) (chart.Values, error) {
	values := chart.Values{}
	if o.file != "" {
		maps.Copy(values, o.fromFile)
	} else if remembered != "" && (json.Unmarshal([]byte(remembered), &values) != nil || values == nil) {
		return nil, fmt.Errorf("the controller's annotation %s is damaged: give the values again with --values", valuesAnnotation)
	}
	c, err := deploy.Chart()
	if err != nil {
		return nil, err
	}
	for _, assignment := range o.assignments {
		if err := c.Set(values, assignment); err != nil {
			return nil, fmt.Errorf("--set %s: %w", assignment, err)
		}
	}
	return values, nil
}

func (o installOptions) render(remembered string) (objects []*unstructured.Unstructured, notes string, err error) {
	values, err := o.values(remembered)
	if err != nil {
		return nil, "", err
	}
	if objects, notes, err = deploy.Render(values); err != nil {
		return nil, "", err
	}
	if o.crdsOnly {
		return slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool { return !isFoundation(o) }), "", nil
	}
	memo, err := json.Marshal(values)
	for _, object := range objects {
		if object.GetKind() == "Deployment" && object.GetName() == deploy.ControllerDeployment {
			err = errors.Join(err, unstructured.SetNestedField(object.Object, string(memo), "metadata", "annotations", valuesAnnotation))
		}
	}
	return objects, notes, err
}

// isFoundation tells the objects that take users' own objects with them when they are deleted.
func isFoundation(o *unstructured.Unstructured) bool {
	return o.GetKind() == "Namespace" || o.GetKind() == "CustomResourceDefinition"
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
	var remembered string
	if !o.crdsOnly {
		if remembered, err = c.rememberedValues(ctx); err != nil {
			return err
		}
	}
	objects, notes, err := o.render(remembered)
	if err != nil {
		return err
	}
	if err := c.applyAll(ctx, objects); err != nil {
		return err
	}
	if o.crdsOnly {
		notes = "Run the controller: " + a.commandLine("controller") + "\nFor restarts, run on each node: nodemolt-agent --node-name NODE --kubeconfig FILE"
	} else if err := a.prune(ctx, c, objects); err != nil {
		return err
	}
	err = a.printObjects(o.format, objects, "applied")
	a.notef("\nInstalled in context %s.\n%s", c.context, notes)
	return err
}

func (a *app) printManifests(o installOptions) error {
	objects, _, err := o.render("")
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

// rememberedValues also refuses a cluster that install must leave alone.
func (c *connection) rememberedValues(ctx context.Context) (string, error) {
	if doctor.TooOld(c.serverVersion) {
		return "", fmt.Errorf("the cluster runs Kubernetes %s, which cannot confine the agents: upgrade it to %s or later", c.serverVersion, doctor.OldestKubernetes)
	}
	deployment, err := c.controllerDeployment(ctx)
	if err == nil && deployment.Labels[deploy.ManagedByLabel] == deploy.ByHelm {
		err = errors.New("this installation is Helm's, and nothing was changed: use helm upgrade, or the tool that renders the chart")
	}
	return deployment.Annotations[valuesAnnotation], err
}

// applyAll has the API server try the workloads first, so that a bad value changes none of them.
func (c *connection) applyAll(ctx context.Context, objects []*unstructured.Unstructured) error {
	rest := slices.DeleteFunc(slices.Clone(objects), isFoundation)
	err := deploy.Apply(ctx, c, objects[:len(objects)-len(rest)])
	if err == nil {
		workloads := slices.DeleteFunc(slices.Clone(rest), func(o *unstructured.Unstructured) bool {
			return o.GetKind() == "RoleBinding" || o.GetKind() == "ClusterRoleBinding"
		})
		err = deploy.Apply(ctx, client.NewDryRunClient(c), workloads)
	}
	if err == nil {
		err = deploy.Apply(ctx, c, rest)
	}
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("%w: add that kind to the cluster, or turn off the value that asks for it", err)
	}
	return c.explainAny(err, "install", "nodemolt")
}

// prune removes what an earlier install made and these values no longer ask for.
func (a *app) prune(ctx context.Context, c *connection, wanted []*unstructured.Unstructured) error {
	installed, err := deploy.Installed(ctx, c)
	if err != nil {
		return c.explainAny(err, "list", "nodemolt's objects")
	}
	for _, o := range installed {
		if isFoundation(o) || o.GetLabels()[deploy.ManagedByLabel] != deploy.ByInstall || deploy.Contains(wanted, o) {
			continue
		}
		if err := c.remove(ctx, o); err != nil {
			return err
		}
		a.notef("%s deleted", deploy.ID(o))
	}
	return nil
}

func (c *connection) remove(ctx context.Context, o *unstructured.Unstructured) error {
	err := c.Delete(ctx, o, client.PropagationPolicy(metav1.DeletePropagationBackground))
	return c.explainAny(client.IgnoreNotFound(err), "delete", deploy.ID(o))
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
