package alert

const wordBits = 64

// pollWindow is a ring with a bit for each of a device's latest polls, which is set if the poll failed.
type pollWindow struct {
	words []uint64
	size  int
	next  int // the index for the next poll
	// polls is how many polls the ring holds, and failures how many of those have failed.
	polls, failures int
}

func newPollWindow(size int) pollWindow {
	return pollWindow{words: make([]uint64, size/wordBits+1), size: max(1, size)}
}

func (w *pollWindow) add(failed bool) {
	if w.hasFailed(w.next) != failed {
		w.flip(w.next, failed)
	}
	w.next++
	if w.next == w.size {
		w.next = 0
	}
	w.polls = min(w.polls+1, w.size)
}

// removeLastFailures takes back the failures that came last, up to a limit.
func (w *pollWindow) removeLastFailures(limit int) {
	for range limit {
		last := (w.next + w.size - 1) % w.size
		if !w.hasFailed(last) {
			return
		}
		w.flip(last, false)
		w.next = last
		w.polls--
	}
}

func (w *pollWindow) hasFailed(i int) bool { return w.words[i/wordBits]&(1<<(i%wordBits)) != 0 }

// flip sets bit i to failed, and updates the count. The bit must have the opposite value.
func (w *pollWindow) flip(i int, failed bool) {
	w.words[i/wordBits] ^= 1 << (i % wordBits)
	if failed {
		w.failures++
	} else {
		w.failures--
	}
}

func (w *pollWindow) isFull() bool { return w.polls == w.size }

// failureRate counts the polls that the ring does not hold yet as successful.
func (w *pollWindow) failureRate() float64 { return float64(w.failures) / float64(w.size) }
