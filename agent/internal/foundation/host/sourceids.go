package host

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/internal/wireconv"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// maxSourceIDAge is how long an output's ids are kept before they are given out anew.
const maxSourceIDAge = 10 * time.Minute

// sourceIDs gives sources the ids by which one process knows them. A source is
// sent whole in the first message that uses it, and only as its id from then on.
type sourceIDs struct {
	process *process
	ids     map[*sdk.Source]uint32
	freeIDs []uint32
	since   time.Time

	// newSources are those that the message being packed sends whole.
	newSources *wire.Sources
	// layoutSources has one source for each of the layouts in newSources.
	layoutSources []*sdk.Source
}

// beginMessage starts a message to a process, and returns the field that will
// hold its new sources. If that message fails, the caller must call reset.
func (s *sourceIDs) beginMessage(p *process) *wire.Sources {
	if s.process != p {
		s.process = p
		s.ids = map[*sdk.Source]uint32{}
		s.freeIDs = nil
		s.since = time.Now()
	}
	s.newSources = &wire.Sources{}
	s.layoutSources = nil
	return s.newSources
}

// reset makes the next message send its sources whole again.
func (s *sourceIDs) reset() { s.process = nil }

// resetIfOld bounds the ids, since reloads and replays bring sources that
// never come again. It is only for a process that keeps no state by id.
func (s *sourceIDs) resetIfOld() {
	if time.Since(s.since) > maxSourceIDAge {
		s.reset()
	}
}

// release lets other sources have the ids of those that are gone.
func (s *sourceIDs) release(gone func(*sdk.Source) bool) {
	for source, id := range s.ids {
		if gone(source) {
			delete(s.ids, source)
			s.freeIDs = append(s.freeIDs, id)
		}
	}
}

// id returns a source's id. A source that the process does not know yet is added to the message.
func (s *sourceIDs) id(source *sdk.Source) uint32 {
	if id, ok := s.ids[source]; ok {
		return id
	}

	id := uint32(len(s.ids))
	if last := len(s.freeIDs) - 1; last >= 0 {
		id = s.freeIDs[last]
		s.freeIDs = s.freeIDs[:last]
	}
	s.ids[source] = id

	layout := s.addLayout(source)
	s.newSources.Sources = append(s.newSources.Sources, &wire.Sources_Source{
		Id:       id,
		Site:     source.Site,
		Input:    source.Input,
		Device:   source.Device,
		Tags:     source.Tags,
		Layout:   uint32(layout),
		Interval: int64(source.Interval),
		Offset:   int64(source.Offset),
		Meter:    packMeter(source.Meter),
	})
	return id
}

// addLayout returns the index of a source's layout in the message, and adds the layout unless it is there.
func (s *sourceIDs) addLayout(source *sdk.Source) int {
	for i, other := range s.layoutSources {
		if slices.Equal(other.Points, source.Points) && slices.Equal(meteringOf(other), meteringOf(source)) {
			return i
		}
	}
	s.layoutSources = append(s.layoutSources, source)
	s.newSources.Layouts = append(s.newSources.Layouts, wireconv.PackLayout(source.Points, meteringOf(source)))
	return len(s.layoutSources) - 1
}

// meteringOf returns an entry for each of a source's points, or nil.
func meteringOf(source *sdk.Source) []sdk.Metering {
	if source.Meter == nil {
		return nil
	}
	return source.Meter.Points
}

func packMeter(m *sdk.Meter) *wire.Meter {
	if m == nil {
		return nil
	}
	return &wire.Meter{Ct: m.CT, Pt: m.PT, Multiplier: m.Multiplier, Parent: m.Parent, ParentInput: m.ParentInput}
}
