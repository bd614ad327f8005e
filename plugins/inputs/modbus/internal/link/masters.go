package link

import (
	"context"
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
	// sidesteps is how many sequences are held back, on a new bus and after a foreign frame.
	sidesteps = 5
)

// masterWatch is what is known of other masters on a bus, and of how long to listen for one.
type masterWatch struct {
	foreignAt    time.Time // when a foreign frame was last found
	suspectUntil time.Time
	answerTimes  map[byte]time.Duration // by unit, the longest of late
	busyUntil    time.Time              // when the bus last worked for a live unit
	longest      time.Duration          // that a sequence's requests have taken
	steps        int                    // the sidesteps taken
	// The latest listening at the end of a sequence:
	listenedFor   time.Duration
	listenedAfter byte // the unit

	// The sequence under way:
	onNewBus bool          // nothing had answered before it
	idle     time.Duration // for how long the bus was, before it
	began    time.Time
	requests int // made so far
	answered bool
	spoilt   bool // it has met a foreign frame
}

func (w *masterWatch) begin() {
	w.onNewBus = len(w.answerTimes) == 0
	w.idle = min(time.Since(w.busyUntil), time.Hour)
	w.began = time.Now()
	w.requests = 0
	w.answered = false
	w.spoilt = false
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
	w.steps = 0
	w.spoilt = true
}

func (w *masterWatch) contested() bool { return w.spoilt || time.Since(w.foreignAt) < cleanTime }

func (w *masterWatch) suspect() bool { return time.Now().Before(w.suspectUntil) }

// noteAnswer lets a long answer time fade slowly, since a foreign answer may
// come at once, and says nothing of how long ours takes.
func (w *masterWatch) noteAnswer(unit byte, took time.Duration) {
	if w.answerTimes == nil {
		w.answerTimes = map[byte]time.Duration{}
	}
	w.answerTimes[unit] = max(took, w.answerTimes[unit]/16*15)
	w.answered = true
}

// window is the time within which a unit's answer follows another frame.
func (w *masterWatch) window(unit byte) time.Duration {
	return w.answerTimes[unit]/2*3 + listenMargin
}

func (b *bus) noteForeign() {
	if b.framing.foreignFrame() {
		b.masters.sawForeign()
	}
}

// awaitOthers waits, before a request, for the frames that others are likely to
// send. It reports whether the request may go out. Known says that another
// master had been heard before this request.
func (l *Link) awaitOthers(ctx context.Context, o *Options, q request, known bool) bool {
	w := l.masters
	if !w.contested() && w.requests == 0 && w.steps < sidesteps {
		l.listenFor(ctx, o, w.sidestep(q, timeLeft(ctx)))
	}
	if !w.contested() {
		l.awaitCopy(ctx, o, q)
	}
	w.requests++
	if !w.contested() {
		return true
	}
	if known {
		return false // our answers could pass for the other master's
	}
	// One last request shows the other master that we are here, once it has had its answers.
	if l.conn != nil {
		l.listen(ctx, o, w.window(o.Unit))
	}
	return true
}

// sidestep returns how long to hold a sequence back. Where two masters always ask
// at once and the bus loses one request, both get one answer and no frame too
// many. Asking at another time shows them to each other. The delay depends on
// the request, since two masters that ask the same get the right values.
func (w *masterWatch) sidestep(q request, left time.Duration) time.Duration {
	step := w.answerTimes[q.unit] + listenMargin
	choices := min(w.spare(q.unit)/2, (left-w.longest)/2, maxBlindListen) / step
	if _, timed := w.answerTimes[q.unit]; !timed || choices < 1 {
		return 0
	}
	w.steps++
	seed := crc32.ChecksumIEEE(append([]byte{q.unit, q.function}, q.data...))
	choice := rand.New(rand.NewPCG(uint64(seed), uint64(w.steps))).Int64N(int64(choices))
	delay := time.Duration(1+choice) * step
	w.idle -= delay
	w.began = w.began.Add(delay)
	return delay
}

// review takes note of what has become of a request.
func (l *Link) review(ctx context.Context, o *Options, err error, took time.Duration, wasSilent bool) {
	w := l.masters
	l.noteForeign()
	answered := err == nil || Answered(err)
	if answered {
		w.noteAnswer(o.Unit, took)
	}
	// The agent asks a dead unit only in the time that is left over.
	if answered || !wasSilent {
		w.busyUntil = l.lastEnded
	}
	// If the right answer follows one that did not fit, that one was another master's.
	if Answered(err) && l.framing.(*rtu).frames.standIn {
		l.listenFor(ctx, o, min(w.window(o.Unit), timeLeft(ctx)/2))
	}
}

// confirm ends a sequence, and reports whether its answers were ours.
func (l *Link) confirm(ctx context.Context, o *Options) bool {
	w := l.masters
	frames := &l.framing.(*rtu).frames
	doubt := frames.copies.doubt
	frames.copies.doubt = false
	if w.contested() || !w.answered {
		return !w.spoilt
	}
	w.longest = max(w.longest, time.Since(w.began))
	answerTime := w.answerTimes[o.Unit]
	available := timeLeft(ctx) / 10 * 9
	var window time.Duration
	switch {
	case w.suspect() && available < answerTime:
		return false
	case w.suspect() || w.onNewBus:
		// The answer time may be a foreign answer's. A link with many devices spends less on that doubt.
		shares := time.Duration(1 + (l.users.Load()-1)/devicesPerShare)
		window = max(w.window(o.Unit), min(timeLeft(ctx)/4, maxBlindListen)/shares)
	case w.spare(o.Unit) >= answerTime+listenMargin:
		window = min(w.window(o.Unit)+spareMargin, w.spare(o.Unit))
	}
	if window > 0 {
		w.listenedFor = min(window, available)
		w.listenedAfter = o.Unit
		l.listenFor(ctx, o, w.listenedFor)
		// On a busy machine the time can run out before what has come is read.
		l.listenFor(ctx, o, glance)
		w.busyUntil = time.Now()
	}
	// If a copy was taken for an answer, the true one is still to come, perhaps behind another copy.
	if doubt && frames.copies.seen && !w.spoilt {
		if available < answerTime {
			return false
		}
		l.listenFor(ctx, o, min(w.window(o.Unit)+frames.copies.delay, timeLeft(ctx)/10*9))
		l.listenFor(ctx, o, glance)
		w.busyUntil = time.Now()
	}
	frames.bookBuffered()
	l.noteForeign()
	return !w.spoilt
}

// listenFor drains the connection for this long, if it is open.
func (l *Link) listenFor(ctx context.Context, o *Options, d time.Duration) {
	if l.conn == nil || d <= 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	l.listen(ctx, o, d)
}
