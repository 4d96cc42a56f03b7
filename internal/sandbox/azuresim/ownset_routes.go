package azuresim

import (
	"net/http"
	"strings"
)

// The calls that only scale sets outside AKS answer.
const (
	PatchScaleSet    Call = "PatchScaleSet"
	DeleteInstances  Call = "DeleteInstances"
	UpgradeInstances Call = "UpgradeInstances"
	ReimageInstance  Call = "ReimageInstance"
)

// selfManaged is what the subscription has outside AKS.
type selfManaged struct {
	sets []*ScaleSet
	// versions are the published images, oldest first.
	versions []string
}

func (m *selfManaged) find(r *request) *ScaleSet {
	for _, v := range m.sets {
		if within(r.path, v.ID()) {
			return v
		}
	}
	return nil
}

func (m *selfManaged) in(scope string) (sets []*ScaleSet) {
	for _, v := range m.sets {
		if within(v.ID(), scope) {
			sets = append(sets, v)
		}
	}
	return sets
}

// group renders a resource group that contains such scale sets, or returns nil. Nothing manages it.
func (m *selfManaged) group(name string) Object {
	if len(m.in(groupID(name))) == 0 {
		return nil
	}
	return Object{"id": groupID(name), "name": name, "location": ownLocation, "properties": Object{"provisioningState": Succeeded}}
}

func (m *selfManaged) usage(location, quota string) (used int) {
	for _, v := range m.sets {
		for _, c := range v.charges() {
			if strings.EqualFold(c.quota, quota) && strings.EqualFold(location, ownLocation) {
				used += c.amount * len(v.instances)
			}
		}
	}
	return used
}

// withOwnScaleSets adds these scale sets to the routes that serve AKS's, and the writes that only they take.
func withOwnScaleSets(routes []route) []route {
	const (
		scaleSet = "/subscriptions/{subscription}/resourceGroups/{group}/providers/" + computeProvider + "/virtualMachineScaleSets/{scaleSet}"
		action   = computeProvider + "/virtualMachineScaleSets/"
	)
	missing := func(_ *Server, r *request) (reply, *Error) {
		return reply{}, notFound("self-managed scale set", r.parameters["scaleSet"])
	}
	routes = append(routes,
		route{http.MethodPatch, scaleSet, PatchScaleSet, action + "write", missing},
		route{http.MethodPost, scaleSet + "/delete", DeleteInstances, action + "delete/action", missing},
		route{http.MethodPost, scaleSet + "/manualupgrade", UpgradeInstances, action + "manualUpgrade/action", missing},
		route{http.MethodPost, scaleSet + "/virtualMachines/{name}/reimage", ReimageInstance, action + "virtualMachines/reimage/action", missing})
	handlers := map[Call]func(*ScaleSet, *request) (reply, *Error){
		GetScaleSet: func(v *ScaleSet, _ *request) (reply, *Error) { return ok(v.render()) },
		GetInstance: (*ScaleSet).getInstance, ListInstances: (*ScaleSet).listInstances, PatchScaleSet: (*ScaleSet).patch,
		RestartInstance: onInstances(Restarted), DeleteInstances: onInstances(Deleted),
		UpgradeInstances: onInstances(Reimaged), ReimageInstance: onInstances(Reimaged),
	}
	for i, original := range routes {
		routes[i].handle = func(s *Server, r *request) (reply, *Error) {
			op, sets := s.operationsByID[r.parameters["operation"]], s.own.in(groupID(r.parameters["group"]))
			switch v := s.own.find(r); {
			case v != nil && handlers[r.call] != nil:
				return handlers[r.call](v, r)
			case op != nil && op.compute && !r.query.Has("monitor"):
				return s.operationStatus(r)
			case len(sets) > 0 && r.call == ListScaleSets:
				var items []Object
				for _, v := range sets {
					items = append(items, v.render())
				}
				return s.page(r, items)
			case len(sets) > 0 && r.call == ListVirtualNetworkUse:
				used := 0
				for _, v := range sets {
					used += len(v.instances)
				}
				return s.page(r, []Object{{"id": sets[0].subnetID(), "currentValue": used, "limit": 4091}})
			}
			return original.handle(s, r)
		}
	}
	return routes
}

func (v *ScaleSet) getInstance(r *request) (reply, *Error) {
	instances, failure := v.chosen(r)
	if failure != nil {
		return reply{}, failure
	}
	return ok(v.renderInstance(instances[0]))
}

func (v *ScaleSet) listInstances(r *request) (reply, *Error) {
	var items []Object
	for _, i := range v.instances {
		items = append(items, v.renderInstance(i))
	}
	return v.server.page(r, items)
}
