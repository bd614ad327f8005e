package store

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// longStretch is about a segment's samples. The indexes of a longer one are read two at a time.
const longStretch = 1 << 25

// eachSegment calls f with each segment that has blocks within a stretch of a run, and their index.
// A run's blocks are in order, so the segments before and after the stretch are not read.
func (r *Reader) eachSegment(run *Run, within Stretch, f func(name, []peaks) error) error {
	key := runKey(run.Input, run.ID)
	read := func(s *segment, want entry) ([]peaks, error) {
		if s.endsBefore(key, within.First, want) {
			return nil, nil
		}
		return s.index(want)
	}
	segments := slices.DeleteFunc(r.entries(Blocks), func(e entry) bool { return !run.touches(e.ID) })
	var next indexAhead
	defer next.done.Wait()
	for i, e := range segments {
		index, known := next.take()
		var err error
		if !known {
			if i+1 < len(segments) && within.End-within.First > longStretch {
				next.begin(r.folder, segments[i+1], read)
			}
			err = r.inSegment(e.name, func(s *segment, want entry) (err error) {
				index, err = read(s, want)
				return err
			})
		}
		past := slices.ContainsFunc(index, func(p peaks) bool { return p.run == key && p.first+p.count >= within.End })
		index = slices.DeleteFunc(index, func(p peaks) bool { return p.run != key || !p.reaches(within) })
		if err == nil && len(index) > 0 {
			err = f(e.name, index)
		}
		if err != nil || past {
			return err
		}
	}
	return nil
}

// indexAhead reads a segment's index on a connection of its own. It leaves any failure for the reader to meet again.
type indexAhead struct {
	done  sync.WaitGroup
	index []peaks
	whole bool
}

func (a *indexAhead) begin(f folder, want entry, read func(*segment, entry) ([]peaks, error)) {
	a.done.Go(func() {
		if s, err := f.openSegment(want.name); err == nil {
			defer s.db.Close()
			if index, err := read(s, want); err == nil {
				a.index = index
				a.whole = true
			}
		}
	})
}

func (a *indexAhead) take() (index []peaks, whole bool) {
	a.done.Wait()
	index = a.index
	whole = a.whole
	a.index = nil
	a.whole = false
	return index, whole
}

// Stretch is the samples from First up to but not including End.
type Stretch struct{ First, End int64 }

func (s Stretch) compare(other Stretch) int { return cmp.Compare(s.First, other.First) }

// Stretches returns the stretches of a run that the store holds, in order.
func (r *Reader) Stretches(run *Run) (all []Stretch, err error) {
	err = r.eachSegment(run, Stretch{0, math.MaxInt64}, func(_ name, index []peaks) error {
		for _, p := range index {
			if last := len(all) - 1; last >= 0 && all[last].End == p.first {
				all[last].End += p.count
			} else {
				all = append(all, Stretch{p.first, p.first + p.count})
			}
		}
		return nil
	})
	return all, err
}

// Extent returns the run's extent, which until it has ended grows with its blocks.
func (r *Reader) Extent(run *Run) (int64, error) {
	extent := run.Extent
	if !run.Ended.IsZero() {
		return extent, nil
	}
	err := r.eachSegment(run, Stretch{extent, math.MaxInt64}, func(_ name, index []peaks) error {
		last := index[len(index)-1]
		extent = max(extent, last.first+last.count)
		return nil
	})
	return extent, err
}

// Samples yields, in order, the blocks that hold any of a stretch of a run.
func (r *Reader) Samples(run *Run, want Stretch, yield func(*sdk.Block) error) error {
	return r.eachSegment(run, want, func(n name, index []peaks) error {
		for at, last := index[0].sequence, index[len(index)-1].sequence; at <= last; {
			blocks, next, err := r.blocksAt(Position{n.ID, at}, index[0].run)
			if err != nil || next <= at {
				return err
			}
			for _, b := range blocks[:min(int64(len(blocks)), last+1-at)] {
				if err := yield(b); err != nil {
					return err
				}
			}
			at = next
		}
		return nil
	})
}
