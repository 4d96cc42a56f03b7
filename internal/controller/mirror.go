package controller

import (
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
)

// mirror is the controller's picture of the cluster. It takes the replies to our own writes too, and
// never goes back to an older version, so a slow watch cannot undo what we know.
type mirror struct {
	*cluster.Snapshot
	checks map[string]*v1alpha1.PreflightCheck
	// versions has an entry for each kind that has been listed.
	versions map[cluster.Kind]map[cluster.Key]string
	upkeep   upkeepMemory
	images   map[string]*v1alpha1.NodeImage
	// namespace is the UID of our namespace, and pausedNamespace that of the one that pause --all labeled.
	namespace, pausedNamespace string
}

func newMirror(poolLabel string) *mirror {
	return &mirror{
		Snapshot: cluster.New(poolLabel), checks: map[string]*v1alpha1.PreflightCheck{},
		versions: map[cluster.Kind]map[cluster.Key]string{}, images: map[string]*v1alpha1.NodeImage{},
	}
}

func (m *mirror) synced() bool { return len(m.versions) == len(watched()) }

// absorb reports whether anything but workloads changed.
func (m *mirror) absorb(changes map[objectID]change, listed map[cluster.Kind]string) (ours bool) {
	for kind, version := range listed {
		ours = true
		if m.versions[kind] == nil {
			m.versions[kind] = map[cluster.Key]string{}
		}
		for key := range m.versions[kind] {
			id := objectID{kind, key}
			if _, kept := changes[id]; !kept {
				m.apply(id, change{version: version})
			}
		}
	}
	for id, c := range changes {
		ours = ours || id.kind == cluster.Nodes || id.kind == cluster.States || id.kind == cluster.Rollouts || id.kind == policiesKind || id.kind == cluster.Namespaces || id.kind == definitionKind
		m.apply(id, c)
	}
	return ours
}

func (m *mirror) apply(id objectID, c change) {
	versions := m.versions[id.kind]
	if known, found := versions[id.Key]; found {
		if order, err := resourceversion.CompareResourceVersion(c.version, known); err == nil && order < 0 {
			return
		}
	}
	c.object = unpack(c.object)
	m.upkeep.note(id, c.object)
	if m.note(id, c.object); c.object == nil {
		delete(versions, id.Key)
		m.Remove(id.kind, id.Key)
		return
	}
	versions[id.Key] = c.version
	m.Set(c.object)
}

// note keeps what the snapshot has no place for. The object is nil if it is gone.
func (m *mirror) note(id objectID, object client.Object) {
	switch {
	case id.kind == checksKind:
		keep(m.checks, id.Name, object)
	case id.kind == imagesKind:
		keep(m.images, id.Name, object)
	case id.kind == definitionKind:
		if m.pausedNamespace = ""; object != nil {
			m.pausedNamespace = object.GetAnnotations()[v1alpha1.PausedAnnotation]
		}
	case id.kind == cluster.Namespaces && id.Name == v1alpha1.SystemNamespace:
		if m.namespace = ""; object != nil {
			m.namespace = string(object.GetUID())
		}
	}
	m.PauseKept = m.pausedNamespace != "" && m.pausedNamespace != m.namespace
}

func keep[T client.Object](byName map[string]T, name string, object client.Object) {
	if typed, exists := object.(T); exists {
		byName[name] = typed
	} else {
		delete(byName, name)
	}
}
