package load

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/preflight"
	"github.com/nodemolt/nodemolt/internal/preflight/apilifecycle"
)

const deprecatedMetric = "apiserver_requested_deprecated_apis"

// APIs gathers all the evidence of deprecated APIs for the controller. Whatever fails is a gap, but for
// a refused kind that no upgrade can affect any more.
func APIs(ctx context.Context, config *rest.Config) preflight.APIFacts {
	var server string
	c, err := newClient(config)
	if err == nil {
		err = c.askFirst()
	}
	if err == nil {
		server, err = c.contact(ctx)
	}
	if err != nil {
		return preflight.APIFacts{Gaps: []preflight.APIGap{{Reason: err.Error(), Fix: "Run again once the API server answers."}}}
	}
	found := evidence{harmlessBefore: c.nextRemoval(ctx, server)}
	c.scan(ctx, server, nil, &found)
	return found.facts(server)
}

// nextRemoval returns the first release that may remove an API that the server serves, or zero if that is not known.
func (c *client) nextRemoval(ctx context.Context, server string) apilifecycle.Release {
	var groups metav1.APIGroupList
	release, err := apilifecycle.ParseRelease(server)
	if err != nil || c.get().AbsPath("/apis").Do(ctx).Into(&groups) != nil {
		return 0
	}
	// Past the table anything may go, though not in the release that the server runs.
	next, served := max(apilifecycle.Newest, release)+1, metav1.ExtractGroupVersions(&groups)
	for _, api := range apilifecycle.All() {
		if api.Removed > release && slices.Contains(served, api.APIVersion) {
			next = min(next, api.Removed)
		}
	}
	return next
}

// awaitsRemoval reports whether a release after the server's removes some version of the kind.
func awaitsRemoval(kind, server string) bool {
	release, _ := apilifecycle.ParseRelease(server)
	return slices.ContainsFunc(apilifecycle.All(), func(api apilifecycle.API) bool { return api.Kind == kind && api.Removed > release })
}

// scan reads every source of evidence, but for the metadata of the kinds already listed.
func (c *client) scan(ctx context.Context, server string, listed map[string]bool, found *evidence) {
	var tasks errgroup.Group
	tasks.SetLimit(parallelRequests)
	start := func(task func()) {
		tasks.Go(func() error {
			task()
			return nil
		})
	}
	start(func() { c.scanHelm(ctx, helmSecrets, found) })
	start(func() { c.scanHelm(ctx, helmConfigMaps, found) })
	start(func() { c.scanMetric(ctx, found) })
	start(func() { c.noteBetaOnlyKinds(ctx, server, found) })

	kinds := slices.DeleteFunc(scannedKinds(), func(k scannedKind) bool { return listed[k.kind] })
	failures := make([]error, len(kinds))
	for i, k := range kinds {
		start(func() {
			failures[i] = c.listMetadata(ctx, k.GroupVersionResource, "", func(o *metav1.ObjectMeta) { found.inMetadata(k.kind, o, "") })
		})
	}
	_ = tasks.Wait()

	var refused []string
	for i, err := range failures {
		switch name := kinds[i].GroupResource().String(); {
		case err == nil || apierrors.IsNotFound(err):
		case apierrors.IsForbidden(err):
			if found.harmlessBefore == 0 || awaitsRemoval(kinds[i].kind, server) {
				refused = append(refused, name)
			}
		default:
			reason, fix := explain("list", name, err)
			found.gap(preflight.APIGap{Object: v1alpha1.ObjectRef{Kind: kinds[i].kind}, Reason: reason, Fix: fix})
		}
	}
	if len(refused) > 0 {
		found.gap(preflight.APIGap{
			Reason: "no permission to list " + phrase.List(refused, 3) + ", whose metadata shows how they were written",
			Fix:    "Grant list on " + strings.Join(refused, ",") + " in a ClusterRole.",
		})
	}
}

type scannedKind struct {
	kind string
	schema.GroupVersionResource
}

// scannedKinds returns the stable endpoint of each stored kind that has had a version deprecated.
func scannedKinds() []scannedKind {
	var kinds []scannedKind
	for _, api := range apilifecycle.All() {
		version, err := schema.ParseGroupVersion(api.Replacement)
		stable := err == nil && (version.Version == "v1" || version.Version == "v2")
		k := scannedKind{api.Kind, version.WithResource(api.Resource())}
		if stable && worthListing(api.Kind) && !slices.Contains(kinds, k) {
			kinds = append(kinds, k)
		}
	}
	return kinds
}

// worthListing leaves out what is never stored, and what only controllers write, in great numbers.
func worthListing(kind string) bool {
	return !strings.HasSuffix(kind, "Review") && kind != "Event" && kind != "ControllerRevision"
}

// noteBetaOnlyKinds owns up to the kinds that only a deprecated endpoint could list.
func (c *client) noteBetaOnlyKinds(ctx context.Context, server string, found *evidence) {
	var groups metav1.APIGroupList
	if err := c.get().AbsPath("/apis").Do(ctx).Into(&groups); err != nil {
		reason, fix := explain("get", "/apis", err)
		found.gap(preflight.APIGap{Reason: reason, Fix: fix})
		return
	}
	served := metav1.ExtractGroupVersions(&groups)
	release, _ := apilifecycle.ParseRelease(server)
	for _, api := range apilifecycle.All() {
		betaOnly := api.Replacement == "" || api.ReplacementSince > release
		if betaOnly && release != 0 && slices.Contains(served, api.APIVersion) && worthListing(api.Kind) && api.Removed > release {
			found.gap(preflight.APIGap{
				Object: v1alpha1.ObjectRef{APIVersion: api.APIVersion, Kind: api.Kind}, OnlyIfRemoved: true,
				Reason: fmt.Sprintf("this cluster has no stable version of %s, and listing the beta would itself count as using it", api.Kind),
				Fix:    "Check the manifests that create these objects with nodemolt preflight -f.",
			})
		}
	}
}

func (c *client) scanMetric(ctx context.Context, found *evidence) {
	body, err := c.get().AbsPath("/metrics").SetHeader("Accept", "text/plain").Stream(ctx)
	if err == nil {
		defer body.Close()
		err = found.inMetrics(body)
	}
	if err != nil {
		reason, fix := explain("get", "/metrics", err)
		found.gap(preflight.APIGap{Reason: reason + ", which shows the deprecated APIs being called", Fix: fix})
	}
}

// inMetrics parses only the one metric, out of megabytes of others.
func (e *evidence) inMetrics(text io.Reader) error {
	var wanted strings.Builder
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		if line := lines.Text(); strings.HasPrefix(line, deprecatedMetric+"{") {
			wanted.WriteString(line + "\n")
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(wanted.String()))
	if err != nil {
		return err
	}
	for _, sample := range families[deprecatedMetric].GetMetric() {
		labels := map[string]string{}
		for _, pair := range sample.GetLabel() {
			labels[pair.GetName()] = pair.GetValue()
		}
		if sample.GetUntyped().GetValue() == 0 {
			continue
		}
		apiVersion := schema.GroupVersion{Group: labels["group"], Version: labels["version"]}.String()
		api, _ := apilifecycle.FindResource(apiVersion, labels["resource"])
		e.use(preflight.APIUse{
			Evidence: preflight.InMetric, Removed: labels["removed_release"],
			Object: v1alpha1.ObjectRef{APIVersion: apiVersion, Kind: api.Kind, Name: labels["resource"]},
		})
	}
	return nil
}
