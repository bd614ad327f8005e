package blocklog

import (
	"errors"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Reader reads blocks. It is not safe for concurrent use.
type Reader struct {
	files   *seglog.Reader
	events  *eventlog.Reader
	cache   *Cache
	current *segmentReader
}

// NewReader returns a reader that shares its connections and its list of damage with files. The cache may be nil.
func NewReader(files *seglog.Reader, cache *Cache) *Reader {
	return &Reader{files: files, events: eventlog.NewReader(files), cache: cache}
}

// segmentReader is an open segment, with the runs that have been read from it.
type segmentReader struct {
	*seglog.Segment
	runs map[string]*sdk.Run
}

func (s *segmentReader) run(key string) (*sdk.Run, error) {
	if run := s.runs[key]; run != nil {
		return run, nil
	}
	run, err := readRun(s.Segment, "runs", key)
	if err != nil {
		return nil, err
	}
	s.runs[key] = run
	return run, nil
}

// readSegment is [seglog.Reader.ReadSegment] for blocks.
func (r *Reader) readSegment(id int64, read func(*segmentReader, catalog.Entry) error) error {
	return r.files.ReadSegment(segmentName(id), func(s *seglog.Segment, want catalog.Entry) error {
		if r.current == nil || r.current.Segment != s {
			r.current = &segmentReader{Segment: s, runs: map[string]*sdk.Run{}}
		}
		return read(r.current, want)
	})
}

// anyRun asks blocksAt for the blocks of every run.
const anyRun = ""

// blocksAt returns the consecutive blocks of a run from a position on, and the sequence number to go on from.
func (r *Reader) blocksAt(at catalog.Position, run string) (blocks []*sdk.Block, next int64, err error) {
	err = r.readSegment(at.Segment, func(s *segmentReader, want catalog.Entry) (err error) {
		blocks, next, err = s.blocksAt(at.Sequence, run, want, r.cache)
		return err
	})
	return blocks, next, err
}

// blocksAt reads consecutive blocks. If the first row is a filler, a block of another run or a damaged block, it
// returns no blocks and the sequence number after that row.
func (s *segmentReader) blocksAt(from int64, run string, want catalog.Entry, cache *Cache) ([]*sdk.Block, int64, error) {
	rows, err := readBlockRows(s.Segment, from, want)
	if err != nil {
		if from < want.Count {
			return nil, from + 1, err
		}
		return nil, from, err
	}

	var blocks []*sdk.Block
	for i := range rows {
		row := &rows[i]
		wanted := row.run != fillerRun && (run == anyRun || row.run == run)
		if !wanted && len(blocks) == 0 {
			return nil, row.sequence + 1, nil
		}
		if !wanted {
			break
		}
		block, err := s.decode(row, cache)
		if err != nil {
			return nil, row.sequence + 1, err
		}
		blocks = append(blocks, block)
	}
	return blocks, from + int64(len(blocks)), nil
}

func (s *segmentReader) decode(row *blockRow, cache *Cache) (*sdk.Block, error) {
	run, err := s.run(row.run)
	if err != nil {
		return nil, err
	}
	return row.decode(run, cache)
}

// Next returns a few blocks at or after from, and the position of the first.
// With no blocks, that position is the end of the series.
func (r *Reader) Next(from catalog.Position) (catalog.Position, []sdk.Record, error) {
	read := func(at catalog.Position) ([]*sdk.Block, int64, error) { return r.blocksAt(at, anyRun) }
	walk := seglog.Walk[*sdk.Block]{Reader: r.files, Series: catalog.Blocks, Read: read}
	at, blocks, err := walk.Next(from)

	records := make([]sdk.Record, len(blocks))
	for i, block := range blocks {
		records[i] = block
	}
	return at, records, err
}

// errStop ends a walk or a callback early.
var errStop = errors.New("stopped")

// NextOfRun returns a few of a run's blocks from a position on, and the
// position after them. It returns none when it has come to the last.
func (r *Reader) NextOfRun(run *eventlog.Run, from catalog.Position) ([]*sdk.Block, catalog.Position, error) {
	read := func(at catalog.Position) ([]*sdk.Block, int64, error) {
		if !run.Ended.IsZero() && !at.Before(run.End) {
			return nil, 0, errStop
		}
		return r.blocksAt(at, keyOf(run.Run))
	}
	walk := seglog.Walk[*sdk.Block]{Reader: r.files, Series: catalog.Blocks, Read: read}
	at, blocks, err := walk.Next(from)
	if errors.Is(err, errStop) {
		return nil, at, nil
	}
	return blocks, at.Add(len(blocks)), err
}

// Samples yields, in order, the blocks that hold any of a stretch of a run.
func (r *Reader) Samples(run *eventlog.Run, within Stretch, yield func(*sdk.Block) error) error {
	return r.eachIndex(run, within, func(segment int64, index []peaks) error {
		end := index[len(index)-1].sequence + 1
		for sequence := index[0].sequence; sequence < end; {
			blocks, next, err := r.blocksAt(catalog.Position{Segment: segment, Sequence: sequence}, index[0].run)
			if err != nil || next <= sequence {
				return err
			}
			for _, block := range blocks[:min(int64(len(blocks)), end-sequence)] {
				if err := yield(block); err != nil {
					return err
				}
			}
			sequence = next
		}
		return nil
	})
}

// Stretches returns the stretches of a run that the store holds, in order.
func (r *Reader) Stretches(run *eventlog.Run) ([]Stretch, error) {
	var stretches []Stretch
	err := r.eachIndex(run, stretchFrom(0), func(_ int64, index []peaks) error {
		for _, block := range index {
			last := len(stretches) - 1
			if last >= 0 && stretches[last].End == block.first {
				stretches[last].End = block.end()
			} else {
				stretches = append(stretches, Stretch{First: block.first, End: block.end()})
			}
		}
		return nil
	})
	return stretches, err
}

// Extent returns the run's extent, which until it has ended grows with its blocks.
func (r *Reader) Extent(run *eventlog.Run) (int64, error) {
	extent := run.Extent
	if !run.Ended.IsZero() {
		return extent, nil
	}
	err := r.eachIndex(run, stretchFrom(extent), func(_ int64, index []peaks) error {
		extent = max(extent, index[len(index)-1].end())
		return nil
	})
	return extent, err
}
