package ratecheck

import (
	"math"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// sample is a number at a slot. One is kept for every point, so it is small and has no pointers. It need not hold the
// number's type, since a point keeps one type.
type sample struct {
	bits uint64
	slot int64 // Unix nanoseconds, as in the protocol
}

// noSample is in the place of a point that has had no value. Its slot is in the year 1677.
var noSample = sample{slot: math.MinInt64}

func sampleOf(o *sdk.Observation) sample {
	s := sample{slot: o.Slot.UnixNano()}
	switch o.Value.Type() {
	case sdk.Int:
		s.bits = uint64(o.Value.Int())
	case sdk.Uint:
		s.bits = o.Value.Uint()
	default:
		s.bits = math.Float64bits(o.Value.Float())
	}
	return s
}

// value returns the number of a point with this type.
func (s sample) value(t sdk.Type) sdk.Value {
	switch t {
	case sdk.Int:
		return sdk.IntValue(int64(s.bits))
	case sdk.Uint:
		return sdk.UintValue(s.bits)
	}
	return sdk.FloatValue(math.Float64frombits(s.bits))
}

// until returns the time from the sample to a slot.
func (s sample) until(slot time.Time) time.Duration {
	nanos := slot.UnixNano()
	if (nanos < 0) == (s.slot < 0) {
		return time.Duration(nanos - s.slot)
	}
	// The difference could overflow. Sub guards against that, but is slower.
	return slot.Sub(time.Unix(0, s.slot))
}
