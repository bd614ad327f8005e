package service

import (
	"context"
	"fmt"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/tableimport"
)

// maxImports bounds the imports whose sizes are kept, since one that is interrupted sends no last piece.
const maxImports = 1000

// importSizes counts the readings that each unfinished import has stored, by the position at which it began. The store's
// own count since then would include the polls. It is safe for concurrent use.
type importSizes struct {
	mu      sync.Mutex
	byStart map[store.Position]int64
}

func (i *importSizes) of(start store.Position) int64 {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.byStart[start]
}

func (i *importSizes) add(start store.Position, readings int) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.byStart == nil || len(i.byStart) > maxImports {
		i.byStart = map[store.Position]int64{}
	}
	i.byStart[start] += int64(readings)
}

func (i *importSizes) forget(start store.Position) {
	i.mu.Lock()
	defer i.mu.Unlock()
	delete(i.byStart, start)
}

// storePiece stores a piece's readings, unless the store has no more room for its import.
//
// It keeps the summaries close behind. If they were left to the end, they would take minutes without progress, and the
// space that they need would show too late.
func (s *Service) storePiece(ctx context.Context, piece tableimport.Piece, offer revise.Offer) (revise.Tally, error) {
	points := 0
	for _, reading := range offer.Readings {
		points = max(points, len(reading.Values))
	}
	var tally revise.Tally
	if err := s.agent.Store.ImportRoom.Check(s.imports.of(piece.Start), points); err != nil {
		return tally, err
	}
	if err := s.agent.Reviser.Revise(offer, &tally); err != nil {
		return tally, err
	}
	if tally.Added+tally.Replaced+tally.Suspect > 0 {
		s.imports.add(piece.Start, len(offer.Readings))
	}

	backlog := s.agent.Store.ImportRoom.ReadingsPerSegment(points)
	if piece.Last {
		s.imports.forget(piece.Start)
		backlog = 0 // The first report then has nothing to sum up.
	}
	if err := s.agent.Summaries.UpdateIfBehind(ctx, backlog); err != nil {
		return tally, fmt.Errorf("summing up the imported readings: %w", err)
	}
	return tally, s.agent.Store.ImportRoom.CheckKept(piece.Start)
}
