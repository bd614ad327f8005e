package link

import (
	"context"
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
)

// masterWatch is what is known of other masters on a bus, and of how long to listen for one.
type masterWatch struct {
	foreignAt    time.Time // when a foreign frame was last found
	suspectUntil time.Time
	answerTimes  map[byte]time.Duration // by unit, the longest of late
	busyUntil    time.Time              // when the bus last worked for a live unit
	// The latest listening at the end of a sequence:
	listenedFor   time.Duration
	listenedAfter byte // the unit

	// The sequence under way:
	onNewBus bool          // nothing had answered before it
	idle     time.Duration // for how long the bus was, before it
	answered bool
	spoilt   bool // it has met a foreign frame
}

func (w *masterWatch) begin() {
	w.onNewBus = len(w.answerTimes) == 0
	w.idle = min(time.Since(w.busyUntil), time.Hour)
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

// awaitOthers waits, before a request, for the frames that others are likely to send.
func (l *Link) awaitOthers(ctx context.Context, o *Options, q request) {
	frames := &l.framing.(*rtu).frames
	window := l.masters.window(o.Unit)
	switch {
	case l.conn == nil:
	case l.masters.contested():
		// This last request shows the other master that we are here, once it has had its answers.
		l.listen(ctx, o, window)
	case frames.fearsCopy(q):
		l.listenFor(ctx, o, min(window-time.Since(l.lastEnded), timeLeft(ctx)/4))
		frames.noCopies = !frames.copied
	}
}

// review takes note of what has become of a request.
func (l *Link) review(ctx context.Context, o *Options, err error, took time.Duration, wasSilent bool) {
	w := &l.masters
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
	w := &l.masters
	if w.contested() || !w.answered {
		return !w.spoilt
	}
	answerTime := w.answerTimes[o.Unit]
	available := timeLeft(ctx) / 10 * 9
	var window time.Duration
	switch {
	case w.suspect() && available < answerTime:
		return false
	case w.suspect() || w.onNewBus:
		// The answer time may be a foreign answer's. The more devices wait, the less is spent on that doubt.
		blind := min(timeLeft(ctx)/4, maxBlindListen) / time.Duration(max(l.users.Load(), 1))
		window = max(w.window(o.Unit), blind)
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
	l.framing.(*rtu).frames.bookBuffered()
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
