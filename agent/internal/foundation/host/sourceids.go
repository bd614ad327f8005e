package host

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// names gives sources the ids by which one process knows them.
type names struct {
	process *process
	ids     map[*sdk.Source]uint32
	free    []uint32
	since   time.Time
	// news are the sources for the next message, and layouts has a source for each of its layouts.
	news    *wire.Sources
	layouts []*sdk.Source
}

// begin starts a message to a process, and returns the field that names its new
// sources. If that message fails, the caller forgets all names.
func (n *names) begin(p *process) *wire.Sources {
	if n.process != p {
		n.process = p
		n.ids = map[*sdk.Source]uint32{}
		n.free = nil
		n.since = time.Now()
	}
	n.news = &wire.Sources{}
	n.layouts = nil
	return n.news
}

func (n *names) forget() { n.process = nil }

// renewIfStale is for a process that keeps nothing by id. Reloads and replays
// bring sources that never come again.
func (n *names) renewIfStale() {
	if time.Since(n.since) > 10*time.Minute {
		n.forget()
	}
}

// release lets other sources have these ones' ids.
func (n *names) release(gone func(*sdk.Source) bool) {
	for s, id := range n.ids {
		if gone(s) {
			delete(n.ids, s)
			n.free = append(n.free, id)
		}
	}
}

func (n *names) id(s *sdk.Source) uint32 {
	if id, ok := n.ids[s]; ok {
		return id
	}
	layout := slices.IndexFunc(n.layouts, func(known *sdk.Source) bool {
		return slices.Equal(known.Points, s.Points) && slices.Equal(meteringOf(known), meteringOf(s))
	})
	if layout < 0 {
		l := &wire.Layout{}
		for i, p := range s.Points {
			l.Points = append(l.Points, &wire.Point{
				Name:     p.Name,
				Type:     wire.Type(p.Type),
				Unit:     p.Unit,
				Counter:  p.Counter,
				Metering: packMetering(s.Meter.Point(i)),
			})
		}
		layout = len(n.layouts)
		n.layouts = append(n.layouts, s)
		n.news.Layouts = append(n.news.Layouts, l)
	}
	id := uint32(len(n.ids))
	if last := len(n.free) - 1; last >= 0 {
		id = n.free[last]
		n.free = n.free[:last]
	}
	n.ids[s] = id
	n.news.Sources = append(n.news.Sources, &wire.Sources_Source{
		Id:       id,
		Site:     s.Site,
		Input:    s.Input,
		Device:   s.Device,
		Tags:     s.Tags,
		Layout:   uint32(layout),
		Interval: int64(s.Interval),
		Offset:   int64(s.Offset),
		Meter:    packMeter(s.Meter),
	})
	return id
}

func packBatch(n *names, p *process, records []sdk.Record) *wire.Batch {
	rs := &wire.Readings{}
	m := &wire.Batch{NewSources: n.begin(p), Readings: rs}
	var run *sdk.Run // of the last block
	for _, record := range records {
		switch r := record.(type) {
		case *sdk.Block:
			if r.Run != run {
				run, m.Runs = r.Run, append(m.Runs, packRun(r.Run))
			}
			m.Kinds, m.Blocks = append(m.Kinds, wire.Batch_BLOCK), append(m.Blocks, packBlock(len(m.Runs)-1, r))
		case *sdk.Event:
			m.Kinds = append(m.Kinds, wire.Batch_EVENT)
			m.Events = append(m.Events, wire.SetFields(&wire.Event{
				Type:   r.Type,
				Id:     r.ID,
				Site:   r.Site,
				Input:  r.Input,
				Device: r.Device,
				Run:    r.Run,
				Time:   r.Time.UnixNano(),
			}, r.Fields))
		case *sdk.Reading:
			if rs.Values == nil {
				n := len(records)
				m.Kinds = slices.Grow(m.Kinds, n)
				rs.Values = wire.Room(n, r.Values)
				rs.Sources = make([]uint32, 0, n)
				rs.Revisions = make([]uint32, 0, n)
				rs.Flags = make([]uint32, 0, n)
				rs.Slots = make([]int64, 0, n)
				rs.CollectedAt = make([]int64, 0, n)
				rs.DeviceTimes = make([]int64, 0, n)
			}
			for _, p := range r.Problems {
				rs.Problems = append(rs.Problems, &wire.Problem{
					Index:   uint32(len(rs.Sources)),
					Point:   int32(p.Point),
					Quality: wire.Quality(p.Quality),
					Reason:  p.Reason,
					Suspect: wire.Append(nil, p.Suspect),
				})
			}
			m.Kinds = append(m.Kinds, wire.Batch_READING)
			rs.Sources = append(rs.Sources, n.id(r.Source))
			rs.Slots = append(rs.Slots, r.Slot.UnixNano())
			rs.CollectedAt = append(rs.CollectedAt, wire.Nanos(r.CollectedAt))
			rs.DeviceTimes = append(rs.DeviceTimes, wire.Nanos(r.DeviceTime))
			rs.Revisions = append(rs.Revisions, uint32(r.Revision))
			rs.Flags = append(rs.Flags, uint32(r.Flags))
			rs.Values = wire.Append(rs.Values, r.Values...)
		case *sdk.Outage:
			m.Kinds = append(m.Kinds, wire.Batch_OUTAGE)
			m.Outages = append(m.Outages, &wire.Outage{
				Source:  n.id(r.Source),
				From:    r.From.UnixNano(),
				To:      r.To.UnixNano(),
				Quality: wire.Quality(r.Quality),
				Reason:  r.Reason,
			})
		}
	}
	return m
}
