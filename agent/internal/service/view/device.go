package view

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// maxDrawnSlots is the most readings of one device that are read for a chart. For a longer period the trends come
	// from the hourly summaries, and the poll statistics from the end of the period.
	maxDrawnSlots = 90_000
	// hourlyPollSlots is how many slots at the end of such a period the poll statistics cover.
	hourlyPollSlots = 9_000
)

// DeviceQuery asks for one device of the pipeline. The period is by default the last hour.
type DeviceQuery struct {
	api.Device
	Period
}

// Device is one device over a period.
type Device struct {
	DeviceStatus
	Tags            map[string]string `json:"tags,omitempty"`
	IntervalSeconds float64           `json:"interval_seconds"`
	From            time.Time         `json:"from"`
	To              time.Time         `json:"to"`
	// LastSuccess is the latest slot with a value, in any period.
	LastSuccess time.Time `json:"last_success,omitzero"`
	// LastSuccessUnknown says that any such slot lies in old days that have only counts.
	LastSuccessUnknown bool  `json:"last_success_unknown,omitempty"`
	Polls              Polls `json:"polls"`
	// Hourly says that the trends are from summaries, which have only Good values.
	Hourly bool `json:"hourly"`
	// Times are those of the trends' columns, in Unix milliseconds.
	Times  []int64  `json:"times_ms"`
	Trends []*Trend `json:"trends"`
	// LatestSlot is the slot of the reading in each trend's Latest.
	LatestSlot time.Time `json:"latest_slot,omitzero"`
	// WholeFrom is set if the store has removed or lost readings that the trends or polls would show. The store has all
	// readings from that time on.
	WholeFrom time.Time `json:"whole_from,omitzero"`
	// Unreachable lists the members that did not answer, whose slots are missing here.
	Unreachable peer.Unreachable `json:"unreachable,omitempty"`
}

func newDevice(source *sdk.Source, from, to time.Time) Device {
	device := Device{
		DeviceStatus:    DeviceStatus{Device: api.DeviceOf(source)},
		Tags:            source.Tags,
		IntervalSeconds: source.Interval.Seconds(),
		From:            from.UTC(),
		To:              to.UTC(),
		Polls:           Polls{From: from.UTC(), answers: map[int64]int{}},
		Hourly:          to.Sub(from)/source.Interval > maxDrawnSlots,
		Times:           []int64{},
	}
	if device.Hourly {
		device.Polls.From = device.To.Add(-source.Interval * hourlyPollSlots)
	}
	for _, point := range source.Points {
		device.Trends = append(device.Trends, &Trend{Point: point.Name, Unit: point.Unit, Counter: point.Counter})
	}
	return device
}

// Device returns the trends and figures of a device. Each member has the slots in which it polled the device.
func (s Site) Device(ctx context.Context, query DeviceQuery) (Device, error) {
	sources, err := s.Folder.Sources(ctx)
	if err != nil {
		return Device{}, err
	}
	source := findSource(sources, query.Device)
	if source == nil {
		text := fmt.Sprintf("the pipeline has no device %q in the input %q", query.Device.Device, query.Input)
		return Device{}, api.NotFound(text)
	}
	now := time.Now()
	zone := s.Folder.Settings().Timezone
	from, to, err := query.resolveBounded(now, zone)
	if err != nil {
		return Device{}, err
	}

	stores := s.findStores(ctx)
	// The trends work without lost corrections, and other damage is reported below.
	found, _ := s.gatherCorrections(ctx, stores)
	request := DevicePartRequest{
		Device: query.Device,
		From:   from.UTC(),
		To:     to.UTC(),
		Now:    now,
		Spans:  storedSpans(source, now, found.Corrections),
	}
	device, err := gatherDevice(ctx, s, stores, source, request)
	if err == nil && device.Hourly {
		err = s.drawHourly(ctx, stores, &device, source, now, found.Corrections)
	}
	device.Unreachable = stores.Unreachable()
	return device, err
}

// DevicePartRequest is the request of [CallDevice]. It has the caller's times.
type DevicePartRequest struct {
	api.Device
	From time.Time
	To   time.Time
	Now  time.Time
	// Spans says under which names the device's readings are stored. With none, they are all under its own.
	Spans []correction.Span `json:",omitempty"`
	// Adopted has the latest adoptions of all stores. A store does not draw what another has adopted since.
	Adopted revise.Adoptions `json:",omitempty"`
	// Counted has, in order, the slots whose polls another store has counted.
	Counted []ledger.Period `json:",omitempty"`
}

// DevicePart is what one store has of a device, without hourly trends.
type DevicePart struct {
	Device Device
	// Answers counts the answered polls by their milliseconds.
	Answers map[int64]int
	// Adopted has the quarter hours whose readings it has adopted from other stores, as far as they are read.
	Adopted revise.Adoptions `json:",omitempty"`
	// Polled has, in order, the slots whose polls it has counted.
	Polled []ledger.Period `json:",omitempty"`

	member string
	// store is nil for the asker's own.
	store *peer.Store
}

// storedSpans returns under which name a device's readings are stored at each time.
func storedSpans(source *sdk.Source, now time.Time, corrections correction.List) []correction.Span {
	names := corrections.Names()
	present := names.At(ledger.KeyOf(source), now.UnixNano())
	stored := names.Renamed()
	if !slices.Contains(stored, present) {
		stored = append(stored, present)
	}

	var spans []correction.Span
	for _, key := range stored {
		for _, span := range names.Spans(key) {
			if span.Present == present {
				spans = append(spans, span)
			}
		}
	}
	return spans
}

// DevicePart answers [CallDevice]. A member whose pipeline lacks the device has an empty part.
func (f Folder) DevicePart(ctx context.Context, request DevicePartRequest) (DevicePart, error) {
	sources, err := f.Sources(ctx)
	if err != nil {
		return DevicePart{}, err
	}
	source := findSource(sources, request.Device)
	if source == nil {
		return DevicePart{}, nil
	}
	return readDevice(ctx, f, source, request)
}

func readDevice(ctx context.Context, f Folder, source *sdk.Source, request DevicePartRequest) (DevicePart, error) {
	key := ledger.KeyOf(source)
	spans := request.Spans
	if len(spans) == 0 {
		spans = correction.Names{}.Spans(key)
	}

	device := newDevice(source, request.From, request.To)
	device.Polls.countedElsewhere = request.Counted
	live, _ := f.Live(ctx) // without it, the device does not show as demoted
	var adopted revise.Adoptions
	err := f.Read(func(reader *store.Reader) error {
		err := reader.Readings.Ledger(func(l *ledger.Ledger) error { return device.readStatus(l, key, request.Now) })
		if err != nil {
			return err
		}
		adopted, err = adoptionsIn(reader, spans, device.Polls.From, device.To)
		if err != nil {
			return err
		}
		return device.readReadings(ctx, reader, spans, func(reading *sdk.Reading) bool {
			latest := request.Adopted.At(reading.Slot)
			return adopted.At(reading.Slot) < latest && reading.CollectedAt.UnixNano() <= latest
		})
	})
	device.Demoted = slices.Contains(live.Demoted, device.Device)
	if f.isCopy() {
		// A copy cannot say how the device stands now.
		device.DeviceStatus = DeviceStatus{Device: api.DeviceOf(source)}
	}
	return DevicePart{Device: device, Answers: device.Polls.answers, Adopted: adopted, Polled: device.Polls.slots}, err
}

// adoptionsIn returns a store's adoptions that reach into [from, to), under any of a device's names.
func adoptionsIn(reader *store.Reader, spans []correction.Span, from, to time.Time) (revise.Adoptions, error) {
	byDevice, err := revise.LoadAdoptions(reader, from.UnixNano(), to.UnixNano())
	if err != nil {
		return nil, err
	}
	adopted := revise.Adoptions{}
	for _, span := range spans {
		for start, at := range byDevice[span.Stored] {
			adopted[start] = max(adopted[start], at)
		}
	}
	return adopted, nil
}

// readStatus sets how the device stands now, and its last success.
func (d *Device) readStatus(l *ledger.Ledger, key ledger.Key, now time.Time) error {
	state, err := l.State(key, now)
	if err != nil {
		return err
	}
	if state != nil {
		d.DeviceStatus = statusOf(*state)
	}

	// A counted run hides when it had a value, so the search ends there.
	return l.History(key).WalkBack(now, func(run ledger.Run) bool {
		if run.IsCounted() {
			d.LastSuccessUnknown = true
			return false
		}
		if hasValue(run) {
			d.LastSuccess = run.Last()
		}
		return d.LastSuccess.IsZero()
	})
}

func hasValue(run ledger.Run) bool {
	qualities := run.Qualities()
	return slices.ContainsFunc(run.Layout.Names, func(point string) bool { return !qualities.Point(point).IsBad() })
}

// readReadings counts the polls and, unless the trends are hourly, draws them.
func (d *Device) readReadings(
	ctx context.Context, reader *store.Reader, spans []correction.Span, isSuperseded func(*sdk.Reading) bool,
) error {
	query := store.Query{
		From: d.Polls.From,
		To:   d.To,
		Source: func(source *sdk.Source) bool {
			key := ledger.KeyOf(source)
			return slices.ContainsFunc(spans, func(span correction.Span) bool { return span.Stored == key })
		},
	}

	width := d.columnWidthMS()
	var last *sdk.Reading
	err := reader.Readings.Query(query, func(record sdk.Record) error {
		reading, ok := record.(*sdk.Reading)
		if !ok || reading.Flags&sdk.ClockSuspect != 0 || !isInSpans(reading, spans) {
			return ctx.Err()
		}
		d.Polls.add(reading)
		if !isSuperseded(reading) {
			if !d.Hourly {
				d.draw(last, reading, width)
			}
			last = reading
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}

	if last != nil {
		d.setLatest(last)
	}
	d.Polls.computePercentiles()
	d.WholeFrom, err = reader.Readings.WholeFrom(query)
	return err
}

func isInSpans(reading *sdk.Reading, spans []correction.Span) bool {
	slot := reading.Slot.UnixNano()
	return slices.ContainsFunc(spans, func(span correction.Span) bool {
		return span.Stored.Device == reading.Source.Device && span.From <= slot && slot < span.To
	})
}

func (d *Device) setLatest(reading *sdk.Reading) {
	d.LatestSlot = reading.Slot
	for _, result := range api.Points(reading) {
		for _, trend := range d.Trends {
			// A result with no point is a poll that failed as a whole.
			if result.Point == trend.Point || result.Point == "" {
				trend.Latest = &result
			}
		}
	}
}
