package ledger

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// maxChunkBytes keeps a row within the 1,002 bytes that SQLite stores in a page of a table without rowid.
	// The rest of a longer row would take a page of its own.
	maxChunkBytes = 960
	// A chunk has minChunkEntries even if their texts are too long for that size, and at most maxChunkEntries.
	minChunkEntries = 16
	maxChunkEntries = 2048
)

// chunk is a row of chunksTable.
type chunk struct {
	start, stop int64
	uncertain   bool
	data        []byte
	entries     int // how many it was made of
}

// chunkAt returns the saved entries around a time.
func (f *file) chunkAt(d *device, t int64) (patch, error) {
	if f.cachedDevice == d && f.cached.start <= t && t < f.cached.stop {
		return f.cached, nil
	}
	read := f.readChunk
	if d.releaseRun.Valid {
		read = f.readReleaseRunsAt
	}
	saved, err := read(d, t)
	if err != nil {
		return patch{}, fmt.Errorf("reading the ledger: %w", err)
	}
	f.cached = saved
	f.cachedDevice = d
	f.chunksRead++
	return saved, nil
}

func (f *file) readChunk(d *device, t int64) (patch, error) {
	// The limit is inside, so that only one row is checked.
	const query = `SELECT start, stop, data FROM checked_chunks
		WHERE device = ?1 AND start = (SELECT max(start) FROM chunks WHERE device = ?1 AND start <= ?2)`
	rows, err := sqlite.Collect(f.queries, func(c *chunk) []any { return []any{&c.start, &c.stop, &c.data} }, query, d.id, t)
	if err != nil {
		return patch{}, err
	}
	if len(rows) != 1 || t < rows[0].start || t >= rows[0].stop {
		return patch{}, ErrMissing
	}

	c := rows[0]
	entries, err := f.decode(&decoder{data: c.data})
	saved := patch{start: c.start, stop: c.stop, entries: entries}
	if len(entries) > 0 && entries[len(entries)-1].to > c.stop { // A salvage can bring back an older form of a chunk.
		saved = saved.within(c.start, c.stop)
	}
	return saved, err
}

// decode reads a list of entries. It leaves out those whose layout damage has taken.
func (f *file) decode(d *decoder) ([]entry, error) {
	var layoutErr error
	entries, err := decodeEntries(d, func(id int64) *Layout {
		if f.layouts.byID[id] == nil && layoutErr == nil {
			layoutErr = f.loadLayouts() // The agent may have saved it since this ledger was loaded.
		}
		return f.layouts.byID[id]
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(entries, func(e entry) bool { return e.layout == nil }), layoutErr
}

// packChunks divides the entries of a patch among as few chunks as it can.
func packChunks(p patch) []chunk {
	var chunks []chunk
	for start := p.start; start != p.stop; {
		c := packChunk(p.entries)
		c.start = start
		c.stop = p.stop
		p.entries = p.entries[c.entries:]
		if len(p.entries) > 0 {
			c.stop = p.entries[0].from
		}
		chunks = append(chunks, c)
		start = c.stop
	}
	return chunks
}

// packChunk packs as many of the first entries as fit.
func packChunk(entries []entry) chunk {
	count := min(len(entries), maxChunkEntries)
	data := appendEntries(nil, entries[:count])
	for len(data) > maxChunkBytes && count > minChunkEntries {
		count = max(minChunkEntries, min(count-1, count*maxChunkBytes/len(data)))
		data = appendEntries(data[:0], entries[:count])
	}
	return chunk{data: data, entries: count, uncertain: slices.ContainsFunc(entries[:count], entry.hasUncertain)}
}

// uncertainInPoints is how the quality appears in the JSON of [Run.Points].
var uncertainInPoints = `:"` + sdk.Uncertain.String() + `"`

// hasUncertain reports whether a point is Uncertain in an entry that has no mix.
func (e entry) hasUncertain() bool {
	return e.mix == nil && (e.quality == sdk.Uncertain || strings.Contains(e.points, uncertainInPoints))
}

// replaceChunks writes chunks that follow each other in place of those that had their time.
func (w *writer) replaceChunks(d *device, chunks []chunk, level aging.Level) {
	if !d.isNew {
		const remove = "DELETE FROM chunks WHERE device = ? AND start >= ? AND start < ?"
		w.exec(remove, d.id, chunks[0].start, chunks[len(chunks)-1].stop)
	}
	for _, c := range chunks {
		w.exec("INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?)", d.id, c.start, c.stop, int64(level), c.uncertain, c.data)
	}
}

// read returns a device's entries in [start, stop), which no run crosses.
func (d *device) read(start, stop int64) (patch, error) {
	p := patch{start: start, stop: stop}
	err := d.eachForward(start, stop, func(e entry) bool {
		p.entries = append(p.entries, e)
		return true
	})
	return p, err
}
