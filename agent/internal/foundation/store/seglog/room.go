package seglog

import (
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

// reservedSegments is the room that a trim leaves. It is for the next segment and its write-ahead log, and for the
// scratch file in which the last one is compacted.
const reservedSegments = 2

// Room is how far a series can grow until segments are removed.
type Room struct {
	// Bytes is the room until those go that nobody needs.
	Bytes int64
	// ForNeeded is the room until any others go. It is more than Bytes by what history takes beyond its share, so that
	// history never pushes out a record that is still needed.
	ForNeeded int64
	// Sizes is the measurement that the two come from.
	Sizes datadir.Sizes
}

func (r Room) forcesOut(candidate Candidate, least int64) bool {
	if candidate.Cost == CostNothing {
		return r.Bytes < least || candidate.pastRetention
	}
	return r.ForNeeded < least
}

// Room measures the folder. All files but the streams' segments count against the share of readings.
func (t *Trimmer) Room(series catalog.Series) Room {
	quota := t.folder.Quota
	sizes := t.folder.Dir.Measure()
	used := sizes.Streams
	var excess int64
	if series == catalog.Readings {
		used = sizes.Total - t.folder.ScratchBytes()
		if !quota.Limits().NoStreams {
			used -= sizes.Streams
		}
		excess = max(0, sizes.History-quota.HistoryShare())
	}
	// A file that only waits to be deleted does not count. Otherwise another segment would be removed in its place, and
	// an output may still lack that one.
	for key := range t.inUse.Range {
		name := key.(catalog.Name)
		if name.Series == series {
			used -= max(0, datadir.FileSize(t.folder.Dir.Path(name.File())))
		}
	}
	bytes := quota.Share(series) - reservedSegments*quota.SegmentBytes(series) - used
	return Room{Bytes: bytes, ForNeeded: bytes + excess, Sizes: sizes}
}

// RoomForScratch returns how large the scratch file of a compaction can get within max_disk.
func (t *Trimmer) RoomForScratch() int64 {
	return t.Room(catalog.Readings).Bytes + reservedSegments*t.folder.Quota.SegmentBytes(catalog.Readings)
}
