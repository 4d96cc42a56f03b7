package preflight

import (
	"fmt"
	"strconv"

	"github.com/nodemolt/nodemolt/internal/cluster"
)

// scaledObjectKind is KEDA's. It owns a HorizontalPodAutoscaler, and undoes edits to it.
const scaledObjectKind = "ScaledObject"

// scaleTo returns a fix that gives a workload more replicas for good: an autoscaler would undo kubectl scale.
func (f *Facts) scaleTo(o cluster.Owner, replicas int) string {
	scaler, scaled := f.scalerOf(o)
	hpa := cluster.Owner{Kind: string(cluster.Scalers), Key: scaler.Key}
	ceiling := max(scaler.Max, replicas)
	switch {
	case !scaled:
		return kubectlOn("scale", o, "--replicas="+strconv.Itoa(replicas))
	case scaler.Min >= replicas:
		// It should have scaled up already.
		return kubectlOn("describe", hpa)
	case scaler.Owner.Kind == scaledObjectKind:
		return mergePatch(scaler.Owner, fmt.Sprintf(`{"spec":{"minReplicaCount":%d,"maxReplicaCount":%d}}`, replicas, ceiling))
	case scaler.Owner.Kind != "":
		return fmt.Sprintf("Raise the minReplicas of %s to %d through %s, which would undo an edit.", hpa, replicas, scaler.Owner)
	}
	return mergePatch(hpa, fmt.Sprintf(`{"spec":{"minReplicas":%d,"maxReplicas":%d}}`, replicas, ceiling))
}

func (f *Facts) scalerOf(o cluster.Owner) (cluster.Scaler, bool) {
	v := f.survey()
	if v.scalers == nil {
		v.scalers = make(map[cluster.Owner]cluster.Scaler, len(f.Cluster.Scalers))
		for _, s := range f.Cluster.Scalers {
			if known, twice := v.scalers[s.Target]; !twice || s.Compare(known.Key) < 0 {
				v.scalers[s.Target] = s
			}
		}
	}
	scaler, scaled := v.scalers[o]
	return scaler, scaled
}
