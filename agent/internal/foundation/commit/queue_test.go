package commit

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// disk fails its first appends, and keeps the slot of each record in the order in which a store would see them.
type disk struct {
	failures     int
	delay        time.Duration
	held, stored []int64
	largest      int
	storedBytes  atomic.Int64
}

func (d *disk) append(f *frame.Frame) error {
	time.Sleep(d.delay)
	for _, outage := range f.Outages {
		d.held = append(d.held, outage.From.UnixNano())
	}
	for _, row := range f.Rows {
		d.held = append(d.held, row.Slot)
	}
	d.largest = max(d.largest, f.Bytes())
	d.storedBytes.Add(int64(f.Bytes()))

	d.failures--
	if d.failures >= 0 {
		return errors.New("the disk is full")
	}
	d.stored = append(d.stored, d.held...)
	d.held = nil
	return nil
}

// runQueue feeds a queue from the script, stops it, and returns its result.
func runQueue(retryCtx context.Context, maxBytes int, d *disk, script func(*Queue[*frame.Frame])) error {
	q := NewFrameQueue(maxBytes, d.append, slog.New(slog.DiscardHandler))
	done := make(chan struct{})
	result := make(chan error)
	go func() { result <- q.Run(retryCtx, done) }()
	script(q)
	close(done)
	return <-result
}

func reading(slot int64, points int) *frame.Frame {
	f := &frame.Frame{}
	f.Add(frame.Row{Slot: slot}, points)
	return f
}

func TestAFailingDiskIsTriedUntilTheContextEnds(t *testing.T) {
	for failures, stored := range map[int]int{5: 2, 1000: 0} {
		synctest.Test(t, func(t *testing.T) {
			retryCtx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			d := &disk{failures: failures}
			err := runQueue(retryCtx, 1<<20, d, func(q *Queue[*frame.Frame]) {
				q.Add(reading(1, 3))
				time.Sleep(300 * time.Millisecond)
				q.Add(reading(2, 3))
			})
			if len(d.stored) != stored || (err == nil) != (stored > 0) {
				t.Errorf("after %d failures, %d stored: %v", failures, len(d.stored), err)
			}
		})
	}
}

func TestReadingsAndOutagesAreStoredOnceAndInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		d := &disk{failures: 3, delay: 300 * time.Millisecond}
		var want []int64
		err := runQueue(t.Context(), 4096, d, func(q *Queue[*frame.Frame]) {
			for slot := range int64(2000) {
				want = append(want, slot)
				if random.IntN(4) == 0 {
					q.Add(frame.Of(&sdk.Outage{From: time.Unix(0, slot)}))
				} else {
					q.Add(reading(slot, 1+random.IntN(20)))
				}
				time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
			}
		})
		if err != nil || !slices.Equal(d.stored, want) {
			t.Errorf("stored %v: %v", d.stored, err)
		}
	})
}

func TestASlowDiskFillsTheQueueToItsBoundAndNoFurther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const maxBytes = 3 * maxBatchBytes
		d := &disk{delay: time.Minute}
		wide := reading(0, 10_000)
		var added, peak int
		err := runQueue(t.Context(), maxBytes, d, func(q *Queue[*frame.Frame]) {
			for added < 2*maxBytes {
				q.Add(wide)
				added += wide.Bytes()
				peak = max(peak, added-int(d.storedBytes.Load()))
			}
		})
		if err != nil || int(d.storedBytes.Load()) != added {
			t.Errorf("stored %d of %d bytes: %v", d.storedBytes.Load(), added, err)
		}
		if peak < maxBytes || peak > maxBytes+wide.Bytes() || d.largest > maxBatchBytes+wide.Bytes() {
			t.Errorf("%d bytes waited, and one commit had %d", peak, d.largest)
		}
	})
}
