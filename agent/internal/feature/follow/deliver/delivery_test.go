package deliver

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// output keeps the values that it is sent, and fails as it is told.
type output struct {
	mu      sync.Mutex
	values  []int64
	batches []int
	mark    string
	open    bool
	// down makes every write fail. losesAnswers is how many writes store their batch and then report a failure.
	down         bool
	losesAnswers int
	refuses      int64
}

func (o *output) Open(context.Context, string) (string, map[string]string, error) {
	o.open = true
	return o.mark, nil, nil
}

func (o *output) IsOpen() bool                 { return o.open }
func (o *output) Finish(context.Context) error { return nil }

func (o *output) Write(_ context.Context, sent *frame.Batch, mark string) (map[int]string, error) {
	records := sent.Records()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.down {
		return nil, errors.New("the database is down")
	}
	refused := map[int]string{}
	for i, record := range records {
		value := record.(*sdk.Reading).Values[0].Int()
		if value == o.refuses {
			refused[i] = "wrong type"
			continue
		}
		o.values = append(o.values, value)
	}
	o.batches = append(o.batches, len(records))
	o.mark = mark
	o.losesAnswers--
	if o.losesAnswers >= 0 {
		return nil, errors.New("the answer was lost")
	}
	return refused, nil
}

var quiet = slog.New(slog.DiscardHandler)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func everyRecord(sdk.Record) bool { return true }

func everySource(*sdk.Source) bool { return true }

func openStore(t *testing.T, dir string) *store.Store {
	limits := store.Limits{Retention: time.Hour, MaxDisk: 1 << 30}
	s, err := store.Open(dir, store.Options{Limits: limits, Clock: clock.System{}, Log: quiet})
	must(t, err)
	return s
}

func newSource() *sdk.Source {
	return &sdk.Source{Device: "a", Interval: time.Second, Points: []sdk.Point{{Name: "n", Type: sdk.Int}}}
}

// rig is a store with one device.
type rig struct {
	t      *testing.T
	store  *store.Store
	source *sdk.Source
	added  []int64
}

func newRig(t *testing.T) *rig {
	s := openStore(t, t.TempDir())
	t.Cleanup(func() { s.Close() })
	r := &rig{t: t, store: s, source: newSource()}
	must(t, s.Begin(ledger.NewRoll([]*sdk.Source{r.source}, time.Now(), nil)))
	return r
}

// add stores n readings, whose values count from 1.
func (r *rig) add(n int) {
	var records []sdk.Record
	for range n {
		v := int64(len(r.added) + 1)
		r.added = append(r.added, v)
		values := []sdk.Value{sdk.IntValue(v)}
		records = append(records, &sdk.Reading{Source: r.source, Slot: time.Unix(v, 0), Revision: 1, Values: values})
	}
	must(r.t, r.store.Readings.Append(records))
}

func (r *rig) delivery(name string, o *output) *Delivery {
	cursor, err := r.store.Outputs.Cursor(name, store.Readings, store.Events)
	must(r.t, err)
	return New(Options{Output: o, Store: r.store, Cursor: cursor, Selects: everyRecord, BatchSize: 100, Log: quiet})
}

// start returns the function that flushes and stops the delivery.
func (r *rig) start(d *Delivery) (stop func()) {
	flush, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		d.Run(r.t.Context(), flush)
		d.Finish(r.t.Context())
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func (r *rig) progress() store.Progress {
	reader := r.store.Reader()
	defer reader.Close()
	all, err := reader.Outputs.Progress()
	must(r.t, err)
	return all[0]
}

func TestANewOutputStartsAtThePresentAndAStopFlushesInBatches(t *testing.T) {
	r := newRig(t)
	o := &output{}
	r.add(5)
	d := r.delivery("db", o)
	r.add(350)
	r.start(d)()
	if !slices.Equal(o.values, r.added[5:]) || !slices.Equal(o.batches, []int{100, 100, 100, 50}) {
		t.Errorf("batches %v, values %v", o.batches, o.values)
	}
}

func TestABacklogWaitsUnderTheOutputsNameAndHoldsUpNoOther(t *testing.T) {
	r := newRig(t)
	failing := &output{down: true}
	other := &output{}
	d := r.delivery("db", failing)
	stop := r.start(d)
	stopOther := r.start(r.delivery("other", other))
	r.add(30)
	testserver.Eventually(t, "the failure", func() bool { return d.Failure() == "the database is down" })
	stopOther()
	stop()
	if p := r.progress(); p.Backlog != 30 || p.Delivered != 0 || !slices.Equal(other.values, r.added) {
		t.Fatalf("progress %+v; the other output has %v", p, other.values)
	}
	mended := &output{}
	r.start(r.delivery("db", mended))()
	if p := r.progress(); p.Backlog != 0 || p.Delivered != 30 || !slices.Equal(mended.values, r.added) {
		t.Errorf("progress %+v, values %v", p, mended.values)
	}
}

func TestAnOutputThatKeepsMarksGetsNothingTwice(t *testing.T) {
	r := newRig(t)
	o := &output{losesAnswers: 2, mark: "1.120,0.0,0.0@another-store"}
	d := r.delivery("file", o)
	r.add(250)
	stop := r.start(d)
	testserver.Eventually(t, "delivery", func() bool { return r.progress().Backlog == 0 })
	stop()
	if p := r.progress(); p.Delivered != 250 || !slices.Equal(o.values, r.added) {
		t.Errorf("progress %+v, values %v", p, o.values)
	}
}

func TestARefusedRecordIsADeadLetterAndUnselectedOnesAreSkipped(t *testing.T) {
	r := newRig(t)
	o := &output{refuses: 4}
	d := r.delivery("db", o)
	d.selects = func(record sdk.Record) bool { return record.(*sdk.Reading).Slot.Unix()%2 == 0 }
	r.add(7)
	r.start(d)()
	p := r.progress()
	if p.Delivered != 2 || p.Backlog != 0 || p.DeadLetters != 1 || p.LastRefusal != "wrong type" {
		t.Errorf("the progress is %+v", p)
	}
	if !slices.Equal(o.values, []int64{2, 6}) {
		t.Errorf("the output has %v", o.values)
	}
}

// interruptedOutput stores its first batch, and then ends the run before it has answered.
type interruptedOutput struct {
	*output
	interrupt context.CancelFunc
}

func (o *interruptedOutput) Write(ctx context.Context, sent *frame.Batch, mark string) (map[int]string, error) {
	refused, err := o.output.Write(ctx, sent, mark)
	if len(o.batches) == 1 {
		o.interrupt()
		return nil, ctx.Err()
	}
	return refused, err
}

func TestADeliveryThatIsRunAgainDoublesNoInterruptedBatch(t *testing.T) {
	r := newRig(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	o := &interruptedOutput{output: &output{}, interrupt: interrupt}
	d := r.delivery("out", o.output)
	d.output = o
	r.add(150)

	d.Run(ctx, ctx)
	r.start(d)()

	if !slices.Equal(o.values, r.added) {
		t.Errorf("the output has %d values of %d", len(o.values), len(r.added))
	}
}
