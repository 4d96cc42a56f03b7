package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	kjson "sigs.k8s.io/json"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster/load/manifest"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/policy"
)

// scheduled is a policy or a rollout, as far as its windows go.
type scheduled struct {
	name          string
	Schedule      *v1alpha1.Schedule
	UpgradePolicy v1alpha1.UpgradePolicy
	surges        bool
}

// readObjects returns the objects of some kinds in one file, or in stdin for -.
func (a *app) readObjects(ctx context.Context, file string, kinds ...string) ([]manifest.Object, error) {
	return readInput(ctx, a.In, file, func(in io.Reader) ([]manifest.Object, error) { return objectsIn(in, file, kinds) })
}

func objectsIn(in io.Reader, file string, kinds []string) ([]manifest.Object, error) {
	var objects []manifest.Object
	summary, _ := manifest.Read(file, in, func(o manifest.Object) error {
		if _, err := choose(o.Kind, kinds...); err == nil {
			objects = append(objects, o)
		}
		return nil
	})
	if err := summary.Err(); err != nil {
		return nil, err
	}
	if len(objects) == 0 {
		return nil, fmt.Errorf("%s contains no %s: check that it is the right file", file, strings.Join(kinds, " or "))
	}
	return objects, nil
}

func (a *app) scheduleInFile(ctx context.Context, file string, args []string) (scheduled, error) {
	objects, err := a.readObjects(ctx, file, "PoolPolicy", "NodeRollout")
	if err != nil {
		return scheduled{}, err
	}
	var names []string
	var chosen []scheduled
	for _, o := range objects {
		names = append(names, o.Name)
		if len(args) > 0 && !strings.EqualFold(o.Name, args[0]) {
			continue
		}
		s, err := scheduleOf(o)
		if err != nil {
			return s, err
		}
		if s.Schedule != nil || len(chosen) == 0 {
			if len(chosen) == 1 && chosen[0].Schedule == nil {
				chosen = nil
			}
			chosen = append(chosen, s)
		}
	}
	if len(chosen) != 1 {
		return scheduled{}, fmt.Errorf("%s contains %s: name one of them", file, phrase.List(names, maxNamedRollouts))
	}
	return chosen[0], nil
}

// scheduleOf refuses a field that it does not know, as kubectl does, since a misspelled one would move the windows.
func scheduleOf(o manifest.Object) (scheduled, error) {
	found := scheduled{name: o.String() + ": " + o.Name}
	var err error
	if strings.EqualFold(o.Kind, "PoolPolicy") {
		var spec v1alpha1.PoolPolicySpec
		err = decodeSpec(o, &spec)
		found.Schedule, found.UpgradePolicy, found.surges = spec.Schedule, spec.UpgradePolicy, policy.SurgesToReboot(&spec)
	} else {
		var spec v1alpha1.NodeRolloutSpec
		err = decodeSpec(o, &spec)
		found.Schedule, found.surges = spec.Schedule, spec.Strategy.Surges()
	}
	if err != nil {
		return found, fmt.Errorf("%s: %w: see kubectl explain %s.spec", found.name, err, strings.ToLower(o.Kind))
	}
	return found, nil
}

func decodeSpec(o manifest.Object, spec any) error {
	var object struct {
		Spec json.RawMessage `json:"spec"`
	}
	if err := o.Decode(&object); err != nil {
		return err
	} else if object.Spec == nil {
		return errors.New("there is no spec")
	}
	// Unlike Go's decoder, the API server's minds the letter case of keys.
	unknown, err := kjson.UnmarshalStrict(object.Spec, spec)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		want := map[reflect.Kind]string{
			reflect.String: `text, such as "22:00" or 6h`, reflect.Slice: "a list, such as [Thu]", reflect.Int32: "a whole number", reflect.Bool: "true or false",
		}[wrong.Type.Kind()]
		return fmt.Errorf("%s takes %s", cmp.Or(wrong.Field[strings.LastIndex(wrong.Field, ".")+1:], "spec"), cmp.Or(want, "fields of its own"))
	} else if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	return cmp.Or(unknown...)
}
