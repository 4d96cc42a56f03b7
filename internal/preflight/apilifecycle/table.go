package apilifecycle

// Newest is the latest release whose removals the table records as fact. Later ones are plans.
const Newest Release = 38

// table follows the lifecycle methods of k8s.io/api, and a test compares it with
// them. It is not generated from them because types leave that module some time
// after their removal, and because its replacements are often missing or stale.
var table = []struct {
	apiVersion          string
	deprecated, removed Release
	replacement         string
	replacementSince    Release
	kinds               string
}{
	{"v1", 19, 0, "", 0, "ComponentStatus"},
	{"v1", 33, 0, "discovery.k8s.io/v1 EndpointSlice", 21, "Endpoints"},
	{"apps/v1beta1", 8, 16, "apps/v1", 9, "ControllerRevision Deployment StatefulSet"},
	{"apps/v1beta2", 9, 16, "apps/v1", 9, "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet"},
	{"extensions/v1beta1", 11, 16, "policy/v1beta1", 10, "PodSecurityPolicy"},
	{"extensions/v1beta1", 8, 16, "apps/v1", 9, "DaemonSet Deployment ReplicaSet"},
	{"extensions/v1beta1", 9, 16, "networking.k8s.io/v1", 8, "NetworkPolicy"},
	{"admissionregistration.k8s.io/v1beta1", 16, 22, "admissionregistration.k8s.io/v1", 16, "MutatingWebhookConfiguration ValidatingWebhookConfiguration"},
	{"apiextensions.k8s.io/v1beta1", 16, 22, "apiextensions.k8s.io/v1", 16, "CustomResourceDefinition"},
	{"apiregistration.k8s.io/v1beta1", 19, 22, "apiregistration.k8s.io/v1", 10, "APIService"},
	{"authentication.k8s.io/v1beta1", 19, 22, "authentication.k8s.io/v1", 6, "TokenReview"},
	{"authorization.k8s.io/v1beta1", 19, 22, "authorization.k8s.io/v1", 6, "LocalSubjectAccessReview SelfSubjectAccessReview SelfSubjectRulesReview SubjectAccessReview"},
	{"certificates.k8s.io/v1beta1", 19, 22, "certificates.k8s.io/v1", 19, "CertificateSigningRequest"},
	{"coordination.k8s.io/v1beta1", 19, 22, "coordination.k8s.io/v1", 14, "Lease"},
	{"extensions/v1beta1", 14, 22, "networking.k8s.io/v1", 19, "Ingress"},
	{"networking.k8s.io/v1beta1", 19, 22, "networking.k8s.io/v1", 19, "Ingress IngressClass"},
	{"rbac.authorization.k8s.io/v1beta1", 17, 22, "rbac.authorization.k8s.io/v1", 8, "ClusterRole ClusterRoleBinding Role RoleBinding"},
	{"scheduling.k8s.io/v1beta1", 14, 22, "scheduling.k8s.io/v1", 14, "PriorityClass"},
	{"storage.k8s.io/v1beta1", 17, 22, "storage.k8s.io/v1", 17, "CSINode"},
	{"storage.k8s.io/v1beta1", 19, 22, "storage.k8s.io/v1", 13, "VolumeAttachment"},
	{"storage.k8s.io/v1beta1", 19, 22, "storage.k8s.io/v1", 18, "CSIDriver"},
	{"storage.k8s.io/v1beta1", 19, 22, "storage.k8s.io/v1", 6, "StorageClass"},
	{"autoscaling/v2beta1", 22, 25, "autoscaling/v2", 23, "HorizontalPodAutoscaler"},
	{"batch/v1beta1", 21, 25, "batch/v1", 21, "CronJob"},
	{"discovery.k8s.io/v1beta1", 21, 25, "discovery.k8s.io/v1", 21, "EndpointSlice"},
	{"events.k8s.io/v1beta1", 22, 25, "events.k8s.io/v1", 19, "Event"},
	{"node.k8s.io/v1beta1", 22, 25, "node.k8s.io/v1", 20, "RuntimeClass"},
	{"policy/v1beta1", 21, 25, "", 0, "PodSecurityPolicy"},
	{"policy/v1beta1", 21, 25, "policy/v1", 21, "PodDisruptionBudget"},
	{"autoscaling/v2beta2", 23, 26, "autoscaling/v2", 23, "HorizontalPodAutoscaler"},
	{"flowcontrol.apiserver.k8s.io/v1beta1", 23, 26, "flowcontrol.apiserver.k8s.io/v1", 29, "FlowSchema PriorityLevelConfiguration"},
	{"storage.k8s.io/v1beta1", 24, 27, "storage.k8s.io/v1", 24, "CSIStorageCapacity"},
	{"flowcontrol.apiserver.k8s.io/v1beta2", 26, 29, "flowcontrol.apiserver.k8s.io/v1", 29, "FlowSchema PriorityLevelConfiguration"},
	{"flowcontrol.apiserver.k8s.io/v1beta3", 29, 32, "flowcontrol.apiserver.k8s.io/v1", 29, "FlowSchema PriorityLevelConfiguration"},
	{"authentication.k8s.io/v1beta1", 30, 33, "authentication.k8s.io/v1", 28, "SelfSubjectReview"},
	{"admissionregistration.k8s.io/v1beta1", 31, 34, "admissionregistration.k8s.io/v1", 30, "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding"},
	{"networking.k8s.io/v1beta1", 34, 37, "networking.k8s.io/v1", 33, "IPAddress ServiceCIDR"},
	{"storage.k8s.io/v1beta1", 34, 37, "storage.k8s.io/v1", 34, "VolumeAttributesClass"},
	{"resource.k8s.io/v1beta1", 35, 38, "resource.k8s.io/v1", 34, "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice"},
	{"coordination.k8s.io/v1beta1", 36, 39, "", 0, "LeaseCandidate"},
	{"resource.k8s.io/v1beta2", 36, 39, "resource.k8s.io/v1", 34, "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice"},
	{"admissionregistration.k8s.io/v1beta1", 37, 40, "admissionregistration.k8s.io/v1", 36, "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding"},
	{"certificates.k8s.io/v1beta1", 37, 40, "certificates.k8s.io/v1", 37, "ClusterTrustBundle PodCertificateRequest"},
	{"storagemigration.k8s.io/v1beta1", 37, 40, "storagemigration.k8s.io/v1", 37, "StorageVersionMigration"},
	{"resource.k8s.io/v1beta2", 39, 42, "resource.k8s.io/v1", 37, "DeviceTaintRule"},
	{"scheduling.k8s.io/v1beta1", 40, 43, "", 0, "PodGroup Workload"},
	{"scheduling.k8s.io/v1beta1", 41, 44, "", 0, "CompositePodGroup"},
}
