package view

import (
	"context"
	"slices"

	"github.com/gobwas/glob"

	"github.com/rollcall-agent/rollcall/agent/internal/api"
	"github.com/rollcall-agent/rollcall/agent/internal/config"
	"github.com/rollcall-agent/rollcall/agent/internal/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/fleet"
	"github.com/rollcall-agent/rollcall/agent/internal/report"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// These keep a question within the 64 KiB of a call between members.
const (
	maxEarlierNames = 100
	maxCuts         = 100
)

// withEarlierNames widens a selection by the names under which its devices were once stored.
func withEarlierNames(q api.Selection, corrections correction.List) api.Selection {
	selects := q.Matcher()
	names := corrections.Names()
	var earlier []string
	for _, stored := range names.Renamed() {
		isNeeded := slices.ContainsFunc(names.Spans(stored), func(span correction.Span) bool {
			return selects(&sdk.Source{Input: stored.Input, Device: span.Present.Device})
		})
		if isNeeded && !selects(&sdk.Source{Input: stored.Input, Device: stored.Device}) {
			earlier = append(earlier, glob.QuoteMeta(stored.Device))
		}
	}
	if len(earlier) > maxEarlierNames {
		earlier = []string{"*"}
	}
	q.Devices = slices.Concat(q.Devices, earlier)
	return q
}

// withNewNames adds the names that renames have given, which need have no reading yet.
func (n Names) withNewNames(q api.Selection, corrections correction.List) Names {
	inputs := config.Select(q.Inputs...)
	for _, c := range corrections.Standing() {
		if c.Kind == correction.Rename && inputs.Match(c.Input) {
			n = n.with(Names{Devices: []string{c.NewName}})
		}
	}
	return n
}

// prepare adds to a question what the members must know of each other's corrections, since one can
// have the readings of a device that another has renamed. It returns the members that answer.
func (f Fleet) prepare(ctx context.Context, call string, q Question) (Question, []fleet.Peer, fleet.Unreachable) {
	members := f.Peers.Roster().Others()
	if call != CallExcerpts && len(q.Devices) == 0 {
		return q, members, nil
	}
	found, _ := f.Corrections(ctx) // the caller meets an error in this member's store itself
	q.Selection = withEarlierNames(q.Selection, found.Corrections)
	selects := q.Matcher()
	cuts := slices.DeleteFunc(report.CutsOf(found.Corrections), func(c report.Cut) bool {
		return !selects(&sdk.Source{Input: c.Input, Device: c.Device})
	})
	q.Cuts = cuts[max(0, len(cuts)-maxCuts):]
	return q, slices.DeleteFunc(members, func(p fleet.Peer) bool {
		return slices.ContainsFunc(found.Unreachable, func(a fleet.Absent) bool { return a.Member == p.Name })
	}), found.Unreachable
}
