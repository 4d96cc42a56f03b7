package v1alpha1

// ReasonPolicyConflict pauses a rollout whose nodes' policies are not valid, or differ where neither is the stricter.
const ReasonPolicyConflict Reason = "PolicyConflict"

// Inherited says what a rollout that no policy created takes from its nodes' policies.
type Inherited struct {
	// Policies names them.
	// +listType=atomic
	Policies []string `json:"policies"`
	// Settings contains the values as JSON, by the path of their field. A URL's path is replaced by a digest.
	// +optional
	Settings map[string]string `json:"settings,omitempty"`
	// Overridden lists the policies' settings that the rollout sets itself, or names in ignorePolicy.
	// +listType=atomic
	// +optional
	Overridden []string `json:"overridden,omitempty"`
	// NotInherited lists the policies' settings that give up a safeguard. A rollout must set those itself.
	// +listType=atomic
	// +optional
	NotInherited []string `json:"notInherited,omitempty"`
}
