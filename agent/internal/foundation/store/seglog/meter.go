package seglog

import (
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
)

const (
	// meteredSegments is how many closed segments the meter remembers.
	meteredSegments = 4
	// steadySpan is the time after which a segment's own rate no longer depends on where in a round of polls it began.
	steadySpan = time.Minute
	// A stream comes in runs, so its rate is the highest over any peakSpan.
	peakSpan = 2 * time.Second
)

// intake is what has been written to a segment.
type intake struct {
	name catalog.Name
	// emptyBytes is the size of the file before its first row, and bytes that of the rows.
	emptyBytes, bytes int64
	// sealedBytes is the size of the file when it was closed.
	sealedBytes int64
	commits     int
	// span is the time from the segment's start to its last commit.
	span time.Duration
}

// meter measures how fast a series grows. It has a lock of its own, so that a forecast never waits for a commit.
type meter struct {
	mu     sync.Mutex
	open   intake
	last   time.Time // of the last commit, or of the open segment's start
	closed []intake  // oldest first
	// continues says that the open segment has the same devices and limits as the last one.
	continues bool

	window intake
	peak   float64
}

func (m *meter) start(name catalog.Name, emptyBytes int64, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.open = intake{name: name, emptyBytes: emptyBytes}
	// A stream's segment begins with its first commit, whose samples have gathered since the commit before.
	if m.last.IsZero() || name.Series == catalog.Readings {
		m.last = now
	}
}

func (m *meter) add(bytes int64, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	elapsed := max(0, now.Sub(m.last))
	m.last = now
	m.open.bytes += bytes
	m.open.span += elapsed
	m.open.commits++

	m.window.bytes += bytes
	m.window.span += elapsed
	if m.window.span >= peakSpan {
		m.peak = max(m.peak, m.window.rate())
		m.window = intake{}
	}
}

// seal ends the open segment. routine says that it has reached its size or its age.
func (m *meter) seal(routine bool, fileBytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.continues = routine
	m.open.sealedBytes = fileBytes
	if routine && m.open.bytes > 0 {
		m.closed = append(m.closed, m.open)
		m.closed = m.closed[max(0, len(m.closed)-meteredSegments):]
	}
	m.open = intake{}
}

func (i intake) rate() float64 {
	if i.span <= 0 {
		return 0
	}
	return float64(i.bytes) / i.span.Seconds()
}

// rowRate returns the bytes of rows that come in a second, or 0 if that is not known yet.
func (m *meter) rowRate(series catalog.Series) float64 {
	if series == catalog.Blocks {
		return m.peak
	}
	if !m.continues || len(m.closed) == 0 {
		if m.open.commits < 2 {
			return 0
		}
		return m.open.rate()
	}
	previous := m.closed[len(m.closed)-1]
	if m.open.span >= steadySpan {
		return max(previous.rate(), m.open.rate())
	}
	both := intake{bytes: previous.bytes + m.open.bytes, span: previous.span + m.open.span}
	return max(previous.rate(), both.rate())
}

// Growth returns the bytes of closed segments that the series gains in a second, or 0 if that is not known yet. It errs
// on the high side. openBytes is the size of the open segment's pages. It is safe for concurrent use.
func (w *Writer) Growth(openBytes int64) float64 {
	w.meter.mu.Lock()
	rate := w.meter.rowRate(w.series)
	open := w.meter.open
	closed := slices.Clone(w.meter.closed)
	w.meter.mu.Unlock()
	if rate == 0 {
		return 0
	}

	// The files show what rows take once they are compacted. The newest may still wait for that.
	if len(closed) > 1 {
		closed = closed[:len(closed)-1]
	}
	var diskPerRowByte float64
	for _, segment := range closed {
		if e, ok := w.folder.Catalog.Entry(segment.name); ok {
			diskPerRowByte = max(diskPerRowByte, float64(e.Bytes)/float64(segment.bytes))
		}
	}
	if diskPerRowByte == 0 && len(closed) > 0 { // They have all been removed.
		newest := closed[len(closed)-1]
		diskPerRowByte = float64(newest.sealedBytes) / float64(newest.bytes)
	}
	if diskPerRowByte > 0 || open.bytes == 0 {
		return rate * diskPerRowByte
	}

	quota := w.folder.Quota
	rowBytesWhenClosed := min(float64(quota.SegmentBytes(w.series)), rate*quota.SegmentAge(w.series).Seconds())
	grown := max(open.bytes, openBytes-open.emptyBytes+sqlite.PageSize)
	return rate * (float64(grown)/float64(open.bytes) + float64(open.emptyBytes)/rowBytesWhenClosed)
}
