package copytest

import (
	"database/sql"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/outputdb"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var (
	seeds          = flag.Int("copy-seeds", 3, "how many random histories to copy")
	actionsPerSeed = flag.Int("copy-actions", 60, "how many things happen in each")
)

// world is a store that does things at random, a member that copies it, and a member that copies that copy.
type world struct {
	random                *rand.Rand
	id                    string
	origin, keeper, third *member
	imported              int // hours before monday
}

func TestACopyEqualsItsOriginWhateverHappens(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w := &world{
				random: rand.New(rand.NewPCG(uint64(seed), 0)),
				origin: newMember(t, "origin", meter("m1", time.Minute), meter("m2", 5*time.Minute)),
				keeper: newMember(t, "keeper"),
				third:  newMember(t, "third"),
			}
			w.id = w.origin.id()
			w.keeper.budget = []int64{ampleDisk, 0, 100 << 10}[seed%3]
			actions := []func(){
				w.poll, w.poll, w.poll, w.failPolls, w.revise, w.revise, w.importPast, w.reload, w.rotate, w.restartOrigin,
				w.addEvents, w.summarize, w.origin.deliver, w.origin.trim, w.transferSome, w.transferSome, w.transferSome,
				w.losePiece, w.restartKeeper, w.keeper.maintain, w.runShortOfSpace, w.compare,
			}
			for range *actionsPerSeed {
				actions[w.random.IntN(len(actions))]()
			}
			w.compare()
			if listed := w.keeper.listed(); len(listed) != 1 {
				t.Errorf("the store has lost nothing, and yet there are the copies %v", listed)
			}
		})
	}
}

func (w *world) period() time.Duration { return time.Duration(1+w.random.IntN(40)) * time.Minute }

func (w *world) poll() { w.origin.poll(w.period()) }

func (w *world) failPolls() {
	records := w.origin.readingsFor(w.period())
	for _, record := range records {
		r := record.(*sdk.Reading)
		r.Values = make([]sdk.Value, len(r.Values))
		r.Problems = []sdk.Problem{{Point: sdk.AllPoints, Quality: sdk.BadTimeout, Reason: "no answer"}}
	}
	w.origin.add(records...)
}

// revise gives new values to some of the records that the store still has, as a backfill or an import does.
func (w *world) revise() {
	var stored []sdk.Record
	must(w.origin.t, w.origin.store.QueryReadings(queryFrom(longAgo), func(record sdk.Record) error {
		stored = append(stored, record)
		return nil
	}))
	if len(stored) == 0 {
		return
	}
	first := w.random.IntN(len(stored))
	var revisions []sdk.Record
	for _, record := range stored[first:min(first+5, len(stored))] {
		if r, ok := record.(*sdk.Reading); ok {
			revisions = append(revisions, newReading(r.Source, r.Slot, r.Revision+1))
		}
		if o, ok := record.(*sdk.Outage); ok && w.isUnfilled(o) {
			filled := newReading(o.Source, o.From, 1)
			filled.Flags = sdk.Backfilled
			revisions = append(revisions, filled)
		}
	}
	w.origin.add(revisions...)
}

func (w *world) isUnfilled(o *sdk.Outage) bool {
	taken := false
	must(w.origin.t, w.origin.store.Readings.LockLedger(func(l *ledger.Ledger) (err error) {
		taken, err = l.Taken(o.Source, o.From)
		return err
	}))
	return !taken
}

func (w *world) importPast() {
	w.imported++
	source := meter(fmt.Sprint("old", w.random.IntN(2)), 10*time.Minute)
	var records []sdk.Record
	for i := range 6 {
		r := newReading(source, monday.Add(time.Duration(-6*w.imported+i)*source.Interval), 1)
		r.Flags = sdk.Imported
		records = append(records, r)
	}
	w.origin.add(records...)
}

// reload changes the roll, at times to none.
func (w *world) reload() {
	m := w.origin
	m.sources = nil
	for _, name := range []string{"m1", "m2", "m3"} {
		if w.random.IntN(4) > 0 {
			m.sources = append(m.sources, meter(name, []time.Duration{time.Minute, 5 * time.Minute}[w.random.IntN(2)]))
		}
	}
	roll := m.newRoll()
	for i := range roll {
		roll[i].Since = monday // as for a link that is taken over
	}
	must(m.t, m.store.Readings.Reenroll(roll, m.Now()))
}

func (w *world) rotate() { must(w.origin.t, w.origin.store.Readings.Rotate()) }

func (w *world) summarize() { must(w.origin.t, w.origin.summaries.Update()) }

func (w *world) addEvents() {
	w.origin.correct()
	must(w.origin.t, w.origin.store.Events.Record(nil, []*sdk.Event{w.origin.newEvent("alert")}))
}

func (w *world) stopOrKill(m *member) {
	if w.random.IntN(2) == 0 {
		m.stop()
	} else {
		m.kill()
	}
}

// restartOrigin also copies a little from its folder while it is down.
func (w *world) restartOrigin() {
	w.stopOrKill(w.origin)
	folder := openFolder(w.origin.t, w.origin.dir)
	w.transferFrom(folder)
	folder.Close()
	setClock(w.origin, w.origin.Now().Add(w.period()))
	w.origin.start()
}

func (w *world) restartKeeper() {
	w.stopOrKill(w.keeper)
	w.keeper.start()
}

func (w *world) runShortOfSpace() { store.FolderOf(w.keeper.store).TrimCopies(true) }

func (w *world) transferSome() { w.transferFrom(w.origin.set) }

func (w *world) transferFrom(from source) {
	for range w.random.IntN(12) {
		_, err := w.keeper.step(w.id, from, 1<<w.random.IntN(21))
		must(w.keeper.t, err)
	}
}

// losePiece lets the source answer, and applies nothing.
func (w *world) losePiece() {
	request, err := w.keeper.set.Next(w.id)
	must(w.keeper.t, err)
	_, err = w.origin.set.Answer(w.keeper.t.Context(), request)
	must(w.keeper.t, err)
}

func (w *world) compare() {
	t := w.origin.t
	w.keeper.pull(w.id, w.origin.set)
	if len(historyOf(t, w.keeper.copyDir(w.id)).Unsummarized) > 0 { // It waits for the store to sum up a revision.
		w.summarize()
		w.keeper.pull(w.id, w.origin.set)
	}
	expectSame(t, w.origin.dir, w.keeper.copyDir(w.id))
	want := backlogsOf(t, w.origin.dir)
	if got := backlogsOf(t, w.keeper.copyDir(w.id)); !slices.Equal(want, got) {
		t.Fatalf("the copy has the cursors %v, want %v", got, want)
	}
	own := w.origin.set.Own()
	if copied := w.keeper.set.List()[0]; copied.Compare(own) != 0 || !copied.Through.Equal(own.Through) || copied.Damaged {
		t.Fatalf("the copy is %+v, want %+v", copied, own)
	}

	w.third.pull(w.id, w.keeper.set)
	if len(historyOf(t, w.third.copyDir(w.id)).Unsummarized) > 0 {
		w.summarize()
		w.third.pull(w.id, w.origin.set)
	}
	expectSame(t, w.origin.dir, w.third.copyDir(w.id))
}

func backlogsOf(t testing.TB, dir string) []seglog.Backlog {
	reader, err := store.OpenReader(dir)
	must(t, err)
	defer reader.Close()
	var backlogs []seglog.Backlog
	must(t, reader.ReadFile(outputdb.Schema, func(db *sql.DB) (err error) {
		backlogs, err = outputdb.BacklogsOfCopy(db)
		return err
	}))
	return backlogs
}
