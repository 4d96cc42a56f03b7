package install

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestMonitoringValuesTakeEffect(t *testing.T) {
	const (
		on         = "metrics.enabled=true "
		controller = "deployment/nodemolt-controller in nodemolt-system"
		monitor    = "servicemonitor/nodemolt in nodemolt-system"
		webhooks   = `notifications.webhooks=[{"format":"slack","secretName":"a"},{"format":"teams","secretName":"b","key":"k"}]`
	)
	defaults, err := render(t, "")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ set, object, want string }{
		{on, controller, `"--metrics-address=:8443"`},
		{on, controller, `{"containerPort":8443,"name":"metrics"}`},
		{on, "service/nodemolt-metrics in nodemolt-system", `"targetPort":"metrics"`},
		{on + "metrics.tlsSecretName=tls", controller, `"--metrics-cert-dir=/etc/nodemolt/metrics"`},
		{on + "metrics.tlsSecretName=tls", controller, `{"name":"metrics","secret":{"secretName":"tls"}}`},
		{on + "metrics.tlsSecretName=tls metrics.serviceMonitor.enabled=true", monitor, `"tlsConfig":{"ca":{"secret":{"key":"ca.crt","name":"tls"}},"serverName"`},
		{on + "metrics.serviceMonitor.enabled=true metrics.serviceMonitor.insecureSkipVerify=true", monitor, `"insecureSkipVerify":true`},
		{on + "metrics.tlsSecretName=tls metrics.serviceMonitor.enabled=true metrics.serviceMonitor.labels.release=p", monitor, `"release":"p"`},
		{on + "metrics.rules.enabled=true metrics.rules.labels.release=p", "prometheusrule/nodemolt in nodemolt-system", `"release":"p"`},
		{on + "metrics.rules.enabled=true", "prometheusrule/nodemolt in nodemolt-system", `Rollout {{ $labels.rollout }} has failed`},
		{on + "metrics.dashboard.enabled=true", "configmap/nodemolt-dashboard in nodemolt-system", `"grafana_dashboard":"1"`},
		{"notifications.clusterName=prod", controller, `"--cluster-name=prod"`},
		{webhooks, controller, `"--notify=slack=/etc/nodemolt/webhook-0/url","--notify=teams=/etc/nodemolt/webhook-1/url"`},
		{webhooks, controller, `{"mountPath":"/etc/nodemolt/webhook-1","name":"webhook-1","readOnly":true}`},
		{webhooks, controller, `[{"key":"url","path":"url"}],"secretName":"a"}},{"name":"webhook-1","secret":{"items":[{"key":"k","path":"url"}],"secretName":"b"}`},
	} {
		got, err := render(t, c.set)
		if err != nil || !strings.Contains(got[c.object], c.want) || strings.Contains(defaults[c.object], c.want) {
			t.Errorf("%s does not add %s to %s: %v\n%s", c.set, c.want, c.object, err, got[c.object])
		}
	}
	if _, err := render(t, on+"metrics.serviceMonitor.enabled=true"); err == nil || !strings.Contains(err.Error(), "set metrics.tlsSecretName") {
		t.Errorf("a ServiceMonitor with no certificate: %v", err)
	}
	if !strings.Contains(defaults[controller], `"startupProbe":{"failureThreshold":150,"httpGet":{"path":"/healthz"`) {
		t.Errorf("the controller has no startup probe: %s", defaults[controller])
	}
	for _, set := range []string{"metrics.rules.enabled=true", "metrics.tlsSecretName=tls"} {
		if _, err := render(t, set); err == nil || !strings.Contains(err.Error(), "set metrics.enabled") {
			t.Errorf("%s with no metrics: %v", set, err)
		}
	}
}

func TestEachAlertHasItsRunbook(t *testing.T) {
	rules, _ := os.ReadFile("../../deploy/chart/files/monitoring/rules.yaml")
	page, err := os.ReadFile("../../docs/monitoring.md")
	alerts := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(string(rules), -1)
	if err != nil || len(alerts) == 0 {
		t.Fatal(len(alerts), err)
	}
	for _, alert := range alerts {
		if !strings.Contains(string(page), "### "+alert[1]) || !strings.Contains(string(rules), "monitoring.md#"+strings.ToLower(alert[1])) {
			t.Errorf("%s has no runbook, or no link to it", alert[1])
		}
	}
}
