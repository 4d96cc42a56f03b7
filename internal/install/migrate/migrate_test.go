package migrate

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/rollout/window"
)

// importKured takes the container of a kured that runs on all nodes of one pool.
func importKured(container string) (*Result, error) {
	return importDaemon("", "tolerations: [{operator: Exists}],", container, nodes("a"))
}

func importDaemon(metadata, pod, container string, cluster *cluster.Snapshot) (*Result, error) {
	var daemon appsv1.DaemonSet
	if err := yaml.Unmarshal([]byte(`{metadata: {`+metadata+`}, spec: {template: {spec: {`+pod+` containers: [{name: kured, `+container+`}]}}}}`), &daemon); err != nil {
		return nil, err
	}
	return Kured(&daemon, cluster)
}

// nodes returns a cluster with a node in each pool. That of the pool gpu is tainted.
func nodes(pools ...string) *cluster.Snapshot {
	s := cluster.New("")
	for _, pool := range pools {
		n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: pool + "-0", Labels: map[string]string{"agentpool": pool}}}
		n.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}
		if pool == "gpu" {
			n.Spec.Taints[0].Key = "gpu"
		}
		s.Set(n)
	}
	return s
}

func TestKuredIsManualWhenASafeguardIsLost(t *testing.T) {
	const anywhere = "tolerations: [{operator: Exists}],"
	lock := func(text string) string { return "annotations: {weave.works/kured-node-lock: '" + text + "'}" }
	for name, c := range map[string]struct {
		metadata, pod, args string
		cluster             *cluster.Snapshot
		// lost is empty if nothing is.
		lost string
	}{
		"paused":                  {metadata: lock(`{"nodeID":"manual"}`), cluster: nodes("a"), lost: "paused"},
		"waiting for a node":      {metadata: lock(`{"maxOwners":2,"locks":[{"nodeID":"a-0"}]}`), cluster: nodes("a"), lost: "lock is held"},
		"a damaged lock":          {metadata: lock(`manual`), cluster: nodes("a"), lost: "lock is held"},
		"a released lock":         {metadata: lock(`{"maxOwners":2,"locks":[]}`), cluster: nodes("a")},
		"a tainted node":          {cluster: nodes("gpu"), lost: "leave gpu-0 out"},
		"a tolerated taint":       {pod: "tolerations: [{key: gpu, operator: Exists}],", cluster: nodes("gpu")},
		"another effect":          {pod: "tolerations: [{operator: Exists, effect: NoExecute}],", cluster: nodes("gpu"), lost: "leave gpu-0 out"},
		"a taint on other nodes":  {pod: "nodeSelector: {agentpool: a},", cluster: nodes("a", "gpu")},
		"unknown taints":          {pod: "nodeSelector: {agentpool: a},", lost: "taints"},
		"two pools":               {cluster: nodes("a", "b"), lost: "--concurrency"},
		"unknown pools":           {pod: anywhere, lost: "--concurrency"},
		"a manifest for one pool": {pod: anywhere + "nodeSelector: {agentpool: a},"},
		"one node":                {pod: "nodeName: a-0,", cluster: nodes("a"), lost: "nodeName"},
		"a sentinel command":      {args: "--reboot-sentinel-command=check", cluster: nodes("a"), lost: "--reboot-sentinel-command"},
		"a release delay":         {args: "--lock-release-delay, 30m", cluster: nodes("a"), lost: "--lock-release-delay"},
		"a drain delay":           {args: "--drain-delay=1m", cluster: nodes("a"), lost: "--drain-delay"},
		"a reboot delay":          {args: "--reboot-delay=1m", cluster: nodes("a"), lost: "--reboot-delay"},
		"a grace period":          {args: "--drain-grace-period=600", cluster: nodes("a"), lost: "--drain-grace-period"},
		"a wrapper":               {args: "--reboot-command=/opt/careful", cluster: nodes("a"), lost: "--reboot-command"},
		"a label":                 {args: "--pre-reboot-node-labels=storage=off", cluster: nodes("a"), lost: "--pre-reboot-node-labels"},
		"an unknown flag":         {args: "--later=1", cluster: nodes("a"), lost: "--later"},
		"one dash":                {args: "-reboot-days=su", cluster: nodes("a"), lost: "-reboot-days has one dash"},
		"two words in one":        {args: "'--notify-url slack://hunter2'", cluster: nodes("a"), lost: "argument 1"},
		"defaults spelled out": {cluster: nodes("a"), args: "--lock-release-delay=0s, --drain-grace-period, '-1', --reboot-command=/bin/systemctl reboot, --period=1m, " +
			"--pre-reboot-node-labels=node.kubernetes.io/exclude-from-external-load-balancers=true"},
	} {
		got, err := importDaemon(c.metadata, c.pod, "args: ["+c.args+"]", c.cluster)
		if err != nil {
			t.Fatal(name, err)
		}
		losses := slices.DeleteFunc(slices.Clone(got.Notes), func(note string) bool { return !strings.Contains(note, "is Manual") })
		manual := got.Policy.Spec.UpgradePolicy == v1alpha1.UpgradeManual
		if manual != (c.lost != "") || manual && (len(losses) != 1 || !strings.Contains(losses[0], c.lost) || strings.Contains(losses[0], "hunter2")) {
			t.Errorf("%s: %s, with the losses %q, want %q", name, got.Policy.Spec.UpgradePolicy, losses, c.lost)
		}
	}
}

func TestAKSIsManualWhenASafeguardIsLost(t *testing.T) {
	paced := func(channel, settings string) string {
		return strings.Replace(aksCluster(channel), `"linux"`, `"linux", "upgradeSettings": {`+settings+`}`, 1)
	}
	for _, c := range []struct {
		text   string
		listed bool
		lost   string
	}{
		{aksCluster("NodeImage"), false, "were not given"},
		{aksCluster("None"), false, ""},
		{"[" + aksCluster("NodeImage") + `, {"name": "default", "timeInWeek": []}]`, true, "could start at any time"},
		{paced("SecurityPatch", `"maxSurge": "10%"`), true, "maxSurge 10% of pool linux"},
		{paced("SecurityPatch", `"maxSurge": "0", "maxUnavailable": "1"`), true, "maxUnavailable 1"},
		{paced("SecurityPatch", `"nodeSoakDurationInMinutes": 5`), true, "the soak"},
		{paced("SecurityPatch", `"drainTimeoutInMinutes": 120`), true, "the drain timeout"},
		{paced("SecurityPatch", `"maxSurge": "0%", "drainTimeoutInMinutes": null`), true, ""},
		{paced("NodeImage", `"maxSurge": "10%", "nodeSoakDurationInMinutes": 5`), true, ""},
	} {
		documents, _ := Documents(strings.NewReader(c.text))
		got, err := AKS(documents, c.listed)
		if err != nil {
			t.Fatal(err)
		}
		if manual := got.Policy.Spec.UpgradePolicy == v1alpha1.UpgradeManual; manual != (c.lost != "") || !strings.Contains(strings.Join(got.Notes, "\n"), c.lost) {
			t.Errorf("%s, with the notes %q, want %q", got.Policy.Spec.UpgradePolicy, got.Notes, c.lost)
		}
	}
}

func check(t *testing.T, got *Result, err error, spec, says string) {
	t.Helper()
	if spec == "" {
		if err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want an error with %q", err, says)
		}
		return
	}
	var want v1alpha1.PoolPolicySpec
	if problem := yaml.Unmarshal([]byte("{"+spec+"}"), &want); err != nil || problem != nil {
		t.Fatal(err, problem)
	}
	if diff := cmp.Diff(want, got.Policy.Spec); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if text := strings.Join(append(got.Notes, got.HandOver...), "\n"); !strings.Contains(text, says) || strings.Contains(text, "hunter2") {
		t.Errorf("want %q and no secret in:\n%s", says, text)
	}
}

func TestKured(t *testing.T) {
	const base = "restart: {whenRequired: true}, strategy: {maxUnavailable: 1}, "
	const rolling, manual = base + "upgradePolicy: Rolling, ", base + "upgradePolicy: Manual"
	for _, c := range []struct{ container, spec, says string }{
		{`command: [/usr/bin/kured, --reboot-sentinel=/sentinel/reboot-required]`, rolling, "delete daemonset"},
		{`args: [--reboot-days=fr, --start-time, 10pm, "--end-time=4:00", --time-zone=Europe/Zurich]`,
			rolling + `schedule: {timeZone: Europe/Zurich, windows: [{days: [Fri], start: "00:00", duration: 4h}, {days: [Fri], start: "22:00", duration: 2h}]}`, "not on the morning after"},
		{`args: ["--start-time=22:00", --end-time=04]`, rolling + `schedule: {timeZone: UTC, windows: [{start: "22:00", duration: 6h}]}`, ""},
		{`args: ["--reboot-days=0,Saturday", --start-time=1am], env: [{name: KURED_START_TIME, value: "03:30pm"}]`,
			rolling + `schedule: {timeZone: UTC, windows: [{days: [Sat, Sun], start: "15:30", duration: 8h30m}]}`, ""},
		{`args: ["--concurrency=$(N)", --drain-timeout=10m, --force-reboot], env: [{name: "N", value: "3"}]`,
			"upgradePolicy: Rolling, restart: {whenRequired: true}, strategy: {maxUnavailable: 3}, drain: {timeout: 10m}", "--force-reboot did not"},
		{`args: ["--prometheus-url=http://p:9090", --alert-filter-regexp=^A$]`, rolling + `health: {prometheus: {url: "http://p:9090", ignoreAlerts: ^A$, includePending: true}}`, ""},
		{`args: ["--prometheus-url=http://p", --alert-filter-regexp=A, --alert-filter-match-only, --alert-firing-only]`, rolling + `health: {prometheus: {url: "http://p", alerts: A}}`, ""},
		{`args: ["--prometheus-url=http://me:hunter2@p", "--notify-url=slack://hunter2"]`, manual, "--notify-url did not"},
		{`args: [--blocking-pod-selector=app=a, --blocking-pod-selector=app=b, --blocking-pod-selector=other]`,
			manual + ", drain: {waitForPods: {matchExpressions: [{key: app, operator: In, values: [a, b]}]}}", "selector other did not"},
		{`env: [{name: KURED_END_TIME, valueFrom: {configMapKeyRef: {key: k}}}]`, manual, "--end-time comes from"},
		{`args: [--start-time=10pm, "--end-time=22:02"]`, rolling + `schedule: {timeZone: UTC, windows: [{start: "22:00", duration: 2m}]}`, "too short"},
		{`args: [--reboot-sentinel=/tmp/mine]`, manual, "/tmp/mine did not"},
		{`args: [--reboot-days=someday]`, "", "not a day of the week"},
		{`args: [--time-zone=Mars/Olympus]`, "", "not an IANA time zone"},
		{`command: [sh, -c, kured]`, "", "through another program"},
	} {
		got, err := importKured(c.container)
		check(t, got, err, c.spec, c.says)
	}
}

func importAKS(text string) (*Result, error) {
	documents, err := Documents(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	return AKS(documents, true)
}

func aksCluster(channel string) string {
	return `{"id": "/subscriptions/s/resourceGroups/g/providers/Microsoft.ContainerService/managedClusters/c",
		"autoUpgradeProfile": {"nodeOsUpgradeChannel": "` + channel + `", "upgradeChannel": null},
		"agentPoolProfiles": [{"name": "linux"}, {"name": "win", "osType": "Windows"}]}`
}

func TestAKS(t *testing.T) {
	const images = "upgradePolicy: Rolling, channels: [NodeImage], "
	with := func(window string) string {
		return "[" + aksCluster("NodeImage") + `, {"name": "aksManagedNodeOSUpgradeSchedule", "properties": {"maintenanceWindow": {"durationHours": 4, "startTime": "01:00", ` + window + "}}}]"
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(aksCluster("None"))
	for _, c := range []struct{ text, spec, says string }{
		{aksCluster("NodeImage"), images, "az aks update --subscription s -g g -n c --node-os-upgrade-channel None"},
		{aksCluster("SecurityPatch"), "upgradePolicy: Rolling, channels: [SecurityPatch], restart: {whenRequired: true}", "Pool win is left unpatched"},
		{aksCluster("unmanaged"), "upgradePolicy: Rolling, channels: [Unmanaged]", "REIMAGES"},
		{wide, "upgradePolicy: Rolling, channels: [None]", "Pool linux is left unpatched"},
		{with(`"utcOffset": "-05:00", "startDate": "2026-01-05", "schedule": {"daily": null, "weekly": {"dayOfWeek": "Friday", "intervalWeeks": 2}}`),
			images + `schedule: {timeZone: Etc/GMT+5, windows: [{days: [Friday], everyWeeks: 2, startDate: 2026-01-05, start: "01:00", duration: 4h}]}`, "daylight saving"},
		{with(`"utcOffset": "+05:30", "notAllowedDates": [{"start": "2026-12-23", "end": "2027-01-05"}], "schedule": {"relativeMonthly": {"dayOfWeek": "Monday", "weekIndex": "Last", "intervalMonths": 1}}`),
			images + `schedule: {timeZone: Asia/Kolkata, windows: [{days: [Monday], weeksOfMonth: [Last], start: "01:00", duration: 4h}], blackouts: [{from: 2026-12-23, to: 2027-01-05}]}`, ""},
		{with(`"schedule": {"absoluteMonthly": {"dayOfMonth": 32}}`), "", "1 to 31"},
		{strings.Replace(with(`"schedule": {}`), "aksManaged", "my", 1), "upgradePolicy: Manual, channels: [NodeImage]", "none of AKS's three names"},
		{aksCluster("NodeImage")[:150], "", "cut short"},
		{"[]", "", "contains 0 AKS clusters"},
		{`{"kind": "Pod"}`, "", "neither an AKS cluster"},
	} {
		got, err := importAKS(c.text)
		check(t, got, err, c.spec, c.says)
	}
}

func FuzzImports(f *testing.F) {
	f.Add(aksCluster("NodeImage"))
	f.Add(`args: ["--reboot-days=mo,3", "--start-time=23:59:30", --end-time=1am, "--blocking-pod-selector=a in (b)"]`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, read := range []func(string) (*Result, error){importKured, importAKS} {
			if result, err := read(text); err == nil {
				if _, err := window.New(result.Policy.Spec.Schedule); err != nil {
					t.Error(err)
				}
			}
		}
	})
}
