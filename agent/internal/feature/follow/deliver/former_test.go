package deliver

import (
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// newFormer returns a store of two generations, with the values 1 to 150 and 151 to 250. Another store has revised 200.
func newFormer(t *testing.T) (former Former, generations []sdk.Lineage, end store.Position) {
	dir := t.TempDir()
	r := &rig{t: t, source: newSource()}
	for _, count := range []int{150, 100} {
		r.store = openStore(t, dir)
		must(t, r.store.Begin(nil))
		r.add(count)
		generations = append(generations, r.store.Lineage())
		ends, _ := r.store.Ends()
		end = ends[store.Readings]
		must(t, r.store.Close())
	}

	reader, err := store.OpenReaderFor(dir, "db")
	must(t, err)
	t.Cleanup(reader.Close)
	return Former{Reader: reader, Newest: revisedElsewhere(200)}, generations, end
}

func revisedElsewhere(value int64) Newest {
	return func(records []sdk.Record) error {
		for i, record := range records {
			if record.(*sdk.Reading).Values[0].Int() == value {
				records[i] = nil
			}
		}
		return nil
	}
}

func valuesBetween(first, last int64) []int64 {
	var values []int64
	for value := first; value <= last; value++ {
		if value != 200 {
			values = append(values, value)
		}
	}
	return values
}

func TestAFormerBacklogKeepsItsLineageAndLeavesTheCursorAlone(t *testing.T) {
	former, generations, end := newFormer(t)
	r := newRig(t)
	o := &lineageOutput{seen: map[int64]sdk.Lineage{}}
	d := r.delivery("db", &o.output)
	d.output = o
	r.add(3)

	at, _ := former.Reader.OldestReadings()
	at = at.Add(10)
	o.down = true
	if next, _, err := d.SendFormer(t.Context(), former, store.Readings, at, end); err == nil || next != at {
		t.Fatalf("a batch that failed moves from %v to %v, with the error %v", at, next, err)
	}
	o.down = false
	for at != end {
		var err error
		at, _, err = d.SendFormer(t.Context(), former, store.Readings, at, end)
		must(t, err)
	}
	if !slices.Equal(o.values, valuesBetween(11, 250)) || !slices.Equal(o.batches, []int{100, 40, 99}) {
		t.Fatalf("the output got %v in the batches %v", o.values, o.batches)
	}
	if o.seen[150] != generations[0] || o.seen[151] != generations[1] {
		t.Errorf("the lineages are %v and %v, want %v", o.seen[150], o.seen[151], generations)
	}

	// The output is opened again, and gives the mark that came with the former store's last batch.
	o.values = nil
	o.open = false
	r.start(d)()
	if !slices.Equal(o.values, r.added) || o.seen[1] != r.store.Lineage() {
		t.Errorf("of the agent's own records, the output then got %v with the lineage %v", o.values, o.seen[1])
	}
}

func TestAReplayOfAFormerStoreSendsItsPeriod(t *testing.T) {
	former, generations, _ := newFormer(t)
	o := &lineageOutput{seen: map[int64]sdk.Lineage{}}
	d := newRig(t).delivery("db", &o.output)
	d.output = o

	query := store.Query{From: time.Unix(140, 0), To: time.Unix(211, 0), Source: everySource}
	result, err := d.ReplayFormer(t.Context(), former, query, func(string) bool { return true }, func(time.Time) {})
	must(t, err)
	if !slices.Equal(o.values, valuesBetween(140, 210)) || result.Stored != 70 || o.seen[140] != generations[1] {
		t.Errorf("the output got %v with the lineage %v, and the result is %+v", o.values, o.seen[140], result)
	}
}

func TestAReplayLeavesOutWhatAnotherStoreHasRevised(t *testing.T) {
	r := newRig(t)
	o := &output{refuses: 3}
	d := r.delivery("db", o)
	r.add(4)
	r.start(d)()

	o.values = nil
	all := store.Query{From: time.Unix(0, 0), To: time.Unix(10, 0), Source: everySource}
	result, err := d.Replay(t.Context(), all, nil, func(time.Time) {}, revisedElsewhere(2))
	must(t, err)
	if !slices.Equal(o.values, []int64{1, 4}) || result.Stored != 2 || result.Refused != 1 {
		t.Errorf("the output got %v, and the result is %+v", o.values, result)
	}

	result, err = d.ReplayDeadLetters(t.Context(), revisedElsewhere(3))
	must(t, err)
	if left := r.progress().DeadLetters; left != 0 || result.Stored+result.Refused != 0 {
		t.Errorf("%d dead letters are left, and the result is %+v", left, result)
	}
}

func TestWhatIsRefusedOfAFormerBacklogIsCounted(t *testing.T) {
	former, _, end := newFormer(t)
	r := newRig(t)
	d := r.delivery("db", &output{refuses: 7})
	at, _ := former.Reader.OldestReadings()
	_, _, err := d.SendFormer(t.Context(), former, store.Readings, at, end)
	must(t, err)
	if got := r.progress(); got.Dropped != 1 || got.Delivered != 99 {
		t.Errorf("the output's progress is %+v", got)
	}
}
