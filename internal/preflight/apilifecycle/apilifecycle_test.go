package apilifecycle

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	apiextensionsv1beta1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

func TestTableAgreesWithKubernetes(t *testing.T) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1beta1.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	payloads := []string{"Scale", "DeploymentRollback", "Eviction", "ConversionReview"}
	compared := map[API]bool{}
	for gvk, goType := range scheme.AllKnownTypes() {
		object := reflect.New(goType).Interface()
		deprecated, ok := object.(interface{ APILifecycleDeprecated() (int, int) })
		if !ok || strings.Contains(gvk.Version, "alpha") || strings.HasSuffix(gvk.Kind, "List") || slices.Contains(payloads, gvk.Kind) {
			continue
		}
		_, wantDeprecated := deprecated.APILifecycleDeprecated()
		wantRemoved := 0
		if removed, ok := object.(interface{ APILifecycleRemoved() (int, int) }); ok {
			_, wantRemoved = removed.APILifecycleRemoved()
		}
		api, _ := Find(gvk.GroupVersion().String(), gvk.Kind)
		compared[api] = true
		if int(api.Deprecated) != wantDeprecated || int(api.Removed) != wantRemoved {
			t.Errorf("%s: table has %s and %s, Kubernetes 1.%d and 1.%d", gvk, api.Deprecated, api.Removed, wantDeprecated, wantRemoved)
		}
	}

	// Types that have left k8s.io/api, are newer than it, or have no lifecycle methods in it.
	unchecked := []string{"PodSecurityPolicy", "HorizontalPodAutoscaler", "CompositePodGroup", "APIService", "ComponentStatus", "Endpoints"}
	for _, api := range All() {
		if !compared[api] && !slices.Contains(unchecked, api.Kind) {
			t.Errorf("%s %s is unknown to Kubernetes", api.APIVersion, api.Kind)
		}
		gvk := schema.FromAPIVersionAndKind(api.APIVersion, api.Kind)
		plural, _ := meta.UnsafeGuessKindToResource(gvk)
		if found, _ := FindResource(api.APIVersion, plural.Resource); found != api {
			t.Errorf("resource %s gives %v, want %v", plural.Resource, found, api)
		}
		if replacement, _ := api.ReplacementIn(Newest); replacement != "" && api.Kind != "APIService" && api.Kind != "CustomResourceDefinition" {
			version, kind, renamed := strings.Cut(replacement, " ")
			if !renamed {
				kind = api.Kind
			}
			if !scheme.Recognizes(schema.FromAPIVersionAndKind(version, kind)) {
				t.Errorf("%s is replaced by %s, which does not exist", gvk, replacement)
			}
		}
	}
}

func TestReplacementIsServedInTheRelease(t *testing.T) {
	const flow = "flowcontrol.apiserver.k8s.io/"
	for _, c := range []struct {
		apiVersion, kind string
		release          Release
		want             string
	}{
		{flow + "v1beta1", "FlowSchema", 25, flow + "v1beta2"},
		{flow + "v1beta1", "FlowSchema", 26, flow + "v1beta3"},
		{flow + "v1beta1", "FlowSchema", 29, flow + "v1"},
		{"extensions/v1beta1", "PodSecurityPolicy", 24, "policy/v1beta1"},
		{"extensions/v1beta1", "PodSecurityPolicy", 25, ""},
	} {
		api, _ := Find(c.apiVersion, c.kind)
		if got, _ := api.ReplacementIn(c.release); got != c.want {
			t.Errorf("%s %s in %s: got %q, want %q", c.apiVersion, c.kind, c.release, got, c.want)
		}
	}
}

func TestParseRelease(t *testing.T) {
	for _, version := range []string{"1.32", "v1.32", "V1.32", "1.32.4", " 1.32\r", "1.32.x", "1.32+", "v1.32.4-eks-5d632ec", "v1.32.1+k3s1", "v1.32.0-gke.1448000"} {
		if got, err := ParseRelease(version); got != 32 || err != nil {
			t.Errorf("%q: got %s, %v", version, got, err)
		}
	}
	for _, version := range []string{"", "1", "32", "2.0", "1.", "1.0", "1,32", "1.32.4.5", "1.-3", "latest", "1.99999999999999999999"} {
		if got, err := ParseRelease(version); err == nil {
			t.Errorf("%q: got %s, want an error", version, got)
		}
	}
}
