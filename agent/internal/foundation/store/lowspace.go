package store

import (
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/outputdb"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

const (
	// plentyOfSpace is the free space, beyond the reserve, at which segments can have their full size.
	plentyOfSpace = seglog.SegmentsPerShare * seglog.MaxSegmentBytes
	// sizeCheckInterval limits how often the store is measured, since a stream asks at every commit.
	sizeCheckInterval = time.Second
)

// measureFree is a variable so that a test can act as a small disk.
var measureFree = datadir.FreeSpace

// lowSpace keeps the store from filling a disk that has less space than max_disk.
type lowSpace struct {
	folder  *seglog.Folder
	outputs *outputdb.DB
	events  *eventlog.Writer

	mu      sync.Mutex // lets one goroutine free space at a time
	checked time.Time
}

// allowedSize returns how large a store may be on a disk that it shares with other programs. The store leaves the
// reserve free, but may always use a quarter of the space (its own size plus the free bytes). Another program may use
// up all that is freed, so the store never shrinks to less than half of its peak.
func allowedSize(size, free, reserve, peak int64) int64 {
	space := size + free
	return max(space-reserve, space/4, peak/2)
}

// keepDiskFree removes the oldest segments that nobody needs, while the disk's free space is low.
func (l *lowSpace) keepDiskFree() {
	if !l.mu.TryLock() {
		return
	}
	defer l.mu.Unlock()
	err := l.check()
	l.folder.Report("keep the disk from filling", err)
}

func (l *lowSpace) check() error {
	reserve := l.folder.Quota.Limits().Reserve()
	free := measureFree(l.folder.Dir.Path())
	if free/2 >= reserve {
		l.folder.Catalog.With(func(c *catalog.Contents) { c.LowSpacePeak = 0 })
	}
	if reserve == 0 || free < 0 || free-reserve >= plentyOfSpace {
		l.folder.Quota.SetAllowed(0)
		return nil
	}
	now := l.folder.Clock.Now()
	if now.Sub(l.checked).Abs() < sizeCheckInterval {
		return nil
	}
	l.checked = now
	for free < reserve && l.folder.TrimCopies(false) {
		free = measureFree(l.folder.Dir.Path())
	}

	// The allowed size is worked out before space runs low, so that the segments are small enough by then.
	size := l.folder.Dir.Size()
	allowed := l.updateAllowed(size, free, reserve)
	for size > allowed && l.folder.Dir.RemoveOldestDamaged() {
		size = l.folder.Dir.Size()
	}
	if size <= allowed {
		return nil
	}
	return l.shrinkTo(allowed)
}

// updateAllowed returns the size that the store is held to from now on.
func (l *lowSpace) updateAllowed(size, free, reserve int64) int64 {
	isLow := free < reserve
	var allowed int64
	l.folder.Catalog.With(func(c *catalog.Contents) {
		if isLow && c.LowSpacePeak == 0 {
			c.LowSpacePeak = size
		}
		allowed = allowedSize(size, free, reserve, c.LowSpacePeak)
		if isLow {
			// A backlog can make the store larger than allowed. That excess must not raise the peak, half of which is
			// always kept.
			c.LowSpacePeak = max(c.LowSpacePeak, min(size, allowed))
		}
	})
	l.folder.Quota.SetAllowed(allowed)
	return allowed
}

// divide shares a size between the series as max_disk is shared.
func divide(size int64, limits Limits) [catalog.SeriesCount]int64 {
	var shares [catalog.SeriesCount]int64
	if !limits.NoStreams {
		shares[Blocks] = int64(float64(size) * float64(limits.StreamDisk) / float64(limits.StreamDisk+limits.MaxDisk))
	}
	shares[Readings] = size - shares[Blocks]
	return shares
}

// shrinkTo takes segments only from a series that is over its share of the size, so a stream cannot push readings out.
func (l *lowSpace) shrinkTo(allowed int64) error {
	backlogs, err := l.outputs.Backlogs()
	if err != nil {
		return err
	}
	// An analyzer reads its runs from the store, so they are a backlog too.
	unanalyzed, err := l.events.UnanalyzedRuns()
	if err != nil {
		return err
	}

	measured := l.folder.Dir.Measure()
	total := measured.Total
	var sizes [catalog.SeriesCount]int64
	sizes[Blocks] = measured.Streams
	sizes[Readings] = total - sizes[Blocks]
	shares := divide(allowed, l.folder.Quota.Limits())
	var minTotal int64
	l.folder.Catalog.With(func(c *catalog.Contents) { minTotal = c.LowSpacePeak / 2 })

	for _, series := range []Series{Blocks, Readings} {
		for _, candidate := range l.folder.Trimmer.Candidates(series, backlogs) {
			tooLarge := total > allowed && sizes[series] > shares[series]
			if !tooLarge || total-candidate.Bytes < minTotal || candidate.Cost != seglog.CostNothing {
				break
			}
			if series == Blocks && slices.ContainsFunc(unanalyzed, func(r *Run) bool { return r.MayBeIn(candidate.ID) }) {
				continue
			}
			l.folder.Log.Info("the disk's free space is low, so the store removes a segment that every output has",
				"file", l.folder.Dir.Path(candidate.File()))
			if err := l.folder.Trimmer.Remove(candidate.Entry); err != nil {
				return err
			}
			total -= candidate.Bytes
			sizes[series] -= candidate.Bytes
		}
	}
	return nil
}
