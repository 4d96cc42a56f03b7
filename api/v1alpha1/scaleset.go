package v1alpha1

// ScaleSetUpgradeMode is what a scale set does to its machines when its model changes.
//
// +kubebuilder:validation:Enum=Manual;Rolling;Automatic
type ScaleSetUpgradeMode string

// The upgrade modes. Only Manual leaves the draining to nodemolt.
const (
	ScaleSetManual    ScaleSetUpgradeMode = "Manual"
	ScaleSetRolling   ScaleSetUpgradeMode = "Rolling"
	ScaleSetAutomatic ScaleSetUpgradeMode = "Automatic"
)

// ScaleSetSettings are the upgrade settings of Azure scale sets that AKS does not manage.
//
// +kubebuilder:validation:XValidation:rule="self.upgradeMode == 'Manual' && !(has(self.automaticOSUpgrade) && self.automaticOSUpgrade) || has(self.allowUndrainedRestarts) && self.allowUndrainedRestarts",message="with Rolling, Automatic or automaticOSUpgrade, Azure restarts nodes with no drain, whatever their PodDisruptionBudgets and windows: use Manual, or set allowUndrainedRestarts"
type ScaleSetSettings struct {
	// UpgradeMode is Manual, Rolling or Automatic. It is Azure's own mode, not the policy's upgradePolicy.
	UpgradeMode ScaleSetUpgradeMode `json:"upgradeMode"`

	// AutomaticOSUpgrade has Azure reimage the machines whenever their image has a new version. The default is false.
	// +optional
	AutomaticOSUpgrade bool `json:"automaticOSUpgrade,omitempty"`

	// AllowUndrainedRestarts acknowledges that Rolling, Automatic and AutomaticOSUpgrade restart nodes with no drain.
	// +optional
	AllowUndrainedRestarts bool `json:"allowUndrainedRestarts,omitempty"`
}

// ConditionScaleSetsConfigured is true while every scale set of a policy has the settings that it declares.
const ConditionScaleSetsConfigured = "ScaleSetsConfigured"

// The reasons of that condition, beside those of a failure in Azure.
const (
	ReasonConfigured       Reason = "Configured"
	ReasonManagedByAKS     Reason = "ManagedByAKS"
	ReasonNoScaleSets      Reason = "NoScaleSets"
	ReasonScaleSetIsShared Reason = "ScaleSetIsShared"
)

// RouteReimage gives a scale set's model the image, and then each machine, after nodemolt's own drain.
const RouteReimage ImageRoute = "Reimage"
