package report

import (
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
)

func TestAFilledHoleReachesACoarseDayWhoseReadingsRemain(t *testing.T) {
	source := thermometer(time.Hour)
	r := newRig(t, source)
	values := slices.Repeat([]float64{10}, 48)
	values[5] = none
	r.add(series(source, monday, 1, values...))
	r.update()

	file, err := r.store.OpenFile(summary.Schema)
	must(t, err)
	part := summary.ForCopiesWith(func(reader *store.Reader) (*summary.Coarsener, error) {
		return NewCoarsener(reader, calendar.Calendar{}, nil)
	}).History(r.dir, file.Do)
	_, err = part.Coarsen(t.Context(), aging.Days, longAfter)
	must(t, err)
	file.Close()
	if rows := r.rows(Request{By: byHour}); !rows[1].TooCoarse {
		t.Fatalf("the day is not coarse: %v", lines(rows))
	}

	r.add(series(source, monday.Add(5*time.Hour), 2, 34))
	q := Request{By: byDay, To: monday.AddDate(0, 0, 1)}
	r.expect(q, "01-05T00:00Z 10 11 34 24/24")
	r.update()
	r.expect(q, "01-05T00:00Z 10 11 34 24/24")
}
