package blocklog

import (
	"slices"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

// LongStretch is roughly the number of samples in one segment. For a longer stretch, the indexes of two segments are
// read in parallel.
const LongStretch = 1 << 25

// eachIndex calls use with each segment that has blocks within a stretch of a run, and the index of those blocks.
// A run's blocks are in order, so the segments before and after the stretch are not read.
func (r *Reader) eachIndex(run *eventlog.Run, within Stretch, use func(segment int64, index []peaks) error) error {
	query := indexQuery{run: keyOf(run.Run), within: within}
	segments := slices.DeleteFunc(r.files.Entries(catalog.Blocks), func(e catalog.Entry) bool { return !run.MayBeIn(e.ID) })
	isLong := within.End-within.First > LongStretch

	var prefetch indexPrefetch
	defer prefetch.done.Wait()
	for i, segment := range segments {
		index, ok := prefetch.take()
		if !ok {
			if isLong && i+1 < len(segments) {
				prefetch.start(r.files.Dir, segments[i+1], query)
			}
			err := r.files.ReadSegment(segment.Name, func(s *seglog.Segment, want catalog.Entry) (err error) {
				index, err = query.read(s, want)
				return err
			})
			if err != nil {
				return err
			}
		}

		isLast := slices.ContainsFunc(index, query.reachesEnd)
		index = slices.DeleteFunc(index, query.excludes)
		if len(index) > 0 {
			if err := use(segment.ID, index); err != nil {
				return err
			}
		}
		if isLast {
			break
		}
	}
	return nil
}

// indexQuery looks for the blocks of a run that reach into a stretch.
type indexQuery struct {
	run    string
	within Stretch
}

func (q indexQuery) excludes(p peaks) bool { return p.run != q.run || !p.reaches(q.within) }

func (q indexQuery) reachesEnd(p peaks) bool { return p.run == q.run && p.end() >= q.within.End }

// read returns a segment's whole index, or nothing if the segment's last block shows that it lies before the stretch.
func (q indexQuery) read(s *seglog.Segment, want catalog.Entry) ([]peaks, error) {
	if !want.Open {
		// An error is ignored, since reading the index meets it again.
		last, _ := readPeaks(s, "width = ? AND sequence = ?", coarseWidth, want.Count-1)
		if len(last) == 1 && last[0].run == q.run && last[0].end() <= q.within.First {
			return nil, nil
		}
	}
	return readIndex(s, want)
}

// indexPrefetch reads a segment's index on its own goroutine and connection. It drops any error, because the reader
// then reads the segment itself and handles the error there.
type indexPrefetch struct {
	done  sync.WaitGroup
	index []peaks
	ok    bool
}

func (p *indexPrefetch) start(dir datadir.Dir, want catalog.Entry, query indexQuery) {
	p.done.Go(func() {
		segment, err := seglog.OpenSegment(dir, want.Name)
		if err != nil {
			return
		}
		defer segment.Close()
		index, err := query.read(segment, want)
		if err != nil {
			return
		}
		p.index = index
		p.ok = true
	})
}

// take waits for the index, and reports false if none was started or it could not be read.
func (p *indexPrefetch) take() ([]peaks, bool) {
	p.done.Wait()
	if !p.ok {
		return nil, false
	}
	p.ok = false
	return p.index, true
}
