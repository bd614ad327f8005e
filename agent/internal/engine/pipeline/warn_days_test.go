package pipeline

import (
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestCountersThatMissTheDaysStartAreAWarning(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Date(2026, 1, 15, 12, 0, 0, 0, time.UTC)
	counters := []*Device{{Device: poll.Device{Source: &sdk.Source{Points: []sdk.Point{{Counter: true}}}}}}
	for _, c := range []struct {
		zone                       string
		interval, offset, dayStart time.Duration
		end                        string // of the warning
	}{
		{"Asia/Shanghai", day, 0, 0, `set offset = "16h"`},
		{"Asia/Shanghai", day, 16 * time.Hour, 0, ""},
		{"Asia/Shanghai", day, 0, 8 * time.Hour, ""},
		{"Asia/Shanghai", day, 16 * time.Hour, 8 * time.Hour, `set offset = "0s"`},
		{"Asia/Kathmandu", time.Hour, 0, 0, `set offset = "15m"`},
		{"Asia/Kathmandu", 15 * time.Minute, 0, 0, ""},
		{"Europe/Berlin", day, 0, 0, `set offset = "23h", which fits until the clocks change, or poll every "1h" or more often`},
		{"Europe/Berlin", time.Hour, 5 * time.Second, 0, ""},
		{"UTC", 7 * time.Hour, 0, 0, `choose an interval that divides the day, such as "15m"`},
		{"UTC", 7 * time.Second, 0, 0, ""},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		in := &config.Input{Interval: c.interval, Offset: c.offset}
		if got := missedDayStart(in, counters, zone, c.dayStart, now); !strings.HasSuffix(got, c.end) || (got == "") != (c.end == "") {
			t.Errorf("%+v: the warning is %q", c, got)
		}
		if got := missedDayStart(in, nil, zone, c.dayStart, now); got != "" {
			t.Errorf("%+v: with no counter, the warning is %q", c, got)
		}
	}
}
