package store

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Begin starts a segment for these devices, and records the time for which the
// agent was not running. It returns each device's first slot: the present one
// if that has only just begun and has no reading, and otherwise the next.
func (s *Store) Begin(sources []*sdk.Source) ([]time.Time, error) {
	if err := s.endAbsentCursors(); err != nil {
		return nil, fmt.Errorf("writing to %s: %w", s.folder.path(cursorsFile), err)
	}
	now := s.Clock.Now()
	var first []time.Time
	var outages []sdk.Record
	for _, source := range sources {
		schedule := clock.Of(source)
		m := ledger.Member{Source: source, First: schedule.FirstToPoll(now)}
		if lead := s.Lead[source]; lead > 0 {
			m.First = schedule.Ceil(now.Add(lead))
		}
		if taken, err := s.ledger.Taken(source, m.First); err != nil {
			return nil, err
		} else if taken {
			m.First = m.First.Add(source.Interval)
		}
		if o, err := s.ledger.Downtime(m, now); err != nil {
			return nil, err
		} else if o != nil {
			outages = append(outages, o)
		}
		if state, _ := s.ledger.State(ledger.KeyOf(source), now); s.Visit && state == nil { // Downtime has read the same
			m.First = time.Time{}
		}
		s.members = append(s.members, m)
		first = append(first, m.First)
	}
	s.ledger.SetRoll(s.members)
	owing, err := s.owingAtStop()
	if err != nil {
		return nil, err
	}
	for _, m := range owing {
		s.members = append(s.members, m)
		outages = append(outages, debt(m))
	}
	if err := s.rotate(); err != nil {
		return nil, err
	}
	err = s.withLedger(func() error {
		uncertain, err := s.ledger.Uncertain()
		s.NoteUncertain(uncertain...)
		return err
	})
	return first, errors.Join(err, s.Append(outages))
}

// Enroll replaces the roll while the agent runs. If the disk refuses, the next segment has it.
func (s *Store) Enroll(members []ledger.Member) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.enroll(members)
}

// Reenroll is Enroll for a reload. A device that leaves the roll, or changes its schedule,
// still answers for the slots that had begun by the instant, even if a crash comes first.
func (s *Store) Reenroll(members []ledger.Member, instant time.Time) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	var owing []ledger.Member
	err := s.withLedger(func() (err error) {
		owing, err = s.leaving(members, instant)
		return err
	})
	return errors.Join(err, s.enroll(slices.Concat(members, owing)))
}

func (s *Store) enroll(members []ledger.Member) error {
	s.members = members
	if err := s.withLedger(func() error {
		s.ledger.SetRoll(members)
		return nil
	}); err != nil {
		return err
	}
	return s.rotate()
}

// Keep ends the cursors of all outputs but these, which have left the pipeline.
func (s *Store) Keep(outputs []string) error {
	s.outputs = outputs
	return s.endAbsentCursors()
}
