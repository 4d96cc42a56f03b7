package node

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

// ProbeTimeout is how long an agent has to answer before it counts as missing.
const ProbeTimeout = 10 * time.Second

// Answered reports whether the node's agent has answered the latest probe.
func Answered(state *v1alpha1.NodeState) bool {
	return state.Status.BootID != "" && state.Spec.ProbeTime.Equal(state.Status.ProbeTime)
}

// Silent reports whether the agent has had its time to answer, and has not.
func Silent(state *v1alpha1.NodeState, now time.Time) bool {
	return !Answered(state) && (state.Spec.ProbeTime == nil || now.Sub(state.Spec.ProbeTime.Time) > ProbeTimeout)
}

// AgentWait is why a node whose agent does not answer cannot start.
func AgentWait() Wait {
	return Wait{Reason: v1alpha1.ReasonAgentMissing, Message: "no nodemolt-agent answers for the node: start it, or on AKS use nodemolt replace or restart --via scale-set"}
}

// probe asks for a sign of life that no earlier answer can pass for. Times are stored to the second.
func probe(state *v1alpha1.NodeState, now time.Time) {
	at := now.Truncate(time.Second)
	if answer := state.Status.ProbeTime; answer != nil && answer.Time.Equal(at) {
		at = at.Add(time.Second)
	}
	state.Spec.ProbeTime = new(metav1.NewTime(at))
}
