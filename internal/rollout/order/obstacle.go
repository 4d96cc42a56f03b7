package order

import (
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// Obstacles returns, by name, the nodes that are due and could not be emptied however long they
// waited. Looking for room costs most of the time, so it is done only on request.
func Obstacles(in Input, withRoom bool) map[string]node.Wait {
	p := &planner{Input: in}
	p.pace, p.room = newPace(&p.Input), &room{Input: &p.Input}
	obstacles := map[string]node.Wait{}
	for _, m := range p.Members {
		if !p.Due(m) {
			continue
		}
		switch c := p.assess(m); {
		case c.refused != node.Wait{}:
			obstacles[m.Node.Name] = c.refused
		case c.blocked != node.Wait{} && !p.Rules.Force:
			obstacles[m.Node.Name] = c.blocked
		case withRoom && !p.room.wouldFit(c):
			if wait, passes := p.room.aloneWait(c, false); !passes {
				obstacles[m.Node.Name] = wait
			}
		}
	}
	return obstacles
}
