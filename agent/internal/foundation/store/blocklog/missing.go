package blocklog

import (
	"errors"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Missing returns, in order, the parts of a stretch of a run that were recorded
// and that the store has since removed or lost.
func (r *Reader) Missing(run *eventlog.Run, within Stretch) ([]Stretch, error) {
	stored, err := r.Stretches(run)
	if err != nil {
		return nil, err
	}
	holes, err := r.events.OfRun(run, eventlog.TypeHole)
	if err != nil {
		return nil, err
	}

	// A hole's event is stored later than the blocks that follow the hole. So beyond the saved extent of an open run,
	// absent samples may be a hole whose event is yet to come. There they count as missing only if the segment with the
	// run's beginning is gone.
	knownEnd := run.Extent
	if len(stored) > 0 && r.LacksBeginning(run) {
		knownEnd = max(knownEnd, stored[0].First)
	}
	known := Stretch{First: max(within.First, 0), End: min(within.End, knownEnd)}
	return uncovered(known, stored, holes), nil
}

// LacksBeginning reports whether the segment in which a run began is gone.
func (r *Reader) LacksBeginning(run *eventlog.Run) bool {
	return !r.files.IsListed(segmentName(run.Start.Segment))
}

// WholeFrom returns the zero time if the store has removed or lost none of the blocks that the selected runs
// had in [from, to). Otherwise it returns the time from which it has them all, which can be after the period.
func (r *Reader) WholeFrom(from, to time.Time, selects func(*sdk.Run) bool) (time.Time, error) {
	runs, err := r.events.Runs()
	if err != nil {
		return time.Time{}, err
	}
	var wholeFrom time.Time
	for _, run := range runs {
		endedBefore := !run.Ended.IsZero() && run.Ended.Before(from)
		if !selects(run.Run) || endedBefore {
			continue
		}
		// Later runs matter only if the period itself is affected.
		if !run.Started.Before(to) && wholeFrom.IsZero() {
			break
		}
		missing, err := r.Missing(run, stretchFrom(0))
		if err != nil {
			return time.Time{}, err
		}
		if len(missing) == 0 {
			continue
		}
		resumes, err := r.timeOfBlockFrom(run, missing[len(missing)-1].End)
		if err != nil {
			return time.Time{}, err
		}
		if resumes.After(from) && resumes.After(wholeFrom) {
			wholeFrom = resumes
		}
	}
	return wholeFrom, nil
}

// timeOfBlockFrom returns the time of a run's first stored block from a sample on or, if there
// is none, a time after the run. It rounds up to a millisecond, which is what a user is shown.
func (r *Reader) timeOfBlockFrom(run *eventlog.Run, sample int64) (time.Time, error) {
	at := time.Now()
	if !run.Ended.IsZero() {
		at = run.Ended.Add(time.Nanosecond)
	}
	err := r.Samples(run, stretchFrom(sample), func(b *sdk.Block) error {
		at = b.Time
		return errStop
	})
	if err != nil && !errors.Is(err, errStop) {
		return time.Time{}, err
	}
	return at.Add(time.Millisecond - 1).Truncate(time.Millisecond).UTC(), nil
}
