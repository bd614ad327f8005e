package view

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/merge"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// A store hands over its readings or events in pages. It keeps the query open between two pages, so that it plans and
// reads everything once. But each request also says where to go on, so a query that was closed, or that moves to a copy
// of the store, loses nothing.

const (
	// A page ends at either of these sizes.
	maxPageRecords = 100_000
	maxPageBytes   = 2 << 20
	// maxCursors bounds the open queries, and cursorIdleTime is how long each waits for the next request.
	maxCursors     = 32
	cursorIdleTime = time.Minute
)

// PageRequest asks a store for the next page of its readings and outages, or of its events.
type PageRequest struct {
	api.Selection
	From, To time.Time
	// Types selects events, and is empty for all.
	Types []string
	// RevisedOnly selects only the readings above revision 1.
	RevisedOnly bool
	// End is that of an earlier page. It leaves out the readings that were stored since.
	End *store.Position
	// After is the key of the last record that the asker has, and Cursor is that of the page before.
	After  *merge.Key
	Cursor string
}

// start returns the time from which a store must be read. Records up to After are still to be passed over.
func (r PageRequest) start() time.Time {
	if r.After != nil && r.After.Nanos > r.From.UnixNano() {
		return time.Unix(0, r.After.Nanos)
	}
	return r.From
}

func (r PageRequest) isAnswered(key merge.Key) bool {
	return r.After != nil && key.Compare(*r.After) <= 0
}

// RecordPage answers a [PageRequest]. The records of one key are never on two pages.
type RecordPage struct {
	Readings readinglog.Page
	Events   []eventlog.Packed
	End      store.Position
	// Cursor is "" on the last page. Only that has the fields below.
	Cursor string
	// Damage is the damage that was passed over, and KeptFrom the time before which selected records were removed.
	Damage   string
	KeptFrom time.Time
}

// pageSource reads a store. It calls send with each page but the last, which it returns.
type pageSource func(pageRecords int, send func(RecordPage) error) (RecordPage, error)

// Cursors is the queries that wait for the request of their next page. It is safe for concurrent use.
type Cursors struct {
	pageRecords int

	mu      sync.Mutex
	waiting map[string]*cursor
}

type cursor struct {
	next func() (RecordPage, bool)
	stop func()
	// last and err are set once next has reported false.
	last RecordPage
	err  error

	idleSince time.Time
	expiry    *time.Timer
}

// NewCursors returns an empty set, which the caller must close.
func NewCursors() *Cursors {
	return &Cursors{pageRecords: maxPageRecords, waiting: map[string]*cursor{}}
}

var errCursorClosed = errors.New("the query was closed")

// nextPage goes on with the query that has this id. If there is none, it starts source.
func (c *Cursors) nextPage(ctx context.Context, id string, source pageSource) (RecordPage, error) {
	if err := ctx.Err(); err != nil {
		return RecordPage{}, fmt.Errorf("reading the store: %w", err)
	}
	open := c.take(id)
	if open == nil {
		open = c.start(source)
	}
	page, more := open.next()
	if !more {
		return open.last, open.err
	}
	page.Cursor = c.put(open)
	return page, nil
}

func (c *Cursors) start(source pageSource) *cursor {
	open := &cursor{}
	open.next, open.stop = iter.Pull(func(yield func(RecordPage) bool) {
		open.last, open.err = source(c.pageRecords, func(page RecordPage) error {
			if !yield(page) {
				return errCursorClosed
			}
			return nil
		})
	})
	return open
}

// take removes a cursor, which then belongs to the caller. It returns nil if there is none.
func (c *Cursors) take(id string) *cursor {
	c.mu.Lock()
	defer c.mu.Unlock()
	open := c.waiting[id]
	if open != nil {
		open.expiry.Stop()
		delete(c.waiting, id)
	}
	return open
}

// put keeps a cursor under a new id, so that a request which is sent twice cannot skip a page.
func (c *Cursors) put(open *cursor) string {
	id := rand.Text()
	c.mu.Lock()
	open.idleSince = time.Now()
	open.expiry = time.AfterFunc(cursorIdleTime, func() { c.drop(id) })
	c.waiting[id] = open
	c.mu.Unlock()
	c.trim(maxCursors)
	return id
}

func (c *Cursors) drop(id string) {
	if open := c.take(id); open != nil {
		open.stop()
	}
}

// trim closes the cursors that have waited longest, until only some are left.
func (c *Cursors) trim(left int) {
	for id := c.oldestBeyond(left); id != ""; id = c.oldestBeyond(left) {
		c.drop(id)
	}
}

func (c *Cursors) oldestBeyond(count int) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.waiting) <= count {
		return ""
	}
	var oldest string
	for id, open := range c.waiting {
		if oldest == "" || open.idleSince.Before(c.waiting[oldest].idleSince) {
			oldest = id
		}
	}
	return oldest
}

// Close ends the queries that are waiting.
func (c *Cursors) Close() { c.trim(0) }
