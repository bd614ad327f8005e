package store

import (
	"sync"
	"time"
)

// Lag finds out whether a reader of the store is falling behind. It marks the store's end, and times how long the
// reader takes to get there. It is safe for concurrent use.
type Lag struct {
	store *Store
	// series are the ones that count. Events do not, since they are too few to hold a reader up.
	series []Series

	mu       sync.Mutex
	at       Positions
	mark     Positions
	markedAt time.Time // zero while there is no mark
	// markedBacklog is how many records the reader had before it when the mark was set.
	markedBacklog int64
}

// NewLag returns the Lag of a reader of these series.
func NewLag(s *Store, series ...Series) *Lag {
	l := &Lag{store: s}
	for _, one := range series {
		if one != Events {
			l.series = append(l.series, one)
		}
	}
	return l
}

// Working says that the reader goes on from these positions.
func (l *Lag) Working(at Positions) {
	l.mu.Lock()
	defer l.mu.Unlock()

	l.at = at
	if !l.markedAt.IsZero() && !l.hasReachedMark() {
		return
	}
	l.mark, _ = l.store.Ends()
	l.markedAt = time.Now()
	l.markedBacklog = l.backlog()
}

// Reset says that the reader has caught up, or has stopped for another reason than its speed.
func (l *Lag) Reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.markedAt = time.Time{}
}

// Growing returns for how long some records have at least waited for the reader, if more have come in that time than it
// has taken. Otherwise it returns 0, as for a reader that is working off a backlog.
func (l *Lag) Growing() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()

	if l.markedAt.IsZero() || l.backlog() <= l.markedBacklog {
		return 0
	}
	return time.Since(l.markedAt)
}

func (l *Lag) hasReachedMark() bool {
	for _, series := range l.series {
		if l.at[series].Compare(l.mark[series]) < 0 {
			return false
		}
	}
	return true
}

func (l *Lag) backlog() int64 {
	var records int64
	for _, series := range l.series {
		records += countFrom(l.store.folder.Catalog.Entries(series), l.at[series])
	}
	return records
}
