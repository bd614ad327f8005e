package ledger

import (
	"slices"
	"time"
)

// History reads one device's runs. It reads only the chunks of the time that is asked for, and keeps none of them.
// The functions that it is passed must not change the ledger.
type History struct {
	device *device // nil if the ledger does not know it
}

// History returns the history of a device, which is empty if the ledger does not know it.
func (l *Ledger) History(key Key) History { return History{device: l.devices.byKey[key]} }

// Changes returns a number that stays the same while the device only has further Good slots in its last run.
func (h History) Changes() uint64 {
	if h.device == nil {
		return 0
	}
	return h.device.changes
}

// Walk yields the runs that reach into [from, to), whole and in order, until yield returns false.
func (h History) Walk(from, to time.Time, yield func(Run) bool) error {
	if h.device == nil || to.Before(from) {
		return nil
	}
	return h.device.walk(nanosOf(from), nanosOf(to), func(e entry) bool { return yield(e.run()) })
}

// WalkBack yields the runs that start before a time, the latest first, until yield returns false.
func (h History) WalkBack(before time.Time, yield func(Run) bool) error {
	if h.device == nil {
		return nil
	}
	return h.device.walkBack(nanosOf(before), func(e entry) bool { return yield(e.run()) })
}

// WalkFolded yields the slots that start in [from, to) as they are stored, so that a run can stand for thousands.
// See [Run.Mix] and [Run.SlotLength].
func (h History) WalkFolded(from, to time.Time, yield func(Run) bool) error {
	if h.device == nil {
		return nil
	}
	start := nanosOf(from)
	stop := nanosOf(to)
	return h.device.eachFolded(start, stop, func(e entry) bool {
		e = e.cutFrom(start).cutBefore(stop)
		return e.from >= e.to || yield(e.run())
	})
}

// Folded is [Ledger.RunsAround] with the runs between the margins as [History.WalkFolded] gives them.
func (h History) Folded(from, to time.Time, margin int) ([]Run, error) {
	var runs, later []Run
	err := h.WalkBack(from, func(run Run) bool {
		runs = append(runs, run)
		return len(runs) < margin
	})
	if err != nil {
		return nil, err
	}
	if to.Before(from) {
		to = from
	}
	err = h.Walk(to, lastTime, func(run Run) bool {
		if !run.From.Before(to) {
			later = append(later, run)
		}
		return len(later) < margin
	})
	if err != nil {
		return nil, err
	}

	if len(runs) > 0 {
		from = runs[0].To
		slices.Reverse(runs)
	}
	to = lastTime
	if len(later) > 0 {
		to = later[0].From
	}
	err = h.WalkFolded(from, to, func(run Run) bool {
		runs = append(runs, run)
		return true
	})
	runs = append(runs, later...)

	// A run can have been entered before its device was put on the roll.
	for i := range runs {
		if since := h.device.since; since != 0 && runs[i].From.Equal(fromNanos(since)) {
			runs[i].Joined = true
		}
	}
	return runs, err
}

// FoldedRuns is [Ledger.Runs] with the runs folded, so that it takes little memory for a long period.
func (h History) FoldedRuns(from, to time.Time) ([]Run, error) {
	runs, err := h.Folded(from, to, 1)
	return slices.DeleteFunc(runs, func(run Run) bool { return !run.To.After(from) || !run.From.Before(to) }), err
}

// pieceAt returns the patch that has a time, or else the part of a chunk that has it and lies under no patch.
func (d *device) pieceAt(t int64) (patch, error) {
	index := d.patchIndex(t)
	next := d.patchAt(index)
	if next.start <= t {
		return *next, nil
	}
	start := int64(beginningOfTime)
	if index > 0 {
		start = d.patches[index-1].stop
	}
	saved, err := d.file.chunkAt(d, t)
	if err != nil || start <= saved.start && saved.stop <= next.start {
		return saved, err
	}
	// A saved run can reach under a patch if, since a reader loaded the ledger, the agent has extended it and saved.
	return saved.within(start, next.start), nil
}

// eachFolded yields the entries that reach into [from, to), as they are stored.
func (d *device) eachFolded(from, to int64, yield func(entry) bool) error {
	for at := from; at != endOfTime; {
		piece, err := d.pieceAt(at)
		if err != nil {
			return err
		}
		for _, e := range piece.entries[firstEndingAfter(piece.entries, at):] {
			if at != from { // The agent may have saved other chunks since the last piece was read.
				e = e.cutFrom(at)
			}
			if e.from >= to || e.from < e.to && !yield(e) {
				return nil
			}
		}
		if piece.stop >= to {
			return nil
		}
		at = piece.stop
	}
	return nil
}

// eachForward is eachFolded with the runs of a mix in its place.
func (d *device) eachForward(from, to int64, yield func(entry) bool) error {
	return d.eachFolded(from, to, func(folded entry) bool {
		for e := range folded.unmixed {
			if e.from >= to || e.to > from && !yield(e) {
				return false
			}
		}
		return true
	})
}

// eachBackward is eachForward for the entries that start before a time, the latest first.
func (d *device) eachBackward(before int64, yield func(entry) bool) error {
	for at := before; at != beginningOfTime; {
		piece, err := d.pieceAt(at - 1)
		if err != nil {
			return err
		}
		if at != before && piece.stop > at { // The agent has saved other chunks since the last piece was read.
			piece = piece.within(piece.start, at)
		}
		for _, folded := range slices.Backward(piece.entries[:countBefore(piece.entries, at)]) {
			if !d.file.unmixBackward(folded, at, yield) {
				return nil
			}
		}
		at = piece.start
	}
	return nil
}

// unmixBackward yields an entry's runs that start before a time, the latest first. It returns false once yield has.
func (f *file) unmixBackward(folded entry, before int64, yield func(entry) bool) bool {
	if !folded.mix.hasPlaces() {
		return yield(folded)
	}
	runs := f.buffer[:0]
	f.buffer = nil // yield may read the ledger too.
	defer func() { f.buffer = runs }()
	for e := range folded.unmixed {
		if e.from >= before {
			break
		}
		runs = append(runs, e)
	}
	for _, e := range slices.Backward(runs) {
		if !yield(e) {
			return false
		}
	}
	return true
}

// walk is eachForward with the runs of a series in its place.
func (d *device) walk(from, to int64, yield func(entry) bool) error {
	return d.eachForward(from, to, func(e entry) bool {
		if e.every == 0 {
			return yield(e)
		}
		if from > e.from {
			e = e.cutFrom(from - e.interval + 1)
		}
		for ; e.from < min(e.to, to); e = e.cutFrom(e.from + 1) {
			if !yield(e.firstRun()) {
				return false
			}
		}
		return true
	})
}

// walkBack is eachBackward with the runs of a series in its place.
func (d *device) walkBack(before int64, yield func(entry) bool) error {
	return d.eachBackward(before, func(e entry) bool {
		if e.every == 0 {
			return yield(e)
		}
		for e = e.cutBefore(before); e.from < e.to; e = e.cutBefore(e.to - e.interval) {
			if !yield(e.lastRun()) {
				return false
			}
		}
		return true
	})
}
