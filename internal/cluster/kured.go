package cluster

import appsv1 "k8s.io/api/apps/v1"

// KuredLockAnnotation is where kured keeps its lock, on its own DaemonSet.
const KuredLockAnnotation = "weave.works/kured-node-lock"

func (s *Snapshot) setKuredLock(o *appsv1.DaemonSet) {
	if key, lock := (Key{o.Namespace, o.Name}), o.Annotations[KuredLockAnnotation]; lock != "" {
		s.KuredLocks[key] = lock
	} else {
		delete(s.KuredLocks, key)
	}
}
