package pdb

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
)

const (
	appName           = "app.kubernetes.io/name"
	cnpgCluster       = "cnpg.io/cluster"
	cnpgRole          = "cnpg.io/instanceRole"
	spiloRole         = "spilo-role"
	longhornComponent = "longhorn.io/component"
	eckPrefix         = "elasticsearch.k8s.elastic.co/"
	rookPDB           = "rook-ceph-osd"
	eckCluster        = eckPrefix + "cluster-name"
)

// dropsReplicas reports whether the pod leaves the PDB when the labels that give its role say "replica".
func dropsReplicas(b *cluster.PDB, p *cluster.Pod, roleLabels ...string) bool {
	demoted := labels.Merge(p.Labels(), nil)
	for _, key := range roleLabels {
		demoted[key] = "replica"
	}
	return !b.Selector.Matches(demoted)
}

func switchover(s *cluster.Snapshot, p *cluster.Pod, r Release, instances []*cluster.Pod, advice, fix string) Release {
	if to := standby(s, p, instances); to != nil {
		return r.with(Expected, fmt.Sprintf("it can switch over to %s, which is Ready on the schedulable node %s", to.Name, to.Node), advice)
	}
	return r.with(NotNow, "no replica is Ready on another schedulable node, so it cannot switch over", fix)
}

func cloudNativePG(s *cluster.Snapshot, p *cluster.Pod, b *cluster.PDB) Release {
	set := p.Labels()
	if set[cnpgRole] != "primary" && set["role"] != "primary" || !dropsReplicas(b, p, cnpgRole, "role") {
		return Release{}
	}
	r, found := Release{Operator: "CloudNativePG", Trigger: OnCordon}, set[cnpgCluster]
	// Poolers and Jobs carry the cluster's label too.
	instances := slices.DeleteFunc(labeled(s, p.Namespace, labels.Set{cnpgCluster: found}), func(peer *cluster.Pod) bool {
		return peer.Labels()[cnpgRole] == "" && peer.Labels()["role"] == "" && peer.Labels()["cnpg.io/podRole"] != "instance"
	})
	if len(instances) < 2 {
		return r.with(Never, "the database has one instance, so it cannot switch over",
			phrase.Kubectl(p.Namespace, "patch", "clusters.postgresql.cnpg.io", found, "--type=merge", "-p", `{"spec":{"instances":2}}`))
	}
	look := phrase.Kubectl(p.Namespace, "get", "pods", "-l", cnpgCluster+"="+found, "-o", "wide")
	return switchover(s, p, r, instances, "Make sure that the replica is streaming.", look).unlessDown(s, appName, "cloudnative-pg")
}

func zalando(s *cluster.Snapshot, p *cluster.Pod, b *cluster.PDB) Release {
	set := p.Labels()
	if role := set[spiloRole]; role != "master" && role != "primary" {
		return Release{}
	}
	r, cluster := Release{Operator: "the Zalando postgres operator", Trigger: OnCordon}, set["cluster-name"]
	const advice = "If the operator has a node_readiness_label, the node must lose it too. The database's maintenance window must be open."
	switch instances := labeled(s, p.Namespace, labels.Set{"application": "spilo", "cluster-name": cluster}); {
	case len(instances) < 2 && s.Workloads[p.Owner].Replicas < 2:
		r = r.with(Expected, "it recreates a lone instance, with downtime", advice)
	case dropsReplicas(b, p, spiloRole):
		r = switchover(s, p, r, instances, advice, phrase.Kubectl(p.Namespace, "get", "pods", "-l", "cluster-name="+cluster, "-o", "wide"))
	default:
		return Release{}
	}
	return r.unlessDown(s, appName, "postgres-operator")
}

func longhorn(s *cluster.Snapshot, p *cluster.Pod) Release {
	r := Release{Operator: "Longhorn", Trigger: OnCordon}
	const advice = "Make sure that every volume has a healthy replica on another node, or relax Longhorn's node-drain-policy."
	evidence := "it deletes the PodDisruptionBudget when the node's volumes have detached"
	if peer := standby(s, p, labeled(s, p.Namespace, labels.Set{longhornComponent: "instance-manager"})); peer != nil {
		evidence += fmt.Sprintf(", and it runs on the node %s too", peer.Node)
	} else if n := s.Nodes[p.Node]; n != nil && slices.ContainsFunc(n.Pods, func(user *cluster.Pod) bool { return len(user.Claims) > 0 }) {
		return r.with(NotNow, "it runs on no other schedulable node, so this one has the last healthy replicas", advice)
	}
	return r.with(Expected, evidence, advice).unlessDown(s, "app", "longhorn-manager")
}

func rook(s *cluster.Snapshot, p *cluster.Pod, b *cluster.PDB) Release {
	r := Release{Operator: "Rook", Trigger: OnFirstOSD}
	look := phrase.Kubectl(p.Namespace, "get", "cephclusters")
	if strings.HasPrefix(b.Name, rookPDB+"-") {
		return r.with(NotNow, "it sets this PodDisruptionBudget while Ceph is degraded or another failure domain is being drained", look)
	}
	if b.Name != rookPDB {
		return Release{}
	}
	down := false
	for osd := range b.Pods() {
		if !osd.Healthy() && !osd.Finished() {
			if osd.Node != p.Node {
				return Release{}
			}
			down = true
		}
	}
	if !down {
		return Release{}
	}
	return r.with(Expected, "the only OSDs that are down share its node", look).unlessDown(s, "app", "rook-ceph-operator")
}

func eck(p *cluster.Pod, b *cluster.PDB) Release {
	cluster := p.Labels()[eckCluster]
	if !strings.HasPrefix(b.Name, cluster+"-es-") {
		return Release{}
	}
	r := Release{Operator: "ECK", Trigger: OnHealth}
	for _, role := range []string{"master", "data", "ingest"} {
		all, with := 0, 0
		for peer := range b.Pods() {
			if all++; peer.Labels()[eckPrefix+"node-"+role] == "true" {
				with++
			}
		}
		if b.Name == cluster+"-es-default" && all > 1 && with == 1 {
			return r.with(Never, fmt.Sprintf("Elasticsearch has just one %s node", role), "Add a second "+role+" node, or set the cluster's own podDisruptionBudget.")
		}
	}
	return r.with(NotNow, "it allows no eviction until Elasticsearch is green", phrase.Kubectl(p.Namespace, "get", "elasticsearch", cluster))
}

// evictionAutoscaler is AKS's automatic PDB management. It adds replicas, which opens only a minAvailable below 100%.
func evictionAutoscaler(s *cluster.Snapshot, p *cluster.Pod, b *cluster.PDB) Release {
	if b.MinAvailable == nil || *b.MinAvailable == intstr.FromString("100%") || b.SyncFailure != "" {
		return Release{}
	}
	var pods []*cluster.Pod
	for _, namespace := range [...]string{"kube-system", "eviction-autoscaler"} {
		pods = append(pods, labeled(s, namespace, labels.Set{appName: "eviction-autoscaler"})...)
	}
	if len(pods) == 0 {
		return Release{}
	}
	r := Release{Operator: "the AKS eviction autoscaler", Trigger: OnCordon}
	switch {
	case !slices.ContainsFunc(pods, (*cluster.Pod).Healthy):
		return r.with(NotNow, "none of its pods is Ready", phrase.Kubectl("", "get", "pods", "-A", "-l", appName+"=eviction-autoscaler"))
	case !hasOtherNode(s, p):
		return r.with(NotNow, "there is no other schedulable node for an extra replica", "Add a node.")
	}
	return r.with(Expected, "it is running, and adds replicas until the PodDisruptionBudget allows an eviction",
		"Make sure that it is enabled for this namespace, and that the extra replicas have room.")
}

// FreesWholeNode reports whether an operator lifts the PDB for a node's other pods once the first has gone.
func FreesWholeNode(b *cluster.PDB) bool { return b.Name == rookPDB }
