package azuresim

import (
	"maps"
	"net/http"
	"slices"
	"time"
)

const nodeOSSchedule = "aksManagedNodeOSUpgradeSchedule"

// SetMaintenance stores a maintenance configuration as a user would. window is its maintenanceWindow.
func (c *Cluster) SetMaintenance(name string, window Object) error {
	defer c.server.lock()()
	r := &request{parameters: map[string]string{"name": name}, body: Object{"properties": Object{"maintenanceWindow": window}}}
	if _, failure := c.putMaintenance(r); failure != nil {
		return failure
	}
	return nil
}

func (c *Cluster) putMaintenance(r *request) (reply, *Error) {
	name, switches := r.parameters["name"], c.server.options.Unconfirmed
	if !slices.Contains([]string{"default", "aksManagedAutoUpgradeSchedule", nodeOSSchedule}, name) {
		return reply{}, invalid("'%s' is not the name of a maintenance configuration.", name)
	}
	stored := r.body.child("properties.maintenanceWindow").clone()
	today := c.server.now().Format(time.DateOnly)
	stored.setDefault("utcOffset", "+00:00")
	stored.setDefault("startDate", today)
	w, failure := parseWindow(stored)
	switch {
	case failure != nil:
		return reply{}, failure
	case name == "default" && w.Schedule.Weekly == nil:
		return reply{}, invalid("The default maintenance configuration takes only a weekly schedule.")
	case switches.PastStartDatesRefused && w.StartDate < today:
		return reply{}, invalid("The startDate %s is in the past.", w.StartDate)
	}
	status := http.StatusOK
	if c.maintenance[name] == nil {
		status = http.StatusCreated
	}
	c.maintenance[name] = stored
	return reply{status: status, body: c.renderMaintenance(name)}, nil
}

func (c *Cluster) renderMaintenance(name string) Object {
	return Object{
		"id": c.ID() + "/maintenanceConfigurations/" + name, "name": name,
		"properties": Object{"maintenanceWindow": c.maintenance[name].clone()},
	}
}

func (c *Cluster) getMaintenance(r *request) (reply, *Error) {
	name := r.parameters["name"]
	if c.maintenance[name] == nil {
		return reply{}, notFound("maintenance configuration", name)
	}
	return ok(c.renderMaintenance(name))
}

func (c *Cluster) listMaintenance(r *request) (reply, *Error) {
	var items []Object
	for _, name := range slices.Sorted(maps.Keys(c.maintenance)) {
		items = append(items, c.renderMaintenance(name))
	}
	return c.server.page(r, items)
}

func (c *Cluster) deleteMaintenance(r *request) (reply, *Error) {
	if c.maintenance[r.parameters["name"]] == nil {
		return reply{status: http.StatusNoContent}, nil
	}
	delete(c.maintenance, r.parameters["name"])
	return ok(nil)
}

// nodeOSWindowOpen is true too when the cluster has no such window.
func (c *Cluster) nodeOSWindowOpen() bool {
	stored := c.maintenance[nodeOSSchedule]
	if stored == nil {
		return true
	}
	w, failure := parseWindow(stored)
	return failure == nil && w.open(c.server.now(), c.server.options.Unconfirmed)
}
