package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

// pauseCluster sets the switch that pauses every rollout, later ones too.
func (a *app) pauseCluster(ctx context.Context, c *connection, args []string, pause bool, format string) error {
	if len(args) > 0 {
		return errors.New("--all is for the whole cluster: leave out the rollout's name, or --all")
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.SystemNamespace, Labels: map[string]string{v1alpha1.PausedLabel: "true"}}}
	patch, done := client.MergeFrom(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace.Name}}), "every rollout is paused, and later ones will be"
	if !pause {
		patch, done = client.RawPatch(patch.Type(), []byte(`{"metadata":{"labels":{"`+v1alpha1.PausedLabel+`":null}}}`)), "the cluster is resumed"
	}
	if err := c.Patch(ctx, namespace, patch); err != nil && (pause || !apierrors.IsNotFound(err)) {
		return c.explain(err, "patch", "namespaces")
	}
	if err := c.notePause(ctx, namespace, pause); apierrors.IsForbidden(err) {
		consequence := "a pause from before the namespace was last deleted is still in force"
		if pause {
			consequence = "deleting the namespace " + namespace.Name + " would lift the pause"
		}
		a.warnf("you may not patch the CRD %s, so %s", v1alpha1.RolloutsCRD, consequence)
	} else if err != nil {
		return c.explain(err, "patch", "customresourcedefinitions")
	}
	a.warnIfNoController(ctx, c)
	if format != "" {
		return a.print(format, map[string]bool{"paused": pause})
	}
	return a.printf("%s", done)
}

// notePause keeps the switch where it outlives the namespace: on the CRD, without which there are no rollouts.
func (c *connection) notePause(ctx context.Context, namespace *corev1.Namespace, pause bool) error {
	crd := &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"},
		ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.RolloutsCRD},
	}
	value := "null"
	if pause {
		value = strconv.Quote(string(namespace.UID))
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, v1alpha1.PausedAnnotation, value)
	return c.Patch(ctx, crd, client.RawPatch(types.MergePatchType, patch))
}
