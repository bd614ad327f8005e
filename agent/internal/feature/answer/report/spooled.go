package report

import (
	"fmt"
	"io"
	"iter"
	"sort"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/spool"
)

const (
	// maxHeldRows is the length of the longest report whose rows stay in memory although it has a spool.
	maxHeldRows = 10_000
	// rowWindowBytes keeps the compressor small. A row resembles only those just before it.
	rowWindowBytes = 64 << 10
)

// rowSpool holds the rows of a long report, packed, in a block for each sum.
type rowSpool struct {
	zone         *time.Location
	compressor   *zstd.Encoder
	decompressor *zstd.Decoder

	// mu guards the rest while the workers write.
	mu    sync.Mutex
	bytes *spool.Spool
	// err is the first failure to write or read.
	err error
}

// rowBlock is where the rows of one sum are in a spool.
type rowBlock struct {
	offset, size int64
	count        int
	// labels has each set of names, tags and ratios that its rows have.
	labels []Row
}

func newRowSpool(bytes *spool.Spool, zone *time.Location) *rowSpool {
	// The options are constants, so neither constructor can fail.
	compressor, _ := zstd.NewWriter(nil,
		zstd.WithEncoderConcurrency(1),
		zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithWindowSize(rowWindowBytes))
	decompressor, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	return &rowSpool{zone: zone, compressor: compressor, decompressor: decompressor, bytes: bytes}
}

func (s *rowSpool) write(rows []Row) *rowBlock {
	plain, labels := packRows(rows)
	data := s.compressor.EncodeAll(plain, nil)

	s.mu.Lock()
	defer s.mu.Unlock()
	block := &rowBlock{offset: s.bytes.Size(), size: int64(len(data)), count: len(rows), labels: labels}
	if s.err == nil {
		_, s.err = s.bytes.Write(data)
	}
	return block
}

// read returns no rows after a failure.
func (s *rowSpool) read(block *rowBlock) []Row {
	if s.err != nil {
		return nil
	}
	rows, err := s.readBlock(block)
	if err != nil {
		s.err = fmt.Errorf("reading the report's temporary file: %w", err)
	}
	return rows
}

func (s *rowSpool) readBlock(block *rowBlock) ([]Row, error) {
	all, err := s.bytes.Reader()
	if err != nil {
		return nil, err
	}
	data := make([]byte, block.size)
	if _, err := io.ReadFull(io.NewSectionReader(all, block.offset, block.size), data); err != nil {
		return nil, err
	}
	plain, err := s.decompressor.DecodeAll(data, nil)
	if err != nil {
		return nil, err
	}
	return unpackRows(plain, block.count, block.labels, s.zone)
}

// spooledRows reads the rows of a long report, and holds those of one sum at a time.
type spooledRows struct {
	spool *rowSpool
	plan  *plan
	sums  []*sum
	// ends has, for each sum, the index after its last row.
	ends []int
	// held is the rows from the index firstHeld on.
	held      []Row
	firstHeld int
}

func newSpooledRows(s *rowSpool, p *plan, kind sumKind) *spooledRows {
	list := &spooledRows{spool: s, plan: p}
	count := 0
	for _, sum := range p.sums {
		if sum.kind == kind {
			count += sum.tables[askedLayout].rowCount()
			list.sums = append(list.sums, sum)
			list.ends = append(list.ends, count)
		}
	}
	return list
}

func (s *spooledRows) at(i int) *Row {
	if i < s.firstHeld || i >= s.firstHeld+len(s.held) {
		index := sort.SearchInts(s.ends, i+1)
		s.held = s.plan.rowsOf(s.sums[index], askedLayout)
		s.firstHeld = s.ends[index] - len(s.held)
	}
	if s.spool.err != nil {
		return &Row{}
	}
	return &s.held[i-s.firstHeld]
}

// RowCount returns the number of rows that were asked for.
func (r *Report) RowCount() int {
	if r.spooled == nil || len(r.spooled.ends) == 0 {
		return len(r.Rows)
	}
	return r.spooled.ends[len(r.spooled.ends)-1]
}

// RowAt returns one of the rows that were asked for. It is fast for rows in order. Check [Report.Err] afterwards.
func (r *Report) RowAt(i int) *Row {
	if r.spooled == nil {
		return &r.Rows[i]
	}
	return r.spooled.at(i)
}

// AllRows yields the rows that were asked for. It ends early if they cannot be read, so check [Report.Err] afterwards.
func (r *Report) AllRows() iter.Seq[*Row] {
	return func(yield func(*Row) bool) {
		for i := range r.RowCount() {
			row := r.RowAt(i)
			if r.Err() != nil || !yield(row) {
				return
			}
		}
	}
}

// Err returns the first failure to read the rows from the request's spool.
func (r *Report) Err() error {
	if r.spooled == nil {
		return nil
	}
	return r.spooled.spool.err
}
