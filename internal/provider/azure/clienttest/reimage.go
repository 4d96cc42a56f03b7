package clienttest

import (
	"slices"

	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/provider/azure/arm"
)

// upgrades reports whether the cloud has an upgrade of its own, with settings to steer it.
func (s session) upgrades() bool {
	_, able := s.cloud.(upgrader)
	return able
}

func reimageEach(s session) {
	before, machines := s.pool(), s.machines()
	reimage := func(id string) write {
		return func() (provider.Operation, error) {
			return capability[reimager](s).ReimageMachine(s.t.Context(), id, s.Image)
		}
	}
	refused(s, provider.ImageMoved, reimage(machines[0].ID))
	change := arm.Change{Image: s.Image}
	s.finish(s.update(before.Version, change))
	refused(s, provider.Stale, s.update(before.Version, change))
	if after := s.pool(); !change.MetBy(after) || after.Size != before.Size || !slices.Equal(machines, s.machines()) {
		s.t.Fatalf("a new image made %+v into %+v, with the machines %+v", before, after, s.machines())
	}
	for i, machine := range machines {
		s.finish(reimage(machine.ID))
		refused(s, provider.Stale, reimage(machine.ID))
		machines[i].Image = s.Image
		if !slices.Equal(machines, s.machines()) {
			s.t.Fatalf("after the reimage of %s the machines are %+v", machine.Name, s.machines())
		}
	}
}
