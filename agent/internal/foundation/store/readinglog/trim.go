package readinglog

import (
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/outputdb"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// backlogTrim records what the outputs lose when the disk limit removes a segment that they lack.
// It runs under the write lock, and with the cursors frozen.
type backlogTrim struct {
	committer *committer
	frozen    outputdb.Frozen
}

// recordLoss prepares for the removal of a segment. It stores outages in place of the readings that outputs lack, and
// stores again the outages that they lack. Only the outputs that lack a record are sent its replacement. recordLoss
// reports whether any output lacked anything.
func (t backlogTrim) recordLoss(candidate seglog.Candidate) (bool, error) {
	c := t.committer
	files := c.folder.NewPassiveReader()
	defer files.Close()
	reader := NewReader(files)

	t.frozen.NoteRemoval()
	lost, err := t.readBacklog(reader, candidate.Entry)
	if err != nil {
		return false, err
	}
	// The reader has requested a repair, which will account for the damaged records. The segment stays until a trim
	// after that repair.
	if err := files.Damage.Err(); err != nil {
		return false, err
	}
	if lost.records == 0 {
		return false, nil
	}
	if err := lost.dropRevised(reader, candidate.ID); err != nil {
		return false, err
	}

	// The outages are synced before the segment goes.
	if err := c.withLedger(func(l *ledger.Ledger) error { return lost.enqueue(l, &c.queue) }); err != nil {
		return false, err
	}
	if err := c.commitQueue(); err != nil {
		return false, err
	}
	c.folder.Catalog.With(func(contents *catalog.Contents) { contents.LostRevisions.Add(lost.slots, candidate.Revision) })
	c.folder.Losses.Add(catalog.NewLossEntry(catalog.Loss{
		File:    candidate.File(),
		Records: lost.records,
		Reason:  lost.reason(lost.sortedParts()...),
	}))
	return true, nil
}

// outputView is what one output has yet to take of the segment.
type outputView struct {
	name      string
	from, end int64 // sequence numbers
	selects   func(sdk.Record) bool
}

func (t backlogTrim) outputViews(e catalog.Entry) ([]outputView, error) {
	outputs := t.committer.outputs
	backlogs, err := outputs.Backlogs()
	if err != nil {
		return nil, err
	}
	var views []outputView
	for _, backlog := range backlogs {
		if backlog.Series == catalog.Readings {
			from, end := backlog.Within(e)
			selects := outputs.Selection(backlog.Output)
			views = append(views, outputView{name: backlog.Output, from: from, end: end, selects: selects})
		}
	}
	return views, nil
}

// readBacklog sorts the records of a segment by the outputs that lack them.
func (t backlogTrim) readBacklog(r *Reader, e catalog.Entry) (*lostBacklog, error) {
	outputs, err := t.outputViews(e)
	if err != nil {
		return nil, err
	}
	lost := &lostBacklog{parts: map[string]*backlogPart{}, sources: knownSources{}, slots: catalog.NoSlots}
	for _, output := range outputs {
		lost.outputs = append(lost.outputs, output.name)
	}

	deliveries := make([]delivery, len(outputs))
	from := catalog.Position{Segment: e.ID}
	var f frame.Frame
	for from.Sequence < e.Count {
		next, err := r.readBatch(from, slotsOnly, &f) // Commits wait meanwhile.
		if err != nil {
			return nil, err
		}
		if next <= from.Sequence {
			break
		}
		for offset, record := range f.Records() {
			at := from.Add(offset)
			filter := filterAt(t.committer.folder, at, record)
			for i, output := range outputs {
				deliveries[i] = t.deliveryOf(output, at, record, filter)
			}
			if !slices.ContainsFunc(deliveries, func(d delivery) bool { return d != delivered }) {
				continue
			}
			if err := lost.add(record, deliveries); err != nil {
				return nil, err
			}
		}
		from.Sequence = next
	}
	return lost, nil
}

func (t backlogTrim) deliveryOf(
	output outputView, at catalog.Position, record sdk.Record, filter catalog.OutageFilter,
) delivery {
	inBacklog := at.Sequence >= output.from && at.Sequence < output.end
	switch {
	case !inBacklog || !output.selects(record) || slices.Contains(filter.SkippedBy, output.name):
		return delivered
	case t.frozen.IsSending(output.name, at) || slices.Contains(filter.InFlightTo, output.name):
		return inFlight
	default:
		return lacking
	}
}
