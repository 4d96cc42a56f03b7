package install

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/deploy"
	"github.com/nodemolt/nodemolt/internal/phrase"
)

const (
	// installerLabel is deploy.ByInstall on a release that Install made. helm upgrade passes it on to each revision.
	installerLabel = "nodemolt.io/installer"
	// maxHistory and abandonedAfter are the helm command's own defaults for its history and its timeout.
	maxHistory     = 10
	abandonedAfter = 5 * time.Minute
)

// A release is Helm's record of nodemolt in nodemolt-system.
type release struct {
	helm *action.Configuration
	// last is the newest revision. current is the one that an upgrade starts from: the deployed one, or else the last.
	last, current *helmrelease.Release
}

func (c Cluster) openRelease() (*release, error) {
	server, err := discovery.NewDiscoveryClientForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	r := &release{helm: action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))}
	if err := r.helm.Init(clientGetter{c.Config, memory.NewMemCacheClient(server)}, v1alpha1.SystemNamespace, "secret"); err != nil {
		return nil, err
	}
	history, err := r.helm.Releases.History(deploy.ReleaseName)
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, fmt.Errorf("read Helm's release: %w", err)
	}
	var revisions []*helmrelease.Release
	for _, item := range history {
		if revision, ok := item.(*helmrelease.Release); ok {
			revisions = append(revisions, revision)
		}
	}
	slices.SortFunc(revisions, func(a, b *helmrelease.Release) int { return b.Version - a.Version })
	if len(revisions) > 0 {
		deployed := slices.IndexFunc(revisions, func(r *helmrelease.Release) bool { return r.Info.Status == common.StatusDeployed })
		r.last, r.current = revisions[0], revisions[max(deployed, 0)]
	}
	return r, nil
}

func (r *release) exists() bool {
	return r.last != nil && r.last.Info.Status != common.StatusUninstalled
}

func (r *release) madeByInstall() bool { return r.last.Labels[installerLabel] == deploy.ByInstall }

// recoverFromInterruption fails a revision that a killed process left pending, since Helm would never go past it.
func (r *release) recoverFromInterruption() error {
	if !r.exists() || !r.last.Info.Status.IsPending() {
		return nil
	}
	if wait := abandonedAfter - time.Since(r.last.Info.LastDeployed); wait > 0 {
		return fmt.Errorf("another install or upgrade is under way (revision %d is %s): try again once it ends, or in %s if it was killed",
			r.last.Version, r.last.Info.Status, phrase.Duration(wait.Round(time.Second)))
	}
	r.last.SetStatus(common.StatusFailed, "Interrupted")
	return r.helm.Releases.Update(r.last)
}

// deploy does what helm upgrade --install --take-ownership --force-conflicts does, and returns the chart's notes.
func (r *release) deploy(ctx context.Context, mapper meta.RESTMapper, values Values) (notes string, err error) {
	chart, err := loadChart()
	if err != nil {
		return "", err
	}
	var result any
	if r.exists() {
		if err := r.forgetRemovedAPIs(mapper); err != nil {
			return "", err
		}
		up := action.NewUpgrade(r.helm)
		up.Namespace, up.ServerSideApply, up.ResetValues, up.MaxHistory = v1alpha1.SystemNamespace, "true", true, maxHistory
		up.TakeOwnership, up.ForceConflicts, up.WaitStrategy = true, true, kube.HookOnlyStrategy
		result, err = up.RunWithContext(ctx, deploy.ReleaseName, chart, values)
	} else {
		in := action.NewInstall(r.helm)
		in.Namespace, in.ReleaseName, in.Replace = v1alpha1.SystemNamespace, deploy.ReleaseName, true
		in.TakeOwnership, in.ForceConflicts, in.WaitStrategy = true, true, kube.HookOnlyStrategy
		in.Labels = map[string]string{installerLabel: deploy.ByInstall}
		result, err = in.RunWithContext(ctx, chart, values)
	}
	if revision, ok := result.(*helmrelease.Release); ok && err == nil {
		notes = strings.TrimSpace(revision.Info.Notes)
	}
	return notes, err
}

// forgetRemovedAPIs drops from the current revision the objects whose API the cluster no longer serves, such as a beta
// version after an upgrade of Kubernetes. Helm refuses to upgrade from a revision that has one.
func (r *release) forgetRemovedAPIs(mapper meta.RESTMapper) error {
	const separator = "\n---\n"
	documents := slices.DeleteFunc(strings.Split(r.current.Manifest, separator), func(document string) bool {
		objects, err := deploy.Decode(strings.NewReader(document))
		if err != nil || len(objects) != 1 {
			return false
		}
		kind := objects[0].GroupVersionKind()
		_, err = mapper.RESTMapping(kind.GroupKind(), kind.Version)
		return meta.IsNoMatchError(err)
	})
	manifest := strings.Join(documents, separator)
	if manifest == r.current.Manifest {
		return nil
	}
	r.current.Manifest = manifest
	return r.helm.Releases.Update(r.current)
}

// A clientGetter gives Helm the connection that the command has made, so that Helm reads no kubeconfig of its own.
type clientGetter struct {
	config    *rest.Config
	discovery discovery.CachedDiscoveryInterface
}

func (g clientGetter) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(g.config), nil }

func (g clientGetter) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return g.discovery, nil
}

func (g clientGetter) ToRESTMapper() (meta.RESTMapper, error) {
	return restmapper.NewDeferredDiscoveryRESTMapper(g.discovery), nil
}

func (g clientGetter) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(clientcmdapi.Config{}, &clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: v1alpha1.SystemNamespace}})
}
