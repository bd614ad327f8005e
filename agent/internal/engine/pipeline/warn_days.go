package pipeline

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// harmlessMiss is how far a slot may lie from the start of the day without a warning. It allows for a small offset that
// only spreads the load.
const harmlessMiss = time.Minute

// missedDayStart finds an input whose counters are not read when the site's day starts,
// so that each day's consumption must be estimated. It returns "" if they are.
func missedDayStart(in *config.Input, devices []*Device, zone *time.Location, dayStart time.Duration, now time.Time) string {
	hasCounter := slices.ContainsFunc(devices, func(d *Device) bool {
		return slices.ContainsFunc(d.Source.Points, func(p sdk.Point) bool { return p.Counter })
	})
	if !hasCounter {
		return ""
	}
	now = now.In(zone)
	startOf := func(daysAhead int) time.Time {
		return time.Date(now.Year(), now.Month(), now.Day()+daysAhead, 0, int(dayStart.Minutes()), 0, 0, zone)
	}
	schedule := clock.Schedule{Interval: in.Interval, Offset: in.Offset}
	misses := func(start time.Time) bool { return schedule.Nearest(start).Sub(start).Abs() > harmlessMiss }
	start := startOf(0)
	problem := fmt.Sprintf("its counters are not read at %s in %s, when the day starts, so each day's consumption is estimated",
		start.Format("15:04"), zoneName(start))

	const day = 24 * time.Hour
	if day%in.Interval != 0 {
		if in.Interval/2 <= harmlessMiss {
			return ""
		}
		return problem + `; choose an interval that divides the day, such as "15m"`
	}
	if !misses(start) {
		return ""
	}
	fitting := clock.FittingOffset(in.Interval, start)
	remedy := fmt.Sprintf("; set offset = %q", clock.FormatDuration(fitting))
	for ahead := 30; ahead < 365; ahead += 30 {
		if clock.FittingOffset(in.Interval, startOf(ahead)) != fitting {
			return problem + remedy + `, which fits until the clocks change, or poll every "1h" or more often`
		}
	}
	return problem + remedy
}

func zoneName(t time.Time) string {
	if t.Location() == time.Local {
		return "this machine's zone"
	}
	return t.Location().String()
}
