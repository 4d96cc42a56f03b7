package load

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strconv"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/version"
)

const (
	pageSize = 500
	// parallelRequests bounds the load on the API server, in place of a rate limit.
	parallelRequests = 6
	contactTimeout   = 10 * time.Second
	requestTimeout   = 2 * time.Minute

	acceptObjects  = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	asMetadata     = ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
	acceptMetadata = runtime.ContentTypeProtobuf + asMetadata + "," + runtime.ContentTypeJSON + asMetadata
)

// client changes nothing. It sends only GET requests, unless it is to ask first.
type client struct {
	get    func() *rest.Request
	scheme *runtime.Scheme
	given  *rest.Config
	// reviews is nil until askFirst.
	reviews authorization.SelfSubjectAccessReviewInterface
}

func newClient(given *rest.Config) (*client, error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, policyv1.AddToScheme,
		autoscalingv2.AddToScheme, nodev1.AddToScheme, schedulingv1.AddToScheme,
		storagev1.AddToScheme, admissionv1.AddToScheme, v1alpha1.AddToScheme, metav1.AddMetaToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config := rest.CopyConfig(given)
	config.UserAgent = "nodemolt-preflight/" + version.String()
	config.QPS, config.RateLimiter = -1, nil
	config.Timeout = cmp.Or(config.Timeout, requestTimeout)
	config.WarningHandler, config.WarningHandlerWithContext = nil, rest.NoWarnings{}
	config.ContentConfig = rest.ContentConfig{
		AcceptContentTypes: acceptObjects, NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion(),
	}
	c, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("cannot use the connection settings: %w", err)
	}
	return &client{get: c.Get, scheme: scheme, given: given}, nil
}

// contact returns the server's version, which is empty if it may not be read. It fails unless a
// Kubernetes API server answers and accepts the credentials.
func (c *client) contact(ctx context.Context) (string, error) {
	ask := func() ([]byte, error) {
		ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.given.Timeout, contactTimeout))
		defer cancel()
		return c.get().AbsPath("/version").SetHeader("Accept", runtime.ContentTypeJSON).MaxRetries(1).DoRaw(ctx)
	}
	body, err := ask()
	if errors.Is(err, context.DeadlineExceeded) && c.given.ExecProvider != nil {
		// The time may have gone on signing in.
		body, err = ask()
	}
	var info struct{ GitVersion string }
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case apierrors.IsForbidden(err):
		return "", nil
	case apierrors.IsUnauthorized(err):
		return "", fmt.Errorf("the cluster at %s did not accept the credentials: sign in again, or choose another --context", c.host())
	case err != nil:
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err
		}
		return "", fmt.Errorf("cannot reach the cluster at %s (%w): check the network, and --kubeconfig or --context", c.host(), err)
	case json.Unmarshal(body, &info) != nil || info.GitVersion == "":
		return "", fmt.Errorf("%s is not a Kubernetes API server: check --kubeconfig or --context", c.host())
	}
	return info.GitVersion, nil
}

func (c *client) host() string {
	if address, err := url.Parse(c.given.Host); err == nil {
		return address.Redacted()
	}
	return c.given.Host
}

func resourcePath(r schema.GroupVersionResource) string {
	if r.Group == "" {
		return path.Join("/api", r.Version, r.Resource)
	}
	return path.Join("/apis", r.Group, r.Version, r.Resource)
}

type listObject interface {
	runtime.Object
	GetContinue() string
}

// listPages lists a resource in every namespace. Each page is a new object, which visit may keep.
func listPages[L listObject](ctx context.Context, request func() *rest.Request, newPage func() L, visit func(L)) error {
	for next := ""; ; {
		r, page := request().Param("limit", strconv.Itoa(pageSize)), newPage()
		if next != "" {
			r.Param("continue", next)
		}
		if err := r.Do(ctx).Into(page); err != nil {
			return err
		}
		next = page.GetContinue()
		if visit(page); next == "" {
			return nil
		}
	}
}

func (c *client) listMetadata(ctx context.Context, r schema.GroupVersionResource, selector string, visit func(*metav1.ObjectMeta)) error {
	if err := c.mayList(ctx, r); err != nil {
		return err
	}
	request := func() *rest.Request {
		request := c.get().AbsPath(resourcePath(r)).SetHeader("Accept", acceptMetadata)
		if selector != "" {
			request.Param("labelSelector", selector)
		}
		return request
	}
	newPage := func() *metav1.PartialObjectMetadataList { return &metav1.PartialObjectMetadataList{} }
	return listPages(ctx, request, newPage, func(page *metav1.PartialObjectMetadataList) {
		for i := range page.Items {
			visit(&page.Items[i].ObjectMeta)
		}
	})
}

func (c *client) getCore(ctx context.Context, resource, namespace, name string, into runtime.Object) error {
	return c.get().AbsPath("/api/v1").Namespace(namespace).Resource(resource).Name(name).Do(ctx).Into(into)
}

// explain words a failed request. A refusal names the permission that is missing.
func explain(verb, what string, err error) (reason, fix string) {
	if apierrors.IsForbidden(err) {
		return fmt.Sprintf("no permission to %s %s", verb, what), fmt.Sprintf("Grant %s on %s in a ClusterRole.", verb, what)
	}
	return fmt.Sprintf("could not %s %s: %s", verb, what, phrase.Clip(err.Error(), 300)), "Run again, and if it recurs look at the API server's health: kubectl get --raw '/readyz?verbose'"
}
