package view

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gobwas/glob"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// maxAddedNames keeps a request within the 64 KiB of a call between members.
const maxAddedNames = 100

// withDevices widens a selection by some names or, if there are too many, to all devices.
func withDevices(selection api.Selection, patterns []string) api.Selection {
	if len(patterns) > maxAddedNames {
		patterns = []string{"*"}
	}
	selection.Devices = slices.Concat(selection.Devices, patterns)
	return selection
}

// withEarlierNames widens a selection by the names under which its devices were once stored.
func withEarlierNames(selection api.Selection, corrections correction.List) api.Selection {
	selects := selection.Matcher()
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
	return withDevices(selection, earlier)
}

// withLaterNames widens a selection by the present names of the devices that it selects
// by an earlier one, since the lists of a virtual meter follow renames.
func withLaterNames(selection api.Selection, corrections correction.List) api.Selection {
	selects := selection.Matcher()
	var later []string
	for present, earlier := range corrections.Names().Earlier() {
		isSelected := func(name string) bool { return selects(&sdk.Source{Input: present.Input, Device: name}) }
		if !isSelected(present.Device) && slices.ContainsFunc(earlier, isSelected) {
			later = append(later, glob.QuoteMeta(present.Device))
		}
	}
	return withDevices(selection, later)
}

// withNewNames adds the new names of renamed devices, which may have no reading yet.
func (n Names) withNewNames(selection api.Selection, corrections correction.List) Names {
	inputs := config.Select(selection.Inputs...)
	for _, standing := range corrections.Standing() {
		if standing.Kind == correction.Rename && inputs.Match(standing.Input) {
			n.Devices = append(n.Devices, standing.NewName)
		}
	}
	return n
}

// checkRenamedNames refuses a name or glob that matches nothing, though devices may have been renamed. It also
// accepts the extra names.
func checkRenamedNames(reader *store.Reader, query Query, corrections correction.List, extra Names) error {
	names, err := storedNames(reader, withEarlierNames(query.Selection, corrections), query.Points)
	if err != nil {
		return err
	}
	names = names.with(extra).withNewNames(query.Selection, corrections)
	return names.check(query.Selection, query.Points)
}

// renameNotices says what each device that a selection gives by an old name is called now.
func renameNotices(selection api.Selection, corrections correction.List) []string {
	inputs := config.Select(selection.Inputs...)
	names := corrections.Names()
	var notices []string
	for _, stored := range names.Renamed() {
		present := names.At(stored, math.MinInt64)
		if present != stored && inputs.Match(stored.Input) && slices.Contains(selection.Devices, stored.Device) {
			notices = append(notices, fmt.Sprintf(
				"The device that was %s is now called %s, and its history is under that name.", stored.Device, present.Device))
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

func selectStored(selection api.Selection, corrections correction.List) StoredSelection {
	return StoredSelection{
		Source:  withEarlierNames(selection, corrections).Matcher(),
		selects: selection.Matcher(),
		names:   corrections.Names(),
	}
}

// Has reports whether a reading or an outage of a selected source is selected itself.
func (s StoredSelection) Has(record sdk.Record) bool {
	source := readinglog.SourceOf(record)
	if s.selects(source) {
		return true
	}
	var start time.Time
	switch record := record.(type) {
	case *sdk.Reading:
		start = record.Slot
	case *sdk.Outage:
		start = record.From
	}
	present := s.names.At(ledger.KeyOf(source), start.UnixNano())
	return s.selects(&sdk.Source{Input: present.Input, Device: present.Device})
}

// spans returns the periods in which the records that were stored under a name are selected.
func (s StoredSelection) spans(stored ledger.Key) []correction.Span {
	selects := func(key ledger.Key) bool { return s.selects(&sdk.Source{Input: key.Input, Device: key.Device}) }
	return slices.DeleteFunc(s.names.Spans(stored), func(span correction.Span) bool {
		return !selects(span.Stored) && !selects(span.Present)
	})
}
