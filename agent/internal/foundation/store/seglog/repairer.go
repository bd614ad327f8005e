package seglog

import (
	"database/sql"
	"errors"
	"iter"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

// ErrNothingLeft is what [Format.Salvage] returns for a segment of which no record can be read.
var ErrNothingLeft = errors.New("nothing is left")

// Format is what the log needs to know of the records in a series' segments, in order to check and repair them.
type Format struct {
	PageSize int
	// Check reads every record, and returns what the segment holds. want is what it should hold.
	Check func(s *Segment, want catalog.Entry) (catalog.Entry, error)
	// Salvage fills an empty database with the undamaged rows of a damaged segment, at the same positions. It puts
	// placeholder rows (fillers) where records are lost, so that a reader can tell a known loss from new damage.
	Salvage func(into *sql.DB, want catalog.Entry, rows Rows) (Salvaged, error)
	// DescribeLoss, if set, adds to the entry of a loss of records, before that is saved.
	// The backlogs are from before the repair.
	DescribeLoss func(f *Folder, loss *catalog.LossEntry, want catalog.Entry, salvaged Salvaged, backlogs []Backlog)
}

// Rows yields the rows that can be found in a damaged segment, some of them twice.
type Rows = iter.Seq2[int64, []any]

// Salvaged is the result of a salvage.
type Salvaged struct {
	// Found is what the new segment holds, fillers included.
	Found catalog.Entry
	// Lost counts the records that are newly lost, and LostEnd is the sequence number after the last of them.
	Lost, LostEnd int64
}

// AddLost notes that the records in [from, end) are lost. Calls come in order.
func (s *Salvaged) AddLost(from, end int64) {
	s.Lost += end - from
	s.LostEnd = end
}

// Repairer checks and repairs segments, one at a time.
type Repairer struct {
	folder *Folder
	mu     sync.Mutex
}

// Repair reads a whole segment, and repairs it if it is damaged. A segment that a crash left open is closed. If a
// damaged segment is still being written, Repair first calls abandonSegment, which must switch the writer to a new one.
func (r *Repairer) Repair(name catalog.Name, format Format, abandonSegment func(catalog.Name) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	list := r.folder.Catalog
	want, ok := list.Entry(name)
	if !ok {
		return nil
	}

	// This comes before the segment is opened, since SQLite discards all that follows a damaged frame.
	wal := sqlite.ReadWAL(r.folder.Dir.Path(name.File()))
	found, cause := r.check(format, want)
	if want.Open && list.Started() { // It is being written.
		if cause == nil {
			return nil
		}
		if err := abandonSegment(name); err != nil {
			return err
		}
		want, _ = list.Entry(name)
		found, cause = r.check(format, want)
	}

	if _, ok := list.Entry(name); !ok { // Retention has removed it meanwhile.
		return nil
	}
	if cause == nil {
		list.CloseSegment(found)
		return r.folder.WithRoom(list.Save)
	}
	if !sqlite.IsDamage(cause) {
		return cause
	}
	damaged := damagedSegment{folder: r.folder, format: format, want: want, wal: wal, cause: cause}
	return r.folder.WithRoom(damaged.salvage)
}

func (r *Repairer) check(format Format, want catalog.Entry) (catalog.Entry, error) {
	segment, err := OpenSegment(r.folder.Dir, want.Name)
	if err != nil {
		return catalog.Entry{}, err
	}
	defer segment.Close()
	return segment.Check(format, want)
}

// damagedSegment is a segment that is about to be salvaged.
type damagedSegment struct {
	folder *Folder
	format Format
	want   catalog.Entry
	wal    []byte
	cause  error
}

func (d damagedSegment) path() string { return d.folder.Dir.Path(d.want.File()) }

// rows reads the file both without and with its write-ahead log, since a page can be damaged in only one of the two.
func (d damagedSegment) rows(yield func(int64, []any) bool) {
	wals := [][]byte{nil}
	if len(d.wal) > 0 {
		wals = append(wals, d.wal)
	}
	for _, wal := range wals {
		for rowid, row := range sqlite.Carve(d.path(), d.format.PageSize, wal) {
			if !yield(rowid, row) {
				return
			}
		}
	}
}

// salvage replaces the segment with its undamaged rows. The loss is saved before the damaged file is replaced.
func (d damagedSegment) salvage() error {
	// The cursors are read before the repair, after which an output passes over what is lost.
	backlogs, err := d.folder.Hooks.Backlogs()
	if err != nil {
		return err
	}

	var salvaged Salvaged
	fill := func(db *sql.DB) (err error) {
		salvaged, err = d.format.Salvage(db, d.want, d.rows)
		return err
	}
	err = sqlite.Replace(d.path(), fill, func() error { return d.saveLoss(salvaged, backlogs) })
	if errors.Is(err, ErrNothingLeft) {
		salvaged = Salvaged{Found: d.want, Lost: d.want.Count, LostEnd: d.want.Count}
		err = d.discard(salvaged, backlogs)
	}
	if err != nil {
		return err
	}

	d.folder.Catalog.CloseSegment(salvaged.Found)
	d.folder.version.Add(1)
	err = d.folder.Catalog.Save()
	d.folder.ReportCatalogSave(err)
	return nil
}

// discard removes a segment of which nothing is left.
func (d damagedSegment) discard(salvaged Salvaged, backlogs []Backlog) error {
	if err := d.saveLoss(salvaged, backlogs); err != nil {
		return err
	}
	err := sqlite.Remove(d.path())
	d.folder.Catalog.With(func(c *catalog.Contents) { c.Remove(d.want.Name) })
	return err
}

func (d damagedSegment) saveLoss(salvaged Salvaged, backlogs []Backlog) error {
	kept := d.folder.Dir.SetAside(d.want.File(), d.folder.Clock.Now())
	loss := catalog.LossEntry{
		Loss: catalog.Loss{
			File:    d.want.File(),
			Records: salvaged.Lost,
			Reason:  datadir.DescribeDamage(d.cause),
			Kept:    kept,
		},
		Segment: &d.want.Name,
		Slots:   salvaged.Found.Span,
	}
	if salvaged.Lost > 0 && d.format.DescribeLoss != nil {
		d.format.DescribeLoss(d.folder, &loss, d.want, salvaged, backlogs)
	}
	return d.folder.Losses.Save(loss)
}
