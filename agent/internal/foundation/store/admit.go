package store

import (
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// admit enters a record in the ledger, so that no slot is accounted for twice,
// or at a time that cannot be, when the clock is wrong.
func (s *Store) admit(record sdk.Record) error {
	admitted := []sdk.Record{record}
	switch r := record.(type) {
	case *sdk.Reading:
		if err := s.checkReading(r); err != nil {
			return err
		}
	case *sdk.Outage:
		parts, err := s.clip(r)
		if err != nil {
			return err
		}
		admitted = admitted[:0]
		for _, part := range parts {
			admitted = append(admitted, part)
		}
	}
	for _, record := range admitted {
		if err := s.ledger.Add(record); err != nil {
			return err
		}
		s.unwritten = append(s.unwritten, record)
	}
	return nil
}

// checkReading lets the clock's guard see a new reading. That must happen under the
// write lock, since only there is it certain whether the slot is taken.
func (s *Store) checkReading(r *sdk.Reading) error {
	if r.Revision == 1 {
		taken, err := s.ledger.Taken(r.Source, r.Slot)
		if err != nil {
			return err
		}
		s.guard.Check(r, taken)
	}
	if s.onReading != nil {
		s.onReading(r)
	}
	return nil
}

// clip returns the parts of an outage that have no record. One that a clock
// which was not set makes begin in 1970 begins at the device's last record.
func (s *Store) clip(o *sdk.Outage) ([]*sdk.Outage, error) {
	if o.Quality == sdk.BadOutOfService && s.guard.TooEarly(o.From) {
		state, err := s.ledger.State(ledger.KeyOf(o.Source), o.To)
		if err != nil || state == nil || state.Last == nil {
			return nil, err
		} else if state.Due.After(o.From) {
			o.From = state.Due
		}
	}
	return s.ledger.Clip(o)
}
