package referee

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

// script writes the record of a cluster with four nodes, n0 to n3, in pool p.
type script struct {
	log []event
	now time.Time
	// tick passes between events. By default, everyone has had time to react to the last one.
	tick     time.Duration
	nodes    map[string]*corev1.Node
	pods     map[string]*corev1.Pod
	rollouts map[string]*v1alpha1.NodeRollout
}

func newScript() *script {
	s := &script{
		now: time.Unix(1e9, 0), tick: 2 * reactionTime, nodes: map[string]*corev1.Node{}, pods: map[string]*corev1.Pod{},
		rollouts: map[string]*v1alpha1.NodeRollout{},
	}
	for i := range 4 {
		s.join(fmt.Sprint("n", i), "p", true)
	}
	return s
}

func (s *script) emit(e event) {
	s.now = s.now.Add(s.tick)
	e.version, e.at = uint64(len(s.log)+1), s.now
	s.log = append(s.log, e)
}

func (s *script) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, UID: types.UID(fmt.Sprint(name, "-", len(s.log))), Labels: map[string]string{}, Annotations: map[string]string{}}
}

func (s *script) join(name, pool string, ready bool) {
	s.nodes[name] = &corev1.Node{ObjectMeta: s.meta(name)}
	s.edit(name, func(n *corev1.Node) {
		n.Labels["agentpool"], n.Status.NodeInfo.BootID = pool, "first"
		setReady(n, ready)
	})
}

func setReady(n *corev1.Node, ready bool) {
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse}}
	if ready {
		n.Status.Conditions[0].Status = corev1.ConditionTrue
	}
}

func (s *script) edit(name string, change func(*corev1.Node)) {
	s.nodes[name] = s.nodes[name].DeepCopy()
	change(s.nodes[name])
	s.emit(event{object: s.nodes[name]})
}

func (s *script) ready(name string, ready bool) {
	s.edit(name, func(n *corev1.Node) { setReady(n, ready) })
}

func (s *script) adminCordon(name string, on bool) {
	s.edit(name, func(n *corev1.Node) { n.Spec.Unschedulable = on })
}

func (s *script) vanish(name string) { s.emit(event{object: s.nodes[name], deleted: true}) }

// start begins a Restart of pool p with the default strategy, unless told otherwise.
func (s *script) start(name string, changes ...func(*v1alpha1.NodeRolloutSpec)) {
	o := &v1alpha1.NodeRollout{ObjectMeta: s.meta(name)}
	o.Spec.Pool, o.Spec.Action, o.Status.Phase = "p", v1alpha1.ActionRestart, v1alpha1.RolloutRunning
	for _, change := range changes {
		change(&o.Spec)
	}
	s.rollouts[name] = o
	s.emit(event{object: o})
}

func unavailable(value string) func(*v1alpha1.NodeRolloutSpec) {
	return func(spec *v1alpha1.NodeRolloutSpec) { spec.Strategy.MaxUnavailable = new(intstr.Parse(value)) }
}

func surge(spec *v1alpha1.NodeRolloutSpec) { spec.Strategy.MaxSurge = new(intstr.FromInt32(1)) }

func action(a v1alpha1.Action) func(*v1alpha1.NodeRolloutSpec) {
	return func(spec *v1alpha1.NodeRolloutSpec) { spec.Action = a }
}

func only(nodes ...string) func(*v1alpha1.NodeRolloutSpec) {
	return func(spec *v1alpha1.NodeRolloutSpec) { spec.Target = v1alpha1.Target{NodeNames: nodes} }
}

func (s *script) end(name string, phase v1alpha1.RolloutPhase, done int32) {
	o := s.rollouts[name].DeepCopy()
	o.Status.Phase, o.Status.Nodes.Done = phase, done
	s.emit(event{object: o})
}

func (s *script) progress(rollout, node string, phase v1alpha1.NodePhase) {
	state := &v1alpha1.NodeState{ObjectMeta: s.meta(node)}
	state.Spec.Rollouts = []v1alpha1.NodeProgress{{RolloutUID: s.rollouts[rollout].UID, NodeUID: s.nodes[node].UID, Phase: phase}}
	if phase == v1alpha1.NodeRebooting {
		state.Spec.Reboot = &v1alpha1.RebootRequest{ID: string(state.UID)}
	}
	s.emit(event{object: state})
}

// mark cordons or uncordons a node as nodemolt does.
func (s *script) mark(rollout, node string, cordon bool) {
	s.edit(node, func(n *corev1.Node) {
		n.Spec.Unschedulable = cordon
		store(n.Annotations, v1alpha1.RolloutAnnotation, rollout, rollout == "")
	})
}

func (s *script) take(rollout, node string) {
	s.progress(rollout, node, v1alpha1.NodeDraining)
	s.mark(rollout, node, true)
}

func (s *script) disrupt(node string, act act) {
	d := &disruption{node: node, act: act}
	for _, name := range slices.Sorted(maps.Keys(s.pods)) {
		if s.pods[name].Spec.NodeName == node {
			d.pods = append(d.pods, s.pods[name])
		}
	}
	s.emit(event{object: d})
}

func (s *script) reboot(node string) {
	s.disrupt(node, rebooted)
	s.ready(node, false)
	s.edit(node, func(n *corev1.Node) {
		n.Status.NodeInfo.BootID += "+"
		setReady(n, true)
	})
}

// finish takes a node that is cordoned and empty through the rest of a restart.
func (s *script) finish(rollout, node string) {
	s.progress(rollout, node, v1alpha1.NodeRebooting)
	s.reboot(node)
	s.mark("", node, false)
	s.progress(rollout, node, v1alpha1.NodeDone)
}

func (s *script) remove(node string) {
	s.disrupt(node, removed)
	s.vanish(node)
}

func controlledBy(kind string, uid types.UID) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: "web", UID: uid, Controller: new(true)}}
}

// web is a Deployment with the pods web0 to web2 on n0 to n2, under a PDB.
func (s *script) web(field, value string) {
	s.emit(event{object: &workload{ObjectMeta: metav1.ObjectMeta{UID: "deployment"}, replicas: 3}})
	// As in the middle of an update, the ReplicaSet wants fewer pods than its Deployment.
	s.emit(event{object: &workload{ObjectMeta: metav1.ObjectMeta{UID: "set", OwnerReferences: controlledBy("Deployment", "deployment")}, replicas: 1}})
	pdb := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	pdb.Spec.Selector = &metav1.LabelSelector{}
	if field == "min" {
		pdb.Spec.MinAvailable = new(intstr.Parse(value))
	} else {
		pdb.Spec.MaxUnavailable = new(intstr.Parse(value))
	}
	s.emit(event{object: pdb})
	for i := range 3 {
		s.pod(fmt.Sprint("web", i), fmt.Sprint("n", i))
	}
}

func (s *script) pod(name, node string, changes ...func(*corev1.Pod)) {
	p := &corev1.Pod{ObjectMeta: s.meta(name), Spec: corev1.PodSpec{NodeName: node}}
	p.Namespace, p.OwnerReferences = "shop", controlledBy("ReplicaSet", "set")
	p.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	s.pods[name] = p
	s.editPod(name, changes...)
}

func (s *script) editPod(name string, changes ...func(*corev1.Pod)) {
	s.pods[name] = s.pods[name].DeepCopy()
	for _, change := range changes {
		change(s.pods[name])
	}
	s.emit(event{object: s.pods[name]})
}

func disruptedBy(reason string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: reason})
	}
}

func (s *script) terminating(grace time.Duration) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.NewTime(s.now.Add(grace))) }
}

func (s *script) delete(name string) {
	s.editPod(name, s.terminating(time.Minute))
	s.emit(event{object: s.pods[name], deleted: true})
	delete(s.pods, name)
}

func (s *script) evict(name string) {
	s.editPod(name, disruptedBy("EvictionByEvictionAPI"))
	s.delete(name)
}

// report judges the record out of order, as separate watches may deliver it.
func (s *script) report(opts Options, scope Scope) Report {
	log := slices.Clone(s.log)
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(log), func(i, j int) { log[i], log[j] = log[j], log[i] })
	report, _ := judge(log, opts, scope)
	return report
}

// wantViolations takes a part of each violation's text, in order.
func wantViolations(t *testing.T, report Report, want ...string) {
	t.Helper()
	if !slices.EqualFunc(report.Violations, want, func(v Violation, part string) bool { return strings.Contains(v.String(), part) }) {
		t.Errorf("got:\n%v\nwant: %q", report.Err(), want)
	}
}

// play runs a script as a subtest.
func play(t *testing.T, name string, steps func(*script), want ...string) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		t.Helper()
		s := newScript()
		steps(s)
		wantViolations(t, s.report(Options{}, Scope{}), want...)
	})
}
