package calendar

import (
	"cmp"
	"math"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
)

const quarterHour = 15 * time.Minute

// wallTime is what a clock shows, in quarter hours since the zero [tariff.Date].
type wallTime int64

func midnight(date tariff.Date) wallTime { return wallTime(date) * tariff.QuartersPerDay }

func (w wallTime) date() tariff.Date { return tariff.Date(w / tariff.QuartersPerDay) }

func (w wallTime) quarter() int { return int(w % tariff.QuartersPerDay) }

// wallClock reads the site's clock at rising instants.
type wallClock struct {
	zone        *time.Location
	offset      int   // in seconds
	offsetUntil int64 // the Unix second at which the zone's offset changes next

	// shown is what the clock shows now.
	shown wallTime
	// reached is the latest time that the clock has shown. Periods and shifts follow reached, so that a period or shift
	// which has ended does not begin again when the clock is set back.
	reached wallTime
}

// newWallClock returns a clock that is ready for this instant, in Unix nanoseconds.
func newWallClock(zone *time.Location, start int64) *wallClock {
	c := &wallClock{zone: cmp.Or(zone, time.UTC), offsetUntil: math.MinInt64}
	// Run through the day before, since start may lie in the hour that is repeated when daylight saving ends.
	for t := start - int64(24*time.Hour); t < start; t += int64(quarterHour) {
		c.advance(t)
	}
	return c
}

// advance sets the clock to an instant, in Unix nanoseconds.
func (c *wallClock) advance(t int64) {
	seconds := t / int64(time.Second)
	if seconds >= c.offsetUntil {
		local := time.Unix(seconds, 0).In(c.zone)
		_, c.offset = local.Zone()
		c.offsetUntil = math.MaxInt64
		if _, end := local.ZoneBounds(); !end.IsZero() {
			c.offsetUntil = end.Unix()
		}
	}

	const secondsPerQuarter = int64(quarterHour / time.Second)
	sinceZeroDate := int64(midnight(tariff.UnixEpoch))*secondsPerQuarter + seconds + int64(c.offset)
	c.shown = wallTime(sinceZeroDate / secondsPerQuarter)
	c.reached = max(c.reached, c.shown)
}
