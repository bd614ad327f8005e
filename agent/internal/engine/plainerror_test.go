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

// erring answers as the SDK does for a plain error: always for one value, and for all until it is cured.
type erring struct {
	cured    atomic.Bool
	hopeless int64
	tries    atomic.Int64 // of the hopeless value
}

func (e *erring) Check(_ context.Context, values []host.CheckValue, _ bool) (map[int]sdk.Problem, error) {
	problems := map[int]sdk.Problem{}
	for i, v := range values {
		hopeless := v.Reading.Values[0].Int() == e.hopeless
		if hopeless {
			e.tries.Add(1)
		}
		if hopeless || !e.cured.Load() {
			problems[i] = sdk.Problem{Quality: sdk.Uncertain, Reason: "the table of limits cannot be read"}
		}
	}
	return problems, nil
}

func (*erring) Forget(func(*sdk.Source) bool) {}

func TestAValueOnWhichAProcessorFailedIsCheckedAgain(t *testing.T) {
	for _, restart := range []bool{false, true} {
		dir := t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			e := &erring{hopeless: time.Now().Add(time.Minute).Unix()}
			w := newWorld(t, dir, time.Minute, 0)
			w.check = e
			cure := func(*testAgent) {
				e.cured.Store(true)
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
				if hopeless := r.Slot.Unix() == e.hopeless; hopeless != (r.Quality() == sdk.Uncertain) || hopeless && r.Revision != 1 {
					t.Errorf("with a restart %v: %s", restart, r.AppendJSON(nil))
				}
			}
			if revised < 2 || e.tries.Load() > 100 {
				t.Errorf("with a restart %v: %d revisions, and %d tries of a value that always fails", restart, revised, e.tries.Load())
			}
		})
	}
}
