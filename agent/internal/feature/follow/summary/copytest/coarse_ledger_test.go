package copytest

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// ledgerFacts is the size of a ledger's file, and what it says of its one device.
type ledgerFacts struct {
	pages, good, countedRuns int64
}

func ledgerFactsOf(t *testing.T, dir string) (facts ledgerFacts) {
	db, err := sqlite.OpenForReading(filepath.Join(dir, ledger.Schema.File))
	must(t, err)
	defer db.Close()
	must(t, db.QueryRow("PRAGMA page_count").Scan(&facts.pages))
	l, _, _, err := ledger.Load(db)
	must(t, err)
	defer l.Close()
	must(t, l.History(l.Keys()[0]).WalkFolded(monday, monday.AddDate(1, 0, 0), func(run ledger.Run) bool {
		if run.IsCounted() {
			facts.countedRuns++
		}
		if run.Mix == nil && run.Quality == sdk.Good {
			facts.good += run.Slots()
		}
		if run.Mix != nil {
			slots, _ := run.ShareSlots()
			facts.good += slots[0]
		}
		return true
	}))
	return facts
}

// tendOverShare restarts a member a year later, with history that has been over its share for longer than any notice.
func tendOverShare(m *member) {
	const maxDisk = 64 << 10
	m.stop()
	m.limits.MaxDisk = maxDisk
	setClock(m, monday.AddDate(1, 0, 0))
	m.start()
	state := aging.State{Share: maxDisk / 2, Pending: aging.Counters, Waited: 1000 * time.Hour}
	for i := range state.Weeks {
		state.Weeks[i] = m.Now()
	}
	store.FolderOf(m.store).Catalog.With(func(c *catalog.Contents) { c.History = state })
	must(m.t, m.store.TendHistory(m.t.Context()))
}

func TestALedgerAndItsCopyShrinkAndKeepTheirCounts(t *testing.T) {
	origin := newMember(t, "origin", meter("m1", time.Minute))
	random := rand.New(rand.NewPCG(1, 2))
	records := origin.readingsFor(3 * 24 * time.Hour)
	for _, record := range records {
		if random.IntN(8) == 0 {
			reading := record.(*sdk.Reading)
			clear(reading.Values)
			reason := fmt.Sprint(random.Perm(100)) // Long and unlike the others, so that a few days fill many pages.
			reading.Problems = []sdk.Problem{{Point: sdk.AllPoints, Quality: sdk.BadTimeout, Reason: reason}}
		}
	}
	origin.add(records...)
	origin.trim()
	keeper := newMember(t, "keeper")
	keeper.pull(origin.id(), origin.set)

	for m, dir := range map[*member]string{origin: origin.dir, keeper: keeper.copyDir(origin.id())} {
		before := ledgerFactsOf(t, dir)
		tendOverShare(m)
		after := ledgerFactsOf(t, dir)
		if after.pages >= before.pages || after.good != before.good || after.countedRuns == 0 {
			t.Errorf("the ledger at the %s went from %+v to %+v", m.name, before, after)
		}
	}
}
