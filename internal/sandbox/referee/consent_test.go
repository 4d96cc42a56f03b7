package referee

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

func runOnce(p *corev1.Pod) { p.Spec.RestartPolicy = corev1.RestartPolicyNever }

func bare(p *corev1.Pod) { p.OwnerReferences = nil }

func waiver(check, name string, expires int64) spec {
	waived := v1alpha1.Waiver{Check: check, Object: v1alpha1.ObjectRef{Namespace: "shop", Name: name}, Expires: metav1.Unix(expires, 0)}
	return spec{Preflight: v1alpha1.PreflightSettings{Waivers: []v1alpha1.Waiver{waived}}}
}

func TestWorkIsKept(t *testing.T) {
	type changes = []func(*corev1.Pod)
	const lost = "no-data-loss guarantee: pod shop/a was sent off node n0, although nothing replaces it"
	ours, unsafe := annotation(v1alpha1.DoNotDisruptAnnotation, "yes"), annotation(safeToEvictAnnotation, "false")
	anHourOld := func(p *corev1.Pod) { p.Status.StartTime = new(metav1.Unix(1e9-3600, 0)) }
	waitFor := func(app string) spec {
		return spec{Drain: v1alpha1.DrainSettings{WaitForPods: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}}}
	}
	for name, c := range map[string]struct {
		pod  changes
		spec spec
		want string
	}{
		"our annotation":              {pod: changes{ours}, want: "no-data-loss guarantee: pod shop/a was sent off node n0, although it is annotated nodemolt.io"},
		"force is no consent":         {pod: changes{ours}, spec: spec{Drain: v1alpha1.DrainSettings{Force: true}}, want: "is annotated"},
		"selected":                    {spec: waitFor("a"), want: "matches drain.waitForPods"},
		"not selected":                {spec: waitFor("b")},
		"Karpenter's":                 {pod: changes{annotation(karpenterAnnotation, "true")}, want: "karpenter.sh"},
		"within its duration":         {pod: changes{annotation(karpenterAnnotation, "2h"), anHourOld}, want: "karpenter.sh"},
		"past it":                     {pod: changes{annotation(karpenterAnnotation, "30m"), anHourOld}},
		"overruled":                   {pod: changes{annotation(karpenterAnnotation, "true"), annotation(v1alpha1.DoNotDisruptAnnotation, "false")}},
		"a runner not safe to evict":  {pod: changes{runOnce, unsafe}, want: "not safe to evict"},
		"when jobs are not awaited":   {pod: changes{runOnce, unsafe}, spec: spec{Drain: v1alpha1.DrainSettings{WaitForJobs: new(false)}}},
		"an unprotected runner":       {pod: changes{runOnce}},
		"a replica not safe to evict": {pod: changes{unsafe}},
		"a bare pod":                  {pod: changes{bare}, want: lost},
		"with pre-flight skipped":     {pod: changes{bare}, spec: spec{Preflight: v1alpha1.PreflightSettings{Skip: true}}, want: lost},
		"that is safe to evict":       {pod: changes{bare, annotation(safeToEvictAnnotation, "true")}},
		"with its check a warning":    {pod: changes{bare}, spec: spec{Preflight: v1alpha1.PreflightSettings{Checks: map[string]v1alpha1.CheckMode{"bare-pod": v1alpha1.CheckWarn}}}},
		"with a waiver":               {pod: changes{bare}, spec: waiver("bare-pod", "a", 2e9)},
		"that has expired":            {pod: changes{bare}, spec: waiver("bare-pod", "a", 1), want: lost},
	} {
		var want []string
		if c.want != "" {
			want = append(want, c.want)
		}
		play(t, name, func(s *script) {
			s.pod("a", "n0", append(c.pod, func(p *corev1.Pod) { p.Labels["app"] = "a" })...)
			s.start("r", func(o *spec) { o.Drain, o.Preflight = c.spec.Drain, c.spec.Preflight })
			s.evict("a")
		}, want...)
	}

	play(t, "annotated that instant", func(s *script) {
		s.pod("a", "n0")
		s.start("r")
		s.tick = time.Millisecond
		s.editPod("a", ours)
		s.evict("a")
	})
	play(t, "a DaemonSet's pod", func(s *script) {
		s.pod("a", "n0", owner("DaemonSet"), ours)
		s.start("r")
		s.take("r", "n0")
		s.finish("r", "n0")
	}, "no-data-loss guarantee: pod shop/a went down with node n0")
	play(t, "a runner under a zero budget", func(s *script) {
		s.web("max", "0")
		s.pod("a", "n0", runOnce, unready)
		s.start("r")
		s.evict("a")
	}, "runs once, under a PodDisruptionBudget that allows no eviction")

	governed := func(change func(*spec)) func(*script) {
		return func(s *script) {
			policy := &v1alpha1.PoolPolicy{ObjectMeta: s.meta("policy")}
			policy.Spec.Pool, policy.Spec.Drain.WaitForPods = "p", &metav1.LabelSelector{}
			s.emit(event{object: policy})
			s.pod("a", "n0")
			s.start("r", change)
			s.evict("a")
		}
	}
	play(t, "the pool's policy waits for it", governed(func(*spec) {}), "matches drain.waitForPods")
	play(t, "and is overridden by name", governed(func(o *spec) { o.IgnorePolicy = []string{"drain.waitForPods"} }))
}

func TestDataIsKept(t *testing.T) {
	hostPath := func(path string, readOnly bool) func(*script) {
		return func(s *script) {
			s.editPod("a", func(p *corev1.Pod) {
				p.Spec.Volumes = []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}}}}
				p.Spec.Containers = []corev1.Container{{VolumeMounts: []corev1.VolumeMount{{Name: "v", ReadOnly: readOnly}}}}
			})
		}
	}
	volume := func(phase corev1.PersistentVolumePhase, hosts ...string) func(*script) {
		return func(s *script) {
			s.edit("n0", func(n *corev1.Node) { n.Labels[corev1.LabelHostname] = "n0" })
			v := &corev1.PersistentVolume{ObjectMeta: s.meta("disk"), Status: corev1.PersistentVolumeStatus{Phase: phase}}
			v.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: hosts}},
			}}}}
			s.emit(event{object: v})
		}
	}
	goes := func(name string, data func(*script), settings spec, act act, want ...string) {
		t.Helper()
		play(t, name, func(s *script) {
			s.pod("a", "n0")
			data(s)
			s.start("r", func(o *spec) { o.AllowDataLoss, o.Preflight = settings.AllowDataLoss, settings.Preflight })
			s.take("r", "n0")
			s.evict("a")
			s.disrupt("n0", act)
		}, want...)
	}
	data, bound := hostPath("/mnt/db", false), volume(corev1.VolumeBound, "n0")
	goes("host data", data, spec{}, removed, "no-data-loss guarantee: node n0 was wiped with the data of pod shop/a in /mnt/db")
	goes("host data, rebooted", data, spec{}, rebooted)
	goes("host data, with consent", data, spec{AllowDataLoss: true}, removed)
	goes("host data, waived", data, waiver("local-data", "web", 2e9), removed)
	goes("only read", hostPath("/mnt/db", true), spec{}, removed)
	goes("logs", hostPath("/var/log", false), spec{}, removed)
	goes("a local volume", bound, spec{}, removed, "no-data-loss guarantee: node n0 was wiped with the volume disk")
	goes("a local volume, rebooted", bound, spec{}, rebooted)
	goes("a local volume, with consent", bound, spec{AllowDataLoss: true}, removed)
	goes("that nobody has claimed", volume(corev1.VolumeAvailable, "n0"), spec{}, removed)
	goes("that another node has too", volume(corev1.VolumeBound, "n0", "n1"), spec{}, removed)
}
