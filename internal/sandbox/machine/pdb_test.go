package machine

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// A real disruption controller cannot be made to lag, so a fixed reply stands for one that does.
func TestStatefulPodWaitsForALaggingBudget(t *testing.T) {
	var deleted atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		deleted.Store(r.Method == http.MethodDelete)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"items": [{"status": {"disruptedPods": {"db-0": "2026-01-01T00:00:00Z"}}}]}`)
	}))
	defer server.Close()
	s := &Simulator{client: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL})}
	for _, c := range []struct {
		name   string
		waited time.Duration
		goes   bool
	}{{"db-0", 0, false}, {"db-1", 0, true}, {"db-0", pdbPatience, true}} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: c.name, OwnerReferences: []metav1.OwnerReference{{Kind: "StatefulSet", Controller: new(true)}},
		}}
		now := time.Now()
		err := s.take(t.Context(), pod, &podRun{attached: true, deleted: now.Add(-c.waited)}, podStep{remove: true}, now)
		if deleted.Load() != c.goes || (err == nil) != c.goes {
			t.Errorf("%+v: deleted %v, error %v", c, deleted.Load(), err)
		}
	}
}
