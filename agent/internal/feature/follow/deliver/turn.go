package deliver

import "math/bits"

// maxTriesPerTurn bounds how long a series waits behind one that fails, however long the output was down.
const maxTriesPerTurn = 64

// seriesTurn decides which series goes first in a batch, so that no backlog starves another.
type seriesTurn struct {
	// first is the index of that series among the cursor's, modulo their number.
	first int
	// failedTries counts the full batches that have failed in a row.
	failedTries int
}

// next lets the next series go first, which puts other records into a full batch.
// An output may need several tries in a row to finish one batch, and yet one series
// may always fail. So while batches fail, the turn passes after 1, 2, 4, 8... tries.
func (t *seriesTurn) next() {
	isPowerOfTwo := bits.OnesCount(uint(t.failedTries)) == 1
	if isPowerOfTwo || t.failedTries%maxTriesPerTurn == 0 {
		t.first++
	}
}
