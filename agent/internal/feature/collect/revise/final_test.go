package revise

import (
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestARevisionThatACoarseSummaryCannotTakeIsRefused(t *testing.T) {
	withAgent(t, t.TempDir(), func(a *testAgent) {
		a.storeImported(a.newReading(1, 2))
		for i, c := range []struct {
			coarseUntil time.Time
			goneAgo     time.Duration
			refused     int
		}{
			{coarseUntil: time.Now(), goneAgo: time.Hour, refused: 2},
			{coarseUntil: time.Now(), goneAgo: 24 * time.Hour},
			{goneAgo: time.Hour},
		} {
			gone := a.slot.Add(-c.goneAgo).UnixNano()
			store.FolderOf(a.reviser.Store).Catalog.With(func(contents *catalog.Contents) {
				contents.Expired = []catalog.Span{{First: gone, Last: gone}}
				contents.History.CoarseUntil[0] = c.coarseUntil
			})

			var tally Tally
			revised := a.newReading(int64(10+i), int64(20+i))
			offer := Offer{Readings: []*sdk.Reading{revised}, Flag: sdk.Imported, Policy: KeepLast}
			must(a.t, a.reviser.Revise(offer, &tally))
			if tally.Refused[finalDay] != c.refused || tally.Replaced != 2-c.refused {
				a.t.Errorf("%+v: the tally is %+v", c, tally)
			}
		}
	})
}
