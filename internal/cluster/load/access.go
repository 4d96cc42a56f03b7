package load

import (
	"context"
	"errors"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
)

// askFirst makes the client ask whether it may list a kind's metadata. The controller's role leaves
// out many on purpose, and a refused request looks like an attack in an audit log.
func (c *client) askFirst() error {
	config := rest.CopyConfig(c.given)
	config.QPS, config.RateLimiter = -1, nil
	api, err := authorization.NewForConfig(config)
	if err == nil {
		c.reviews = api.SelfSubjectAccessReviews()
	}
	return err
}

// mayList returns the refusal that a list would meet. If the review fails, the list itself will tell.
func (c *client) mayList(ctx context.Context, r schema.GroupVersionResource) error {
	if c.reviews == nil {
		return nil
	}
	review, err := c.reviews.Create(ctx, &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "list", Group: r.Group, Version: r.Version, Resource: r.Resource},
	}}, metav1.CreateOptions{})
	if refused := err == nil && !review.Status.Allowed; refused {
		return apierrors.NewForbidden(r.GroupResource(), "", errors.New("the role does not allow it"))
	}
	return nil
}
