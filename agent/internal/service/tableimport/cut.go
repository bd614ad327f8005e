package tableimport

import (
	"cmp"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The limits of a piece. Only a piece with a single reading may exceed them.
const (
	maxPieceReadings = 10_000
	// maxPieceValues counts every point of a reading's device, since the agent has a value for each.
	maxPieceValues = 200_000
	maxPieceBytes  = 2 << 20
)

// These estimate the encoded size of each part of a piece.
const (
	readingBytes  = 100
	valueBytes    = 12
	sourceBytes   = 120
	pointBytes    = 60
	meterBytes    = 150
	meteringBytes = 150
)

// pieceSize is how much of the limits some readings take.
type pieceSize struct {
	readings int
	values   int
	bytes    int
}

func (s pieceSize) fits() bool {
	if s.readings <= 1 {
		return true
	}
	return s.readings <= maxPieceReadings && s.values <= maxPieceValues && s.bytes <= maxPieceBytes
}

// cutIntoPieces sorts the readings and cuts them into at least one piece. A device
// is cut only if it does not fit in one, since the processors read ahead from its
// first row. The readings for one slot keep their order, and stay together if they
// fit, so that they make one revision. pointCounts has the number of each device's points.
func cutIntoPieces(readings []*sdk.Reading, pointCounts map[string]int) [][]*sdk.Reading {
	slices.SortStableFunc(readings, compareSlots)
	var pieces [][]*sdk.Reading
	for {
		end := countFitting(readings, pointCounts)
		if end == len(readings) {
			return append(pieces, readings)
		}

		deviceStart, _ := slices.BinarySearchFunc(readings, readings[end], compareDevices)
		slotStart, _ := slices.BinarySearchFunc(readings, readings[end], compareSlots)
		switch {
		case deviceStart > 0:
			end = deviceStart
		case slotStart > 0:
			end = slotStart
		}
		pieces = append(pieces, readings[:end])
		readings = readings[end:]
	}
}

func compareDevices(a, b *sdk.Reading) int {
	return cmp.Compare(a.Source.Device, b.Source.Device)
}

func compareSlots(a, b *sdk.Reading) int {
	return cmp.Or(compareDevices(a, b), a.Slot.Compare(b.Slot))
}

// countFitting returns how many of the first readings fit in one piece.
func countFitting(readings []*sdk.Reading, pointCounts map[string]int) int {
	var size pieceSize
	counted := map[*sdk.Source]bool{}
	for i, reading := range readings {
		size.readings++
		size.values += pointCounts[reading.Source.Device]
		size.bytes += sizeOfReading(reading)
		if !counted[reading.Source] {
			counted[reading.Source] = true
			size.bytes += sizeOfSource(reading.Source)
		}
		if !size.fits() {
			return i
		}
	}
	return len(readings)
}

func sizeOfReading(reading *sdk.Reading) int {
	size := readingBytes + valueBytes*len(reading.Values)
	for _, value := range reading.Values {
		if value.Type() == sdk.String {
			size += len(value.String())
		}
	}
	return size
}

func sizeOfSource(source *sdk.Source) int {
	size := sourceBytes + len(source.Device)
	for _, point := range source.Points {
		size += pointBytes + len(point.Name) + len(point.Unit)
	}
	if source.Meter != nil {
		size += meterBytes + meteringBytes*len(source.Meter.Points)
	}
	return size
}
