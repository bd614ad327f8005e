package store

import (
	"errors"
	"os"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
)

func (s *Store) share(series Series) int64 {
	if series == Blocks {
		return s.limits.Load().StreamDisk
	}
	return s.limits.Load().MaxDisk
}

// segmentBytes keeps a segment small beside the store, since space is freed a segment at a time.
func (s *Store) segmentBytes(series Series) int64 {
	share := s.share(series)
	if allowed := s.room.allowed.Load(); allowed > 0 {
		const leastShare = 1 << 20 // an empty segment takes a few pages
		share = min(share, max(allowed, leastShare))
	}
	return min(segmentBytes, share/segmentsPerShare)
}

// over reports whether a series lacks the room for a whole segment and its log.
func (s *Store) over(series Series) bool {
	used := size(s.folder.path(streamsDir))
	if series == Readings {
		if !s.limits.Load().NoStreams {
			used = 0
		}
		used += size(s.folder.path(), s.folder.path(readingsDir), s.folder.path(damagedDir))
	}
	// What is as good as gone must not cost another segment, which an output may still lack.
	for key := range s.lingering.Range {
		if n := key.(name); n.Series == series {
			if info, err := os.Stat(s.folder.segment(n)); err == nil {
				used -= info.Size()
			}
		}
	}
	return used > s.share(series)-2*s.segmentBytes(series)
}

// candidate is a segment that can be removed, and what that would cost.
type candidate struct {
	entry
	expired bool
	// held is set if any hold needs the segment, and unsummarized if that of the summaries does.
	held, unsummarized bool
	lacking            []cursorRow
}

func (c candidate) cost() int {
	switch {
	case len(c.lacking) > 0:
		return 2
	case c.held:
		return 1
	}
	return 0
}

// candidates returns a series' segments in the order in which they go: those that
// everyone has, then those that are only held, then the backlog; each oldest first.
func (s *Store) candidates(series Series, cursors []cursorRow) (list []candidate) {
	s.inCatalog(func(c *catalog) {
		for _, e := range c.of(series) {
			if e.Open || series == Readings && e.ID >= s.saved.Segment {
				continue
			}
			hasReadings := series == Readings && e.Count > 0
			one := candidate{
				entry:        e,
				expired:      c.expired(e, s.limits.Load().Retention),
				held:         hasReadings && s.isHeld(e),
				unsummarized: hasReadings && s.holds[SummariesHold].keeps(e),
			}
			one.lacking = slices.DeleteFunc(slices.Clone(cursors), func(c cursorRow) bool { return c.lacks(e) == 0 })
			list = append(list, one)
		}
	})
	slices.SortStableFunc(list, func(a, b candidate) int { return a.cost() - b.cost() })
	return list
}

// trim removes the segments past the retention that everyone has, and then as
// many as the disk limit demands. Before it removes one that an output has not passed, it calls
// lose, which reports whether that costs any output a record.
func (s *Store) trim(series Series, lose func(candidate) (bool, error)) error {
	cursors, err := s.positions()
	if err != nil {
		return err
	}
	for n := range s.lingering.Range {
		s.report("remove a segment", s.unlink(n.(name)))
	}
	over := s.over(series)
	for over && series == Readings && s.dropDamaged() {
		over = s.over(series)
	}
	for _, c := range s.candidates(series, cursors) {
		if !over && (!c.expired || c.cost() > 0) {
			continue
		}
		lost := false
		if len(c.lacking) > 0 {
			lost, err = lose(c)
			if err != nil {
				return err
			}
		}
		if c.unsummarized {
			s.inCatalog(func(k *catalog) { k.addUnsummarized(c.span) })
		}
		if c.unsummarized && !lost {
			s.addLoss(loss{
				Loss: Loss{
					File:    c.file(),
					Records: c.Count,
					Reason:  "removed at max_disk before it was summarized, so reports lack it; every output has it",
				},
				Slots: noSlots,
			})
		}
		if err := s.expire(c.entry); err != nil {
			return err
		}
		over = over && s.over(series)
	}
	if series == Readings {
		var failure error
		if over {
			failure = errors.New("the ledger, summaries and events take too much of it, and are never removed; raise max_disk")
		}
		s.report("keep within max_disk", failure)
	}
	return nil
}

// expire takes a segment from the catalog first, so that no crash makes it look lost.
// On a full disk that can fail, and then the space that it frees is needed for it.
func (s *Store) expire(e entry) error {
	unsaved := s.changeCatalog(func(c *catalog) { c.expire(e) })
	if err := s.unlink(e.name); err != nil {
		return err
	}
	s.repairs.Add(1) // a reader that keeps the file open keeps its space
	if unsaved != nil {
		return s.changeCatalog(func(*catalog) {})
	}
	return nil
}

// removeSegment is a variable so that a test can play Windows.
var removeSegment = sqlite.Remove

// unlink leaves a segment for the next trim if it is in use, as on Windows it is by any reader.
func (s *Store) unlink(n name) error {
	err := removeSegment(s.folder.segment(n))
	if sqlite.IsInUse(err) {
		s.lingering.Store(n, nil)
		return nil
	}
	s.lingering.Delete(n)
	return err
}

// dropDamaged removes the oldest file that was set aside, and reports whether there was one.
func (s *Store) dropDamaged() bool {
	files, _ := os.ReadDir(s.folder.path(damagedDir))
	return len(files) > 0 && os.Remove(s.folder.path(damagedDir, files[0].Name())) == nil
}
