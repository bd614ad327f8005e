package store

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// measureFree is a variable so that a test can play a small disk.
var measureFree = freeSpace

// room keeps the store from filling a disk that has less space than max_disk.
type room struct {
	mu      sync.Mutex // one goroutine frees space at a time
	checked time.Time
	// allowed is the size that the store is held to, and 0 while the disk has space to spare.
	allowed atomic.Int64
}

// allowedSize returns how large a store may be on a disk that it shares with others. It leaves
// the reserve free, but takes a quarter of a disk that is too small for that. Whatever else fills
// the disk may take all that is freed, so the store never shrinks to less than half of its peak.
func allowedSize(size, free, reserve, peak int64) int64 {
	space := size + free
	return max(space-reserve, space/4, peak/2)
}

// keepDiskFree removes the oldest segments that nobody needs, while the disk's free space is low.
func (s *Store) keepDiskFree() error {
	if !s.room.mu.TryLock() {
		return nil
	}
	defer s.room.mu.Unlock()
	// The margin lets the store act before the alert fires, and lets an alert resolve.
	minFree := s.limits.Load().MinFree
	reserve := minFree + minFree/2
	free := measureFree(s.folder.path())
	if free/2 >= reserve {
		s.inCatalog(func(c *catalog) { c.CrowdedPeak = 0 })
	}
	if minFree == 0 || free < 0 || free-reserve >= segmentsPerShare*segmentBytes {
		s.room.allowed.Store(0)
		return nil
	}
	now := s.clock.Now()
	if now.Sub(s.room.checked).Abs() < time.Second { // a stream asks at every commit
		return nil
	}
	s.room.checked = now

	// The size is worked out before space runs low, so that the segments are small enough by then.
	size := s.Reader().Size()
	var allowed int64
	s.inCatalog(func(c *catalog) {
		if c.CrowdedPeak == 0 && free < reserve {
			c.CrowdedPeak = size
		}
		allowed = allowedSize(size, free, reserve, c.CrowdedPeak)
		if free < reserve {
			// A backlog can take the store beyond what it is allowed, and that is no size to defend.
			c.CrowdedPeak = max(c.CrowdedPeak, min(size, allowed))
		}
	})
	s.room.allowed.Store(allowed)
	if size <= allowed {
		return nil
	}
	for s.dropDamaged() {
		if s.Reader().Size() <= allowed {
			return nil
		}
	}
	return s.shrinkTo(allowed)
}

// shrinkTo divides a size between the series as max_disk is divided. Only a series
// that is over its part gives up segments, so a stream cannot push readings out.
func (s *Store) shrinkTo(allowed int64) error {
	cursors, err := s.positions()
	if err != nil {
		return err
	}
	// An analyzer reads its runs from the store, so they are a backlog too.
	unanalyzed, err := s.Streams.runs("NOT analyzed")
	if err != nil {
		return err
	}
	total := s.Reader().Size()
	var sizes, parts [seriesCount]int64
	sizes[Blocks] = size(s.folder.path(streamsDir))
	sizes[Readings] = total - sizes[Blocks]
	if limits := s.limits.Load(); !limits.NoStreams {
		parts[Blocks] = int64(float64(allowed) * float64(limits.StreamDisk) / float64(limits.StreamDisk+limits.MaxDisk))
	}
	parts[Readings] = allowed - parts[Blocks]
	var floor int64
	s.inCatalog(func(c *catalog) { floor = c.CrowdedPeak / 2 })

	for _, series := range []Series{Blocks, Readings} {
		for _, c := range s.candidates(series, cursors) {
			if total <= allowed || sizes[series] <= parts[series] || total-c.Bytes < floor || c.cost() > 0 {
				break
			}
			if series == Blocks && slices.ContainsFunc(unanalyzed, func(r *Run) bool { return r.touches(c.ID) }) {
				continue
			}
			s.log.Info("the disk's free space is low, so the store removes a segment that every output has", "file", s.folder.segment(c.name))
			if err := s.expire(c.entry); err != nil {
				return err
			}
			total -= c.Bytes
			sizes[series] -= c.Bytes
		}
	}
	return nil
}
