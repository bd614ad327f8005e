package catalog

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

// Catalog is the catalog of a running agent, and the end of each series. It is safe for concurrent use.
type Catalog struct {
	dir   datadir.Dir
	clock clock.Clock
	// maxAgeStep returns the most that the store can age between two saves.
	maxAgeStep func() time.Duration

	id      string // fixed by Load
	started atomic.Bool

	// saveMu makes saves reach the disk in order, without holding mu while they do.
	saveMu sync.Mutex

	mu          sync.Mutex
	contents    Contents
	ends        Positions
	advanced    chan struct{}      // closed when an end moves
	writeErrors [SeriesCount]error // of each series' last write
}

// New returns an empty catalog, which [Catalog.Load] then fills.
func New(dir datadir.Dir, clock clock.Clock, maxAgeStep func() time.Duration) *Catalog {
	return &Catalog{dir: dir, clock: clock, maxAgeStep: maxAgeStep, advanced: make(chan struct{})}
}

// Load sets the catalog to what was read from the disk. It comes before any concurrent use.
func (c *Catalog) Load(contents Contents, highWater HighWater) {
	c.contents = contents
	c.id = contents.ID
	c.ends[Events].Sequence = highWater.Events
}

// StoreID returns the store's id.
func (c *Catalog) StoreID() string { return c.id }

// Start notes that this agent has begun its first segment. Until then, Advance does not overwrite the high-water mark
// that the previous agent left.
func (c *Catalog) Start() { c.started.Store(true) }

// Started reports whether Start has been called.
func (c *Catalog) Started() bool { return c.started.Load() }

// With calls use under the catalog's lock. What use changes is written by the next save.
func (c *Catalog) With(use func(*Contents)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	use(&c.contents)
}

// Update changes the catalog and saves it. After an error the change stands in memory, and the next save has it.
func (c *Catalog) Update(change func(*Contents)) error {
	c.saveMu.Lock()
	defer c.saveMu.Unlock()

	var text []byte
	c.With(func(contents *Contents) {
		contents.tick(c.clock.Now(), c.maxAgeStep())
		change(contents)
		text = datadir.EncodeJSON(contents)
	})
	path := c.dir.Path(datadir.CatalogFile)
	if err := datadir.WriteAtomically(path, text); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

// Save writes the catalog as it is.
func (c *Catalog) Save() error { return c.Update(func(*Contents) {}) }

// Entries returns a copy of a series' entries, oldest first.
func (c *Catalog) Entries(series Series) []Entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.contents.Entries(series)
}

// Entry returns a segment's entry, if it is listed.
func (c *Catalog) Entry(name Name) (Entry, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	listed := c.contents.Find(name)
	if listed == nil {
		return Entry{}, false
	}
	return *listed, true
}

// CloseSegment notes in memory that a segment is complete, and holds at least what was found in it.
func (c *Catalog) CloseSegment(found Entry) {
	size := datadir.FileSize(c.dir.Path(found.File()))

	c.mu.Lock()
	defer c.mu.Unlock()
	c.contents.tick(c.clock.Now(), c.maxAgeStep())
	listed := c.contents.Find(found.Name)
	if listed == nil {
		return
	}
	listed.Include(found)
	listed.Bytes = size
	if listed.Open {
		listed.Open = false
		listed.Closed = c.contents.Age
		listed.ClosedAt = c.contents.Clock
	}
}

// NoteCommit adds a commit to its segment's entry, and advances the series. The commit must be synced.
func (c *Catalog) NoteCommit(added Entry) {
	c.With(func(contents *Contents) {
		if listed := contents.Find(added.Name); listed != nil {
			listed.Include(added)
		}
	})
	c.Advance(added.Series, added.End())
}

// Advance moves the end of a series, wakes the goroutines that wait on the channel from Ends, and writes the high-water
// mark. The records before the end must be synced, since the mark must never be ahead of the disk.
func (c *Catalog) Advance(series Series, end Position) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ends[series] = end
	close(c.advanced)
	c.advanced = make(chan struct{})
	if c.Started() {
		c.writeHighWaterLocked()
	}
}

// Ends returns the position after each series' last record, and a channel that is closed when there are more.
func (c *Catalog) Ends() (Positions, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ends, c.advanced
}

// NoteWrite records the result of a write to a series. A failure goes into mark.json, where other processes can read
// it.
func (c *Catalog) NoteWrite(series Series, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil || c.writeErrors[series] != nil {
		c.writeErrors[series] = err
		c.writeHighWaterLocked()
	}
}

// WriteFailure returns why the store cannot be written, or "" if it can.
func (c *Catalog) WriteFailure() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.writeFailureLocked()
}

func (c *Catalog) writeFailureLocked() string {
	for _, err := range c.writeErrors {
		if err != nil {
			return err.Error()
		}
	}
	return ""
}

// WriteHighWater rewrites mark.json from memory.
func (c *Catalog) WriteHighWater() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writeHighWaterLocked()
}

func (c *Catalog) writeHighWaterLocked() {
	highWater := HighWater{Events: c.ends[Events].Sequence, Failure: c.writeFailureLocked()}
	for _, e := range c.contents.Segments {
		if e.Open && len(highWater.Open) < maxHighWaterSegments {
			highWater.Open = append(highWater.Open, e)
		}
	}
	highWater.Overwrite(c.dir)
}
