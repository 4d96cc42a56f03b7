package manifest

import "errors"

// clusterInfoMarker starts each container's log in the output of kubectl cluster-info dump.
const clusterInfoMarker = "==== START logs for container "

// errWrongFormat ends the reading of one file.
var errWrongFormat = errors.New("wrong format")

// refusesClusterInfo ends the file at its first log. What follows cannot be trusted, since a
// container may log anything, Kubernetes objects included.
func (p *parser) refusesClusterInfo(in *input) bool {
	if string(in.peek(len(clusterInfoMarker))) != clusterInfoMarker {
		return false
	}
	p.err = errWrongFormat
	p.summary.Problems = append(p.summary.Problems, Problem{
		Position: Position{File: p.file}, WrongFormat: true,
		Reason: "this is the output of kubectl cluster-info dump, which mixes logs with objects and has no PodDisruptionBudgets or volumes",
		Fix:    "Run nodemolt capture cluster.json instead, and give that file to --from.",
	})
	return true
}
