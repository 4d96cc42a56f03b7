package load

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/cluster/load/manifest"
	"github.com/nodemolt/nodemolt/internal/preflight"
)

// MaxHelmRecordBytes bounds a Helm release record once it is unzipped.
const MaxHelmRecordBytes = 32 << 20

// helmStore is a kind that Helm keeps release records in.
type helmStore string

const (
	helmSecrets    helmStore = "Secret"
	helmConfigMaps helmStore = "ConfigMap"
)

func (s helmStore) resource() string { return strings.ToLower(string(s)) + "s" }

// helmRecord is one revision of a release.
type helmRecord struct {
	object   v1alpha1.ObjectRef
	release  cluster.Key
	revision int
	status   string
	// source and data are set for a record in a dump.
	source string
	data   []byte
}

func helmRecordOf(store helmStore, o *metav1.ObjectMeta) (helmRecord, bool) {
	revision, err := strconv.Atoi(o.Labels["version"])
	return helmRecord{
		object:  v1alpha1.ObjectRef{APIVersion: "v1", Kind: string(store), Namespace: o.Namespace, Name: o.Name},
		release: cluster.Key{Namespace: o.Namespace, Name: o.Labels["name"]}, revision: revision, status: o.Labels["status"],
	}, err == nil && o.Labels["owner"] == "helm" && o.Labels["name"] != ""
}

// helmReleases holds each release's highest deployed revision or, failing that, its highest.
type helmReleases map[cluster.Key]helmRecord

func (h helmReleases) add(r helmRecord) {
	known, seen := h[r.release]
	better := r.revision > known.revision
	if r.deployed() != known.deployed() {
		better = r.deployed()
	}
	if !seen || better {
		h[r.release] = r
	}
}

func (r helmRecord) deployed() bool { return r.status == "deployed" }

// scanHelm fetches current revisions one at a time: a list of them all can outgrow a response.
func (c *client) scanHelm(ctx context.Context, store helmStore, found *evidence) {
	fail := func(verb string, err error) {
		reason, fix := explain(verb, store.resource(), err)
		gap := preflight.APIGap{Object: v1alpha1.ObjectRef{Kind: string(store)}, Reason: reason + ", where Helm keeps its releases", Fix: fix}
		if found.harmlessBefore != 0 && apierrors.IsForbidden(err) {
			gap.HarmlessBefore, gap.Fix = found.harmlessBefore, "Set the chart's value rbac.readHelmSecrets, or run nodemolt preflight --target-version yourself."
		}
		found.gap(gap)
	}
	releases := helmReleases{}
	err := c.listMetadata(ctx, corev1.SchemeGroupVersion.WithResource(store.resource()), "owner=helm", func(o *metav1.ObjectMeta) {
		if record, ok := helmRecordOf(store, o); ok {
			releases.add(record)
		}
	})
	if err != nil {
		fail("list", err)
		return
	}
	var failure error
	for _, record := range releases {
		if record.deployed() {
			if record.data, err = c.helmData(ctx, store, record.object); err != nil {
				if failure = err; apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
					continue
				}
				break
			}
		}
		found.inHelmRecord(record)
	}
	if failure != nil {
		fail("get", failure)
	}
}

func (c *client) helmData(ctx context.Context, store helmStore, ref v1alpha1.ObjectRef) ([]byte, error) {
	if store == helmSecrets {
		var secret corev1.Secret
		err := c.getCore(ctx, store.resource(), ref.Namespace, ref.Name, &secret)
		return secret.Data["release"], err
	}
	var configMap corev1.ConfigMap
	err := c.getCore(ctx, store.resource(), ref.Namespace, ref.Name, &configMap)
	return []byte(configMap.Data["release"]), err
}

// inHelmRecord never passes on a parser's own words, which could quote a secret.
func (e *evidence) inHelmRecord(r helmRecord) {
	skip := func(why string) {
		e.gap(preflight.APIGap{
			Object: r.object, Source: r.source, Reason: fmt.Sprintf("revision %d of the Helm release %s %s", r.revision, r.release, why),
			Fix: "Render its chart with helm template, and check the result with nodemolt preflight -f.",
		})
	}
	if r.status == "uninstalled" || r.status == "uninstalling" {
		return
	}
	if !r.deployed() {
		skip(fmt.Sprintf("is %s, and no revision is deployed", r.status))
		return
	}
	manifests, err := helmManifests(r.data)
	if err != nil {
		skip(err.Error())
		return
	}
	broken := false
	for _, text := range manifests {
		summary, _ := manifest.Read("", strings.NewReader(text), func(o manifest.Object) error {
			if hasEnd(o.APIVersion, o.Kind) {
				e.use(preflight.APIUse{Evidence: preflight.InHelmRelease, Object: refOf(o), Source: r.source, By: r.release.String(), Revision: r.revision})
			}
			return nil
		})
		broken = broken || len(summary.Problems) > 0
	}
	if broken {
		skip("has a manifest that cannot be parsed")
	}
}

// helmManifests decodes a record, which is JSON, usually zipped, in base64. Hooks are kept apart
// from the release's other objects.
func helmManifests(data []byte) ([]string, error) {
	damaged := errors.New("is damaged, or in a format that nodemolt does not know")
	decoded := bufio.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(data)))
	var text io.Reader = decoded
	if magic, _ := decoded.Peek(2); string(magic) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(decoded)
		if err != nil {
			return nil, damaged
		}
		text = unzipped
	}
	body, err := io.ReadAll(io.LimitReader(text, MaxHelmRecordBytes+1))
	if len(body) > MaxHelmRecordBytes {
		return nil, fmt.Errorf("unzips to more than the limit of %d MiB", MaxHelmRecordBytes>>20)
	}
	var release struct {
		Manifest string
		Hooks    []struct{ Manifest string }
	}
	if err != nil || json.Unmarshal(body, &release) != nil {
		return nil, damaged
	}
	manifests := []string{release.Manifest}
	for _, hook := range release.Hooks {
		manifests = append(manifests, hook.Manifest)
	}
	return manifests, nil
}
