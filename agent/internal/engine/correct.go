package engine

import (
	"context"

	"github.com/rollcall-agent/rollcall/agent/internal/api"
	"github.com/rollcall-agent/rollcall/agent/internal/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/view"
)

// Correct checks a correction against all that the fleet has, and records it in this agent's store.
func (s *service) Correct(ctx context.Context, q correction.Request, _ api.Tell) (correction.Receipt, error) {
	s.correcting.Lock()
	defer s.correcting.Unlock()
	receipt, err := s.corrector().Check(ctx, q, s.clock.Now())
	if err != nil {
		return correction.Receipt{}, err
	}
	return s.record(receipt)
}

// UndoCorrection records that a correction of any member no longer applies.
func (s *service) UndoCorrection(ctx context.Context, q correction.UndoRequest, _ api.Tell) (correction.Receipt, error) {
	s.correcting.Lock()
	defer s.correcting.Unlock()
	receipt, err := s.corrector().CheckUndo(ctx, q, s.clock.Now())
	if err != nil {
		return correction.Receipt{}, err
	}
	return s.record(receipt)
}

// record returns the receipt only if the correction is on disk.
func (s *service) record(receipt correction.Receipt) (correction.Receipt, error) {
	if err := s.store.RecordCorrection(receipt.Event()); err != nil {
		return correction.Receipt{}, err
	}
	return receipt, nil
}

func (s *service) corrector() view.Corrector {
	corrector := view.Corrector{Local: s.local(), Pipeline: s.current().sources()}
	if s.peers != nil {
		corrector.Peers = s.peers
	}
	return corrector
}
