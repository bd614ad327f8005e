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

// batchLimit returns the most records that the next batch may hold.
func (d *Delivery) batchLimit() int { return max(d.BatchSize, d.grownSize) }

// resizeBatches sets the size of the next batch by how the last write went.
func (d *Delivery) resizeBatches(records int, took time.Duration, err error) {
	limit := d.batchLimit()
	switch {
	case !d.GrowBatches, err != nil:
		d.grownSize = 0
	case took > 2*maxGrowTime:
		d.grownSize = limit / 2
	case records >= limit && took >= minGrowTime && took <= maxGrowTime:
		d.grownSize = min(2*limit, maxGrowth*d.BatchSize)
	}
}
