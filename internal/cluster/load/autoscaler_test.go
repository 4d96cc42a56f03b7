package load

import (
	"maps"
	"strings"
	"testing"
	"time"
)

func TestAutoscalerStatus(t *testing.T) {
	const asYAML = `time: 2026-03-02 11:59:50.558615784 +0000 UTC
autoscalerStatus: Running
nodeGroups:
- name: https://example.invalid/zones/a/instanceGroups/gke-prod-big-web-40ce0341-grp
  health: {status: Healthy, cloudProviderTarget: 2, minSize: 1, maxSize: 5}
- name: https://example.invalid/zones/b/instanceGroups/gke-prod-big-web-50ce0341-grp
  health: {status: Healthy, cloudProviderTarget: 4, minSize: 1, maxSize: 5}
- name: eks-web-gpu-0cc1b2a3-1111-2222-3333-444455556666
  health: {status: Healthy, cloudProviderTarget: 0, maxSize: 9}
- name: eks-db-0cc1b2a3-1111-2222-3333-444455556666
  health: {status: Healthy, cloudProviderTarget: 1, maxSize: 3}
- name: aks-web-38371103-vmss
  health: {status: Healthy, cloudProviderTarget: 1, maxSize: 3}
  scaleUp: {status: Backoff}
`
	const asText = `Cluster-autoscaler status at 2026-03-02 11:59:50.001925665 +0000 UTC:
Cluster-wide:
  Health:      Healthy (ready=4 unready=0 registered=4)
  ScaleUp:     NoActivity (ready=4 registered=4)

NodeGroups:
  Name:        aks-web-38371103-vmss
  Health:      Healthy (ready=3 unready=0 (resourceUnready=0) registered=3 cloudProviderTarget=3 (minSize=1, maxSize=7))
               LastProbeTime:      2026-03-02 11:59:50.467422992 +0000 UTC m=+238.237952298
  ScaleUp:     NoActivity (ready=3 cloudProviderTarget=3)

  Name:        db
  Health:      Unhealthy (ready=0 unready=1 registered=1 cloudProviderTarget=1 (minSize=1, maxSize=7))
  ScaleUp:     NoActivity (ready=0 cloudProviderTarget=1)
`
	now, pools := time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC), []string{"big-web", "db", "web"}
	for status, want := range map[string]map[string]int{
		asYAML: {"big-web": 4, "db": 2},
		asText: {"web": 4},
		strings.Replace(asYAML, "11:59", "09:00", 1): nil,
		strings.Replace(asText, "11:59", "09:00", 1): nil,
		"Initializing": nil,
		"":             nil,
	} {
		if got := autoscalerOf(status, pools, now).Headroom; !maps.Equal(got, want) {
			t.Errorf("got %v, want %v from\n%s", got, want, status)
		}
	}
}
