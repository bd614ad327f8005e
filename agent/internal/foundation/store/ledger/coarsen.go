package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// These take the place of what coarsening has given up.
const (
	DroppedReason = "the reason is no longer kept"
	CountedReason = "only the counts of these slots are kept, and not their times"
)

const (
	// ContextRuns is how many runs on each side of a time without records can affect what is expected in it.
	// Coarsening leaves their places alone.
	ContextRuns = 50

	// A step takes up to chunksPerDevice chunks of each of devicesPerStep devices.
	devicesPerStep  = 16
	chunksPerDevice = 6

	day = 24 * time.Hour
)

// Rules is what a pipeline says about coarsening.
type Rules struct {
	// KeepFrom is the start of the backfill's window. Nothing from then on is touched, unless it is zero.
	KeepFrom time.Time
	// NextCut is that of [Coarsening].
	NextCut func(device Key, t time.Time) time.Time
}

// Coarsening gives up the detail of old gaps among readings. At [aging.Hours] they lose their reasons. At [aging.Days]
// they become counts for each day; see [Run.IsCounted]. Outages stay as they are, since they can still be filled.
type Coarsening struct {
	Level aging.Level
	// Periods has the times that may be touched, in order. No reading of theirs may be left to revise.
	Periods []Period
	// NextCut returns the first time after t at which a device's counts must be divided, such as the next local
	// midnight. They are divided at each midnight in UTC as well. It may be nil.
	NextCut func(device Key, t time.Time) time.Time
}

// A device's last chunk is never among these, since it stops at the end of time.
const selectFinerChunks = `SELECT device, start, stop FROM chunks INDEXED BY chunks_by_age
	WHERE level = ?1 AND stop > ?2 AND stop <= ?3 AND start >= ?2 ORDER BY stop LIMIT ?4`

// finerChunks returns the oldest chunks within a period that are finer than the level.
func (c Coarsening) finerChunks(l *Ledger, p Period, limit int) ([]chunkRef, error) {
	var found []chunkRef
	to := min(nanosOf(p.To), endOfTime-1)
	for level := range min(c.Level, aging.Days) {
		chunks, err := findChunks(l, selectFinerChunks, int64(level), nanosOf(p.From), to, limit)
		if err != nil {
			return nil, err
		}
		found = append(found, chunks...)
	}
	slices.SortStableFunc(found, func(a, b chunkRef) int { return cmp.Compare(a.stop, b.stop) })
	return found[:min(limit, len(found))], nil
}

// Oldest returns the start of what [Coarsening.Step] would take next, or the zero time.
func (c Coarsening) Oldest(l *Ledger) (time.Time, error) {
	for _, p := range c.Periods {
		chunks, err := c.finerChunks(l, p, 1)
		if err != nil {
			return time.Time{}, err
		}
		if len(chunks) == 0 {
			continue
		}
		oldest := chunks[0].stop - 1
		err = chunks[0].device.eachFolded(chunks[0].start, chunks[0].stop, func(e entry) bool {
			oldest = e.from
			return false
		})
		return fromNanos(oldest), err
	}
	return time.Time{}, nil
}

// Step coarsens some of the oldest chunks in one transaction. It returns the end of the time that it has touched, or
// the zero time if it can take nothing.
func (c Coarsening) Step(l *Ledger) (until time.Time, err error) {
	for _, p := range c.Periods {
		rewrites, err := c.rewritesIn(l, p)
		if err != nil {
			return time.Time{}, err
		}
		if len(rewrites) == 0 {
			continue
		}

		end := int64(beginningOfTime)
		err = l.file.write(func(w *writer) {
			for _, r := range rewrites {
				w.replaceChunks(r.device, r.chunks, min(c.Level, aging.Days))
				end = max(end, r.chunks[len(r.chunks)-1].stop)
			}
		})
		return fromNanos(end), err
	}
	return time.Time{}, nil
}

// rewritesIn returns the coarse forms of the oldest chunks in a period.
func (c Coarsening) rewritesIn(l *Ledger, p Period) ([]rewrite, error) {
	oldest, err := c.finerChunks(l, p, devicesPerStep*chunksPerDevice)
	if err != nil {
		return nil, err
	}
	var rewrites []rewrite
	for _, first := range oldest {
		d := first.device
		// Chunks under a patch wait until that has been saved.
		limit := min(nanosOf(p.To), d.patchAt(0).start)
		isTaken := slices.ContainsFunc(rewrites, func(r rewrite) bool { return r.device == d })
		if isTaken || first.stop > limit || len(rewrites) == devicesPerStep {
			continue
		}
		fine, err := readToCoarsen(first, nanosOf(p.From), limit)
		if err != nil {
			return nil, err
		}
		coarse, err := c.coarsen(d, fine)
		if err != nil {
			return nil, err
		}
		rewrites = append(rewrites, rewrite{device: d, chunks: packChunks(coarse)})
	}
	return rewrites, nil
}

// readToCoarsen reads a chunk and the next few, as far as they lie in [from, to). It also reads the one before, which
// the last step has left part empty.
func readToCoarsen(first chunkRef, from, to int64) (patch, error) {
	d := first.device
	start := first.start
	if start > from {
		before, err := d.file.chunkAt(d, start-1)
		if err != nil {
			return patch{}, err
		}
		if before.start >= from {
			start = before.start
		}
	}
	stop := first.stop
	for range chunksPerDevice - 1 {
		next, err := d.file.chunkAt(d, stop)
		if err != nil {
			return patch{}, err
		}
		if next.stop > to || next.stop == endOfTime {
			break
		}
		stop = next.stop
	}
	return d.read(start, stop)
}

func (c Coarsening) coarsen(d *device, p patch) (patch, error) {
	dropReasons(p.entries)
	if c.Level < aging.Days {
		return p, nil
	}
	keep, err := d.findNearHoles(p)
	if err != nil {
		return patch{}, err
	}

	counter := dayCounter{nextCut: func(t int64) int64 { return c.nextCut(d.key, t) }}
	for i := 0; i < len(p.entries); {
		count := countMixable(p.entries[i:])
		if kept := slices.Index(keep[i:i+count], true); kept >= 0 {
			count = kept
		}
		if count == 0 {
			counter.entries = append(counter.entries, p.entries[i])
			i++
			continue
		}
		counter.add(p.entries[i : i+count])
		i += count
	}
	p.entries = counter.entries
	return p, nil
}

func (c Coarsening) nextCut(device Key, t int64) int64 {
	at := fromNanos(t)
	next := at.Truncate(day).Add(day)
	if c.NextCut != nil {
		if cut := c.NextCut(device, at); cut.After(at) && cut.Before(next) {
			next = cut
		}
	}
	return nanosOf(next)
}

func dropReasons(entries []entry) {
	replaced := map[*outcome]*outcome{}
	for i, e := range entries {
		if e.outage || e.mix != nil || e.quality == sdk.Good {
			continue
		}
		if replaced[e.outcome] == nil {
			without := *e.outcome
			without.reason = DroppedReason
			replaced[e.outcome] = &without
		}
		entries[i].outcome = replaced[e.outcome]
	}
}

// findNearHoles flags the entries of a patch that lie within [ContextRuns] of a time without records.
func (d *device) findNearHoles(p patch) ([]bool, error) {
	var before, after []entry
	err := d.eachBackward(p.start, func(e entry) bool {
		before = append(before, e)
		return len(before) < ContextRuns
	})
	if err != nil {
		return nil, err
	}
	err = d.eachForward(p.stop, endOfTime, func(e entry) bool {
		after = append(after, e)
		return len(after) < ContextRuns
	})
	slices.Reverse(before)

	all := slices.Concat(before, p.entries, after)
	near := make([]bool, len(all))
	for i, e := range all {
		if e.every > 0 || i > 0 && all[i-1].to != e.from {
			for j := max(0, i-ContextRuns); j < min(len(all), i+ContextRuns); j++ {
				near[j] = true
			}
		}
	}
	return near[len(before):][:len(p.entries)], err
}

// dayCounter makes counts of runs.
type dayCounter struct {
	nextCut func(t int64) int64
	entries []entry
	// runs is those since the last cut.
	runs []entry
}

// add takes runs that [countMixable] accepts.
func (c *dayCounter) add(runs []entry) {
	cut := c.nextCut(runs[0].from)
	for _, run := range runs {
		for run.from < run.to {
			if run.from >= cut {
				c.finish()
				cut = c.nextCut(run.from)
			}
			c.runs = append(c.runs, run.cutBefore(cut))
			run = run.cutFrom(cut)
		}
	}
	c.finish()
}

// finish counts the runs since the last cut, unless they are so few that this would save nothing.
func (c *dayCounter) finish() {
	if len(c.runs) >= minMixRuns {
		mix := newMix(c.runs)
		mix.Places = nil
		for _, run := range c.runs {
			mix.Fingerprint += plainFingerprint(run.run())
		}
		c.entries = append(c.entries, entryOfMix(c.runs, mix))
	} else {
		for _, run := range c.runs {
			c.entries = appendEntry(c.entries, run)
		}
	}
	c.runs = c.runs[:0]
}
