package deliver

import (
	"context"
	"encoding/hex"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// slotCounter is an output that counts the records that it is sent for each slot.
type slotCounter struct {
	output
	readings, lost, otherOutages map[int]int
	// duringWrite, if set, runs once while a batch is under way, and its error is the answer.
	duringWrite func() error
	plant       *plant
}

func (*slotCounter) IsOpen() bool { return true }

func (o *slotCounter) Write(_ context.Context, sent *frame.Batch, _ string) (map[int]string, error) {
	records := sent.Records()
	if during := o.duringWrite; during != nil {
		o.duringWrite = nil
		if err := during(); err != nil {
			return nil, err
		}
	}
	for _, record := range records {
		switch r := record.(type) {
		case *sdk.Reading:
			o.readings[o.plant.number(r.Slot)]++
		case *sdk.Outage:
			counts := o.otherOutages
			if r.Quality == sdk.BadDataLost {
				counts = o.lost
			}
			for slot := o.plant.number(r.From); slot < o.plant.number(r.To); slot++ {
				counts[slot]++
			}
		}
	}
	return nil, nil
}

// plant is one device with bulky readings, a store of 1 MiB, and outputs that take records only when told to.
type plant struct {
	t          *testing.T
	dir        string
	store      *store.Store
	source     *sdk.Source
	slots      int // that have passed
	noise      *rand.ChaCha8
	outputs    map[string]*slotCounter
	deliveries map[string]*Delivery
}

var plantEpoch = time.Date(2026, 1, 5, 8, 0, 0, 0, time.UTC)

func (p *plant) Now() time.Time {
	return plantEpoch.Add(time.Duration(p.slots) * time.Minute)
}
func (p *plant) number(t time.Time) int { return int(t.Sub(plantEpoch) / time.Minute) }

func newPlant(t *testing.T, outputs ...string) *plant {
	p := &plant{
		t: t, dir: t.TempDir(), noise: rand.NewChaCha8([32]byte{}), outputs: map[string]*slotCounter{},
		source: &sdk.Source{Device: "a", Interval: time.Minute, Points: []sdk.Point{{Name: "text", Type: sdk.String}}},
	}
	p.start(outputs...)
	t.Cleanup(p.stop)
	return p
}

func (p *plant) start(outputs ...string) {
	limits := store.Limits{Retention: 1000 * time.Hour, MaxDisk: 1 << 20}
	var err error
	p.store, err = store.Open(p.dir, store.Options{Limits: limits, Clock: clock.System{}, Log: quiet})
	must(p.t, err)
	p.deliveries = map[string]*Delivery{}
	for _, name := range outputs {
		p.addOutput(name)
	}
	must(p.t, p.store.Readings.Enroll(nil))
}

func (p *plant) addOutput(name string) {
	cursor, err := p.store.Outputs.Cursor(name, store.Readings)
	must(p.t, err)
	if p.outputs[name] == nil {
		p.outputs[name] = &slotCounter{readings: map[int]int{}, lost: map[int]int{}, otherOutages: map[int]int{}, plant: p}
	}
	p.deliveries[name] = New(Options{
		Output: p.outputs[name], Store: p.store, Cursor: cursor, BatchSize: 100,
		Selects: everyRecord, Log: quiet,
	})
}

func (p *plant) stop() {
	for _, d := range p.deliveries {
		d.consumer.Close()
	}
	must(p.t, p.store.Close())
}

// collect stores a number of readings, and delivers each to the named outputs at once.
func (p *plant) collect(slots int, healthy ...string) {
	for range slots {
		text := make([]byte, 15_000)
		_, _ = p.noise.Read(text)
		values := []sdk.Value{sdk.StringValue(hex.EncodeToString(text))}
		reading := &sdk.Reading{Source: p.source, Slot: p.Now(), Revision: 1, Values: values}
		p.slots++
		must(p.t, p.store.Readings.Append([]sdk.Record{reading}))
		p.drain(healthy...)
	}
}

func (p *plant) drain(outputs ...string) {
	for _, name := range outputs {
		d := p.deliveries[name]
		for d.consumer.Behind(store.Readings) {
			_, _, err := d.sendNext(p.t.Context())
			must(p.t, err)
		}
	}
}

// expectEachSlotOnce fails unless an output was sent exactly one record for each slot, from a given slot on. It returns
// how many of those slots were reported as lost.
func (p *plant) expectEachSlotOnce(name string, from int) (lost int) {
	p.t.Helper()
	o := p.outputs[name]
	for slot := range p.slots {
		want := 0
		if slot >= from {
			want = 1
		}
		if o.readings[slot]+o.lost[slot]+o.otherOutages[slot] != want {
			p.t.Fatalf("for slot %d, %s has %d readings, %d losses and %d other outages",
				slot, name, o.readings[slot], o.lost[slot], o.otherOutages[slot])
		}
	}
	return len(o.lost)
}

func (p *plant) replay(name string) Replayed {
	all := store.Query{From: plantEpoch, To: p.Now(), Source: everySource}
	result, err := p.deliveries[name].Replay(p.t.Context(), all, nil, func(time.Time) {}, nil)
	must(p.t, err)
	return result
}

func (p *plant) lostInLedger() (slots int) {
	must(p.t, p.store.Readings.LockLedger(func(l *ledger.Ledger) error {
		runs, err := l.Runs(ledger.KeyOf(p.source), plantEpoch, p.Now())
		for _, run := range runs {
			if run.Quality == sdk.BadDataLost {
				slots += int(run.Slots())
			}
		}
		return err
	}))
	return slots
}

func TestABacklogThatMaxDiskForcesOutIsToldOnlyToTheOutputsThatLackIt(t *testing.T) {
	p := newPlant(t, "healthy", "down", "down later")
	p.collect(3, "healthy", "down later")
	// An old outage is sent again only to the outputs that have not received it.
	outage := &sdk.Outage{Source: p.source, From: p.Now(), To: p.Now().Add(2 * time.Minute), Quality: sdk.BadOutOfService}
	must(p.t, p.store.Readings.Append([]sdk.Record{outage}))
	p.slots += 2
	p.collect(8, "healthy", "down later")
	p.collect(10, "healthy")
	p.addOutput("added")
	added := p.slots
	p.collect(45, "healthy", "added")

	// After a restart, these two outputs must still skip the outages for records that they already have.
	p.collect(10)
	p.stop()
	p.start("healthy", "down", "down later", "added")
	p.collect(50, "healthy", "added")
	p.drain("down", "down later")

	if lost := p.expectEachSlotOnce("healthy", 0) + p.expectEachSlotOnce("added", added); lost != 0 {
		t.Errorf("the outputs that have everything are told of %d lost slots", lost)
	}
	down := p.expectEachSlotOnce("down", 0)
	later := p.expectEachSlotOnce("down later", 0)
	if later == 0 || down != later+11 || p.lostInLedger() != down {
		t.Errorf("the outputs are told of %d and %d lost slots, and the ledger has %d", down, later, p.lostInLedger())
	}

	p.addOutput("new")
	p.replay("healthy")
	p.replay("new")
	if lost := len(p.outputs["healthy"].lost); lost != 0 {
		t.Errorf("a replay tells the healthy output of %d lost slots", lost)
	}
	if lost := len(p.outputs["new"].lost); lost != down {
		t.Errorf("a replay tells a new output of %d lost slots, and not of %d", lost, down)
	}
}

func TestATakeOverInheritsWhatTheOldOutputLacksAndNoMore(t *testing.T) {
	p := newPlant(t, "behind", "down")
	p.collect(60, "behind")
	p.collect(10)
	p.stop()
	p.start()
	heirs := []store.OutputSpec{
		{Name: "heir of behind", Series: []store.Series{store.Readings}, TakesOver: "behind"},
		{Name: "heir of down", Series: []store.Series{store.Readings}, TakesOver: "down"},
	}
	_, err := p.store.SetOutputs(heirs)
	must(t, err)
	for _, heir := range heirs {
		p.outputs[heir.Name] = p.outputs[heir.TakesOver]
		p.addOutput(heir.Name)
		p.drain(heir.Name)
	}
	if p.expectEachSlotOnce("heir of behind", 0) != 0 || p.expectEachSlotOnce("heir of down", 0) == 0 {
		t.Error("the loss was told to the wrong heir")
	}
}

func TestABatchThatIsUnderWayWhenItsSegmentGoesIsLostOnlyIfItFails(t *testing.T) {
	for _, answer := range []error{nil, os.ErrDeadlineExceeded} {
		p := newPlant(t, "slow")
		p.collect(7)
		p.outputs["slow"].duringWrite = func() error {
			p.collect(60)
			return answer
		}
		_, _, _ = p.deliveries["slow"].sendNext(t.Context())
		p.drain("slow")
		lost := p.expectEachSlotOnce("slow", 0)
		if firstIsLost := p.outputs["slow"].lost[0] > 0; lost == 0 || firstIsLost != (answer != nil) {
			t.Errorf("with the answer %v, the lost slots are %v", answer, p.outputs["slow"].lost)
		}
	}
}

func TestLossToDamageIsToldOnlyToTheOutputsThatLackTheRecords(t *testing.T) {
	p := newPlant(t, "healthy", "down")
	p.collect(12, "healthy")
	p.stop()
	segments, err := filepath.Glob(filepath.Join(p.dir, "readings", "*.db"))
	must(p.t, err)
	slices.Sort(segments)
	must(p.t, os.Remove(segments[0]))
	must(p.t, os.Truncate(segments[1], 50_000))

	p.start("healthy", "down")
	p.collect(1, "healthy", "down")
	healthy := p.expectEachSlotOnce("healthy", 0)
	down := p.expectEachSlotOnce("down", 0)
	if healthy != 0 || down == 0 || p.lostInLedger() != down {
		t.Errorf("the outputs are told of %d and %d lost slots, and the ledger has %d", healthy, down, p.lostInLedger())
	}
}
