package install

import (
	"context"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/kube"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/deploy"
)

// helmManager is the field manager of the helm command. Under any other, a later helm upgrade would meet conflicts.
const helmManager = "helm"

// The SDK takes its field manager only from this variable, or else from the program's name.
func init() { kube.ManagedFieldsManager = helmManager }

// inRelease reports whether an object belongs to the release nodemolt in nodemolt-system.
func inRelease(o metav1.Object) bool {
	annotations := o.GetAnnotations()
	return annotations[deploy.ReleaseNameAnnotation] == deploy.ReleaseName && annotations[deploy.ReleaseNamespaceAnnotation] == v1alpha1.SystemNamespace
}

// applyAsOwner applies plain manifests. An object that is in a Helm release is applied as Helm would, and stays in it.
func applyAsOwner(ctx context.Context, c client.Client, objects []*unstructured.Unstructured) error {
	for _, o := range objects {
		live := &unstructured.Unstructured{}
		live.SetGroupVersionKind(o.GroupVersionKind())
		if err := c.Get(ctx, client.ObjectKeyFromObject(o), live); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("get %s: %w", deploy.ID(o), err)
		}
		manager := deploy.FieldManager
		if owner := live.GetAnnotations(); owner[deploy.ReleaseNameAnnotation] != "" {
			manager, o = helmManager, o.DeepCopy()
			o.SetLabels(labels.Merge(o.GetLabels(), labels.Set{deploy.ManagedByLabel: deploy.ByHelm}))
			o.SetAnnotations(labels.Merge(o.GetAnnotations(), labels.Set{
				deploy.ReleaseNameAnnotation: owner[deploy.ReleaseNameAnnotation], deploy.ReleaseNamespaceAnnotation: owner[deploy.ReleaseNamespaceAnnotation],
			}))
		}
		if err := deploy.ApplyAs(ctx, c, manager, o); err != nil {
			return err
		}
	}
	return nil
}

// transferToHelm makes Helm the manager of the fields that were applied without it. If the two shared a field,
// Helm could never remove it, and helm upgrade would refuse to change it.
func (c Cluster) transferToHelm(ctx context.Context, o *unstructured.Unstructured) error {
	applier := func(manager string) int {
		return slices.IndexFunc(o.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
			return e.Manager == manager && e.Operation == metav1.ManagedFieldsOperationApply
		})
	}
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := c.Get(ctx, client.ObjectKeyFromObject(o), o); err != nil {
			return err
		}
		entries, ours := o.GetManagedFields(), applier(deploy.FieldManager)
		switch {
		case ours < 0:
			return nil
		case applier(helmManager) < 0:
			entries[ours].Manager = helmManager
		default:
			entries = slices.Delete(entries, ours, ours+1)
		}
		patch := client.MergeFromWithOptions(o.DeepCopy(), client.MergeFromWithOptimisticLock{})
		o.SetManagedFields(entries)
		return c.Patch(ctx, o, patch)
	})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("transfer %s to Helm: %w", deploy.ID(o), err)
	}
	return nil
}
