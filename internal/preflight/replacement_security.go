package preflight

import (
	"fmt"

	psa "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
)

// podSecurity runs the API server's own Pod Security checks.
type podSecurity struct {
	*Facts
	// evaluator is nil until a namespace enforces a level.
	evaluator policy.Evaluator
}

func (s *podSecurity) flaws(namespace string, b *cluster.Blueprint) []flaw {
	labels := s.Cluster.Namespaces[namespace]
	if labels[psa.EnforceLevelLabel] == "" || s.Cluster.NoBlueprints {
		return nil
	}
	// A label that cannot be parsed means the strictest level, as it does to the API server.
	levels, _ := psa.PolicyToEvaluate(labels, psa.Policy{Enforce: psa.LevelVersion{Version: psa.LatestVersion()}})
	if levels.Enforce.Level == psa.LevelPrivileged {
		return nil
	}
	pod := b.Pod()
	result := policy.AggregateCheckResults(s.evaluatorOfServer().EvaluatePod(levels.Enforce, &pod.ObjectMeta, &pod.Spec))
	if result.Allowed {
		return nil
	}
	return []flaw{{
		v1alpha1.SeverityBlock,
		fmt.Sprintf("would be refused: namespace %s enforces the Pod Security level %s, which forbids %s", namespace, levels.Enforce, result.ForbiddenDetail()),
		fmt.Sprintf("Correct the pod template, or lower the namespace's label %s. If the API server exempts these pods, waive this finding.", psa.EnforceLevelLabel),
	}}
}

// evaluatorOfServer takes "latest" to mean the cluster's own release.
func (s *podSecurity) evaluatorOfServer() policy.Evaluator {
	if s.evaluator == nil {
		running := Facts{Cluster: s.Cluster, APIs: APIFacts{Server: s.APIs.Server}}
		release, _ := running.Release()
		evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), new(psa.MajorMinorVersion(1, int(release))))
		if err != nil {
			panic("Pod Security rejects its own checks: " + err.Error())
		}
		s.evaluator = evaluator
	}
	return s.evaluator
}
