package sdk

import (
	"cmp"
	"slices"
)

// MeteringDescriber is an input that knows how its points count, or which of
// them a transformer's ratio applies to.
type MeteringDescriber interface {
	// DescribeMetering returns an entry for each point. It is called after a Describe that succeeded.
	DescribeMetering() []Metering
}

// Ratio says which of a device's transformer ratios multiplies a point.
type Ratio string

// The ratios. The empty one leaves a point as it is read.
const (
	RatioCT   Ratio = "ct"    // a current
	RatioPT   Ratio = "pt"    // a voltage
	RatioCTPT Ratio = "ct_pt" // power and energy
)

// Metering is what a bill needs to know of a point. The zero Metering declares nothing.
type Metering struct {
	// Ratio is applied by the agent. The input gives the value as the meter shows it.
	Ratio Ratio
	// Scale and Offset are how the input makes a counter's value of the device's
	// number. When they change, the agent knows that the jump is no consumption.
	// A Scale of 0 stands for 1.
	Scale, Offset float64
	// Rollover is by how much a counter falls when it runs over, as the meter shows it.
	Rollover float64
	// Resets says that a counter is cleared by design, as after each day or order.
	Resets bool
	// MaxPerHour is the most that a counter can count in an hour, after the ratios.
	MaxPerHour float64
}

// Meter is what the pipeline and the input declare of a device as a meter.
type Meter struct {
	// CT and PT are the transformers' ratios, and Multiplier is their product where
	// only that is given. Each is 0 if it is not set.
	CT, PT, Multiplier float64
	// Parent is the device that already counts this one's consumption. It is of
	// the same input, unless ParentInput names another.
	Parent, ParentInput string
	// Points is empty, or has an entry for each of the source's points.
	Points []Metering
}

// Point returns what is declared of the point with this index. m may be nil.
func (m *Meter) Point(index int) Metering {
	if m == nil || index >= len(m.Points) {
		return Metering{}
	}
	return m.Points[index]
}

// Factor returns what the stored values of a point have been multiplied by. m may be nil.
func (m *Meter) Factor(index int) float64 {
	switch m.Point(index).Ratio {
	case RatioCT:
		return cmp.Or(m.CT, 1)
	case RatioPT:
		return cmp.Or(m.PT, 1)
	case RatioCTPT:
		return cmp.Or(m.Multiplier, cmp.Or(m.CT, 1)*cmp.Or(m.PT, 1))
	}
	return 1
}

// Equal reports whether two meters declare the same. Either may be nil.
func (m *Meter) Equal(other *Meter) bool {
	if m == nil || other == nil {
		return m == other
	}
	return m.CT == other.CT && m.PT == other.PT && m.Multiplier == other.Multiplier &&
		m.Parent == other.Parent && m.ParentInput == other.ParentInput && slices.Equal(m.Points, other.Points)
}
