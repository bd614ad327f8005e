package link

import (
	"hash/crc32"
	"math/rand/v2"
	"time"
)

// A transparent gateway passes every answer on its bus to all its clients, and
// another master's answer can look just like ours. What gives it away is a frame
// too many: our own answer, which follows within one answer time. So the answers
// of a sequence count only if no such frame has come by its end, and where it is
// needed or costs nothing, the link listens on for that long.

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
	// maxBlindListen bounds the listening that no answer time calls for.
	maxBlindListen = 500 * time.Millisecond
	// That listening is divided by the number of a link's groups of devicesPerShare devices.
	devicesPerShare = 4
	// maxStaggeredSequences is how many sequences are held back, on a new bus and after a foreign frame.
	maxStaggeredSequences = 5
)

// masterWatch is what is known of other masters on a bus, and of how long to listen for one.
type masterWatch struct {
	foreignAt       time.Time // when a foreign frame was last found
	suspectUntil    time.Time
	answerTimes     map[byte]time.Duration // by unit, the longest recent one
	busyUntil       time.Time              // when the bus last worked for a live unit
	longestSequence time.Duration          // the most time that a sequence's requests have taken
	staggered       int                    // how many sequences have been held back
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

// spare returns how long a sequence can listen without keeping a poll from its
// slot. The link knows no slots, but a bus that was idle before this sequence
// will be idle before the next round. What the last round spent on listening
// here was spare too.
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

// noteAnswer lets a long answer time fade slowly, since a foreign answer may
// come at once, and says nothing of how long ours takes.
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

// stagger returns how long to hold a sequence back. Where two masters always ask
// at once and the bus loses one request, both get one answer and no frame too
// many. Asking at another time shows them to each other. The delay depends on
// the request, since two masters that ask the same get the right values.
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
