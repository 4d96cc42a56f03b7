package pdb_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"

	"github.com/nodemolt/nodemolt/internal/rollout/pdb"
)

// A pod's state is one letter.
const (
	ready       = 'R'
	unready     = 'u'
	pending     = 'p'
	failed      = 'f'
	terminating = 't'
)

// scenario is the contents of one namespace.
type scenario struct {
	name string
	apps []app
	pdbs []policyv1.PodDisruptionBudgetSpec
	// want gives the verdict on the pods in each state, for the cases that were worked out beforehand.
	want map[byte]pdb.Verdict
}

// app is a workload with a pod for each letter of states. Its first pod is also labeled first=true.
type app struct{ kind, name, states string }

func selecting(apps ...string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: metav1.LabelSelectorOpIn, Values: apps}}}
}

func minAvailable(value string) policyv1.PodDisruptionBudgetSpec {
	return policyv1.PodDisruptionBudgetSpec{Selector: selecting("a"), MinAvailable: new(intstr.Parse(value))}
}

func maxUnavailable(value string) policyv1.PodDisruptionBudgetSpec {
	return policyv1.PodDisruptionBudgetSpec{Selector: selecting("a"), MaxUnavailable: new(intstr.Parse(value))}
}

func knownScenarios() []scenario {
	type verdicts = map[byte]pdb.Verdict
	var list []scenario
	add := func(kind, states string, want verdicts, pdbs ...policyv1.PodDisruptionBudgetSpec) {
		list = append(list, scenario{"known-" + strconv.Itoa(len(list)), []app{{kind, "a", states}}, pdbs, want})
	}
	always, firstOnly := minAvailable("2"), maxUnavailable("1")
	always.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
	firstOnly.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"first": "true"}}

	add("Deployment", "R", verdicts{ready: pdb.BlockedForGood}, minAvailable("1"))
	add("Deployment", "R", verdicts{ready: pdb.BlockedForGood}, minAvailable("50%"))
	add("Deployment", "R", verdicts{ready: pdb.Evictable}, maxUnavailable("1"))
	add("Deployment", "R", verdicts{ready: pdb.Evictable}, maxUnavailable("1%"))
	add("Deployment", "RRR", verdicts{ready: pdb.BlockedForGood}, minAvailable("67%"))
	add("Deployment", "RRR", verdicts{ready: pdb.Evictable}, minAvailable("66%"))
	add("Deployment", "u", verdicts{unready: pdb.WaitingOnHealth}, maxUnavailable("1"))
	add("Deployment", "RRu", verdicts{ready: pdb.WaitingOnHealth, unready: pdb.Evictable}, minAvailable("2"))
	add("Deployment", "Ruu", verdicts{ready: pdb.WaitingOnHealth, unready: pdb.WaitingOnHealth}, minAvailable("2"))
	add("Deployment", "Ruu", verdicts{ready: pdb.WaitingOnHealth, unready: pdb.Evictable}, always)
	add("Deployment", "RRR", verdicts{ready: pdb.BlockedForGood}, policyv1.PodDisruptionBudgetSpec{Selector: selecting("a")})
	add("Deployment", "pR", verdicts{pending: pdb.Evictable, ready: pdb.SeveralPDBs}, minAvailable("0"), maxUnavailable("100%"))
	// The failed pod makes the status expect three, of which only two can ever be healthy.
	add("Deployment", "Rf", verdicts{ready: pdb.BlockedForGood, failed: pdb.Evictable}, minAvailable("2"))
	add("StatefulSet", "RRR", verdicts{}, firstOnly)
	add("Job", "RR", verdicts{ready: pdb.BlockedForGood}, maxUnavailable("1"))
	add("Job", "RR", verdicts{ready: pdb.Evictable}, minAvailable("1"))
	add("Pod", "RR", verdicts{ready: pdb.BlockedForGood}, maxUnavailable("1"))
	return list
}

func randomScenario(seed uint64) scenario {
	r := rand.New(rand.NewPCG(seed, 3))
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	s := scenario{name: fmt.Sprint("seed-", seed)}
	for _, name := range []string{"a", "b"}[:1+r.IntN(2)] {
		a := app{kind: pick("Deployment", "Deployment", "ReplicaSet", "StatefulSet", "StatefulSet", "Job", "Pod", "ReplicationController"), name: name}
		states := "RRRRRRuup"
		if a.kind == "Deployment" || a.kind == "ReplicaSet" || a.kind == "Pod" {
			states += "ft"
		}
		for range 1 + r.IntN(4) {
			a.states += string(states[r.IntN(len(states))])
		}
		s.apps = append(s.apps, a)
	}
	for range 1 + r.IntN(5)/4 {
		var spec policyv1.PodDisruptionBudgetSpec
		switch value := pick("0", "1", "1", "2", "3", "25%", "50%", "67%", "100%"); r.IntN(13) / 6 {
		case 0:
			spec = minAvailable(value)
		case 1:
			spec = maxUnavailable(value)
		}
		selectors := []*metav1.LabelSelector{
			selecting("a"), selecting("a"), selecting("a", "b"), {}, {}, nil, {MatchLabels: map[string]string{"first": "true"}},
			{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"b"}}}},
		}
		if spec.Selector = selectors[r.IntN(len(selectors))]; r.IntN(4) == 0 {
			spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
		}
		s.pdbs = append(s.pdbs, spec)
	}
	return s
}

// create makes the workload, and its pods too where no controller in the control plane would.
func (a app) create(ctx context.Context, client kubernetes.Interface, namespace string) error {
	labels, replicas, options := map[string]string{"app": a.name}, new(int32(len(a.states))), metav1.CreateOptions{}
	meta, selector := metav1.ObjectMeta{Name: a.name}, &metav1.LabelSelector{MatchLabels: labels}
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "example.invalid/app"}}},
	}
	var err error
	switch a.kind {
	case "Deployment":
		_, err = client.AppsV1().Deployments(namespace).Create(ctx, &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: replicas, Selector: selector, Template: template}}, options)
		return err
	case "ReplicaSet":
		_, err = client.AppsV1().ReplicaSets(namespace).Create(ctx, &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Replicas: replicas, Selector: selector, Template: template}}, options)
		return err
	case "StatefulSet":
		spec := appsv1.StatefulSetSpec{Replicas: replicas, Selector: selector, Template: template, PodManagementPolicy: appsv1.ParallelPodManagement}
		_, err = client.AppsV1().StatefulSets(namespace).Create(ctx, &appsv1.StatefulSet{ObjectMeta: meta, Spec: spec}, options)
		return err
	case "Job":
		template.Spec.RestartPolicy = corev1.RestartPolicyNever
		_, err = client.BatchV1().Jobs(namespace).Create(ctx, &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Parallelism: replicas, Template: template}}, options)
		return err
	case "ReplicationController":
		owner, err := client.CoreV1().ReplicationControllers(namespace).Create(ctx,
			&corev1.ReplicationController{ObjectMeta: meta, Spec: corev1.ReplicationControllerSpec{Replicas: replicas, Template: &template}}, options)
		if err != nil {
			return err
		}
		template.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind(a.kind))}
	}
	for i := range a.states {
		template.Name = fmt.Sprint(a.name, "-", i)
		if _, err = client.CoreV1().Pods(namespace).Create(ctx, &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, options); err != nil {
			return err
		}
	}
	return nil
}

// pose puts the app's pods in their states, and returns those by pod name. There is no kubelet to undo that.
func (a app) pose(ctx context.Context, client kubernetes.Interface, namespace string, all []corev1.Pod) (map[string]byte, error) {
	var names []string
	for _, p := range all {
		if p.Namespace == namespace && p.Labels["app"] == a.name {
			names = append(names, p.Name)
		}
	}
	slices.Sort(names)
	pods, states := client.CoreV1().Pods(namespace), map[string]byte{}
	for i, name := range names {
		state := a.states[i]
		states[name] = state
		var changes []string
		if i == 0 {
			changes = append(changes, `"labels":{"first":"true"}`)
		}
		if state == terminating {
			changes = append(changes, `"finalizers":["example.com/hold"]`)
		}
		if len(changes) > 0 {
			if _, err := pods.Patch(ctx, name, types.MergePatchType, []byte(`{"metadata":{`+strings.Join(changes, ",")+`}}`), metav1.PatchOptions{}); err != nil {
				return nil, err
			}
		}
		if err := setState(ctx, client, namespace, name, state); err != nil {
			return nil, err
		}
	}
	return states, nil
}

func setState(ctx context.Context, client kubernetes.Interface, namespace, name string, state byte) error {
	phase, condition := corev1.PodRunning, corev1.ConditionTrue
	switch state {
	case pending:
		return nil
	case failed:
		phase, condition = corev1.PodFailed, corev1.ConditionFalse
	case unready:
		condition = corev1.ConditionFalse
	}
	patch := fmt.Appendf(nil, `{"status":{"phase":%q,"conditions":[{"type":"Ready","status":%q}]}}`, phase, condition)
	if _, err := client.CoreV1().Pods(namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}, "status"); err != nil || state != terminating {
		return err
	}
	return client.CoreV1().Pods(namespace).Delete(ctx, name, metav1.DeleteOptions{})
}
