package deliver

import "time"

// DefaultBatchSize is where the batches of an output with no `batch_size` start.
const DefaultBatchSize = 5000

// Some databases answer only at their next flush, however small the write.
// InfluxDB 3 flushes once a second, so with batches of a fixed size it would
// never catch up with a plant that makes more than one batch a second.
const (
	// maxGrowth is how many times larger than BatchSize a batch may become.
	maxGrowth = 16
	// A full batch doubles if its write took between these two times. A quicker
	// output keeps up as it is, and a slower one would come close to its timeout.
	minGrowTime = 250 * time.Millisecond
	maxGrowTime = 2500 * time.Millisecond
)

// batchSize is how many records a batch may hold.
type batchSize struct {
	configured int // It never changes, and so may be read without a lock.
	grows      bool
	grown      int // the grown size, or 0 if batches have the configured size
}

// limit returns the most records that the next batch may hold.
func (s *batchSize) limit() int { return max(s.configured, s.grown) }

// adjust sets the size of the next batch by how the last write went.
func (s *batchSize) adjust(records int, took time.Duration, err error) {
	limit := s.limit()
	switch {
	case !s.grows, err != nil:
		s.grown = 0
	case took > 2*maxGrowTime:
		s.grown = limit / 2
	case records >= limit && took >= minGrowTime && took <= maxGrowTime:
		s.grown = min(2*limit, maxGrowth*s.configured)
	}
}
