package store

import (
	"errors"
	"fmt"
	"math"

	"github.com/dustin/go-humanize"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

// These are about the most that an imported reading, and each of its values, add to the segments, the ledger and the
// summaries together.
const (
	maxReadingBytes = 64
	maxValueBytes   = 32
)

var errImportRemoved = errors.New(
	"the store has removed some of the readings that were just imported, since max_disk, retention or the disk's " +
		"free space does not allow for them; raise the limit, or free some space")

// RecordsSince returns how many readings and outages the store holds from a position on.
func (s *Store) RecordsSince(start Position) int64 {
	return countFrom(s.folder.Catalog.Entries(Readings), start)
}

func countFrom(segments []catalog.Entry, start Position) int64 {
	var records int64
	for _, e := range segments {
		switch {
		case e.ID == start.Segment:
			records += max(0, e.Count-start.Sequence)
		case e.ID > start.Segment:
			records += e.Count
		}
	}
	return records
}

// ImportRoom says whether the store has room for an import.
type ImportRoom struct{ folder *seglog.Folder }

// ReadingsPerSegment returns how many readings of so many points take at most as much of the disk as a segment does.
func (r ImportRoom) ReadingsPerSegment(points int) int64 {
	return r.folder.Quota.SegmentBytes(Readings) / int64(maxReadingBytes+points*maxValueBytes)
}

// Check returns an error if an import that has stored so many readings, of so many points, must store no more.
//
// A full store makes room by removing its oldest readings. A large import would push out all the history that way, and
// then its own beginning, and removed readings cannot be imported again. So it is stopped a segment short of the limit.
// An import that takes less than a segment is let in, as polls are, or a store that has once filled could take none.
func (r ImportRoom) Check(stored int64, points int) error {
	if stored < r.ReadingsPerSegment(points) {
		return nil
	}

	margin := r.folder.Quota.SegmentBytes(Readings)
	if r.folder.Trimmer.Room(Readings).Bytes < margin {
		return fmt.Errorf("the store has grown to %s, and would soon remove its oldest readings to keep within max_disk; "+
			"raise max_disk", humanize.Bytes(uint64(r.folder.Dir.Size())))
	}
	if free := measureFree(r.folder.Dir.Path()); r.roomOnDisk(free) < margin {
		return fmt.Errorf("the disk of %s has only %s free, and the store would soon remove its oldest readings; "+
			"free some space", r.folder.Dir, humanize.Bytes(uint64(free)))
	}
	return nil
}

// CheckKept returns an error if the segment in which an import began, or a later one, is gone.
func (r ImportRoom) CheckKept(start Position) error {
	next := start.Segment
	for _, e := range r.folder.Catalog.Entries(Readings) {
		if e.ID > next {
			return errImportRemoved
		}
		next = max(next, e.ID+1)
	}
	return nil
}

// roomOnDisk returns how much the store can grow until it removes segments for lack of free space.
func (r ImportRoom) roomOnDisk(free int64) int64 {
	if free < 0 {
		return math.MaxInt64 // The system does not tell.
	}
	var peak int64
	r.folder.Catalog.With(func(c *catalog.Contents) { peak = c.LowSpacePeak })
	size := r.folder.Dir.Size()
	return min(free, allowedSize(size, free, r.folder.Quota.Limits().Reserve(), peak)-size)
}
