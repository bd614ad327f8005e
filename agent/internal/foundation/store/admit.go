package store

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// admit enters a record in the ledger, so that no slot is accounted for twice,
// or at a time that cannot be, when the clock is wrong.
func (s *Store) admit(record sdk.Record) error {
	admitted := []sdk.Record{record}
	switch r := record.(type) {
	case *sdk.Reading:
		if err := s.judge(r); err != nil {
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

func (s *Store) judge(r *sdk.Reading) error {
	if r.Revision == 1 {
		taken, err := s.ledger.Taken(r.Source, r.Slot)
		switch polled := r.Flags&(sdk.Backfilled|sdk.Imported) == 0; {
		case err != nil:
			return err
		case polled && r.Slot.Before(s.Earliest):
			s.displace(r, "the clock shows a time before this program was built")
		case taken:
			s.displace(r, "the clock stepped back, and the slot already has a reading")
		}
	}
	if r.Revision > 0 && slices.ContainsFunc(r.Problems, func(p sdk.Problem) bool { return p.Quality == sdk.Uncertain }) {
		s.NoteUncertain(ledger.Period{From: r.Slot, To: r.Slot.Add(r.Source.Interval)})
	}
	return nil
}

// displace makes a reading an anomaly that occupies no slot.
func (s *Store) displace(r *sdk.Reading, reason string) {
	r.Revision = 0
	r.Flags = r.Flags | sdk.ClockSuspect
	for point, v := range r.Values {
		if !v.IsZero() {
			r.SetProblem(point, sdk.Uncertain, reason)
		}
	}
	s.doubts.mu.Lock()
	defer s.doubts.mu.Unlock()
	s.doubts.clock = reason
	s.doubts.clockUntil = time.Now().Add(2*r.Source.Interval + 5*time.Second)
}

// clip returns the parts of an outage that have no record. One that a clock
// which was not set makes begin in 1970 begins at the device's last record.
func (s *Store) clip(o *sdk.Outage) ([]*sdk.Outage, error) {
	if o.Quality == sdk.BadOutOfService && o.From.Before(s.Earliest) {
		state, err := s.ledger.State(ledger.KeyOf(o.Source), o.To)
		if err != nil || state == nil || state.Last == nil {
			return nil, err
		} else if state.Due.After(o.From) {
			o.From = state.Due
		}
	}
	return s.ledger.Clip(o)
}
