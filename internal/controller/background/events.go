package background

import (
	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/phrase"
)

// maxNoteBytes is the API server's limit for an event.
const maxNoteBytes = 1024

// Events logs what happens, and records it as Kubernetes events. It never waits.
type Events struct {
	Log      logr.Logger
	Recorder events.EventRecorder
}

// Record tells of a NodeRollout or a PoolPolicy. related may be nil.
func (e Events) Record(subject runtime.Object, related *corev1.ObjectReference, warning bool, reason, message string) {
	message, kind, action := phrase.Clip(message, maxNoteBytes), corev1.EventTypeNormal, "Reconcile"
	if warning {
		kind = corev1.EventTypeWarning
	}
	switch subject := subject.(type) {
	case *v1alpha1.NodeRollout:
		e.Log.Info(message, "rollout", subject.Name, "event", reason)
		action = string(subject.Spec.Action)
	case *v1alpha1.PoolPolicy:
		e.Log.Info(message, "policy", subject.Name, "event", reason)
	}
	// A nil pointer in an interface would not pass for none.
	var other runtime.Object
	if related != nil {
		other = related
	}
	e.Recorder.Eventf(subject, other, kind, reason, action, "%s", message)
}
