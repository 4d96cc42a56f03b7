// Package examples tries every YAML example of the README and the docs on a real API server.
//
// A block marked yaml contains whole objects, part of a NodeRollout or a PoolPolicy, or values of the chart.
// Mark another program's configuration yml.
package examples

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/install"
	"github.com/nodemolt/nodemolt/internal/sandbox"
	"github.com/nodemolt/nodemolt/internal/sandbox/controlplane"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
)

var (
	shared = sandboxtest.NewShared(sandbox.Options{
		NoController: true, NoReferee: true, ControlPlane: controlplane.Options{NoScheduler: true, NoControllerManager: true},
	})
	fence     = regexp.MustCompile("(?ms)^ *```yaml\n(.*?)^ *```")
	separator = regexp.MustCompile(`(?m)^ *---$`)
)

func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }

func TestEveryExampleIsAccepted(t *testing.T) {
	env := shared.Env(t)
	top, err := filepath.Glob("../../*.md")
	env.Must(err)
	pages, err := filepath.Glob("../../docs/*.md")
	env.Must(err)
	count := 0
	for _, page := range append(top, pages...) {
		data, err := os.ReadFile(page)
		env.Must(err)
		text := strings.ReplaceAll(string(data), "\r\n", "\n")
		for _, at := range fence.FindAllStringSubmatchIndex(text, -1) {
			for _, document := range separator.Split(text[at[2]:at[3]], -1) {
				count++
				if err := try(t.Context(), env.Client, document); err != nil {
					t.Errorf("%s:%d: %v", page, 1+strings.Count(text[:at[0]], "\n"), err)
				}
			}
		}
	}
	if t.Logf("%d examples", count); count == 0 {
		t.Error("found no example")
	}
}

func TestAWrongExampleIsRefused(t *testing.T) {
	env := shared.Env(t)
	for _, document := range []string{
		"{apiVersion: nodemolt.io/v1alpha1, kind: NodeRollout, metadata: {name: a}, spec: {pool: a, action: Restart, canary: 1}}",
		"{apiVersion: nodemolt.io/v1, kind: PoolPolicy, metadata: {name: a}}",
		"spec: {strategy: {canary: many}}",
		"controller: {replica: 1}",
		"controller: {tolerations: [{operator: Maybe}]}",
	} {
		if try(t.Context(), env.Client, document) == nil {
			t.Errorf("accepted %s", document)
		}
	}
}

func try(ctx context.Context, c client.Client, document string) error {
	var fields map[string]any
	if err := yaml.UnmarshalStrict([]byte(document), &fields); err != nil {
		return err
	}
	if _, whole := fields["kind"]; whole {
		return apply(ctx, c, &unstructured.Unstructured{Object: fields})
	}
	spec, nested := fields["spec"].(map[string]any)
	if !nested {
		spec = fields
	}
	tries := []error{applySpec(ctx, c, "PoolPolicy", spec, map[string]any{"pool": "a"})}
	for _, action := range []string{"Restart", "Replace", "UpgradeImage", "Patch"} {
		tries = append(tries, applySpec(ctx, c, "NodeRollout", spec, map[string]any{"pool": "a", "action": action}))
	}
	for _, err := range tries {
		if err == nil {
			return nil
		}
	}
	if err := applyChart(ctx, c, fields); err != nil {
		return fmt.Errorf("not part of a policy, part of a rollout, or values:\n%w", errors.Join(tries[0], tries[1], err))
	}
	return nil
}

func applySpec(ctx context.Context, c client.Client, kind string, part, spec map[string]any) error {
	if part["nodeSelector"] != nil || part["nodeNames"] != nil {
		delete(spec, "pool")
	}
	for key, value := range part {
		spec[key] = value
	}
	object := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	object.SetName("example")
	return apply(ctx, c, object)
}

func applyChart(ctx context.Context, c client.Client, values install.Values) error {
	objects, err := install.Render(values)
	for _, object := range objects {
		if object.GetKind() != "CustomResourceDefinition" {
			err = errors.Join(err, apply(ctx, c, object))
		}
	}
	return err
}

// apply stores nothing. Server-side apply refuses unknown fields.
func apply(ctx context.Context, c client.Client, object *unstructured.Unstructured) error {
	namespaced, err := c.IsObjectNamespaced(object)
	group := object.GroupVersionKind().Group
	if othersKind := strings.Contains(group, ".") && group != v1alpha1.GroupVersion.Group; meta.IsNoMatchError(err) && othersKind {
		return nil
	}
	if namespaced && !strings.HasPrefix(object.GetNamespace(), "nodemolt-") {
		object.SetNamespace("default")
	}
	return c.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("example"), client.ForceOwnership, client.DryRunAll)
}
