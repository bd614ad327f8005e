package store

import (
	"os"
	"testing"
)

// newTightRig returns a store of 2 MiB, of which another file takes so much.
func newTightRig(t *testing.T, taken int) *rig {
	r := newRig(t)
	r.options.Limits.MaxDisk = 2 << 20
	r.start(0, textSource())
	must(t, os.WriteFile(r.path("other"), make([]byte, taken), 0o600))
	return r
}

func TestSummariesThatAnswerLoseNothingHoweverLittleRoomThereIs(t *testing.T) {
	for _, taken := range []int{1100 << 10, 2 << 20} {
		r := newTightRig(t, taken)
		asked := r.Hold(SummariesHold, Position{})
		for slot := range 25 {
			r.now = at(slot)
			r.add(bulkyReading(textSource(), slot))
			if len(asked) > 0 {
				<-asked
				ends, _ := r.Ends()
				r.Hold(SummariesHold, ends[Readings])
			}
			forecasts, err := r.Forecast()
			must(t, err)
			if slot > 1 && forecasts.Readings.Seconds() == nil {
				t.Errorf("with %d bytes taken, there is no forecast at slot %d", taken, slot)
			}
		}
		if len(r.Losses()) > 0 || len(r.query(0, 1, "")) > 0 {
			t.Errorf("with %d bytes taken, the losses are %+v and the segments %+v", taken, r.Losses(), r.segments(Readings))
		}
	}
}

func TestRoomIsMadeForFilesThatGrowWhileASegmentFills(t *testing.T) {
	r := newTightRig(t, 0)
	for slot := range 60 {
		r.now = at(slot)
		must(t, os.Truncate(r.path("other"), int64(max(0, slot-50))*100_000))
		r.add(bulkyReading(textSource(), slot))
		if size := r.Health().Bytes; size > r.options.Limits.MaxDisk {
			t.Fatalf("at slot %d the store takes %d bytes", slot, size)
		}
	}
}
