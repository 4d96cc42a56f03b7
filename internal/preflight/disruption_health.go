package preflight

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/rollout/pdb"
)

const (
	// startAllowance is how long a replacement may take to turn Ready before it counts as unhealthy.
	startAllowance = 5 * time.Minute
	// replacementLag is how much younger than its oldest peer a pod must be to count as a replacement.
	replacementLag = 30 * time.Second
)

// shortfall is why a PDB has too few healthy pods.
type shortfall struct {
	// lasting pods are unhealthy with no end in sight; passing ones are on their way in or out.
	lasting, passing []*cluster.Pod
	// missing counts replicas that have no pod.
	missing int
}

func (r *refusal) waitingOnHealth(f *Facts, b *cluster.PDB, st *pdb.Standing) Finding {
	s := shortfallOf(f, b, st)
	counts := fmt.Sprintf("%s needs %s and has %d", specOf(b), phrase.Count(st.Desired, "healthy pod"), st.Healthy)
	if (f.Started || len(s.passing) > 0) && st.Ceiling-len(s.lasting)-s.missing > st.Desired {
		cause := "its pods have been replaced"
		if len(s.passing) > 0 {
			cause = "it has made up for " + conditionsOf(f, s.passing)
		}
		return r.with(v1alpha1.SeverityWarn, fmt.Sprintf("busy: %s, so %s must wait until %s", counts, podsOn(r.pods), cause), kubectlOn("get", r.object, "--watch"))
	}
	message, fix := "blocked now by unhealthy pods: "+counts, kubectlOn("describe", r.object)
	if len(s.lasting) > 0 {
		message += "; not Ready: " + conditionsOf(f, s.lasting)
		fix = kubectlOn("describe", cluster.Owner{Kind: string(cluster.Pods), Key: s.lasting[0].Key})
	}
	if s.missing > 0 {
		message += "; " + phrase.Count(s.missing, "replica") + " missing"
	}
	message += "; " + podsOn(r.pods) + " cannot be evicted"
	if slices.ContainsFunc(r.pods, func(p *cluster.Pod) bool { return !p.Ready }) {
		message += ", though unhealthyPodEvictionPolicy: AlwaysAllow would let go those that are not Ready"
		fix = mergePatch(r.object, `{"spec":{"unhealthyPodEvictionPolicy":"AlwaysAllow"}}`)
	}
	return r.with(v1alpha1.SeverityBlock, message, fix)
}

func shortfallOf(f *Facts, b *cluster.PDB, st *pdb.Standing) shortfall {
	pods := slices.SortedFunc(b.Pods(), func(p, q *cluster.Pod) int { return p.Compare(q.Key) })
	oldest := f.Now
	for _, p := range pods {
		if !p.Created.IsZero() && p.Created.Before(oldest) {
			oldest = p.Created
		}
	}
	s := shortfall{missing: st.Ceiling}
	for _, p := range pods {
		if p.Finished() {
			continue
		}
		s.missing--
		_, evicted := b.Disrupted[p.Name]
		switch {
		case p.Healthy() && !evicted:
		case p.Healthy() || f.ownDoing(p) || justReplaced(f, p, oldest) || f.curedByDrain(p):
			s.passing = append(s.passing, p)
		default:
			s.lasting = append(s.lasting, p)
		}
	}
	s.missing = max(s.missing, 0)
	if f.Started {
		s.missing = 0
	}
	return s
}

// ownDoing reports whether the rollout may be why the pod is not healthy.
func (f *Facts) ownDoing(p *cluster.Pod) bool {
	if !f.Started {
		return false
	}
	if p.Terminating() || p.Node == "" || f.ownNode(f.Cluster.Nodes[p.Node]) {
		return true
	}
	began := f.Now.Add(-v1alpha1.DefaultNodeTimeout)
	if r := f.Cluster.Rollouts[f.Rollout]; r != nil && r.Status.StartTime != nil {
		began = r.Status.StartTime.Time
	}
	// A pod that stayed on a node through its reboot is old, and has only just stopped being Ready.
	return !p.Created.Before(began) || !failing(p) && (p.Phase == corev1.PodPending || !p.ReadyChanged.Before(began))
}

func justReplaced(f *Facts, p *cluster.Pod, oldest time.Time) bool {
	if p.Terminating() {
		return !f.overdue(p)
	}
	return p.Node != "" && !failing(p) && f.Now.Sub(p.Created) < startAllowance && p.Created.Sub(oldest) >= replacementLag
}

// curedByDrain reports whether the pod is on a target that is down. Such nodes go first, so blocking
// the rollout for the pod would block its cure.
func (f *Facts) curedByDrain(p *cluster.Pod) bool {
	v := f.survey()
	if n := f.Cluster.Nodes[p.Node]; n == nil || n.Ready || !v.targets[p.Node] {
		return false
	}
	verdict, _ := v.judge.Verdict(p)
	return verdict == pdb.Evictable
}

func failing(p *cluster.Pod) bool {
	return p.Problem != "" && p.Problem != "ContainerCreating" && p.Problem != "PodInitializing"
}

func conditionsOf(f *Facts, pods []*cluster.Pod) string {
	names := make([]string, len(pods))
	for i, p := range pods[:min(len(pods), maxNamed)] {
		switch n := f.Cluster.Nodes[p.Node]; {
		case p.Terminating():
			names[i] = p.Name + " (terminating)"
		case p.Node == "":
			names[i] = p.Name + " (not scheduled)"
		case n != nil && !n.Ready:
			names[i] = p.Name + " (its node " + p.Node + " is down)"
		case p.Problem != "":
			names[i] = p.Name + " (" + p.Problem + ")"
		default:
			names[i] = p.Name
		}
	}
	return phrase.List(names, maxNamed)
}
