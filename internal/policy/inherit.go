package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/rollout/drain"
	"github.com/nodemolt/nodemolt/internal/rollout/window"
)

// Inheritance is what a rollout takes from its nodes' policies. The zero value takes nothing.
type Inheritance struct {
	// Summary is nil if no node has a policy. It contains no secret.
	Summary *v1alpha1.Inherited
	// Conflict says why the rollout cannot tell what to obey, and so must not work.
	Conflict string
	settings settings
}

// Apply returns the spec that the rollout works by. It must not be stored.
func (i Inheritance) Apply(own v1alpha1.NodeRolloutSpec) v1alpha1.NodeRolloutSpec {
	if len(i.settings) == 0 {
		return own
	}
	spec := own.DeepCopy()
	i.settings.applyTo(spec)
	return *spec
}

// Equal reports whether both lead to the same spec.
func (i Inheritance) Equal(other Inheritance) bool { return maps.Equal(i.settings, other.settings) }

// Inherit gives a rollout, for each setting that it does not set itself, the strictest value among its nodes'
// policies. A node with no policy counts with the defaults. A policy's own rollout has its settings already.
func Inherit(r *v1alpha1.NodeRollout, claims Claims, nodes []*cluster.Node, now time.Time) Inheritance {
	if owner := metav1.GetControllerOfNoCopy(r); owner != nil && owner.Kind == "PoolPolicy" {
		return Inheritance{}
	}
	policies, ungoverned := claims.ofAll(nodes)
	if len(policies) == 0 {
		return Inheritance{}
	}
	summary, own := &v1alpha1.Inherited{Policies: slices.Sorted(maps.Keys(policies))}, settingsOf(r.Spec)
	result := Inheritance{Summary: summary, settings: settings{}}
	var offers []settings
	for _, name := range summary.Policies {
		if err := policies[name].Unreadable.Err("PoolPolicy", name); err != nil {
			result.Conflict = cmp.Or(result.Conflict, err.Error())
		}
		offer := settingsOf(inheritable(&policies[name].Spec, r.Spec.Action))
		offer.dropPastBlackouts(now)
		// Each blackout carries the zone, and the rollout's windows have their own.
		delete(offer, "schedule.timeZone")
		offers = append(offers, offer)
	}
	if ungoverned {
		offers = append(offers, settings{})
	}
	for _, path := range pathsOf(offers...) {
		switch {
		case ignores(r.Spec.IgnorePolicy, path), own[path] != "" && path != waivers:
			if slices.ContainsFunc(offers, func(s settings) bool { return s[path] != "" && s[path] != own[path] }) {
				summary.Overridden = append(summary.Overridden, path)
			}
		case isConsent(path):
			summary.NotInherited = append(summary.NotInherited, path)
		default:
			value, err := merge(path, offers, summary.Policies)
			if err != nil {
				result.Conflict = cmp.Or(result.Conflict, fmt.Sprintf("%v, or set %s on the rollout, or name it in ignorePolicy (--ignore-policy)", err, path))
			} else if value != "" {
				result.settings[path] = value
			}
		}
	}
	if result.settings[waivers] != "" {
		// Each waiver names its own object, so the rollout's do not replace the policies'.
		result.settings[waivers], _ = union(own[waivers], result.settings[waivers])
	}
	if len(result.settings) > 0 {
		summary.Settings = result.settings.public()
	}
	return result
}

// inheritable is the part of a policy that every rollout on its nodes obeys.
func inheritable(p *v1alpha1.PoolPolicySpec, action v1alpha1.Action) v1alpha1.NodeRolloutSpec {
	spec := v1alpha1.NodeRolloutSpec{Drain: p.Drain, Preflight: p.Preflight.PreflightSettings, Timing: v1alpha1.Timing{Health: p.Health}}
	if action == v1alpha1.ActionPatch {
		spec.Patch.PatchSettings = p.Patch
	}
	if p.Schedule != nil {
		spec.Schedule = &v1alpha1.Schedule{TimeZone: p.Schedule.TimeZone, Blackouts: p.Schedule.Blackouts}
	}
	return spec
}

// merge returns the strictest of the offers for one setting. names are those of the first offers' policies.
func merge(path string, offers []settings, names []string) (string, error) {
	value := offers[0][path]
	for i, offer := range offers {
		if err := usable(path, offer[path]); err != nil {
			return "", fmt.Errorf("policy %s is not valid (%w): correct it", names[i], err)
		}
		var ok bool
		if value, ok = strictest(path, offer[path], value); !ok {
			other := "the nodes with no policy"
			if i < len(names) {
				other = "policy " + names[i]
			}
			return "", fmt.Errorf("policy %s and %s differ in %s: start one rollout for each", names[0], other, path)
		}
	}
	return value, nil
}

// usable finds the faults that the schema lets through.
func usable(path, value string) error {
	if value == "" {
		return nil
	}
	var spec v1alpha1.NodeRolloutSpec
	settings{path: value}.applyTo(&spec)
	_, err := drain.NewRules(spec.Drain)
	if spec.Schedule != nil {
		_, err = window.New(spec.Schedule)
	}
	return errors.Join(err, spec.Health.Prometheus.Validate())
}

// ignores reports whether a name is that of the setting, or of a group that contains it.
func ignores(names []string, path string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return path == name || strings.HasPrefix(path, name+".") })
}

// CheckIgnored fails for a name in ignorePolicy that stands for nothing that is inherited.
func CheckIgnored(name string) error {
	group, _, _ := strings.Cut(name, ".")
	inherited := name == blackouts || slices.Contains([]string{"drain", "preflight", "health", "patch"}, group)
	if !inherited || name != group && name != checks && ruleOf(name) == nil {
		return fmt.Errorf("%q is not inherited: give %s, or drain, preflight, health or patch, or one of their fields, such as %s", phrase.Clip(name, 64), blackouts, prometheus)
	}
	return nil
}
