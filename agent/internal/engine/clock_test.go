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

// timeline describes, in seconds from the start, what the store has: runs of readings
// with the error of their clock, runs of anomalies, and outages.
func (w *world) timeline(start time.Time) (parts []string) {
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
	const unset = -10957 * 24 * time.Hour // turns the year 2000 of a synctest bubble into 1970
	// A life is one run of the agent. It lists the clock's error for each 5 s, and is followed by 3 s of downtime.
	for name, c := range map[string]struct {
		lives [][]time.Duration
		want  []string
		gaps  int
	}{
		"a second ahead": {
			lives: [][]time.Duration{{0, time.Second}},
			want:  []string{"0..5", "out 5..6", "6..11 wrong", "0 anomalies"},
			gaps:  1,
		},
		"a second back": {
			lives: [][]time.Duration{{0, -time.Second}},
			want:  []string{"0..5", "5..9 wrong", "0 anomalies"},
			gaps:  0,
		},
		"an hour ahead, or suspended": {
			lives: [][]time.Duration{{0, time.Hour}},
			want:  []string{"0..5", "out 5..3605", "3605..3610 wrong", "0 anomalies"},
			gaps:  1,
		},
		"back over its own readings": {
			lives: [][]time.Duration{{0, 0, -8 * time.Second, 0}},
			want:  []string{"0..10", "out 10..15", "15..20", "4 anomalies"},
			gaps:  1,
		},
		"a boot in 1970": {
			lives: [][]time.Duration{{0}, {unset, 0}},
			want:  []string{"0..5", "out 5..13", "13..18", "5 anomalies"},
			gaps:  1,
		},
		"the first boot in 1970, and again": {
			lives: [][]time.Duration{{unset}, {unset, 0}},
			want:  []string{"13..18", "10 anomalies"},
			gaps:  0,
		},
		"a boot just before the last shutdown": {
			lives: [][]time.Duration{{0, 0}, {-12 * time.Second, 0}},
			want:  []string{"0..10", "out 10..18", "18..23", "4 anomalies"},
			gaps:  1,
		},
		"one time far in the future": {
			lives: [][]time.Duration{{0, 70 * year, 0}, {0}},
			want:  []string{"0..5", "out 5..+70y", "11..15", "out 15..18", "18..23", "+70y..+70y wrong", "0 anomalies"},
			gaps:  2,
		},
	} {
		dir := t.TempDir()
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, dir, time.Second, 0)
				start := time.Now()
				w.clock.detectsSteps = true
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
				got := w.timeline(start)
				gaps := w.gaps().Devices[0].Gaps
				if !slices.Equal(got, c.want) || len(gaps) != c.gaps {
					t.Errorf("\n got %q\nwant %q\ngaps %+v", got, c.want, gaps)
				}
			})
		})
	}
}
