package view_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/view"
)

func TestOverviewCountsPools(t *testing.T) {
	s := cluster.New("")
	s.PutNode(cluster.Node{Name: "a", Pool: "workers", Ready: true})
	s.PutNode(cluster.Node{Name: "b", Pool: "workers", Cordoned: true})
	s.PutNode(cluster.Node{Name: "c", Ready: true})
	for name, age := range map[string]time.Duration{"a": time.Minute, "b": time.Hour} {
		s.Set(&v1alpha1.NodeState{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: v1alpha1.NodeStateStatus{ReportTime: fromNoon(-age), RebootRequired: true}})
		s.States[name].Status.Packages = &v1alpha1.PackageReport{CheckTime: fromNoon(-age), Open: 1, Oldest: []v1alpha1.OpenUpdate{{Name: "openssl"}}}
	}
	o := view.Overview{Context: "prod", ServerVersion: "v1.34.3", Controller: view.ControllerRunning, Pools: view.NewPools(s, noon()), Rollouts: []view.Rollout{}}
	sameLines(t, o.Lines(noon(), view.Style{}), `
Context     prod (Kubernetes v1.34.3)
Controller  running

POOL     NODES  READY  CORDONED  AGENTS  REBOOT REQUIRED  UPDATES OPEN
(none)   1      1      0         0       0                -
workers  2      1      1         1       1                1
workers: security updates are open on a, such as those of openssl
workers: no agent reports on the security updates of b

No rollouts.`)

	s.Gaps[cluster.States] = cluster.Gap{}
	o = view.Overview{Context: "prod", Controller: view.ControllerUnknown, Pools: view.NewPools(s, noon())[1:]}
	sameLines(t, o.Lines(noon(), view.Style{}), `
Context     prod
Controller  unknown

POOL     NODES  READY  CORDONED  AGENTS  REBOOT REQUIRED  UPDATES OPEN
workers  2      1      1         -       -                -`)
}

func TestOverviewListsAnUnfinishedRolloutHoweverOld(t *testing.T) {
	var o view.Overview
	for i := range 13 {
		o.Rollouts = append(o.Rollouts, view.Rollout{Name: fmt.Sprintf("past-%d", i), Phase: v1alpha1.RolloutSucceeded})
	}
	o.Rollouts = append(o.Rollouts, view.NewRollout(runningRollout(), nil))
	got := strings.Join(o.Lines(noon(), view.Style{}), "\n")
	for text, want := range map[string]bool{"past-9 ": true, "past-10": false, "and 3 older": true, "\nnew-dns ": true, "In flight": true} {
		if strings.Contains(got, text) != want {
			t.Errorf("%q shown: want %t, in\n%s", text, want, got)
		}
	}
}
