package node

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
)

// kuredHolder is an entry of kured's lock. At a concurrency of 1 it is the whole lock.
type kuredHolder struct {
	NodeID  string        `json:"nodeID"`
	Created time.Time     `json:"created"`
	TTL     time.Duration `json:"TTL"`
}

// kuredManual is the holder with which admins pause kured.
const kuredManual = "manual"

// kuredLock returns who holds kured's lock. A holder that has expired or left the cluster counts for nothing.
func kuredLock(s *cluster.Snapshot, now time.Time) Wait {
	var first Wait
	for key, text := range s.KuredLocks {
		var lock struct {
			kuredHolder
			Locks []kuredHolder `json:"locks"`
		}
		release := fmt.Sprintf("kubectl -n %s annotate daemonset %s %s-", key.Namespace, key.Name, cluster.KuredLockAnnotation)
		message := ""
		if err := json.Unmarshal([]byte(text), &lock); err != nil {
			message = "kured's lock cannot be read: remove it with " + release
		}
		for _, holder := range append(lock.Locks, lock.kuredHolder) {
			switch {
			case holder.TTL > 0 && now.After(holder.Created.Add(holder.TTL)):
			case holder.NodeID == kuredManual:
				message = "someone has paused kured with its lock: delete kured, or release it with " + release
			case s.Nodes[holder.NodeID] != nil:
				message = "kured holds its lock for node " + holder.NodeID
			}
		}
		if message != "" && (first.Message == "" || message < first.Message) {
			first = Wait{Reason: v1alpha1.ReasonKuredLock, Message: message}
		}
	}
	return first
}
