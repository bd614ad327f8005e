package link

import (
	"hash/crc32"
	"math/rand/v2"
	"time"
)

// A transparent gateway passes every answer on its bus to all its clients, and another master's answer can
// look just like ours. It is revealed by an extra frame: our own answer, which follows within one answer time.
// So the answers of a sequence count only if no extra frame has arrived by its end. If another master is
// suspected, or the bus is idle anyway, the link listens for one more answer time before it ends the sequence.

const (
	// cleanTime is how long a bus must carry no foreign frame before it is used again.
	cleanTime = 10 * time.Second
	// After a foreign frame a bus is suspect for at least minSuspicion. When such
	// frames recur within maxRecurrence, it is suspect for twice the time between them.
	minSuspicion  = time.Minute
	maxRecurrence = time.Hour

	// listenMargin allows for a network's delays, and spareMargin is added where the bus has the time.
	listenMargin = 20 * time.Millisecond
	spareMargin  = 30 * time.Millisecond
	// maxBlindListen bounds the extra listening, beyond the measured answer time, on a new or suspect bus.
	maxBlindListen = 500 * time.Millisecond
	// The extra listening is divided by the link's number of devices over devicesPerShare, rounded up.
	devicesPerShare = 4
	// maxStaggeredSequences is how many sequences are delayed by stagger, on a new bus and after a foreign
	// frame.
	maxStaggeredSequences = 5
)

// masterWatch tracks other masters on a bus, and the timings that say how long to listen for them. A foreign
// frame is a frame that only another master can have caused.
type masterWatch struct {
	foreignAt       time.Time // when a foreign frame was last found
	suspectUntil    time.Time
	answerTimes     map[byte]time.Duration // by unit, the longest recent one
	busyUntil       time.Time              // when the bus last worked for a live unit
	longestSequence time.Duration          // the most time that a sequence's requests have taken
	staggered       int                    // how many sequences stagger has delayed
	// The latest listening at the end of a sequence:
	listenedFor   time.Duration
	listenedAfter byte // the unit

	// The sequence under way:
	onNewBus        bool          // nothing had answered before it
	idle            time.Duration // how long the bus was idle before it
	began           time.Time
	requests        int // made so far
	answered        bool
	metForeignFrame bool
}

func (w *masterWatch) beginSequence() {
	w.onNewBus = len(w.answerTimes) == 0
	w.idle = min(time.Since(w.busyUntil), time.Hour)
	w.began = time.Now()
	w.requests = 0
	w.answered = false
	w.metForeignFrame = false
}

// spare returns how long a sequence can listen without making a later poll late for its slot. The link does
// not know the slots, but a bus that was idle before this sequence will probably be idle before the next round
// of polls. The time that the last round spent listening after this unit counts as idle too.
func (w *masterWatch) spare(unit byte) time.Duration {
	idle := w.idle
	if unit == w.listenedAfter && idle >= listenMargin {
		idle += w.listenedFor
	}
	return idle / 4 * 3
}

// sawForeign records that a frame of another master has come.
func (w *masterWatch) sawForeign() {
	now := time.Now()
	suspicion := minSuspicion
	if since := now.Sub(w.foreignAt); since <= maxRecurrence {
		suspicion = max(suspicion, 2*since)
	}
	if until := now.Add(suspicion); until.After(w.suspectUntil) {
		w.suspectUntil = until
	}
	w.foreignAt = now
	w.staggered = 0
	w.metForeignFrame = true
}

// contested reports whether another master is on the bus now.
func (w *masterWatch) contested() bool {
	return w.metForeignFrame || time.Since(w.foreignAt) < cleanTime
}

// suspect reports whether another master was on the bus lately, and may come back.
func (w *masterWatch) suspect() bool { return time.Now().Before(w.suspectUntil) }

// noteAnswer records a unit's answer time. A long time is forgotten only slowly, since another master's answer
// can arrive at once, and says nothing about how long ours takes.
func (w *masterWatch) noteAnswer(unit byte, took time.Duration) {
	if w.answerTimes == nil {
		w.answerTimes = map[byte]time.Duration{}
	}
	w.answerTimes[unit] = max(took, decay(w.answerTimes[unit]))
	w.answered = true
}

// decay shortens a remembered time a little, so that one long delay fades slowly.
func decay(d time.Duration) time.Duration { return d / 16 * 15 }

// window is the time within which a unit's answer follows another frame.
func (w *masterWatch) window(unit byte) time.Duration {
	return w.answerTimes[unit]/2*3 + listenMargin
}

// stagger returns how long to delay a sequence. If two masters always ask at the same moment and the bus loses
// one request, both get one answer and see no extra frame. Asking at a different time reveals them to each
// other. The delay is derived from the request: two masters with the same request then stay in step, which is
// harmless, since both get the right values.
func (w *masterWatch) stagger(q request, left time.Duration) time.Duration {
	step := w.answerTimes[q.unit] + listenMargin
	choices := min(w.spare(q.unit)/2, (left-w.longestSequence)/2, maxBlindListen) / step
	if _, timed := w.answerTimes[q.unit]; !timed || choices < 1 {
		return 0
	}

	w.staggered++
	seed := crc32.ChecksumIEEE(append([]byte{q.unit, q.function}, q.data...))
	random := rand.New(rand.NewPCG(uint64(seed), uint64(w.staggered)))
	choice := random.Int64N(int64(choices))
	delay := time.Duration(1+choice) * step
	w.idle -= delay
	w.began = w.began.Add(delay)
	return delay
}
