package engine_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// failingChecker is a processor that answers as the SDK does for a plain error.
// It fails for every value until it is cured, and for the value alwaysFails even then.
type failingChecker struct {
	cured       atomic.Bool
	alwaysFails int64
	tries       atomic.Int64 // counts the checks of that value
}

func (c *failingChecker) Check(_ context.Context, request host.CheckRequest) ([]host.Verdict, error) {
	var verdicts []host.Verdict
	for i, row := range request.Readings.Rows {
		alwaysFails := request.Readings.Value(&row, 0).Int() == c.alwaysFails
		if alwaysFails {
			c.tries.Add(1)
		}
		if alwaysFails || !c.cured.Load() {
			verdicts = append(verdicts, host.Verdict{Row: i, Quality: sdk.Uncertain, Reason: "the table of limits cannot be read"})
		}
	}
	return verdicts, nil
}

func (*failingChecker) Forget(func(*sdk.Source) bool) {}

func TestAValueOnWhichAProcessorFailedIsCheckedAgain(t *testing.T) {
	for _, restart := range []bool{false, true} {
		dir := t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			c := &failingChecker{alwaysFails: time.Now().Add(time.Minute).Unix()}
			w := newWorld(t, dir, time.Minute, 0)
			w.check = c
			cure := func(*testAgent) {
				c.cured.Store(true)
				time.Sleep(5 * time.Minute)
			}
			w.collect(func(s *testAgent) {
				time.Sleep(3*time.Minute + 30*time.Second)
				if !restart {
					cure(s)
				}
			})
			if restart {
				w.collect(cure)
			}
			revised := 0
			for _, record := range w.records() {
				r := record.(*sdk.Reading)
				revised += r.Revision - 1
				alwaysFails := r.Slot.Unix() == c.alwaysFails
				if alwaysFails != (r.Quality() == sdk.Uncertain) || alwaysFails && r.Revision != 1 {
					t.Errorf("with a restart %v: %s", restart, r.AppendJSON(nil))
				}
			}
			if revised < 2 || c.tries.Load() > 100 {
				t.Errorf("with a restart %v: %d revisions, and %d tries of a value that always fails", restart, revised,
					c.tries.Load())
			}
		})
	}
}
