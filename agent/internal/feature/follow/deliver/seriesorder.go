package deliver

import "math/bits"

// maxTriesPerOrder bounds how many failed batches one series may lead in a row, however long the output has been down.
const maxTriesPerOrder = 64

// seriesOrder rotates which series is read first into a batch, so that one series' backlog cannot starve the others.
type seriesOrder struct {
	// first is the index of that series among the cursor's, modulo their number.
	first int
	// failedTries counts the full batches that have failed in a row.
	failedTries int
}

// rotate is called before each batch, and normally puts the next series first, which changes the records in a full
// batch. While batches fail, two needs conflict: an output may need several tries at the same batch to finish it, but
// the records of one series may always fail. So the order then changes only after 1, 2, 4, 8... failed tries.
func (o *seriesOrder) rotate() {
	isPowerOfTwo := bits.OnesCount(uint(o.failedTries)) == 1
	if isPowerOfTwo || o.failedTries%maxTriesPerOrder == 0 {
		o.first++
	}
}
