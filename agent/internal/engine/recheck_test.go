package engine_test

import (
	"context"
	"errors"
	"maps"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// seventhChecker is a processor that flags every multiple of seven, but only if it has seen the value before it.
type seventhChecker struct {
	down atomic.Bool
	last map[*sdk.Source]int64
}

func (c *seventhChecker) Check(_ context.Context, request host.CheckRequest) ([]host.Verdict, error) {
	if c.down.Load() {
		return nil, errors.New("it is down")
	}
	var verdicts []host.Verdict
	for i, row := range request.Readings.Rows {
		n := request.Readings.Value(&row, 0).Int()
		if n%7 == 0 && c.last[row.Source] == n-1 {
			verdicts = append(verdicts, host.Verdict{Row: i, Quality: sdk.UncertainSensorNotAccurate, Reason: "a seventh"})
		}
		c.last[row.Source] = n
	}
	return verdicts, nil
}

func (c *seventhChecker) Forget(gone func(*sdk.Source) bool) {
	maps.DeleteFunc(c.last, func(s *sdk.Source, _ int64) bool { return gone(s) })
}

func TestValuesThatMissedAProcessorAreJudgedAsTheyWouldHaveBeen(t *testing.T) {
	for _, restart := range []bool{false, true} {
		dir := t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Duration(7-time.Now().Unix()%7+1) * time.Second)
			w := newWorld(t, dir, time.Second, 0, 0)
			c := &seventhChecker{last: map[*sdk.Source]int64{}}
			w.check = c
			w.collect(func(*testAgent) {
				time.Sleep(5500 * time.Millisecond) // the next value is a multiple of seven
				c.down.Store(true)
				time.Sleep(30 * time.Second)
				if !restart {
					c.down.Store(false)
					time.Sleep(4 * time.Second)
				}
			})
			c.down.Store(false)
			if restart {
				w.collect(func(*testAgent) { time.Sleep(4 * time.Second) })
			}
			revised := 0
			for _, record := range w.records() {
				r := record.(*sdk.Reading)
				want := sdk.Good
				if r.Slot.Unix()%7 == 0 {
					want = sdk.UncertainSensorNotAccurate
				}
				revised += r.Revision - 1
				if r.Quality() != want || want == sdk.Good && r.Values[0].Int() != r.Slot.Unix() ||
					r.Flags != sdk.CollectorTime || r.CollectedAt.Sub(r.Slot) > time.Second {
					t.Errorf("with a restart %v: %s", restart, r.AppendJSON(nil))
				}
			}
			if revised != 60 || len(c.last) != 2 {
				t.Errorf("with a restart %v: %d revisions, and the processor remembers %d devices", restart, revised,
					len(c.last))
			}
		})
	}
}
