package deliver

import (
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// DefaultBatchSize is where the batches of an output with no `batch_size` start.
const DefaultBatchSize = 5000

const (
	// maxBatchBytes is well under the largest message that a plugin takes.
	maxBatchBytes = 8 << 20
	// startReadingBytes is how much of a batch its readings may take, whatever `batch_size` is, until it has grown.
	// That is about 200,000 values. An output needs several times these bytes to turn them into text.
	startReadingBytes = 2 << 20
)

// Some databases answer only at their next flush, however small the write.
// InfluxDB 3 flushes once a second, so with batches of a fixed size it would
// never catch up with a plant that makes more than one batch a second.
const (
	// maxDoublings lets a batch become 16 times as large as BatchSize.
	maxDoublings = 4
	// A full batch doubles if its write took between these two times. A quicker
	// output keeps up as it is, and a slower one would come close to its timeout.
	minGrowTime = 250 * time.Millisecond
	maxGrowTime = 2500 * time.Millisecond
)

// recordsSize is the size of the records in a batch.
type recordsSize struct{ records, bytes, readingBytes int }

func (s *recordsSize) add(kind sdk.Kind, bytes int) {
	s.records++
	s.bytes += bytes
	if kind == sdk.KindReading {
		s.readingBytes += bytes
	}
}

// batchSize is how much a batch may hold.
type batchSize struct {
	configured int // It never changes, and so may be read without a lock.
	grows      bool
	// doublings is how often the limits have doubled. That of the bytes does so even if the records' does not.
	doublings int
}

// limit returns the most records that the next batch may hold.
func (s *batchSize) limit() int {
	if !s.grows {
		return s.configured
	}
	return s.configured << s.doublings
}

// isReachedBy reports whether a batch of a size must take no more records.
func (s *batchSize) isReachedBy(size recordsSize) bool {
	return size.records >= s.limit() || size.bytes >= maxBatchBytes || size.readingBytes >= startReadingBytes<<s.doublings
}

// adjust sets the size of the next batch by how the last write went.
func (s *batchSize) adjust(written recordsSize, took time.Duration, err error) {
	switch {
	case err != nil:
		s.doublings = 0
	case took > 2*maxGrowTime, took < minGrowTime/2: // An output that is quick again gets small batches again.
		s.doublings = max(0, s.doublings-1)
	case s.isReachedBy(written) && took >= minGrowTime && took <= maxGrowTime:
		s.doublings = min(s.doublings+1, maxDoublings)
	}
}

// These are rough sizes on the way to an output.
const (
	recordBytes  = 64
	valueBytes   = 9
	problemBytes = 32
	// An output may write a block's samples as text, which makes them about sampleExpansion times larger.
	sampleExpansion = 4
)

// estimateBytes returns the approximate size of a record as it is sent to an output.
func estimateBytes(record sdk.Record) int {
	bytes := recordBytes
	switch r := record.(type) {
	case *sdk.Block:
		bytes += sampleExpansion * len(r.Data)
	case *sdk.Outage:
		bytes += len(r.Reason)
	case *sdk.Event:
		for name, value := range r.Fields {
			bytes += len(name) + len(value.String())
		}
	case *sdk.Reading:
		for _, value := range r.Values {
			bytes += valueBytes
			if value.Type() == sdk.String {
				bytes += len(value.String())
			}
		}
		for _, p := range r.Problems {
			bytes += problemBytes + len(p.Reason) + len(p.Suspect.String())
		}
	}
	return bytes
}
