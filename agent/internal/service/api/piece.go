package api

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/internal/wireconv"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The limits of a piece, which only a single reading may pass.
const (
	maxPieceReadings = 10_000
	// maxPieceValues counts every point of a reading's device, since the agent has a value for each.
	maxPieceValues = 200_000
	maxPieceBytes  = 2 << 20
)

// ImportPiece is a bounded part of a table's readings. Across an import's
// pieces, each device's readings are in the order of their slots.
type ImportPiece struct {
	Revising
	Input string `json:"input"`
	Last  bool   `json:"last"`
	// AsShown says that the values are as the meters show them, and are still to be multiplied.
	AsShown bool `json:"as_shown,omitempty"`
	// Refiled has the schedule of each device that has a source with another one,
	// for rows that are filed at their own time.
	Refiled map[string]clock.Schedule `json:"refiled,omitempty"`
	// Sources have only the points that the table has columns for.
	Sources  []*sdk.Source  `json:"sources"`
	Readings []PieceReading `json:"readings"`
	// Values is a wire.Values, with one for each point of each reading's source.
	Values []byte `json:"values"`
}

// PieceReading is a reading of an [ImportPiece], without its values.
type PieceReading struct {
	Source     int       `json:"source"` // index into the sources
	Slot       time.Time `json:"slot"`
	DeviceTime time.Time `json:"device_time"`
}

// pieceSize is how much of the limits some readings take.
type pieceSize struct{ readings, values, bytes int }

func (s pieceSize) fits() bool {
	return s.readings <= 1 || s.readings <= maxPieceReadings && s.values <= maxPieceValues && s.bytes <= maxPieceBytes
}

// countFitting returns how many of the first readings fit in one piece.
func countFitting(readings []*sdk.Reading, widths map[string]int) int {
	// These are about what each takes in a request.
	const readingBytes, valueBytes, sourceBytes, pointBytes = 100, 12, 120, 60
	const meterBytes, meteringBytes = 150, 150
	var size pieceSize
	named := map[*sdk.Source]bool{}
	for n, r := range readings {
		size.readings++
		size.values += widths[r.Source.Device]
		size.bytes += readingBytes + valueBytes*len(r.Values)
		for _, v := range r.Values {
			if v.Type() == sdk.String {
				size.bytes += len(v.String())
			}
		}
		if !named[r.Source] {
			named[r.Source] = true
			size.bytes += sourceBytes + len(r.Source.Device)
			for _, p := range r.Source.Points {
				size.bytes += pointBytes + len(p.Name) + len(p.Unit)
			}
			if meter := r.Source.Meter; meter != nil {
				size.bytes += meterBytes + meteringBytes*len(meter.Points)
			}
		}
		if !size.fits() {
			return n
		}
	}
	return len(readings)
}

// cutIntoPieces sorts the readings and cuts them into at least one piece. A device
// is cut only if it does not fit in one, since the processors read ahead from its
// first row. The readings for one slot keep their order, and stay together if they
// fit, so that they make one revision. widths has the number of each device's points.
func cutIntoPieces(readings []*sdk.Reading, widths map[string]int) [][]*sdk.Reading {
	byDevice := func(a, b *sdk.Reading) int { return cmp.Compare(a.Source.Device, b.Source.Device) }
	bySlot := func(a, b *sdk.Reading) int { return cmp.Or(byDevice(a, b), a.Slot.Compare(b.Slot)) }
	slices.SortStableFunc(readings, bySlot)
	var pieces [][]*sdk.Reading
	for {
		end := countFitting(readings, widths)
		if end == len(readings) {
			return append(pieces, readings)
		}
		deviceStart, _ := slices.BinarySearchFunc(readings, readings[end], byDevice)
		slotStart, _ := slices.BinarySearchFunc(readings, readings[end], bySlot)
		end = cmp.Or(deviceStart, slotStart, end)
		pieces = append(pieces, readings[:end])
		readings = readings[end:]
	}
}

// noteRefiled takes the schedules of the input's devices, by name.
func (p *ImportPiece) noteRefiled(readings []*sdk.Reading, schedules map[string]clock.Schedule) {
	p.Refiled = map[string]clock.Schedule{}
	for _, r := range readings {
		if schedule := schedules[r.Source.Device]; schedule != clock.Of(r.Source) {
			p.Refiled[r.Source.Device] = schedule
		}
	}
}

func (p *ImportPiece) pack(readings []*sdk.Reading) (err error) {
	indexes := map[*sdk.Source]int{}
	values := &wire.Values{}
	for _, r := range readings {
		index, known := indexes[r.Source]
		if !known {
			index = len(p.Sources)
			indexes[r.Source] = index
			p.Sources = append(p.Sources, r.Source)
		}
		p.Readings = append(p.Readings, PieceReading{Source: index, Slot: r.Slot.UTC(), DeviceTime: r.DeviceTime.UTC()})
		values = wire.Append(values, r.Values...)
	}
	p.Values, err = proto.Marshal(values)
	return err
}

// Unpack returns the piece's readings for the input's devices as they are now, given by name.
func (p *ImportPiece) Unpack(devices map[string]*sdk.Source) ([]*sdk.Reading, error) {
	const malformed = WrongCall("the piece of the import is too large, or does not add up")
	var packed wire.Values
	if proto.Unmarshal(p.Values, &packed) != nil || len(packed.Types) > maxPieceValues || len(p.Sources) > len(p.Readings) {
		return nil, malformed
	}
	values, err := wireconv.UnpackValues(&packed)
	if err != nil {
		return nil, malformed
	}
	places := make([][]int, len(p.Sources))
	filedUnder := make([]*sdk.Source, len(p.Sources))
	for i, source := range p.Sources {
		current := devices[source.Device]
		schedule, refiled := p.Refiled[source.Device]
		if !refiled {
			schedule = clock.Of(source)
		}
		places[i], err = placePoints(source, schedule, current)
		if err != nil {
			return nil, err
		}
		filedUnder[i] = current
		if clock.Of(source) != schedule {
			if source.Offset < 0 || source.Offset >= source.Interval {
				return nil, malformed
			}
			filedUnder[i] = new(*current)
			filedUnder[i].Interval = source.Interval
			filedUnder[i].Offset = source.Offset
		}
	}

	var readings []*sdk.Reading
	var size pieceSize
	for _, r := range p.Readings {
		if r.Source < 0 || r.Source >= len(p.Sources) || len(values) < len(places[r.Source]) {
			return nil, malformed
		}
		source := filedUnder[r.Source]
		size.readings++
		size.values += len(source.Points)
		if !size.fits() {
			return nil, malformed
		}
		reading := &sdk.Reading{
			Source:     source,
			Slot:       r.Slot,
			DeviceTime: r.DeviceTime,
			Values:     make([]sdk.Value, len(source.Points)),
		}
		for i, place := range places[r.Source] {
			if !values[i].IsZero() && values[i].Type() != source.Points[place].Type {
				return nil, malformed
			}
			reading.Values[place] = values[i]
		}
		values = values[len(places[r.Source]):]
		readings = append(readings, reading)
	}
	return readings, nil
}

// placePoints returns where the points for which a table was read are among the device's.
// The device had this schedule then.
func placePoints(read *sdk.Source, schedule clock.Schedule, current *sdk.Source) ([]int, error) {
	changed := fmt.Errorf("a reload has changed the device %s since the table was read", read.Device)
	if current == nil || clock.Of(current) != schedule {
		return nil, changed
	}
	places := make([]int, len(read.Points))
	for i, point := range read.Points {
		places[i] = slices.Index(current.Points, point)
		if places[i] < 0 || current.Meter.Factor(places[i]) != read.Meter.Factor(i) {
			return nil, changed
		}
	}
	return places, nil
}
