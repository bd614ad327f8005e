package seglog

import (
	"sync/atomic"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
)

const (
	// MaxSegmentBytes is the size at which a segment ends at the latest.
	MaxSegmentBytes = 64 << 20
	// MaxSegmentAge is the age at which a segment ends at the latest.
	MaxSegmentAge = 24 * time.Hour
	// SegmentsPerShare is the least number of segments that a series' share of the disk holds.
	SegmentsPerShare = 16
	// segmentsPerRetention limits a segment's age to a fraction of the retention, since records are removed a segment
	// at a time.
	segmentsPerRetention = 4
	// minShareBytes keeps segments from getting too small on a nearly full disk, since even an empty segment takes a
	// few pages.
	minShareBytes = 1 << 20
)

// Limits says how much a store keeps.
type Limits struct {
	Retention time.Duration
	// StreamDisk is the share of streams, and MaxDisk that of all else in the folder.
	MaxDisk, StreamDisk int64
	// NoStreams says that the pipeline has no streams. MaxDisk then covers the whole store, including blocks of earlier
	// streams.
	NoStreams bool
	// MinFree is the free space below which the disk counts as nearly full. To stay above it, the store removes records
	// that every output has.
	MinFree int64
}

// Reserve returns the space that the store leaves free. It is half as much again as the threshold of the disk alert.
// So the store acts before that alert fires, and frees enough for it to resolve.
func (l Limits) Reserve() int64 { return l.MinFree + l.MinFree/2 }

// Quota holds the present limits, and derives sizes from them. It is safe for concurrent use.
type Quota struct {
	limits atomic.Pointer[Limits]
	// allowed is the size that low free space holds the store to, and 0 while the disk has space to spare.
	allowed atomic.Int64
}

func newQuota(limits Limits) *Quota {
	q := &Quota{}
	q.limits.Store(&limits)
	return q
}

// Limits returns the present limits.
func (q *Quota) Limits() Limits { return *q.limits.Load() }

// SetLimits reports whether the limits have changed.
func (q *Quota) SetLimits(limits Limits) bool {
	old := q.limits.Swap(&limits)
	return *old != limits
}

// SetAllowed sets the size that low free space holds the store to, or with 0 lifts that limit.
func (q *Quota) SetAllowed(size int64) { q.allowed.Store(size) }

// Share returns the bytes that a series may take.
func (q *Quota) Share(series catalog.Series) int64 {
	if series == catalog.Blocks {
		return q.Limits().StreamDisk
	}
	return q.Limits().MaxDisk
}

// SegmentBytes returns the size at which a segment ends. It is small beside
// the store, since space is freed a segment at a time.
func (q *Quota) SegmentBytes(series catalog.Series) int64 {
	share := q.Share(series)
	if allowed := q.allowed.Load(); allowed > 0 {
		share = min(share, max(allowed, minShareBytes))
	}
	return min(MaxSegmentBytes, share/SegmentsPerShare)
}

// SegmentAge returns the age at which a segment ends.
func (q *Quota) SegmentAge(series catalog.Series) time.Duration {
	if series == catalog.Blocks {
		return MaxSegmentAge
	}
	return min(MaxSegmentAge, q.Limits().Retention/segmentsPerRetention)
}

// HistoryShare returns the bytes that the ledger, the summaries and the events may take, with those of the copies.
func (q *Quota) HistoryShare() int64 { return q.Limits().MaxDisk / 2 }

// maxAgeStep is well below the retention, so that no jump of the clock can expire a new segment.
func (q *Quota) maxAgeStep() time.Duration { return min(2*MaxSegmentAge, q.Limits().Retention/2) }
