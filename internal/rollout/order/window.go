package order

// dueInWindow reports whether every node that is left is expected to have its turn before the window
// closes. Otherwise a pod that is moved ahead might leave a node that stays as it is for another week.
func (p *planner) dueInWindow() bool {
	if p.Paused() || p.Closes.IsZero() {
		return !p.Paused()
	}
	end := p.Status.EstimatedCompletionTime
	return end != nil && end.Time.Before(p.Closes)
}
