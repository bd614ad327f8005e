package view

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gobwas/glob"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// CallDevice asks a member for what it has stored of one device.
const CallDevice = "device"

// DeviceQuestion has the asker's times.
type DeviceQuestion struct {
	api.Device
	From, To, Now time.Time
	// Spans says under which names the device's readings are stored. With none, they are all under its own.
	Spans []correction.Span `json:",omitempty"`
}

func newDeviceQuestion(source *sdk.Source, from, to, now time.Time, corrections correction.List) DeviceQuestion {
	q := DeviceQuestion{
		Device: api.Device{Input: source.Input, Device: source.Device},
		From:   from.UTC(),
		To:     to.UTC(),
		Now:    now,
	}
	names := corrections.Names()
	present := names.At(ledger.KeyOf(source), now.UnixNano())
	stored := names.Renamed()
	if !slices.Contains(stored, present) {
		stored = append(stored, present)
	}
	for _, key := range stored {
		for _, span := range names.Spans(key) {
			if span.Present == present {
				q.Spans = append(q.Spans, span)
			}
		}
	}
	return q
}

func (q DeviceQuestion) spansOf(source *sdk.Source) []correction.Span {
	if len(q.Spans) == 0 {
		return correction.Names{}.Spans(ledger.KeyOf(source))
	}
	return q.Spans
}

// DevicePart is one member's answer.
type DevicePart struct {
	Device Device
	// Answers counts the answered polls by their milliseconds.
	Answers map[int64]int
}

// Find returns the source of that name, or nil.
func Find(sources []*sdk.Source, name api.Device) *sdk.Source {
	if i := slices.IndexFunc(sources, func(s *sdk.Source) bool { return s.Input == name.Input && s.Device == name.Device }); i >= 0 {
		return sources[i]
	}
	return nil
}

// DevicePart answers [CallDevice]. A member whose pipeline lacks the device has an empty part.
func (a Local) DevicePart(ctx context.Context, sources []*sdk.Source, q DeviceQuestion) (DevicePart, error) {
	source := Find(sources, q.Device)
	if source == nil {
		return DevicePart{}, nil
	}
	d, err := a.readings(ctx, source, q)
	return DevicePart{d, d.Polls.answers}, err
}

// Device implements [Source]. Each member has the slots in which it polled the device.
func (f Fleet) Device(ctx context.Context, source *sdk.Source, p Period) (Device, error) {
	now := time.Now()
	from, to, err := p.bounded(now, f.Local.Settings().Timezone)
	if err != nil {
		return Device{}, err
	}
	roster := f.Peers.Roster()
	d := newDevice(source, from, to)
	found, _ := f.Corrections(ctx) // as for one agent
	q := newDeviceQuestion(source, from, to, now, found.Corrections)
	// A member that has just failed to answer is not waited for again.
	members := slices.DeleteFunc(roster.Others(), func(p peer.Peer) bool {
		return slices.ContainsFunc(found.Unreachable, func(a peer.Absent) bool { return a.Member == p.Name })
	})
	parts, absent := peer.AskEach[DevicePart](ctx, f.Peers, members, CallDevice, q)
	absent = append(found.Unreachable, absent...)
	parts[roster.Self], err = f.Local.DevicePart(ctx, []*sdk.Source{source}, q)
	if err != nil {
		return d, err
	}
	d.join(parts, source.Interval)
	d.Unreachable = absent
	if !d.Hourly {
		return d, nil
	}
	exactly := api.Selection{
		Inputs:  []string{glob.QuoteMeta(source.Input)},
		Devices: []string{glob.QuoteMeta(source.Device)},
	}
	others, absent := f.gather(ctx, CallExcerpts, Question{Selection: exactly, From: d.From, To: d.To, Now: now})
	if absent != nil {
		d.Unreachable = absent
	}
	err = f.Local.summarize(ctx, &d, source, now, others.Excerpts, found.Corrections)
	return d, err
}

// join fills a new device from the members' parts.
func (d *Device) join(parts map[string]DevicePart, interval time.Duration) {
	var drawn []*Device
	for _, member := range slices.Sorted(maps.Keys(parts)) {
		part := parts[member]
		own := &part.Device
		if own.Quality != 0 && cmp.Or(own.LastSlot.Compare(d.LastSlot), d.Quality.Compare(own.Quality)) > 0 {
			d.DeviceStatus = own.DeviceStatus
			d.Member = member
		}
		if own.WholeFrom.After(d.WholeFrom) {
			d.WholeFrom = own.WholeFrom
		}
		if own.LastSuccess.After(d.LastSuccess) {
			d.LastSuccess = own.LastSuccess
		}
		d.Polls.Count = d.Polls.Count + own.Polls.Count
		d.Polls.Failed = d.Polls.Failed + own.Polls.Failed
		for ms, n := range part.Answers {
			d.Polls.answers[ms] += n
		}
		if own.LatestSlot.After(d.LatestSlot) {
			d.LatestSlot = own.LatestSlot
			d.pair(own, func(t, from *Trend) { t.Latest = from.Latest })
		}
		if len(own.Times) > 0 {
			drawn = append(drawn, own)
		}
	}
	d.Polls.rank()
	d.overlay(drawn, interval)
}

// pair calls use with each trend and its counterpart in another device.
func (d *Device) pair(other *Device, use func(own, theirs *Trend)) {
	for i, theirs := range other.Trends {
		if own := d.trend(sdk.Point{Name: theirs.Point, Unit: theirs.Unit}, i); own != nil {
			use(own, theirs)
		}
	}
}

// overlay draws the parts' columns as one, with a break wherever no part has a slot.
func (d *Device) overlay(parts []*Device, interval time.Duration) {
	type column struct {
		part  *Device
		index int
		ms    int64
	}
	var columns []column
	for _, part := range parts {
		for i, ms := range part.Times {
			columns = append(columns, column{part, i, ms})
		}
	}
	slices.SortStableFunc(columns, func(a, b column) int { return cmp.Compare(a.ms, b.ms) })
	width := d.columnWidth()
	every := interval.Milliseconds()
	for i, c := range columns {
		last := columns[max(0, i-1)]
		switch {
		case i > 0 && c.part != last.part && c.ms/width == last.ms/width:
		case c.part != last.part && c.ms-last.ms >= every+width:
			d.addColumn(time.UnixMilli(last.ms + every))
			fallthrough
		default:
			d.addColumn(time.UnixMilli(c.ms))
		}
		at := len(d.Times) - 1
		d.pair(c.part, func(t, from *Trend) {
			take := func(into, series Numbers, choose func(a, b float64) float64) {
				if c.index >= len(series) || math.IsNaN(series[c.index]) {
					return
				}
				if v := series[c.index]; math.IsNaN(into[at]) || choose == nil {
					into[at] = v
				} else {
					into[at] = choose(into[at], v)
				}
			}
			take(t.Min, from.Min, math.Min)
			take(t.Max, from.Max, math.Max)
			take(t.Suspect, from.Suspect, nil)
			take(t.Backfilled, from.Backfilled, nil)
			take(t.Imported, from.Imported, nil)
		})
	}
}
