package deploy

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodemolt/nodemolt/internal/install/chart"
)

// The workloads, both in nodemolt-system.
const (
	ControllerDeployment = "nodemolt-controller"
	AgentDaemonSet       = "nodemolt-agent"
)

// ManagedByLabel says what installed an object: ByHelm or ByInstall.
const (
	ManagedByLabel = "app.kubernetes.io/managed-by"
	ByHelm         = "Helm"
	ByInstall      = "nodemolt"
)

// Chart returns the Helm chart.
func Chart() (*chart.Chart, error) {
	files := chart.Files{}
	// The chart reaches these two folders through symbolic links, which are not embedded.
	err := errors.Join(files.Add(manifests, "chart", ""), files.Add(manifests, "crds", "files/crds/"), files.Add(manifests, "rbac", "files/rbac/"))
	if err != nil {
		return nil, err
	}
	return chart.Load(files)
}

// Render returns what the chart installs, namespaces included, in the order in which to apply it, and its notes.
func Render(values chart.Values) (objects []*unstructured.Unstructured, notes string, err error) {
	c, err := Chart()
	if err != nil {
		return nil, "", err
	}
	stream, notes, err := c.Render(chart.Release{Name: c.Name, Service: ByInstall}, values)
	if err != nil {
		return nil, "", err
	}
	objects, err = Decode(strings.NewReader(stream))
	slices.SortStableFunc(objects, func(a, b *unstructured.Unstructured) int { return cmp.Compare(rank(a), rank(b)) })
	return objects, notes, err
}
