package azuresim

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
)

// The share of a scale set that each mode takes down at once, in percent.
const (
	rollingBatch   = 20
	automaticBatch = 100
)

func (v *ScaleSet) begin(r *request, work func(*operation) error, ended func(*operation)) *operation {
	// An operation takes only its place from a cluster.
	place := Cluster{server: v.server, spec: ClusterSpec{ResourceGroup: v.spec.ResourceGroup, Location: ownLocation}}
	op := place.begin(r, v.key(), work, ended)
	op.compute = true
	return op
}

func badParameter(format string, args ...any) *Error {
	return armError(http.StatusBadRequest, "InvalidParameter", format, args...)
}

func (v *ScaleSet) checkIdle() *Error {
	if v.current == nil {
		return nil
	}
	return armError(http.StatusConflict, "OperationNotAllowed", "Another operation is in progress on scale set '%s'.", v.spec.Name)
}

// patch changes what the body names, and nothing else.
func (v *ScaleSet) patch(r *request) (reply, *Error) {
	if failure := cmp.Or(v.checkPreconditions(r, true), v.checkIdle()); failure != nil {
		return reply{}, failure
	}
	image, failure := v.patchedImage(r.body.child("properties.virtualMachineProfile.storageProfile.imageReference"))
	if failure != nil {
		return reply{}, failure
	}
	mode, automatic, capacity := cmp.Or(r.body.Text("properties.upgradePolicy.mode"), v.mode), v.automaticOSUpgrade, v.capacity
	if value, set := r.body.Get("properties.upgradePolicy.automaticOSUpgradePolicy.enableAutomaticOSUpgrade").(bool); set {
		automatic = value
	}
	if r.body.Get("sku.capacity") != nil {
		capacity = r.body.Int("sku.capacity")
	}
	switch {
	case !slices.Contains([]string{ManualMode, RollingMode, AutomaticMode}, mode):
		return reply{}, badParameter("The upgrade mode '%s' is not valid.", mode)
	case (mode == RollingMode || automatic) && !v.spec.HealthProbe:
		return reply{}, armError(http.StatusBadRequest, "BadRequest", "Rolling upgrades and automatic OS upgrades need a health probe or the health extension.")
	case automatic && !namesLatest(image):
		return reply{}, armError(http.StatusBadRequest, "BadRequest", "Automatic OS upgrades need the image version to be 'latest'.")
	case capacity < 0 || capacity > 1000:
		return reply{}, badParameter("The capacity %d is outside the range 0 to 1000.", capacity)
	}
	for _, c := range v.charges() {
		q := quotaShortage{c.quota, c.amount * (capacity - len(v.instances)), v.server.usage(ownLocation, c.quota), v.server.limit(c.quota)}
		if q.needed > 0 && q.used+q.needed > q.limit {
			return reply{}, q.computeError(ownLocation)
		}
	}

	changed := image != v.image
	v.image, v.mode, v.automaticOSUpgrade, v.capacity = image, mode, automatic, capacity
	op := v.begin(r, func(op *operation) error {
		if err := v.resize(op); err != nil || !changed || mode == ManualMode {
			return err
		}
		return v.roll(op, map[string]int{RollingMode: rollingBatch, AutomaticMode: automaticBatch}[mode])
	}, v.finishOperation)
	v.occupy(op, "Updating")
	return op.accepted(http.StatusOK, v.render(), asyncHeader), nil
}

func (v *ScaleSet) charges() []charge { return v.server.charges(settings{VMSize: v.spec.VMSize}) }

// resize makes machines from the model, or removes the newest with no drain.
func (v *ScaleSet) resize(op *operation) error {
	var added, surplus []*instance
	v.server.locked(func() {
		for ; len(v.instances) < v.capacity; v.created++ {
			added = append(added, &instance{number: v.created, model: v.image, exact: v.server.resolve(v.image), state: "Creating"})
			v.instances = append(v.instances, added[len(added)-1])
		}
		surplus = slices.Clone(v.instances[v.capacity:])
	})
	return cmp.Or(v.act(op, Created, added), v.act(op, Deleted, surplus))
}

// roll reimages the machines that lack the model's image, a share at a time, with no drain.
func (v *ScaleSet) roll(op *operation, percent int) error {
	var outdated []*instance
	var batch int
	v.server.locked(func() { outdated, batch = v.outdated(v.instances), max(1, len(v.instances)*percent/100) })
	for instances := range slices.Chunk(outdated, batch) {
		if err := v.act(op, Reimaged, instances); err != nil {
			return err
		}
	}
	return nil
}

func (v *ScaleSet) outdated(instances []*instance) []*instance {
	return slices.DeleteFunc(slices.Clone(instances), func(i *instance) bool { return i.exact == v.server.resolve(v.image) })
}

// act does one thing to several machines at once. A machine that it fails on stays, as Failed.
func (v *ScaleSet) act(op *operation, kind EffectKind, instances []*instance) error {
	s, hosts := v.server, v.spec.Instances
	var group errgroup.Group
	for _, i := range instances {
		group.Go(func() error {
			err := op.checkpoint()
			var view Machine
			s.locked(func() {
				if kind == Reimaged && err == nil && op.Call != ReimageInstance {
					i.model, i.exact = v.image, s.resolve(v.image)
				}
				view = v.describe(i)
			})
			if err == nil {
				switch kind {
				case Created:
					err = hosts.Create(s.ctx, view)
				case Deleted:
					err = hosts.Delete(s.ctx, view)
				case Reimaged:
					err = hosts.Reimage(s.ctx, view)
				default:
					err = hosts.Restart(s.ctx, view)
				}
			}
			defer s.lock()()
			i.state = Failed
			if err != nil {
				return err
			}
			i.state, op.Effects = Succeeded, append(op.Effects, Effect{kind, view.Name})
			if kind == Deleted {
				v.instances = slices.DeleteFunc(v.instances, func(other *instance) bool { return other == i })
			}
			return nil
		})
	}
	return group.Wait()
}

// chosen returns the instances that a request names, in its path or its body.
func (v *ScaleSet) chosen(r *request) (instances []*instance, _ *Error) {
	ids, _ := r.body["instanceIds"].([]any)
	if name, inPath := r.parameters["name"]; inPath {
		ids = []any{name}
	}
	for _, id := range ids {
		at := slices.IndexFunc(v.instances, func(i *instance) bool { return strconv.Itoa(i.number) == id })
		switch {
		case at < 0 && r.parameters["name"] != "":
			return nil, notFound("scale set instance", r.parameters["name"])
		case at < 0:
			return nil, badParameter("The provided instanceId %v is not an active Virtual Machine Scale Set VM instanceId.", id)
		case r.method != http.MethodGet && strings.HasSuffix(v.instances[at].state, "ing"):
			return nil, armError(http.StatusConflict, "OperationNotAllowed", "Another operation is in progress on instance %v.", id)
		}
		instances = append(instances, v.instances[at])
	}
	if len(instances) == 0 {
		return nil, badParameter("Required parameter 'instanceIds' is missing.")
	}
	return instances, nil
}

// onInstances serves a call that restarts, reimages, upgrades or deletes instances. None drains.
func onInstances(kind EffectKind) func(*ScaleSet, *request) (reply, *Error) {
	return func(v *ScaleSet, r *request) (reply, *Error) {
		instances, failure := v.chosen(r)
		if kind == Deleted {
			failure = cmp.Or(v.checkIdle(), failure)
		}
		if failure != nil {
			return reply{}, failure
		}
		if r.call == UpgradeInstances {
			// A machine that has the model's image already takes the model with no restart.
			for _, i := range instances {
				if i.exact == v.server.resolve(v.image) {
					i.model = v.image
				}
			}
			instances = v.outdated(instances)
		}
		for _, i := range instances {
			i.state = map[bool]string{false: "Updating", true: "Deleting"}[kind == Deleted]
		}
		op := v.begin(r, func(op *operation) error { return v.act(op, kind, instances) }, func(op *operation) {
			if kind == Deleted {
				v.capacity = len(v.instances)
				v.finishOperation(op)
			}
		})
		if kind == Deleted {
			v.occupy(op, "Updating")
		}
		return op.accepted(http.StatusAccepted, nil, asyncHeader, locationHeader), nil
	}
}
