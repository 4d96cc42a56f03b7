package cluster_test

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/randfill"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
)

func pickFrom[T any](values ...T) func(*T, randfill.Continue) {
	return func(v *T, c randfill.Continue) { *v = values[c.Intn(len(values))] }
}

// everyFieldFiller sets every field, so one that Set comes to read and Trim forgets is noticed.
// Its strings are those that Set looks for.
func everyFieldFiller(seed int64) *randfill.Filler {
	// What a rollout inherits is never stored, and nests without end.
	inherited := regexp.MustCompile("^Also")
	return randfill.NewWithSeed(seed).NilChance(0.25).NumElements(1, 3).SkipFieldsWithPattern(inherited).Funcs(
		pickFrom("a", "b", "a-b", "false", "ReplicaSet", "DaemonSet", "agentpool", "/run/docker.sock", "Infeasible", "SyncFailed", "DisruptionAllowed",
			appsv1.DefaultDeploymentUniqueLabelKey, cluster.SafeToEvict, cluster.ScaleDownDisabled, corev1.MirrorPodAnnotationKey, v1alpha1.DoNotDisruptAnnotation,
			v1alpha1.MaxUnavailableAnnotation, cluster.KarpenterDoNotDisrupt, "30m"),
		pickFrom(corev1.RestartPolicyAlways, corev1.RestartPolicyNever),
		pickFrom[int32](0, 1, 80), pickFrom[int64](0, 1, 30),
		pickFrom(resource.MustParse("1"), resource.MustParse("250m"), resource.MustParse("7")),
		pickFrom(corev1.ResourceCPU, corev1.ResourceMemory, "example.com/gpu"),
		pickFrom(corev1.ConditionTrue, corev1.ConditionFalse),
		pickFrom(corev1.PodReady, corev1.PodScheduled, corev1.PodResizePending, corev1.DisruptionTarget),
		pickFrom(corev1.NodeReady, corev1.NodeDiskPressure),
		pickFrom(corev1.PodRunning, corev1.PodFailed),
		pickFrom(corev1.ContainerRestartPolicyAlways, corev1.ContainerRestartPolicyNever),
		pickFrom(corev1.StorageMediumDefault, corev1.StorageMediumMemory),
		pickFrom(corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeClusterIP),
		pickFrom(admissionv1.Fail, admissionv1.Ignore),
		pickFrom(metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn),
		pickFrom(metav1.FieldsV1{}),
	)
}

func TestTrimKeepsAllThatASnapshotReads(t *testing.T) {
	for _, kind := range cluster.Kinds() {
		rounds := int64(40)
		if kind.Kind == cluster.Pods {
			rounds = 500
		}
		for seed := range rounds {
			object := kind.New()
			everyFieldFiller(seed).Fill(object)
			before := object.DeepCopyObject()
			trimmed := cluster.Trim(object)
			if !reflect.DeepEqual(object, before) {
				t.Fatalf("%s, seed %d: Trim changed its argument", kind.Kind, seed)
			}
			if !reflect.DeepEqual(cluster.Trim(trimmed), trimmed) {
				t.Fatalf("%s, seed %d: a second Trim changed the object", kind.Kind, seed)
			}
			whole, lean := cluster.New(""), cluster.New("")
			whole.Set(before)
			lean.Set(trimmed)
			if !reflect.DeepEqual(whole, lean) {
				t.Fatalf("%s, seed %d: the snapshot differs once the object is trimmed", kind.Kind, seed)
			}
			if a, b := object.(metav1.Object), trimmed.(metav1.Object); a.GetUID() != b.GetUID() || a.GetResourceVersion() != b.GetResourceVersion() {
				t.Fatalf("%s, seed %d: the UID or resource version is lost", kind.Kind, seed)
			}
		}
	}
}

func TestTrimDropsWhatMayBeSecret(t *testing.T) {
	secret := "hunter2"
	meta := metav1.ObjectMeta{Name: "a", Annotations: map[string]string{corev1.LastAppliedConfigAnnotation: secret}}
	containers := []corev1.Container{{
		Image: secret, Command: []string{secret}, Args: []string{secret}, Env: []corev1.EnvVar{{Name: "A", Value: secret}},
		ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{secret}}}},
	}}
	csi := corev1.VolumeSource{CSI: &corev1.CSIVolumeSource{VolumeAttributes: map[string]string{"key": secret}}}
	spec := corev1.PodSpec{Containers: containers, InitContainers: containers, Volumes: []corev1.Volume{{VolumeSource: csi}}}
	template := corev1.PodTemplateSpec{ObjectMeta: meta, Spec: spec}
	state := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Message: secret}, Terminated: &corev1.ContainerStateTerminated{Message: secret}}
	client := admissionv1.WebhookClientConfig{URL: &secret, Service: &admissionv1.ServiceReference{Path: &secret}}
	spec.Volumes = append(spec.Volumes, corev1.Volume{VolumeSource: corev1.VolumeSource{FlexVolume: &corev1.FlexVolumeSource{Options: map[string]string{"key": secret}}}})
	template.Spec.Volumes = spec.Volumes
	containers[0].SecurityContext = &corev1.SecurityContext{WindowsOptions: &corev1.WindowsSecurityContextOptions{GMSACredentialSpec: &secret}}
	containers[0].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{HTTPGet: &corev1.HTTPGetAction{Host: "db", Path: secret}}}
	for _, object := range []runtime.Object{
		&corev1.ServiceAccount{ObjectMeta: meta, Secrets: []corev1.ObjectReference{{Name: secret}}},
		&storagev1.StorageClass{ObjectMeta: meta, Parameters: map[string]string{"key": secret}},
		&corev1.Pod{ObjectMeta: meta, Spec: spec, Status: corev1.PodStatus{Message: secret, ContainerStatuses: []corev1.ContainerStatus{{State: state}}}},
		&corev1.Node{ObjectMeta: meta},
		&corev1.Service{ObjectMeta: meta},
		&corev1.PersistentVolume{ObjectMeta: meta, Spec: corev1.PersistentVolumeSpec{MountOptions: []string{secret}}},
		&appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Template: template}},
		&appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Template: template}},
		&appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Template: template}},
		&appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Template: template}},
		&admissionv1.MutatingWebhookConfiguration{Webhooks: []admissionv1.MutatingWebhook{{ClientConfig: client}}},
		&admissionv1.ValidatingWebhookConfiguration{Webhooks: []admissionv1.ValidatingWebhook{{ClientConfig: client}}},
	} {
		text, err := json.Marshal(cluster.Trim(object))
		if err != nil || strings.Contains(string(text), secret) {
			t.Errorf("%T: %s, %v", object, text, err)
		}
	}
}
