package readinglog

import (
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/chunk"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// plant is a folder with one closed segment, whose values wander by a few hundredths from poll to poll.
type plant struct {
	t       testing.TB
	dir     datadir.Dir
	entry   catalog.Entry
	sources []*sdk.Source
}

func (p *plant) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func newPlant(t testing.TB, devices, points, slots int) *plant {
	p := &plant{t: t, dir: datadir.Dir(t.TempDir()), entry: catalog.NewEntry(segmentName(1))}
	layout := make([]sdk.Point, points)
	var roll []ledger.Enrollment
	for device := range devices {
		p.sources = append(p.sources, &sdk.Source{Device: fmt.Sprint(device), Interval: time.Second, Points: layout})
		roll = append(roll, ledger.Enrollment{Source: p.sources[device]})
	}
	row, err := newRollRow(1, 0, roll)
	p.must(err)
	p.must(os.Mkdir(p.dir.Path(datadir.ReadingsDir), datadir.DirMode))
	p.must(p.dir.WriteID("id"))
	p.must(sqlite.Replace(p.path(), func(db *sql.DB) error {
		if _, err := db.Exec(schema+insertRoll, row.fields()...); err != nil {
			return err
		}
		return sqlite.Transact(db, func(tx *sql.Tx) error { return p.poll(tx, slots) })
	}, func() error { return nil }))
	p.entry.Bytes = datadir.FileSize(p.path())
	contents := catalog.Contents{Segments: []catalog.Entry{p.entry}}
	p.must(datadir.WriteAtomically(p.dir.Path(datadir.CatalogFile), datadir.EncodeJSON(contents)))
	return p
}

func (p *plant) path() string { return p.dir.Path(p.entry.File()) }

// poll stores each slot in two commits. One device in ten is late for the first.
func (p *plant) poll(tx *sql.Tx, slots int) error {
	insert, err := tx.Prepare(insertBatch)
	if err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(1, 1))
	points := len(p.sources[0].Points)
	levels := make([]int, len(p.sources)*points)
	for i := range levels {
		levels[i] = i%points*500 + random.IntN(1000)
	}
	var f frame.Frame
	var encoder batchEncoder
	for slot := range int64(slots) {
		f.Reset()
		for device, source := range p.sources {
			row := f.Add(frame.Row{Source: source, Slot: slot * 1e9, Revision: 1}, points)
			row.CollectedAt = row.Slot + (1+int64(device)/20+random.Int64N(3))*nanosPerMilli
			for i := row.Start; i < row.End; i++ {
				levels[i] += random.IntN(7) - 3
				f.Values.Set(i, sdk.FloatValue(float64(levels[i])/100))
			}
		}
		var commits [2][]rowRef
		for i := range f.Rows {
			commit := random.IntN(10) / 9
			commits[commit] = append(commits[commit], rowRef{Row: &f.Rows[i], frame: &f, source: int64(i)})
		}
		encoder.reset()
		for _, rows := range commits {
			for batch := range slices.Chunk(rows, maxBatchRecords) {
				encoder.addBatchOfRows(batch)
			}
		}
		added, err := insertBatches(insert, p.entry.End(), encoder.batches)
		if err != nil {
			return err
		}
		p.entry.Include(added)
	}
	return nil
}

// compacted returns a compacted copy of the folder.
func (p *plant) compacted() *plant {
	other := *p
	other.dir = datadir.Dir(p.t.TempDir())
	p.must(os.CopyFS(other.dir.Path(), os.DirFS(p.dir.Path())))
	rewrite, err := sqlite.BeginRewrite(other.path())
	p.must(err)
	defer rewrite.Discard()
	p.must(Compact(p.dir, p.entry, rewrite.DB, func() error { return nil }))
	p.must(rewrite.Finish())
	p.must(rewrite.Install())
	other.entry.Bytes = datadir.FileSize(other.path())
	return &other
}

func (p *plant) reader() *Reader {
	files, err := seglog.OpenReader(p.dir)
	p.must(err)
	p.t.Cleanup(files.Close)
	return NewReader(files)
}

func (p *plant) readInOrder(yield func(*frame.Frame)) {
	r := p.reader()
	var f frame.Frame
	for next := (catalog.Position{Segment: 1}); next.Before(p.entry.End()); {
		at, err := r.NextFrame(next, &f)
		p.must(err)
		if f.Len() == 0 {
			break
		}
		yield(&f)
		next = at.Add(f.Len())
	}
	p.must(r.files.Damage.Err())
}

// query yields the readings of the devices [first, end).
func (p *plant) query(r *Reader, first, end int, yield func(*frame.Frame)) {
	wanted := map[string]struct{}{}
	for _, source := range p.sources[first:end] {
		wanted[source.Device] = struct{}{}
	}
	q := Query{From: time.Unix(0, 0), To: time.Unix(1e6, 0), Source: func(s *sdk.Source) bool {
		_, ok := wanted[s.Device]
		return ok
	}}
	p.must(r.QueryFrames(q, func(f *frame.Frame) error {
		yield(f)
		return nil
	}))
}

func expectSameRows(t *testing.T, got, want *frame.Frame) {
	t.Helper()
	if len(got.Rows) != len(want.Rows) || len(want.Rows) == 0 {
		t.Fatalf("%d rows, want %d", len(got.Rows), len(want.Rows))
	}
	for i, row := range got.Rows {
		if row.Source.Device == want.Rows[i].Source.Device {
			row.Source = want.Rows[i].Source
		}
		if !chunk.SameRow(got, &row, want, &want.Rows[i]) {
			t.Fatalf("row %d is %+v, want %+v", i, row, want.Rows[i])
		}
	}
}

func TestASegmentOfSeveralStripesAndWindowsKeepsItsOrder(t *testing.T) {
	plain := newPlant(t, 30, 2, maxDeviceRecords+10)
	small := plain.compacted()
	var got, want frame.Frame
	plain.readInOrder(want.AddAll)
	small.readInOrder(got.AddAll)
	expectSameRows(t, &got, &want)

	got.Reset()
	_, err := small.reader().each(catalog.Position{}, nil, func(f *frame.Frame) error {
		got.AddAll(f)
		return nil
	})
	sameSlot := func(a, b frame.Row) bool { return a.Slot == b.Slot && a.Source.Device == b.Source.Device }
	if err != nil || got.Values.Len() > 0 || !slices.EqualFunc(got.Rows, want.Rows, sameSlot) {
		t.Errorf("a reader of slots has %d rows with %d values; %v", len(got.Rows), got.Values.Len(), err)
	}

	got.Reset()
	want.Reset()
	r := small.reader()
	plain.query(plain.reader(), 7, 9, want.AddAll)
	small.query(r, 7, 9, got.AddAll)
	expectSameRows(t, &got, &want)
	for _, w := range r.windows.recent {
		if len(w.chunks) > 2 || len(w.frame.Rows) > 2*maxDeviceRecords {
			t.Errorf("two devices took %d chunks and %d rows", len(w.chunks), len(w.frame.Rows))
		}
	}
}

func TestAReaderThatAlternatesBetweenStripesKeepsBothDecoded(t *testing.T) {
	p := newPlant(t, 16, 2, maxDeviceRecords+10).compacted()
	r := p.reader()
	var f frame.Frame
	decodedAt := func(sequence int64) (rows int64) {
		_, err := r.NextFrame(catalog.Position{Segment: 1, Sequence: sequence}, &f)
		p.must(err)
		for _, w := range r.windows.recent {
			rows += int64(len(w.frame.Rows))
		}
		return rows
	}
	all := p.entry.Count
	first := decodedAt(0)
	if second := decodedAt(all - 1); first+second != all {
		t.Errorf("going forward keeps %d and then %d of %d rows", first, second, all)
	}
	back := decodedAt(0)
	if forth := decodedAt(all - 1); back != all || forth != all {
		t.Errorf("going back and forth keeps %d and then %d of %d rows", back, forth, all)
	}
}

// A commit that reports failure may have happened, and is made again in other batches.
func TestASegmentWhoseBatchesOverlapIsNotCompacted(t *testing.T) {
	p := newPlant(t, 1, 1, 3)
	var f frame.Frame
	f.Add(frame.Row{Source: p.sources[0], Revision: 1}, 1)
	row := rowRef{Row: &f.Rows[0], frame: &f}
	var encoder batchEncoder
	encoder.addBatchOfRows([]rowRef{row, row})
	encoder.batches[0].setPosition(1, 0)
	db, err := sqlite.OpenForWriting(p.path(), copyWALBytes)
	p.must(err)
	_, err = db.Exec(insertBatch, encoder.batches[0].fields()...)
	p.must(errors.Join(err, db.Close()))

	rewrite, err := sqlite.BeginRewrite(p.path())
	p.must(err)
	defer rewrite.Discard()
	if err := Compact(p.dir, p.entry, rewrite.DB, func() error { return nil }); !errors.Is(err, ErrUnreadable) {
		t.Errorf("the error is %v", err)
	}
}

func TestReadingsOfThePastGetStubsOfTheirOwn(t *testing.T) {
	var heads []readingHead
	for _, hour := range []int64{100, 100, 3, 4, 9, 100, 101, 2, 101} {
		heads = append(heads, readingHead{slot: hour * int64(time.Hour)})
	}
	var counts []int64
	for _, stub := range makeStubs(1, 0, heads, []*sdk.Source{{}}) {
		counts = append(counts, stub.count)
	}
	if !slices.Equal(counts, []int64{2, 3, 2, 1, 1}) {
		t.Errorf("the stubs have %v readings", counts)
	}
}

func BenchmarkCompact(b *testing.B) {
	for _, size := range []struct{ devices, points, slots int }{{200, 3, 2600}, {2000, 10, 260}, {10_000, 100, 17}} {
		b.Run(fmt.Sprint(size.devices, "x", size.points), func(b *testing.B) {
			plain := newPlant(b, size.devices, size.points, size.slots)
			values := float64(size.devices * size.points * size.slots)
			measure := func(name string, values float64, work func()) {
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						work()
					}
					b.ReportMetric(float64(b.Elapsed())/float64(b.N)/values, "ns/value")
				})
			}
			var small *plant
			measure("compact", values, func() { small = plain.compacted() })
			b.Logf("%.2f bytes a value became %.2f", float64(plain.entry.Bytes)/values, float64(small.entry.Bytes)/values)
			for name, p := range map[string]*plant{"plain": plain, "compacted": small} {
				measure(name+"/in order", values, func() { p.readInOrder(func(*frame.Frame) {}) })
				r := p.reader()
				measure(name+"/by groups", values, func() {
					for first := 0; first < size.devices; first += 200 {
						p.query(r, first, first+200, func(*frame.Frame) {})
					}
				})
				measure(name+"/one device", values/float64(size.devices), func() {
					r.windows = windows{}
					p.query(r, 77, 78, func(*frame.Frame) {})
				})
			}
		})
	}
}
