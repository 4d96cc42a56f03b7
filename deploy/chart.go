package deploy

import (
	"io/fs"
	"strings"

	"sigs.k8s.io/yaml"
)

// The workloads, both in nodemolt-system.
const (
	ControllerDeployment = "nodemolt-controller"
	AgentDaemonSet       = "nodemolt-agent"
)

// ManagedByLabel is ByHelm on the objects of a release, and ByInstall on those that nodemolt install applies or prints itself.
const (
	ManagedByLabel = "app.kubernetes.io/managed-by"
	ByHelm         = "Helm"
	ByInstall      = "nodemolt"
)

// The release that nodemolt install makes in nodemolt-system, and the annotations by which Helm knows a release's objects.
const (
	ReleaseName                = "nodemolt"
	ReleaseNameAnnotation      = "meta.helm.sh/release-name"
	ReleaseNamespaceAnnotation = "meta.helm.sh/release-namespace"
)

// ChartSource is the Helm chart as files. This package does not render it, so that its importers do not link Helm.
type ChartSource struct {
	Name       string `json:"name"`
	Version    string `json:"version"`
	AppVersion string `json:"appVersion"`
	// Files are keyed by their paths in the chart.
	Files map[string][]byte `json:"-"`
}

// Chart returns the Helm chart.
func Chart() (*ChartSource, error) {
	chart := &ChartSource{Files: map[string][]byte{}}
	err := fs.WalkDir(manifests, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		path, inChart := strings.CutPrefix(name, "chart/")
		if !inChart {
			// The chart reaches crds and rbac through symbolic links, which are not embedded.
			path = "files/" + name
		}
		chart.Files[path], err = manifests.ReadFile(name)
		return err
	})
	if err != nil {
		return nil, err
	}
	return chart, yaml.Unmarshal(chart.Files["Chart.yaml"], chart)
}
