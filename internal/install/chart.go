package install

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodemolt/nodemolt/deploy"
)

// valuesAnnotation, on the controller's Deployment, keeps the values of an installation that has no Helm release.
const valuesAnnotation = "nodemolt.io/values"

func loadChart() (*chart.Chart, error) {
	source, err := deploy.Chart()
	if err != nil {
		return nil, err
	}
	var files []*archive.BufferedFile
	for _, name := range slices.Sorted(maps.Keys(source.Files)) {
		files = append(files, &archive.BufferedFile{Name: name, Data: source.Files[name]})
	}
	return loader.LoadFiles(files)
}

// Render returns the chart as plain manifests, both namespaces included, in the order in which to apply them.
// Install can take over a cluster that they were applied to.
func Render(values Values) ([]*unstructured.Unstructured, error) {
	files, err := renderTemplates(values)
	if err != nil {
		return nil, err
	}
	var stream strings.Builder
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if path.Ext(name) == ".yaml" {
			stream.WriteString("\n---\n" + files[name])
		}
	}
	objects, err := deploy.Decode(strings.NewReader(stream.String()))
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(objects, func(a, b *unstructured.Unstructured) int { return cmp.Compare(deploy.Rank(a), deploy.Rank(b)) })
	given, err := json.Marshal(values)
	for _, o := range objects {
		if o.GetKind() == "Deployment" {
			o.SetAnnotations(map[string]string{valuesAnnotation: string(given)})
		}
	}
	return objects, err
}

func renderTemplates(values Values) (map[string]string, error) {
	c, err := loadChart()
	if err != nil {
		return nil, err
	}
	schema, err := valuesSchema()
	if err != nil {
		return nil, err
	}
	if err := refuseUnknownKeys(values, schema, ""); err != nil {
		return nil, fmt.Errorf("wrong values: %w", err)
	}
	scope, err := util.ToRenderValues(c, values, common.ReleaseOptions{}, nil)
	if err != nil {
		return nil, err
	}
	// No release owns plain manifests, so their labels must not say Helm.
	scope["Release"] = map[string]any{"Name": deploy.ReleaseName, "Namespace": "", "Service": deploy.ByInstall}
	return engine.Render(c, scope)
}

// Foundation returns the namespaces and the CRDs.
func Foundation() ([]*unstructured.Unstructured, error) {
	objects, err := Render(Values{})
	return slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool { return !isFoundation(o) }), err
}

// isFoundation tells the objects that take users' own objects with them when they are deleted.
func isFoundation(o *unstructured.Unstructured) bool {
	return o.GetKind() == "Namespace" || o.GetKind() == "CustomResourceDefinition"
}
