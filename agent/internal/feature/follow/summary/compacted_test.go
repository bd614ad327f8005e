package summary

import (
	"reflect"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// settableClock shows the time that it is set to.
type settableClock struct{ now time.Time }

func (c *settableClock) Now() time.Time            { return c.now }
func (*settableClock) Nap(time.Time) time.Duration { return time.Hour }

func TestCompactedReadingsGiveTheSameSummaries(t *testing.T) {
	plain := summarizeThreeHours(t, false)
	compacted := summarizeThreeHours(t, true)
	if len(plain) != 9 || !reflect.DeepEqual(plain, compacted) {
		t.Errorf("%d series, and %d from compacted readings, with other cells", len(plain), len(compacted))
	}
}

// summarizeThreeHours returns the cells of a plant with a late correction. Its first pass ends in the middle of a segment.
func summarizeThreeHours(t *testing.T, compacts bool) map[Series][]Cell {
	c := &settableClock{now: monday.Add(3 * time.Hour)}
	r := newRig(t, c, ampleDisk)
	p := newPlant(3, 3, 4*time.Second)
	p.poll(r, monday, 20*time.Minute)
	must(t, r.writer.Update())
	p.poll(r, monday.Add(20*time.Minute), 160*time.Minute)
	revised := newReading(p.sources[1], monday.Add(time.Minute), 7)
	revised.Revision = 2
	must(t, r.store.Readings.Append([]sdk.Record{revised}))
	must(t, r.store.Readings.Rotate())

	if compacts {
		c.now = c.now.Add(time.Hour)
		must(t, r.store.Compactor.CompactDue(t.Context()))
		reader := r.store.Reader()
		defer reader.Close()
		contents, err := catalog.Read(datadir.Dir(reader.Dir()))
		if err != nil || !contents.Segments[0].Compacted {
			t.Fatalf("the segment is not compacted: %v", err)
		}
	}
	unsaved := r.allCells()
	must(t, r.writer.Update())
	saved := r.allCells()
	if !reflect.DeepEqual(unsaved, saved) {
		t.Error("a report finds other cells before the pass than after it")
	}
	return saved
}
