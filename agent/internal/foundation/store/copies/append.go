package copies

import (
	"errors"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/outputdb"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
)

// errGap reports that the source no longer has the records that follow the copy's last.
var errGap = errors.New("the source has removed records that the copy lacks")

// gapRule decides whether a copy can go on with a segment that does not follow its last one. It runs under the
// replica's lock, and may change the replica.
type gapRule func(r *replica, next int64) error

func refuseGap(*replica, int64) error { return errGap }

// appendTo adds a piece's records to a replica. It writes nothing if the piece has nothing new.
func (p *Piece) appendTo(r *replica, onGap gapRule) error {
	return r.with(func() error {
		if err := appendEvents(r, p.Events); err != nil {
			return err
		}
		if p.Notes != nil {
			p.Notes.applyTo(&r.contents)
			r.notesSum = p.Notes.sum()
			if err := r.saveCatalog(); err != nil {
				return err
			}
		}
		for _, excerpt := range p.Excerpts {
			if err := appendExcerpt(r, excerpt, onGap); err != nil {
				return err
			}
		}
		if err := replaceCursors(r, p.Cursors); err != nil {
			return err
		}

		if !p.Through.IsZero() && (p.hasRecords() || p.Through.After(r.contents.Copy.Through)) {
			r.contents.Copy.Through = p.Through
		}
		if p.hasRecords() {
			r.writeHighWater()
		}
		return nil
	})
}

// appendEvents syncs them. They are few, and the catalog lists the corrections among them.
func appendEvents(r *replica, events eventlog.Excerpt) (err error) {
	if len(events.Rows) == 0 {
		return nil
	}
	if r.eventsDB == nil {
		r.eventsDB, err = sqlite.OpenForWriting(r.dir.Path(eventlog.Schema.File), walBytes)
		if err != nil {
			return r.explainWrite(eventlog.Schema.File, err)
		}
	}
	if err := events.AppendTo(r.eventsDB); err != nil {
		return r.explainWrite(eventlog.Schema.File, err)
	}

	end, err := eventlog.End(r.eventsDB)
	if err != nil {
		return r.explain(eventlog.Schema.File, err)
	}
	r.events = end
	r.eventSum, err = eventlog.Checksum(r.eventsDB, end-1)
	return r.explain(eventlog.Schema.File, err)
}

// replaceCursors does not sync them. With older cursors, an output is at worst sent records twice.
func replaceCursors(r *replica, cursors *sqlite.PackedRows) (err error) {
	if cursors == nil {
		return nil
	}
	if r.outputsDB == nil {
		r.outputsDB, err = sqlite.OpenUnsynced(r.dir.Path(outputdb.Schema.File), walBytes)
		if err != nil {
			return r.explainWrite(outputdb.Schema.File, err)
		}
	}
	if err := outputdb.ReplaceCursors(r.outputsDB, *cursors); err != nil {
		return r.explainWrite(outputdb.Schema.File, err)
	}
	r.cursorsSum = codec.Checksum(*cursors)
	backlogs, err := outputdb.BacklogsOfCopy(r.outputsDB)
	if err != nil {
		return r.explain(outputdb.Schema.File, err)
	}
	r.backlogs = backlogs
	noteLackingBacklog(r)
	return nil
}

func appendExcerpt(r *replica, x readinglog.Excerpt, onGap gapRule) error {
	if r.segment == nil || r.segment.Entry.ID != x.From.Segment {
		if err := startSegment(r, x, onGap); err != nil {
			return err
		}
	}
	if err := r.segment.Append(x); err != nil {
		return r.explainWrite(r.segment.Entry.File(), err)
	}
	listed := r.contents.Find(r.segment.Entry.Name)
	*listed = r.segment.Entry
	r.revised.add(x.Revised(), x.End(), r.summarized)
	if len(x.Batches) > 0 {
		r.lastBatch = batchSum{End: x.End(), Checksum: r.segment.Checksum}
	}
	if !x.Last {
		return nil
	}

	if err := r.segment.Sync(); err != nil {
		return err
	}
	r.segment.Close()
	r.segment = nil
	listed.Open = false
	listed.Bytes = datadir.FileSize(r.dir.Path(listed.File()))
	return r.saveCatalog()
}

func startSegment(r *replica, x readinglog.Excerpt, onGap gapRule) error {
	id := x.From.Segment
	last := r.contents.Highest[catalog.Readings]
	if id <= last {
		return readinglog.ErrBadExcerpt
	}
	if r.segment != nil || id > last+1 {
		if err := onGap(r, id); err != nil {
			return err
		}
	}

	segment, err := readinglog.CreateSegmentCopy(r.dir, x)
	if err != nil {
		return err
	}
	r.segment = segment
	r.contents.AddOpen(segment.Entry.Name)
	return r.saveCatalog()
}
