package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nodemolt/nodemolt/internal/provider/azure"

	"github.com/spf13/cobra"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster/load"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/preflight"
	"github.com/nodemolt/nodemolt/internal/provider"
)

// previewFlags describe a rollout of any action, for plan and preflight.
type previewFlags struct {
	specFlags
	action    v1alpha1.Action
	blueGreen blueGreenFlags
}

// borrowFlags gives a command some of the flags that add would.
func borrowFlags(cmd *cobra.Command, add func(*cobra.Command), names ...string) {
	all := &cobra.Command{}
	add(all)
	for _, name := range names {
		cmd.Flags().AddFlag(all.Flags().Lookup(name))
	}
}

// addMoveFlags adds the flags that say where upgrade and drain take a pool.
func (p *previewFlags) addMoveFlags(cmd *cobra.Command) {
	addImageFlag(cmd, &p.specFlags)
	addRouteFlags(cmd, &p.given.SnapshotID, &p.given.AllowPoolReplacement)
	p.blueGreen.addSwitch(cmd)
	addDestinationFlag(cmd, &p.specFlags)
}

// rollout returns the spec. A flag that only one action has stands in for --action.
func (p *previewFlags) rollout() (v1alpha1.NodeRolloutSpec, error) {
	action, chooser := p.action, "--action "+string(p.action)
	for _, own := range []struct {
		given  bool
		flag   string
		action v1alpha1.Action
	}{
		{p.given.Image != "", "--image", v1alpha1.ActionUpgradeImage},
		{p.blueGreen.on, "--blue-green", v1alpha1.ActionUpgradeImage},
		{p.given.Destination != nil, "--to", v1alpha1.ActionDrain},
		{p.given.Via != "", "--via", v1alpha1.ActionRestart},
		{p.given.Patch.Reboot != nil, "--reboot", v1alpha1.ActionPatch},
	} {
		switch {
		case !own.given:
		case action == "":
			action, chooser = own.action, own.flag
		case action != own.action:
			return p.given, fmt.Errorf("%s is a setting of %s, so it does not go with %s: leave one out", own.flag, own.action, chooser)
		}
	}
	if err := cmp.Or(checkRouteFlags(&p.specFlags), p.blueGreen.apply(&p.specFlags)); err != nil {
		return p.given, err
	}
	spec, err := p.spec(action)
	if err == nil && provider.TemplateOf(&spec).NeedsRoute() && spec.Pool == "" {
		err = errors.New("an image is for a whole pool: give --pool")
	}
	return spec, err
}

// foreseeRoute returns nil for a rollout that needs no route to its image.
func foreseeRoute(ctx context.Context, source *sourceFlags, found *load.Result, spec *v1alpha1.NodeRolloutSpec) *preflight.Route {
	way := found.ForeseeRoute(ctx, source.connect, spec)
	if way != nil && way.Kind == "" {
		way.Kind = azure.RouteByName(spec.Image)
	}
	return way
}

// routeNotes say what a forecast of an upgrade rests on, and what it leaves out.
func routeNotes(way *preflight.Route, spec *v1alpha1.NodeRolloutSpec) (notes []string) {
	switch {
	case way == nil:
	case way.Unread != "":
		notes = append(notes, "The plan may be wrong: the route to the image is not known, since "+phrase.Line(strings.TrimSuffix(way.Unread, "."))+".")
	default:
		notes = append(notes, "T"+strings.TrimPrefix(way.String(), "t")+".")
	}
	switch settings := cmp.Or(spec.Strategy.BlueGreen, &v1alpha1.BlueGreen{}); {
	case spec.Strategy.BlueGreen == nil && (way == nil || way.Kind != v1alpha1.RouteNewPool):
	case settings.KeepOldPool:
		notes = append(notes, "The emptied pool is then kept until nodemolt approve.")
	default:
		notes = append(notes, "The emptied pool is then kept for "+phrase.Duration(settings.FinalSoak.Or(v1alpha1.DefaultFinalSoak))+", which is not included.")
	}
	return notes
}
