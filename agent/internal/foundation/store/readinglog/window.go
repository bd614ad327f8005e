package readinglog

import (
	"cmp"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/chunk"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// maxDecodedWeight bounds what is decoded of stripes at a time, to about 9 MB. A value weighs 1.
	maxDecodedWeight = 1 << 20
	// rowWeight is what a row weighs besides its values.
	rowWeight = 16
	// maxWindows is for a query that goes back and forth between stripes, as imports of the same period make it do.
	maxWindows = 4
	// maxKeptWeight is the most that a window keeps when its reader goes on to a new stripe.
	maxKeptWeight = maxDecodedWeight / maxWindows
)

// window is the decoded readings of some sources at some positions of a stripe. Each chunk has a part of every stub, so
// the chunks are decoded for many stubs at once. A stripe that is too large for that is gone through more than once.
type window struct {
	segment, stripe int64
	sources         []*sdk.Source
	selection       chunk.Selection
	// chunks has the first source of each chunk that has wanted readings.
	chunks []int64
	// weights has the weight of the reading at each offset in the stripe, or 0 if there is none that is wanted.
	weights []int32
	// damage is why some of the wanted chunks could not be read.
	damage error

	frame frame.Frame
	// rows has, for each offset, the index of its row in the frame plus one, or 0.
	rows []int32
	// weight is the most that the frame has held.
	weight int
}

// windows is what a reader has decoded of compacted segments. The readings at a position never change, so neither a
// repair nor a compaction outdates a window. The zero value is ready to use.
type windows struct {
	recent  []*window // the last used comes last
	decoder chunk.Decoder
	keys    []chunk.Key
}

// stubRange is the positions [from, end) of a stub, of which a reader wants some sources or, with nil, all.
type stubRange struct {
	segment   *seglog.Segment
	stub      *batch
	from, end int64
	sources   []*sdk.Source
	wanted    []bool
	slotsOnly bool
}

// get returns a window that covers a range. Its caller must look at its damage.
func (x *windows) get(r stubRange) (*window, error) {
	stripe, err := stripeOf(r.stub)
	if err != nil {
		return nil, err
	}
	w := x.take(r, stripe)
	if w == nil {
		w = x.recycle()
		w.segment = r.segment.ID
		w.stripe = stripe
		w.sources = r.sources
		w.selection = chunk.Selection{Wanted: r.wanted, SlotsOnly: r.slotsOnly}
		x.readKeys(r.segment, w)
	}
	from := int32(r.from - stripe)
	end := int32(r.end - stripe)
	if from < w.selection.From || end > w.selection.End {
		x.decode(r.segment, w, from, end)
	}
	if w.damage != nil && !sqlite.IsDamage(w.damage) {
		return nil, w.damage
	}

	x.recent = append(x.recent, w)
	return w, nil
}

// take removes the window of a stripe from the list and returns it, or returns nil if there is none.
func (x *windows) take(r stubRange, stripe int64) *window {
	for i, w := range x.recent {
		sameSources := len(w.sources) == len(r.sources) && &w.sources[0] == &r.sources[0]
		sameSelection := w.selection.SlotsOnly == r.slotsOnly && slices.Equal(w.selection.Wanted, r.wanted)
		if w.segment == r.segment.ID && w.stripe == stripe && sameSources && sameSelection {
			x.recent = slices.Delete(x.recent, i, i+1)
			return w
		}
	}
	return nil
}

// recycle returns an empty window in the memory of old ones. Most readers never come back to a stripe, so a large
// window gives up its readings here. It stays on the list, and a reader that does come back gets a frame for each.
func (x *windows) recycle() *window {
	w := &window{}
	if len(x.recent) == maxWindows {
		oldest := x.recent[0]
		w = &window{weights: oldest.weights[:0], rows: oldest.rows, frame: oldest.frame, weight: oldest.weight}
		x.recent = slices.Delete(x.recent, 0, 1)
	}
	for _, old := range x.recent {
		if old.weight > maxKeptWeight {
			w.frame = old.frame
			w.weight = old.weight
			old.frame = frame.Frame{}
			old.weight = 0
			old.selection.From = 0
			old.selection.End = 0
		}
	}
	return w
}

// readKeys finds out which chunks and positions have wanted readings.
func (x *windows) readKeys(s *seglog.Segment, w *window) {
	for source := int64(0); source < int64(len(w.sources)); {
		if !w.selection.Wants(int(source)) {
			source++
			continue
		}
		c, next, err := readChunk(s, w.stripe, source)
		if err == nil {
			err = x.addKeys(w, c)
		}
		w.damage = cmp.Or(w.damage, err)
		if err != nil && !sqlite.IsDamage(err) {
			w.damage = err
			return
		}
		source = next
	}
}

func (x *windows) addKeys(w *window, c *chunkRow) error {
	keys, err := x.decoder.Keys(c.data)
	if err != nil {
		return err
	}
	if !fitStripe(keys, w.sources) {
		return codec.ErrMalformed
	}
	hasWanted := false
	for _, key := range keys {
		if !w.selection.Wants(int(key.Source)) {
			continue
		}
		if missing := int(key.Offset) + 1 - len(w.weights); missing > 0 {
			w.weights = append(w.weights, make([]int32, missing)...)
		}
		w.weights[key.Offset] = int32(w.selection.Points(w.sources[key.Source]) + rowWeight)
		hasWanted = true
	}
	if hasWanted {
		w.chunks = append(w.chunks, c.firstSource)
	}
	return nil
}

func fitStripe(keys []chunk.Key, sources []*sdk.Source) bool {
	return !slices.ContainsFunc(keys, func(k chunk.Key) bool {
		return k.Offset >= maxStripeRecords || int(k.Source) >= len(sources)
	})
}

// decode moves a window to the offsets [from, end), and as many around them as it can hold.
func (x *windows) decode(s *seglog.Segment, w *window, from, end int32) {
	rows, values := w.widen(from, end)
	reserve(&w.frame, rows, values)
	w.weight = max(w.weight, values+rows*rowWeight)
	w.rows = append(w.rows[:0], make([]int32, len(w.weights))...)

	for _, source := range w.chunks {
		x.keys = x.keys[:0]
		c, _, err := readChunk(s, w.stripe, source)
		if err == nil {
			x.keys, err = x.decoder.Decode(x.keys, &w.frame, c.data, w.sources, w.selection)
		}
		w.damage = cmp.Or(w.damage, err)
		if err != nil && !sqlite.IsDamage(err) {
			w.damage = err
			return
		}
		for _, key := range x.keys {
			if int(key.Offset) < len(w.rows) { // The file may have changed since its keys were read.
				w.rows[key.Offset] = key.Row + 1
			}
		}
	}
}

// widen sets the selection's offsets, and returns what it then has. It goes forward first, as readers mostly do.
func (w *window) widen(from, end int32) (rows, values int) {
	include := func(offset int32) {
		if int(offset) < len(w.weights) && w.weights[offset] > 0 {
			rows++
			values += int(w.weights[offset]) - rowWeight
		}
	}
	hasRoom := func() bool { return values+rows*rowWeight < maxDecodedWeight }

	last := from
	for ; last < end || int(last) < len(w.weights) && hasRoom(); last++ {
		include(last)
	}
	if int(last) >= len(w.weights) { // Nothing that is wanted comes later.
		last = maxStripeRecords
	}
	for ; from > 0 && hasRoom(); from-- {
		include(from - 1)
	}
	w.selection.From = from
	w.selection.End = last
	return rows, values
}

// rowAt returns the reading at a sequence number that the window covers, or nil if it has none there.
func (w *window) rowAt(sequence int64) *frame.Row {
	offset := int(sequence - w.stripe)
	if offset >= len(w.rows) || w.rows[offset] == 0 {
		return nil
	}
	return &w.frame.Rows[w.rows[offset]-1]
}
