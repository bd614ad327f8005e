package engine_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const year = 365 * 24 * time.Hour

// story tells, in seconds from the start, what the store has: runs of readings
// with the error of their clock, runs of anomalies, and outages.
func (w *world) story(start time.Time) (parts []string) {
	seconds := func(t time.Time) string {
		if d := t.Sub(start); d.Abs() > year {
			return fmt.Sprintf("%+dy", d/year)
		}
		return fmt.Sprint(t.Sub(start).Seconds())
	}
	var anomalies int
	var from, next time.Time
	var skew time.Duration
	for _, record := range w.records() {
		switch r := record.(type) {
		case *sdk.Outage:
			parts = append(parts, "out "+seconds(r.From)+".."+seconds(r.To))
		case *sdk.Reading:
			if r.Revision == 0 {
				anomalies++
				if r.Flags&sdk.ClockSuspect == 0 || !r.Values[0].IsZero() {
					w.t.Errorf("the anomaly %s", r.AppendJSON(nil))
				}
				continue
			}
			off := r.Slot.Sub(time.Unix(r.Values[0].Int(), 0))
			if r.Slot.Equal(next) && off == skew {
				parts = parts[:len(parts)-1]
			} else {
				from = r.Slot
			}
			next = r.Slot.Add(r.Source.Interval)
			skew = off
			parts = append(parts, seconds(from)+".."+seconds(next))
			if off != 0 {
				parts[len(parts)-1] += " wrong"
			}
		}
	}
	return append(parts, fmt.Sprint(anomalies, " anomalies"))
}

func TestAWrongClockOverwritesNothingAndBlocksNothing(t *testing.T) {
	const unset = -10957 * 24 * time.Hour // from a bubble's 2000 to 1970
	// Each life of the agent is a clock error for every 5 s, and 3 s follow it.
	for name, c := range map[string]struct {
		lives [][]time.Duration
		want  []string
		gaps  int
	}{
		"a second ahead": {[][]time.Duration{{0, time.Second}}, []string{"0..5", "out 5..6", "6..11 wrong", "0 anomalies"}, 1},
		"a second back":  {[][]time.Duration{{0, -time.Second}}, []string{"0..5", "5..9 wrong", "0 anomalies"}, 0},
		"an hour ahead, or suspended": {[][]time.Duration{{0, time.Hour}},
			[]string{"0..5", "out 5..3605", "3605..3610 wrong", "0 anomalies"}, 1},
		"back over its own readings":        {[][]time.Duration{{0, 0, -8 * time.Second, 0}}, []string{"0..10", "out 10..15", "15..20", "4 anomalies"}, 1},
		"a boot in 1970":                    {[][]time.Duration{{0}, {unset, 0}}, []string{"0..5", "out 5..13", "13..18", "5 anomalies"}, 1},
		"the first boot in 1970, and again": {[][]time.Duration{{unset}, {unset, 0}}, []string{"13..18", "10 anomalies"}, 0},
		"a boot just before the last shutdown": {[][]time.Duration{{0, 0}, {-12 * time.Second, 0}},
			[]string{"0..10", "out 10..18", "18..23", "4 anomalies"}, 1},
		"one time far in the future": {[][]time.Duration{{0, 70 * year, 0}, {0}},
			[]string{"0..5", "out 5..+70y", "11..15", "out 15..18", "18..23", "+70y..+70y wrong", "0 anomalies"}, 2},
	} {
		dir := t.TempDir()
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, dir, time.Second, 0)
				start := time.Now()
				w.clock.watchful = true
				w.earliest = start.Add(-year)
				for i, skews := range c.lives {
					if i > 0 {
						time.Sleep(3*time.Second + time.Millisecond)
					}
					w.clock.skew.Store(int64(skews[0]))
					w.collect(func(*testAgent) {
						time.Sleep(5*time.Second - time.Millisecond)
						for _, skew := range skews[1:] {
							w.clock.skew.Store(int64(skew))
							time.Sleep(5 * time.Second)
						}
					})
				}
				if got, gaps := w.story(start), w.gaps().Devices[0].Gaps; !slices.Equal(got, c.want) || len(gaps) != c.gaps {
					t.Errorf("\n got %q\nwant %q\ngaps %+v", got, c.want, gaps)
				}
			})
		})
	}
}
