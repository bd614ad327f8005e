package readinglog

import (
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// ScanSlots tells which slots have got readings from a position on, at a fraction of the cost of reading them. It
// visits a frame for each batch, whose rows may lack their values and problems, and may be of sources that are not
// wanted. A batch without a wanted source gives an empty frame. wanted is called in the order of each segment's roll.
//
// The scan ends before a frame that visit does not take. It returns the position after the last that was taken.
func (r *Reader) ScanSlots(
	from catalog.Position, wanted func(*sdk.Source) bool, visit func(*frame.Frame) (taken bool, err error),
) (catalog.Position, error) {
	scan := slotScan{reader: r, isWanted: wanted}
	walk := seglog.Walk[int64]{Reader: r.files, Series: catalog.Readings, Read: scan.read}
	for {
		at, ends, err := walk.Next(from)
		if err != nil {
			return from, err
		}
		if len(ends) == 0 {
			return at, nil
		}
		if taken, err := visit(&scan.frame); err != nil || !taken {
			return at, err
		}
		from = catalog.Position{Segment: at.Segment, Sequence: ends[0]}
	}
}

type slotScan struct {
	reader   *Reader
	isWanted func(*sdk.Source) bool
	frame    frame.Frame
	// wanted has an element for each source of the segment that was read last.
	segment int64
	wanted  []bool
}

// read fills the frame from the batch at a position. If there is one, it returns its end as the only record.
func (s *slotScan) read(at catalog.Position) (ends []int64, next int64, err error) {
	found := false
	next, err = s.reader.readPacked(at, nil, func(p packedBatch) error {
		s.frame.Reset()
		if s.segment != at.Segment {
			s.segment = at.Segment
			s.wanted = nil // A window of a compacted segment may still have the old list.
		}
		for _, source := range p.sources[min(len(s.wanted), len(p.sources)):] {
			s.wanted = append(s.wanted, s.isWanted(source))
		}
		err := s.decode(p, at.Sequence)
		found = err == nil
		return err
	})
	if !found || err != nil {
		return nil, next, err
	}
	return []int64{next}, next, nil
}

func (s *slotScan) decode(p packedBatch, from int64) error {
	b := p.batch
	if b.firstSource < 0 || b.firstSource > b.lastSource || b.lastSource >= int64(len(s.wanted)) {
		return errUnknownDevice
	}
	if b.kind == kindOutages || !slices.Contains(s.wanted[b.firstSource:b.lastSource+1], true) {
		return nil
	}
	if b.kind == kindStub {
		p.wanted = s.wanted
		p.slotsOnly = true
		return addWanted(s.reader, p, from, b.end, &s.frame)
	}
	return p.decodeSlots(&s.frame)
}
