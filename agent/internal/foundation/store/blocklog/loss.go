package blocklog

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// trimReason is the reason in the event that tells an output of blocks that the disk limit has removed.
const trimReason = "removed at the disk limit before the output had taken them"

// lostSamples is samples of one run that are lost.
type lostSamples struct {
	run    *sdk.Run
	within Stretch
	count  int64 // less than the length of the stretch, if the stretch has holes
}

// event returns the event that reports the loss to one output, or to all outputs if output is "".
func (l lostSamples) event(output, reason string, at time.Time) *sdk.Event {
	axis := l.run.Axis
	key := fmt.Sprint(l.within.First)
	fields := map[string]sdk.Value{
		"first_sample":       sdk.IntValue(l.within.First),
		"samples":            sdk.IntValue(l.count),
		"reason":             sdk.StringValue(reason),
		"start_" + axis.Unit: sdk.FloatValue(axis.Position(l.within.First)),
		"end_" + axis.Unit:   sdk.FloatValue(axis.Position(l.within.End - 1)),
	}
	if output != "" {
		key = output + "/" + key
		fields["output"] = sdk.StringValue(output)
	}
	return eventlog.NewEvent(l.run, eventlog.TypeLost, key, at, fields)
}

// backlogLoss is what the outputs lose with one segment.
type backlogLoss struct {
	events  []*sdk.Event
	outputs []string
	blocks  map[int64]bool // by sequence number
}

// loseBacklog records an event for each run and output that loses samples with a segment.
func (w *Writer) loseBacklog(candidate seglog.Candidate) (bool, error) {
	files := w.folder.NewPassiveReader()
	defer files.Close()
	loss := backlogLoss{blocks: map[int64]bool{}}
	err := NewReader(files, nil).readSegment(candidate.ID, func(s *segmentReader, want catalog.Entry) error {
		return w.findBacklogLoss(&loss, s, want, candidate)
	})
	if err != nil {
		return false, err
	}
	// The reader has requested a repair, which will account for the damaged blocks. The segment stays until a trim
	// after that repair.
	if err := files.Damage.Err(); err != nil {
		return false, err
	}
	if len(loss.events) == 0 {
		return false, nil
	}

	if err := w.events.Record(nil, loss.events); err != nil {
		return false, err
	}
	w.folder.Losses.Add(catalog.NewLossEntry(catalog.Loss{
		File:    candidate.File(),
		Records: int64(len(loss.blocks)),
		Reason:  seglog.BacklogReason(loss.outputs),
	}))
	return true, nil
}

func (w *Writer) findBacklogLoss(loss *backlogLoss, s *segmentReader, want catalog.Entry, candidate seglog.Candidate) error {
	index, err := readIndex(s.Segment, want)
	if err != nil {
		return err
	}
	for _, backlog := range candidate.Lacking {
		from, end := backlog.Within(candidate.Entry)
		lacked := slices.DeleteFunc(slices.Clone(index), func(p peaks) bool {
			return p.run == fillerRun || p.sequence < from || p.sequence >= end
		})
		runs, err := loss.addBlocks(s, lacked, w.outputs.Selection(backlog.Output))
		if err != nil {
			return err
		}
		for _, lost := range runs {
			loss.events = append(loss.events, lost.event(backlog.Output, trimReason, w.folder.Clock.Now()))
		}
		if len(runs) > 0 {
			loss.outputs = append(loss.outputs, backlog.Output)
		}
	}
	return nil
}

// addBlocks notes the blocks that an output lacks and selects, and returns them added up by run.
func (l *backlogLoss) addBlocks(s *segmentReader, lacked []peaks, selects func(sdk.Record) bool) ([]*lostSamples, error) {
	var inOrder []*lostSamples
	byRun := map[*sdk.Run]*lostSamples{}
	for _, block := range lacked {
		run, err := s.run(block.run)
		if err != nil {
			return nil, err
		}
		if !selects(&sdk.Block{Run: run}) {
			continue
		}
		lost := byRun[run]
		if lost == nil {
			lost = &lostSamples{run: run, within: Stretch{First: block.first}}
			byRun[run] = lost
			inOrder = append(inOrder, lost)
		}
		lost.within.End = block.end()
		lost.count += block.count
		l.blocks[block.sequence] = true
	}
	return inOrder, nil
}

// DamageEvents returns an event for each stretch that a run of a damaged segment lacks, and that no event explains.
func (w *Writer) DamageEvents(loss catalog.LossEntry) ([]*sdk.Event, error) {
	runs, err := w.events.Runs()
	if err != nil {
		return nil, err
	}
	oldest := loss.Segment.ID
	if kept := w.folder.Catalog.Entries(catalog.Blocks); len(kept) > 0 {
		oldest = min(oldest, kept[0].ID)
	}

	files := w.folder.NewPassiveReader()
	defer files.Close()
	reader := NewReader(files, nil)
	var events []*sdk.Event
	for _, run := range runs {
		if !run.MayBeIn(loss.Segment.ID) {
			continue
		}
		stretches, err := w.unexplained(reader, run, oldest)
		if err != nil {
			return nil, err
		}
		for _, stretch := range stretches {
			lost := lostSamples{run: run.Run, within: stretch, count: stretch.End - stretch.First}
			events = append(events, lost.event("", seglog.DamageReason, loss.Time))
		}
	}
	return events, nil
}

// unexplained returns the stretches that a run lacks for no known reason.
// The segments before oldest were removed on purpose.
func (w *Writer) unexplained(reader *Reader, run *eventlog.Run, oldest int64) ([]Stretch, error) {
	stored, err := reader.Stretches(run)
	if err != nil {
		return nil, err
	}
	expected := Stretch{End: run.Extent}
	if len(stored) > 0 { // The saved extent of an open run can be behind its blocks.
		expected.End = max(expected.End, stored[len(stored)-1].End)
	}
	if run.Start.Segment < oldest {
		if len(stored) == 0 {
			return nil, nil
		}
		expected.First = stored[0].First
	}

	explanations, err := w.events.HolesAndLosses(run)
	if err != nil {
		return nil, err
	}
	return uncovered(expected, stored, explanations), nil
}
