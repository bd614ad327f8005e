package copies

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
)

// files is the way to a folder's databases.
type files struct {
	dir datadir.Dir
	// untouched says that nothing in the folder may change.
	untouched bool
}

func (f files) open(file string) (*sql.DB, error) {
	if f.untouched {
		return sqlite.OpenUntouched(f.dir.Path(file))
	}
	return sqlite.OpenForReading(f.dir.Path(file))
}

// read calls use with a database. The connection is not kept, since it would keep a replaced file alive.
func (f files) read(file string, use func(*sql.DB) error) error {
	db, err := f.open(file)
	if err == nil {
		defer db.Close()
		err = use(db)
	}
	return f.explain(file, err)
}

// explain adds the file to an error, and has the file checked if it may be damaged.
func (f files) explain(file string, err error) error {
	switch {
	case err == nil:
		return nil
	case !sqlite.IsDamage(err):
		return fmt.Errorf("reading %s: %w", f.dir.Path(file), err)
	case f.untouched:
		return fmt.Errorf("reading %s: %w; an agent that is started on the folder repairs it", f.dir.Path(file), err)
	}
	f.dir.Suspect(file)
	return fmt.Errorf("reading %s: %w", f.dir.Path(file), err)
}

// explainWrite is explain for a write.
func (f files) explainWrite(file string, err error) error {
	if err == nil {
		return nil
	}
	if sqlite.IsDamage(err) && !errors.Is(err, readinglog.ErrBadExcerpt) && !errors.Is(err, errClosed) {
		f.dir.Suspect(file)
	}
	return fmt.Errorf("writing %s: %w", f.dir.Path(file), err)
}

// view is a store or a copy as it was at one time. Its catalog lists exactly the records that it then had.
type view struct {
	files
	contents catalog.Contents
	member   string
	events   int64 // the number after the last
	through  time.Time
}

func (v *view) end() catalog.Position { return endOf(&v.contents) }

func (v *view) endsBefore(t tip) bool { return v.end().Before(t.End) || v.events < t.Events }

func (v *view) endsAfter(t tip) bool { return t.End.Before(v.end()) || t.Events < v.events }

// tip leaves out Devices.
func (v *view) tip() (tip, error) {
	t := listedTip(&v.contents)
	t.Events = v.events
	var err error
	t.EventSum, err = v.eventSumBefore(v.events)
	if err != nil {
		return t, err
	}

	for _, e := range slices.Backward(v.contents.Entries(catalog.Readings)) {
		if e.Count > 0 {
			t.LastBatch.End = e.End()
			t.LastBatch.Checksum, err = v.batchSumBefore(e, e.Count)
			break
		}
	}
	return t, err
}

// listedTip returns as much of a tip as a catalog tells.
func listedTip(c *catalog.Contents) tip {
	t := tip{End: endOf(c)}
	last := c.Find(readingsName(t.End.Segment))
	t.Closed = last == nil || !last.Open
	t.Generation = c.Ancestry.GenerationOf(t.End.Segment)
	if len(c.Losses) > 0 {
		t.LastLoss = c.Losses[len(c.Losses)-1].ID
	}
	return t
}

func (v *view) eventSumBefore(end int64) (sum int64, err error) {
	if end == 0 {
		return 0, nil
	}
	err = v.read(eventlog.Schema.File, func(db *sql.DB) error {
		sum, err = eventlog.Checksum(db, end-1)
		return err
	})
	return sum, err
}

// hasOtherEvent reports whether the event with a sequence number lacks a checksum. One that was given up tells nothing.
func (v *view) hasOtherEvent(sequence, wantSum int64) (differs bool, err error) {
	err = v.read(eventlog.Schema.File, func(db *sql.DB) error {
		sum, err := eventlog.Checksum(db, sequence)
		if err != nil || sum == wantSum {
			return err
		}
		givenUp, err := eventlog.LoadGivenUp(db)
		differs = err == nil && (sum != 0 || sequence >= givenUp.End)
		return err
	})
	return differs, err
}

func (v *view) batchSumBefore(e catalog.Entry, sequence int64) (sum int64, err error) {
	err = v.read(e.File(), func(db *sql.DB) error {
		sum, err = readinglog.ChecksumBefore(db, e, sequence)
		return err
	})
	return sum, err
}

// contradicts reports whether this has other records than those that end at a tip. It says nothing of a series in which
// it does not reach that far.
func (v *view) contradicts(t tip) (bool, error) {
	if t.EventSum != 0 && t.Events <= v.events {
		differs, err := v.hasOtherEvent(t.Events-1, t.EventSum)
		if err != nil || differs {
			return differs, err
		}
	}
	if t.End.Segment == 0 || v.end().Before(t.End) {
		return false, nil
	}

	e := v.contents.Find(readingsName(t.End.Segment))
	if e != nil && (e.Count < t.End.Sequence || t.Closed && e.Count > t.End.Sequence) {
		return true, nil
	}
	// The last batch decides, if both have it as it was stored.
	// Otherwise, and for a later segment that is empty, the generation does.
	sameGeneration := v.contents.Ancestry.GenerationOf(t.End.Segment) == t.Generation
	last := v.contents.Find(readingsName(t.LastBatch.End.Segment))
	if last == nil || t.LastBatch.End.Sequence <= 0 {
		return !sameGeneration, nil
	}
	if last.Count < t.LastBatch.End.Sequence || t.LastBatch.End != t.End && !sameGeneration {
		return true, nil
	}
	sum, err := v.batchSumBefore(*last, t.LastBatch.End.Sequence)
	if err != nil {
		return false, err
	}
	if sum == readinglog.NoChecksum || t.LastBatch.Checksum == readinglog.NoChecksum {
		return !sameGeneration, nil
	}
	return sum != t.LastBatch.Checksum, nil
}
