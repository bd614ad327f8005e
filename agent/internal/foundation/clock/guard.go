package clock

import (
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// suspicionSlack is added to two of a device's intervals to give the time for which
// one flagged reading keeps the clock suspect. By then the next reading has been checked.
const suspicionSlack = 5 * time.Second

// Guard finds the readings whose slots show that the clock is wrong. It is safe for concurrent use.
type Guard struct {
	// Earliest is a time before which the clock cannot be right. See [Earliest].
	Earliest time.Time

	mu     sync.Mutex
	reason string    // why a reading was last flagged
	until  time.Time // when that reason expires
}

// TooEarly reports whether a clock that shows t cannot have been set.
func (g *Guard) TooEarly(t time.Time) bool { return t.Before(g.Earliest) }

// Check examines the first revision of a slot's reading. If the slot's time is impossible, or the slot already has a
// reading, Check turns the reading into an anomaly: it is flagged clock_suspect, its values become Uncertain, and it
// occupies no slot.
func (g *Guard) Check(f *frame.Frame, r *frame.Row, slotTaken bool) {
	polled := r.Flags&(sdk.Backfilled|sdk.Imported) == 0
	switch {
	case polled && g.TooEarly(time.Unix(0, r.Slot)):
		g.flag(f, r, "the clock shows a time before this program was built")
	case slotTaken:
		g.flag(f, r, "the clock stepped back, and the slot already has a reading")
	}
}

func (g *Guard) flag(f *frame.Frame, r *frame.Row, reason string) {
	r.Revision = 0
	r.Flags |= sdk.ClockSuspect
	for point := range r.Points() {
		if !f.Value(r, point).IsZero() {
			f.SetProblem(r, point, sdk.Uncertain, reason)
		}
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	g.reason = reason
	g.until = time.Now().Add(2*r.Source.Interval + suspicionSlack)
}

// Suspicion returns why readings are being flagged clock_suspect, or "" if none are.
func (g *Guard) Suspicion() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Now().Before(g.until) {
		return g.reason
	}
	return ""
}
