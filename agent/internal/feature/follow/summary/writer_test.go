package summary

import (
	"context"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestRunCatchesUpEveryQuarterHourAndWhenItEnds(t *testing.T) {
	// The store makes its compressors once, and they hold channels, so they must be made outside the synctest bubble.
	warmUp := newRig(t, newStoppedClock(), ampleDisk)
	warmUp.add(meter(time.Hour), monday, 1)
	warmUp.mondaysCells()

	synctest.Test(t, func(t *testing.T) {
		m := meter(time.Hour)
		r := newRig(t, clock.System{}, ampleDisk)
		expectCaughtUp := func(when string, want bool) {
			synctest.Wait()
			saved := r.savedPosition()
			end := r.writer.consumer.End(store.Readings)
			if (saved == end) != want {
				t.Errorf("%s, the summaries are at %v and the store ends at %v", when, saved, end)
			}
		}

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go r.writer.Run(ctx)
		expectCaughtUp("at the start", true)
		r.add(m, monday, 1, 2)
		time.Sleep(14 * time.Minute)
		expectCaughtUp("within the quarter hour", false)
		time.Sleep(2 * time.Minute)
		expectCaughtUp("after the quarter hour", true)
		r.add(m, monday.Add(2*time.Hour), 3)
		cancel()
		expectCaughtUp("after the stop", true)
	})
}

// stoppedClock never reaches the next quarter hour. It closes waiting when somebody first waits for that.
type stoppedClock struct {
	once    sync.Once
	waiting chan struct{}
}

func newStoppedClock() *stoppedClock { return &stoppedClock{waiting: make(chan struct{})} }

func (*stoppedClock) Now() time.Time { return time.Unix(1000, 0) }

func (c *stoppedClock) Nap(time.Time) time.Duration {
	c.once.Do(func() { close(c.waiting) })
	return time.Hour
}

func TestTheSummariesDoNotWaitForTheQuarterHourWhenTheirReadingsCrowdTheStore(t *testing.T) {
	stopped := newStoppedClock()
	r := newRig(t, stopped, 1<<20)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { r.writer.Run(ctx) })
	defer running.Wait()
	defer stop()
	<-stopped.waiting

	source := &sdk.Source{Device: "a", Interval: time.Second, Points: []sdk.Point{{Name: "text", Type: sdk.String}}}
	noise := rand.NewChaCha8([32]byte{})
	for slot := range int64(6) { // Each reading fills a segment.
		text := make([]byte, 70_000)
		_, _ = noise.Read(text)
		values := []sdk.Value{sdk.StringValue(hex.EncodeToString(text))}
		reading := &sdk.Reading{Source: source, Slot: time.Unix(slot, 0), Revision: 1, Values: values}
		must(t, r.store.Readings.Append([]sdk.Record{reading}))
	}
	testserver.Eventually(t, "the summaries to catch up", func() bool { return r.savedPosition().Segment > 2 })
}

func TestADeviceOfManyBundlesKeepsEverySeries(t *testing.T) {
	wide := &sdk.Source{Site: "s", Input: "env", Device: "t1", Interval: 10 * time.Minute}
	for i := range 3*maxBundleSeries + 5 {
		wide.Points = append(wide.Points, sdk.Point{Name: fmt.Sprint("p", i), Type: sdk.Float})
	}
	r := newRig(t, newStoppedClock(), ampleDisk)
	for i := range 2 { // The second pass adds to saved days.
		r.add(wide, monday.Add(time.Duration(2*i)*wide.Interval), float64(i), 7)
		want := r.mondaysCells()
		if len(want) != len(wide.Points) {
			t.Fatalf("%d series, want %d", len(want), len(wide.Points))
		}
		must(t, r.writer.Update())
		if diff := cmp.Diff(want, r.mondaysCells()); diff != "" {
			t.Errorf("pass %d (-unsaved +saved):\n%s", i, diff)
		}
	}
}

func TestACutDividesACellOnlyForTheReaderThatAsks(t *testing.T) {
	source := meter(time.Minute)
	source.Points[0].Counter = false
	series := SeriesOf(source, source.Points[0])
	r := newRig(t, newStoppedClock(), ampleDisk)
	r.add(source, monday, 1, 2, 4)
	must(t, r.writer.Update())

	cut := Cut{Key: series.Key(), At: monday.Add(2 * time.Minute).UnixNano()}
	parts := r.mondaysCells(cut)[series]
	if len(parts) != 2 || parts[0].Sum != 3 || parts[1].Sum != 4 || parts[1].First != cut.At {
		t.Errorf("with the cut, the cells are %+v", parts)
	}
	whole := r.mondaysCells()[series]
	if len(whole) != 1 || whole[0].Sum != 7 {
		t.Errorf("without it, the cells are %+v", whole)
	}
}

func TestUpdateIfBehindWaitsForEnoughRecords(t *testing.T) {
	r := newRig(t, newStoppedClock(), ampleDisk)
	r.add(meter(time.Minute), monday, 1, 2, 3)
	must(t, r.writer.UpdateIfBehind(t.Context(), 4))
	if saved := r.savedPosition(); saved.Sequence != 0 {
		t.Errorf("with too few records, it has reached %v", saved)
	}
	must(t, r.writer.UpdateIfBehind(t.Context(), 3))
	if saved := r.savedPosition(); saved.Sequence != 3 {
		t.Errorf("with enough records, it has reached %v", saved)
	}
}
