package host

import (
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	logLinesPerSecond = 1
	// logBurstLines has room for a panic's stack.
	logBurstLines = 200
	// floodWarningInterval is the least time between two warnings of dropped lines.
	floodWarningInterval = time.Minute
	// maxBufferedLineBytes is more than is logged, so that a secret which straddles the point of truncation is still
	// recognized and masked.
	maxBufferedLineBytes = 2 * maxLineBytes
)

// pluginLog passes what one process prints to the agent's log, at a limited rate.
type pluginLog struct {
	redactor *redactor
	log      *slog.Logger
	limiter  *rate.Limiter

	mu               sync.Mutex
	dropped          int
	lastFloodWarning time.Time
}

func newPluginLog(r *redactor, log *slog.Logger) *pluginLog {
	return &pluginLog{redactor: r, log: log, limiter: rate.NewLimiter(logLinesPerSecond, logBurstLines)}
}

// logLine reports false if it has dropped the line.
func (l *pluginLog) logLine(line []byte) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.limiter.Allow() {
		l.log.Warn(l.redactor.cleanLine(string(line)))
		return true
	}

	l.dropped++
	if time.Since(l.lastFloodWarning) > floodWarningInterval {
		l.log.Warn("plugin floods the log; lines are dropped", "so_far", l.dropped)
		l.lastFloodWarning = time.Now()
	}
	return false
}

// lineWriter splits one of a process's output streams into lines for its log.
type lineWriter struct {
	log  *pluginLog
	line []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	logged := false
	for _, b := range data {
		switch {
		case b == '\n' && len(w.line) > 0:
			logged = w.log.logLine(w.line)
			w.line = w.line[:0]
		case b != '\n' && len(w.line) < maxBufferedLineBytes:
			w.line = append(w.line, b)
		}
	}
	if !logged {
		time.Sleep(time.Millisecond) // Otherwise a flood would take a whole core.
	}
	return len(data), nil
}
