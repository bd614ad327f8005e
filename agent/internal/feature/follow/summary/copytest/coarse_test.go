package copytest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// addAlert stores the events of an alert that comes and goes.
func addAlert(m *member) {
	for _, state := range []string{"firing", "resolved"} {
		event := m.newEvent("alert")
		event.ID = fmt.Sprintf("s/alert/%d/%s", m.Now().Unix(), state)
		must(m.t, m.store.Events.Record(nil, []*sdk.Event{event}))
	}
	m.poll(time.Hour)
}

// coarsenToDays takes all the steps that a part has before a time.
func coarsenToDays(t *testing.T, part aging.Part, before time.Time) {
	t.Helper()
	for until := before; !until.IsZero(); {
		var err error
		until, err = part.Coarsen(t.Context(), aging.Days, before)
		must(t, err)
	}
}

func TestCopyingGoesOnAfterEventsWereGivenUp(t *testing.T) {
	origin, keeper := newPair(t)
	addAlert(origin)
	keeper.pull(origin.id(), origin.set)
	addAlert(origin)
	origin.correct()
	// The copy's last event goes, and two that it has never seen.
	coarsenToDays(t, origin.store.Events.History(), origin.Now())
	want := historyOf(t, origin.dir)

	if p := keeper.pull(origin.id(), origin.set); p != (pulled{}) || len(want.Events) != 2 {
		t.Fatalf("the copy went on with %+v, and the origin has the events %v", p, want.Events)
	}
	for _, part := range partsOfCopies(keeper) {
		coarsenToDays(t, part, origin.Now())
	}
	late := newMember(t, "late")
	late.pull(origin.id(), origin.set)
	for _, m := range []*member{keeper, late} {
		expectHistory(t, m.copyDir(origin.id()), want)
	}
}

func partsOfCopies(m *member) []aging.Entry {
	return store.FolderOf(m.store).Copies().History(func() (ledger.Rules, error) { return ledger.Rules{}, nil })
}

// countCells returns the number of cells in a folder's summaries, and of the values in them.
func countCells(t *testing.T, dir string) (cells, values int) {
	reader, err := store.OpenReader(dir)
	must(t, err)
	defer reader.Close()
	all := summary.Query{Select: func(summary.Series) bool { return true }}
	must(t, summary.Read(t.Context(), reader, all, func(b *summary.Book) error {
		for _, e := range b.Entries(func(*summary.Entry) bool { return true }) {
			found, err := b.Cells(nil, e, longAgo.UnixNano(), farAhead.UnixNano())
			must(t, err)
			cells += len(found)
			for _, c := range found {
				values += int(c.Count)
			}
		}
		return nil
	}))
	return cells, values
}

func TestACopyThatGotCoarserGoesOnAndCountsEachValueOnce(t *testing.T) {
	const day = 24 * time.Hour
	origin := newMember(t, "origin", meter("m1", 15*time.Minute))
	keeper := newMember(t, "keeper")
	must(t, keeper.set.Close())
	summaries := summary.ForCopiesWith(func(*store.Reader) (*summary.Coarsener, error) {
		return &summary.Coarsener{Calendar: calendar.Calendar{Zone: time.UTC}}, nil
	})
	var err error
	keeper.set, err = copies.Open(keeper.store,
		copies.Options{Member: keeper.name, Summaries: summaries, Budget: func() int64 { return ampleDisk }})
	must(t, err)

	origin.poll(3 * day)
	must(t, origin.summaries.Update())
	keeper.pull(origin.id(), origin.set)
	for _, part := range partsOfCopies(keeper) {
		coarsenToDays(t, part, monday.Add(20*day))
	}
	origin.poll(day)
	must(t, origin.summaries.Update())
	if p := keeper.pull(origin.id(), origin.set); p != (pulled{}) {
		t.Fatalf("the copy went on with %+v", p)
	}
	keeper.maintain()

	dir := keeper.copyDir(origin.id())
	fineCells, wantValues := countCells(t, origin.dir)
	if cells, values := countCells(t, dir); values != wantValues || cells >= fineCells {
		t.Errorf("the copy has %d values in %d cells, and the origin %d in %d", values, cells, wantValues, fineCells)
	}
	want := historyOf(t, origin.dir).Ledger
	if got := historyOf(t, dir).Ledger; !slices.Equal(got, want) {
		t.Errorf("the copy's ledger is %v, and the origin's %v", got, want)
	}
}
