package store

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// A reload can take a device off the roll while its last poll is under way. It then stays in
// each new segment as a guest that owes those slots, until they have their records.

func owes(m ledger.Enrollment) bool { return m.Owed.From.Before(m.Owed.To) }

// debt returns what stands for a guest's slots if the agent ends first.
func debt(m ledger.Enrollment) *sdk.Outage {
	return &sdk.Outage{
		Source:  m.Source,
		From:    m.Owed.From,
		To:      m.Owed.To,
		Quality: sdk.BadOutOfService,
		Reason:  ledger.NotRunning,
	}
}

// leaving returns the guests that owe slots once next is the roll.
func (s *Store) leaving(next []ledger.Enrollment, instant time.Time) (owing []ledger.Enrollment, err error) {
	schedules := make(map[ledger.Key]clock.Schedule, len(next))
	for _, m := range next {
		schedules[ledger.KeyOf(m.Source)] = clock.Of(m.Source)
	}
	for _, m := range s.members {
		if key, schedule := ledger.KeyOf(m.Source), clock.Of(m.Source); !m.First.IsZero() && schedules[key] != schedule {
			state, err := s.ledger.State(key, instant)
			if err != nil {
				return nil, err
			} else if state != nil {
				m = ledger.Enrollment{Source: m.Source, Owed: ledger.Period{From: state.Due, To: schedule.Next(instant)}}
			}
		}
		if owes(m) {
			owing = append(owing, m)
		}
	}
	return owing, nil
}

// paid reports whether m is a guest whose slots are all in the ledger. One that cannot tell has not.
func (s *Store) paid(m ledger.Enrollment) bool {
	if !owes(m) {
		return false
	}
	open, err := s.clip(debt(m))
	return err == nil && len(open) == 0
}

func (s *Store) forgetPaid() {
	if len(s.unwritten) == 0 && slices.ContainsFunc(s.members, owes) {
		_ = s.withLedger(func() error { // or else they stay for another segment
			s.members = slices.DeleteFunc(slices.Clone(s.members), s.paid)
			return nil
		})
	}
}

// owingAtStop returns the guests of the last segment that were to answer for slots.
// One that is back on the roll owes none of those that it is about to be polled for.
func (s *Store) owingAtStop() (owing []ledger.Enrollment, err error) {
	r := s.passiveReader()
	defer r.Close()
	members, err := r.members(s.end.Segment)
	first := make(map[ledger.Key]time.Time, len(s.members))
	for _, m := range s.members {
		first[ledger.KeyOf(m.Source)] = m.First
	}
	for _, m := range members {
		if back := first[ledger.KeyOf(m.Source)]; !back.IsZero() && back.Before(m.Owed.To) {
			m.Owed.To = back
		}
		if owes(m) {
			owing = append(owing, m)
		}
	}
	return owing, err
}
