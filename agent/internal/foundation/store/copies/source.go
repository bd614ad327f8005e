package copies

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/outputdb"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
)

// maxExcerpts bounds the segments in one piece.
const maxExcerpts = 32

var errRepairing = errors.New("the store is repairing damage, and can be copied after that")

// source answers requests from a running store, a copy or a stopped folder. It is safe for concurrent use.
type source struct {
	// view returns the folder as it is now.
	view func() view
	// running says that this is a running agent's own store, which no copy of it can be ahead of.
	running   bool
	summaries Summaries
	snapshots snapshots
}

func (s *source) answer(request Request) (Piece, error) {
	if request.Seed.Stage == stageTables {
		return s.snapshots.nextPart(request.Seed, request.pieceBytes())
	}

	v := s.view()
	piece, err := s.compare(&v, request.Tip)
	if err != nil || piece.Forked {
		return piece, err
	}
	// A seed needs all that the source has. Otherwise, a source that has nothing new has nothing to say of losses either.
	leads := s.running || request.Seed.Stage == stageRecords || v.endsAfter(request.Tip)
	switch request.Seed.Stage {
	case stageBegin:
		piece.Snapshot, err = s.beginSeed(&v, request.Seed)
	case stageRecords, "":
		err = s.addRecords(&piece, &v, request, leads)
	default:
		err = fmt.Errorf("a seed has no stage %.40q", request.Seed.Stage)
	}

	// This comes last, since a repair lists its loss before it replaces the file that has just been read.
	if leads && s.hasLostHistory(request) {
		return Piece{Forked: true}, nil
	}
	if err != nil {
		return Piece{}, err
	}
	if request.Seed.Stage == stageRecords {
		s.snapshots.noteProgress(request, piece.Complete)
	}
	return piece, nil
}

// compare returns a piece that says no more than how the source stands to a tip.
func (s *source) compare(v *view, t tip) (Piece, error) {
	forked, err := v.contradicts(t)
	if err != nil {
		return Piece{}, err
	}
	if forked || s.running && v.endsBefore(t) {
		return Piece{Forked: true}, nil
	}
	if !v.endsBefore(t) {
		return Piece{}, nil
	}
	own, err := v.tip()
	return Piece{Behind: &own}, err
}

// hasLostHistory reports whether damage may have taken anything from the source since the copy last heard of it.
func (s *source) hasLostHistory(request Request) bool {
	hasNoCopy := request.Seed.Stage == stageBegin && request.Tip.End.Segment == 0 && request.Tip.Events == 0
	if hasNoCopy {
		return false
	}
	v := s.view()
	losses, known := v.contents.LossesSince(request.Tip.LastLoss)
	return !known || slices.ContainsFunc(losses, s.costsHistory)
}

func (s *source) costsHistory(loss catalog.LossEntry) bool {
	histories := []string{ledger.Schema.File, eventlog.Schema.File, s.summaries.Schema.File}
	return loss.TookReadings() || slices.Contains(histories, loss.File)
}

// beginSeed takes a snapshot. before is the view from before that.
func (s *source) beginSeed(before *view, request seedRequest) (*snapshotHead, error) {
	if request.Suspect && !before.untouched {
		before.dir.Suspect(ledger.Schema.File)
		before.dir.Suspect(s.summaries.Schema.File)
	}
	isPending := func(loss catalog.LossEntry) bool { return !loss.Reported && s.costsHistory(loss) }
	if s.running && slices.ContainsFunc(before.contents.Losses, isPending) { // The ledger is about to be corrected.
		return nil, errRepairing
	}
	head, err := s.snapshots.begin(before, s.summaries)
	if err != nil {
		return nil, err
	}

	// The segments are listed after the snapshot, so that they reach as far as it does. The notes are from before it, so
	// that a loss in between counts as new.
	head.Catalog = s.view().contents
	if head.Catalog.Copy == nil {
		head.Catalog.Copy = &catalog.Copy{}
	}
	notesOf(&before.contents, before.member).applyTo(&head.Catalog)
	head.Catalog.Corrections = nil // They are listed once the draft has their events.
	return head, nil
}

// addRecords adds what follows the request's tip. The events come first, so that a copy never has readings without the
// corrections that the store had for them.
func (s *source) addRecords(piece *Piece, v *view, request Request, leads bool) error {
	done, err := addEvents(piece, v, request.Tip.Events, request.pieceBytes())
	if err != nil || !done {
		return err
	}
	if !v.end().Before(request.Tip.End) {
		if n := notesOf(&v.contents, v.member); leads && n.sum() != request.NotesSum {
			piece.Notes = n
		}
		done, err = addExcerpts(piece, v, request)
		if err != nil || !done {
			return err
		}
	}

	piece.Complete = true
	if piece.Behind != nil {
		return nil
	}
	piece.Through = v.through
	// Of two copies with the same records, the one that heard from the store last has the later cursors.
	if leads || v.contents.Copy == nil || v.through.UnixNano() > request.Through {
		addCursors(piece, v, request.CursorsSum)
	}
	if request.WantsSummarized {
		piece.Summarized, err = s.summarized(v)
	}
	return err
}

// addEvents reports whether the piece has reached the last event.
func addEvents(piece *Piece, v *view, from int64, maxBytes int) (done bool, err error) {
	if from >= v.events {
		return true, nil
	}
	err = v.read(eventlog.Schema.File, func(db *sql.DB) error {
		piece.Events, done, err = eventlog.ReadExcerpt(db, from, v.events, v.contents.LostEvents, maxBytes)
		return err
	})
	return done, err
}

// addExcerpts reports whether the piece has reached the last reading.
func addExcerpts(piece *Piece, v *view, request Request) (done bool, err error) {
	t := request.Tip
	entries := v.contents.Entries(catalog.Readings)
	first := t.End.Segment
	if request.Seed.Stage == stageRecords && first == 0 {
		first = firstToSeed(entries, request.Seed.Needs, request.Budget)
	}

	room := request.pieceBytes() - len(piece.Events.Rows)
	for _, e := range entries {
		isTip := e.ID == t.End.Segment
		if e.ID < first || isTip && (t.Closed || e.Open && e.Count == t.End.Sequence) {
			continue
		}
		if room <= 0 {
			return false, nil
		}
		var from, devices int64
		if isTip {
			from = t.End.Sequence
			devices = t.Devices
		}

		var excerpt readinglog.Excerpt
		err := v.read(e.File(), func(db *sql.DB) (err error) {
			excerpt, err = readinglog.ReadExcerpt(db, e, from, devices, room)
			return err
		})
		if err != nil {
			return false, err
		}
		piece.Excerpts = append(piece.Excerpts, excerpt)
		// Each segment costs the copy a few syncs, however small it is.
		room -= excerpt.Bytes() + maxPieceBytes/maxExcerpts
		if excerpt.End() != e.End() {
			return false, nil
		}
	}
	return true, nil
}

// firstToSeed returns the segment with which a draft begins: the one that it needs, or an older one within its budget.
func firstToSeed(entries []catalog.Entry, needs, budget int64) int64 {
	first := needs
	for _, e := range slices.Backward(entries) {
		budget -= e.Bytes
		if budget <= 0 {
			break
		}
		first = min(first, e.ID)
	}
	return first
}

// addCursors leaves them out if they cannot be read. That must not keep the history from being copied, and with older
// cursors an output is at worst sent records twice.
func addCursors(piece *Piece, v *view, copySum int64) {
	_ = v.read(outputdb.Schema.File, func(db *sql.DB) error {
		cursors, err := outputdb.PackCursors(db)
		if err == nil && codec.Checksum(cursors) != copySum {
			piece.Cursors = new(append(sqlite.PackedRows{}, cursors...)) // JSON would drop a nil list.
		}
		return err
	})
}

// summarized returns the position before which the source's summaries have every reading and every revision.
func (s *source) summarized(v *view) (at catalog.Position, err error) {
	lacksRevisions := v.contents.Copy != nil && v.contents.Copy.RevisedAt != catalog.Position{}
	if lacksRevisions {
		return at, nil
	}
	err = v.read(s.summaries.Schema.File, func(db *sql.DB) error {
		at, err = s.summaries.Position(db)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return at, nil
	}
	return at, err
}
