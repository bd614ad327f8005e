package view

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gobwas/glob"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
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

// withLaterNames widens a selection by the present names of the devices that it selects
// by an earlier one, since the lists of a virtual meter follow renames.
func withLaterNames(q api.Selection, corrections correction.List) api.Selection {
	selects := q.Matcher()
	var later []string
	for present, earlier := range corrections.Names().Earlier() {
		isSelected := func(name string) bool { return selects(&sdk.Source{Input: present.Input, Device: name}) }
		if !isSelected(present.Device) && slices.ContainsFunc(earlier, isSelected) {
			later = append(later, glob.QuoteMeta(present.Device))
		}
	}
	if len(later) > maxEarlierNames {
		later = []string{"*"}
	}
	q.Devices = slices.Concat(q.Devices, later)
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
func (f Fleet) prepare(ctx context.Context, call string, q Question) (Question, []peer.Peer, peer.Unreachable) {
	members := f.Peers.Roster().Others()
	if call != CallExcerpts && len(q.Devices) == 0 {
		return q, members, nil
	}
	found, _ := f.Corrections(ctx) // the caller meets an error in this member's store itself
	if call == CallExcerpts {
		q.Selection = withLaterNames(q.Selection, found.Corrections)
	}
	q.Selection = withEarlierNames(q.Selection, found.Corrections)
	selects := q.Matcher()
	cuts := slices.DeleteFunc(report.CutsOf(found.Corrections), func(c summary.Cut) bool {
		return !selects(&sdk.Source{Input: c.Input, Device: c.Device})
	})
	q.Cuts = cuts[max(0, len(cuts)-maxCuts):]
	return q, slices.DeleteFunc(members, func(p peer.Peer) bool {
		return slices.ContainsFunc(found.Unreachable, func(a peer.Absent) bool { return a.Member == p.Name })
	}), found.Unreachable
}

// checkRenamedNames is [CheckNames] where devices may have been renamed. others is what a fleet's other members have.
func checkRenamedNames(reader *store.Reader, q api.Selection, points []string, corrections correction.List, others Names) error {
	names, err := namesOf(reader, withEarlierNames(q, corrections), points)
	if err != nil {
		return err
	}
	return names.with(others).withNewNames(q, corrections).check(q, points)
}

// RenameNotices says what each device that a selection gives by an old name is called now.
func RenameNotices(q api.Selection, corrections correction.List) (notices []string) {
	inputs := config.Select(q.Inputs...)
	names := corrections.Names()
	for _, stored := range names.Renamed() {
		present := names.At(stored, math.MinInt64)
		if present != stored && inputs.Match(stored.Input) && slices.Contains(q.Devices, stored.Device) {
			notices = append(notices, fmt.Sprintf("The device that was %s is now called %s, and its history is under that name.", stored.Device, present.Device))
		}
	}
	return notices
}

// StoredSelection selects records by the name that they were stored with, or that their device has now.
type StoredSelection struct {
	// Source selects the sources that can have such records.
	Source  func(*sdk.Source) bool
	selects func(*sdk.Source) bool
	names   correction.Names
}

// SelectStored refuses a name or glob that matches nothing, as [CheckNames] does.
func SelectStored(reader *store.Reader, q api.Selection, points []string, corrections correction.List) (StoredSelection, error) {
	selection := StoredSelection{
		Source:  withEarlierNames(q, corrections).Matcher(),
		selects: q.Matcher(),
		names:   corrections.Names(),
	}
	return selection, checkRenamedNames(reader, q, points, corrections, Names{})
}

// Has reports whether a reading or an outage of a selected source is selected itself.
func (s StoredSelection) Has(record sdk.Record) bool {
	source := readinglog.SourceOf(record)
	if s.selects(source) {
		return true
	}
	var start time.Time
	switch r := record.(type) {
	case *sdk.Reading:
		start = r.Slot
	case *sdk.Outage:
		start = r.From
	}
	present := s.names.At(ledger.KeyOf(source), start.UnixNano())
	return s.selects(&sdk.Source{Input: present.Input, Device: present.Device})
}
