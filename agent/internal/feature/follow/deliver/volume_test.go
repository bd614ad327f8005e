package deliver

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// valueCounter is an output that notes how many values each batch has.
type valueCounter struct {
	sink
	batches []int
	mark    string
}

func (o *valueCounter) Open(context.Context, string) (string, map[string]string, error) {
	return o.mark, nil, nil
}

func (o *valueCounter) Write(_ context.Context, records *frame.Batch, _ string) (map[int]string, error) {
	o.batches = append(o.batches, records.Readings.Values.Len())
	return nil, nil
}

func (o *valueCounter) total() int {
	total := 0
	for _, values := range o.batches {
		total += values
	}
	return total
}

// wideRig is a store with many devices, and one output.
type wideRig struct {
	testing.TB
	store    *store.Store
	output   *valueCounter
	delivery *Delivery
	polls    frame.Frame
}

func newWideRig(t testing.TB, devices, points, batchSize int) *wideRig {
	limits := store.Limits{Retention: time.Hour, MaxDisk: 10 << 30}
	s, err := store.Open(t.TempDir(), store.Options{Limits: limits, Clock: clock.System{}, Log: quiet})
	must(t, err)
	t.Cleanup(func() { s.Close() })
	p := &wideRig{TB: t, store: s, output: &valueCounter{}}

	layout := make([]sdk.Point, points)
	for i := range layout {
		layout[i] = sdk.Point{Name: fmt.Sprint("p", i), Type: sdk.Float}
	}
	start := time.Now().Truncate(time.Second)
	random := rand.New(rand.NewPCG(1, 2))
	var sources []*sdk.Source
	for i := range devices {
		source := &sdk.Source{Input: "meters", Device: fmt.Sprint("meter-", i), Interval: time.Second, Points: layout}
		sources = append(sources, source)
		row := p.polls.Add(frame.Row{Source: source, Slot: start.UnixNano(), Revision: 1}, points)
		for point := range points {
			p.polls.Values.Set(row.Start+point, sdk.FloatValue(float64(random.IntN(500)+100*point)/10))
		}
	}
	cursor, err := s.Outputs.Cursor("db", store.Readings, store.Events)
	must(t, err)
	must(t, s.Begin(ledger.NewRoll(sources, start, nil)))
	p.delivery = New(Options{
		Output: p.output, Store: s, Cursor: cursor, Selects: everyRecord, BatchSize: batchSize, Log: quiet,
	})
	t.Cleanup(func() { p.delivery.consumer.Close() })
	return p
}

// poll stores the next slot of every device.
func (p *wideRig) poll() {
	for i := range p.polls.Rows {
		row := &p.polls.Rows[i]
		row.Slot += int64(time.Second)
		row.CollectedAt = row.Slot + int64(i/20)*int64(time.Millisecond)
	}
	must(p, p.store.Readings.AppendFrame(&p.polls))
}

// deliver sends all that the store has.
func (p *wideRig) deliver() {
	for {
		_, more, err := p.delivery.sendNext(p.Context())
		must(p, err)
		if !more {
			return
		}
	}
}

func TestBatchesAreBoundedInBytesWhateverTheirSizeIsSetTo(t *testing.T) {
	const (
		devices = 20
		points  = 10_000
		slots   = 3
	)
	p := newWideRig(t, devices, points, 1_000_000)
	for range slots {
		p.poll()
	}
	p.deliver()
	all := store.Query{To: time.Now().Add(time.Hour), From: time.Unix(0, 0), Source: everySource}
	_, err := p.delivery.Replay(t.Context(), all, nil, func(time.Time) {}, nil)
	must(t, err)

	const want = 2 * devices * points * slots
	if got := p.output.total(); got != want {
		t.Errorf("the delivery and the replay sent %d values, want %d", got, want)
	}
	if largest := slices.Max(p.output.batches); largest > startReadingBytes/valueBytes+points {
		t.Errorf("a batch had %d values", largest)
	}
}

func TestAMarkFarAheadIsNotReadAsOneBatch(t *testing.T) {
	const (
		devices = 100
		points  = 10_000
	)
	p := newWideRig(t, devices, points, DefaultBatchSize)
	for range 3 {
		p.poll()
	}
	ends, _ := p.store.Ends()
	p.output.mark = p.delivery.cursor.Mark(ends)

	must(t, p.delivery.resume(t.Context()))
	if p.delivery.consumer.Behind(store.Readings) {
		t.Errorf("the cursor is at %v, before %v", p.delivery.cursor.At, ends)
	}
	if held := p.delivery.batch.records.Readings.Bytes(); held > 2*maxBatchBytes+points*valueBytes {
		t.Errorf("the batch took %d bytes", held)
	}
}

// BenchmarkStoreAndDeliver is one second of a plant, from the commit to the output.
func BenchmarkStoreAndDeliver(b *testing.B) {
	for _, size := range []struct{ devices, points int }{{200, 3}, {2000, 10}, {10_000, 100}} {
		b.Run(fmt.Sprintf("%dx%d", size.devices, size.points), func(b *testing.B) {
			p := newWideRig(b, size.devices, size.points, DefaultBatchSize)
			p.poll()
			p.deliver()
			b.ReportAllocs()
			before := bytesWritten()
			for b.Loop() {
				p.poll()
				p.deliver()
			}
			b.ReportMetric(float64(bytesWritten()-before)/float64(b.N*size.devices), "written-B/poll")
		})
	}
}

// bytesWritten returns how much this process has written to files, or 0 if the system does not say.
func bytesWritten() (written int64) {
	counters, _ := os.ReadFile("/proc/self/io")
	var read int64
	_, _ = fmt.Sscanf(string(counters), "rchar: %d\nwchar: %d", &read, &written)
	return written
}
