package codec

import (
	"math"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Clock is the unit of a number that counts time since the Unix epoch, given as ticks per second.
type Clock int64

// Clocks holds the clocks by the names that users give them.
var Clocks = map[string]Clock{"unix": 1, "unix_ms": 1000}

// lastSecond is the start of the year 2200. The plugin protocol sends times as nanoseconds in an int64, which
// overflows in 2262.
const lastSecond = 7258118400

// Time returns the instant that v names, to the microsecond. It reports false for 0, which is a clock that was
// never set, and for a number outside the years 1970 to 2200.
func (c Clock) Time(v sdk.Value) (time.Time, bool) {
	micros := math.Round(v.Float() * float64(1e6/c))
	if math.IsNaN(micros) || micros <= 0 || micros >= lastSecond*1e6 {
		return time.Time{}, false
	}
	return time.UnixMicro(int64(micros)).UTC(), true
}

// Narrow restricts a point's limits to the numbers that Time accepts.
func (c Clock) Narrow(limits sdk.Limits) sdk.Limits {
	limits.Min = max(limits.Min, 0)
	limits.Max = min(limits.Max, lastSecond*float64(c))
	limits.Markers = append(limits.Markers, sdk.Marker{Value: 0})
	return limits
}
