package store

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Begin starts a segment with this roll, and records as outages the slots that
// were missed before each device's first. See [ledger.NewRoll].
func (s *Store) Begin(roll []ledger.Enrollment) error {
	if err := s.endAbsentCursors(); err != nil {
		return fmt.Errorf("writing to %s: %w", s.folder.path(cursorsFile), err)
	}
	now := s.clock.Now()
	var outages []sdk.Record
	for _, e := range roll {
		outage, err := s.ledger.Downtime(e, now)
		if err != nil {
			return err
		}
		if outage != nil {
			outages = append(outages, outage)
		}
	}
	s.members = slices.Clone(roll)
	s.ledger.SetRoll(s.members)
	owing, err := s.owingAtStop()
	if err != nil {
		return err
	}
	for _, m := range owing {
		s.members = append(s.members, m)
		outages = append(outages, debt(m))
	}
	if err := s.rotate(); err != nil {
		return err
	}
	return s.Append(outages)
}

// Enroll replaces the roll while the agent runs. If the disk refuses, the next segment has it.
func (s *Store) Enroll(members []ledger.Enrollment) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.enroll(members)
}

// Reenroll is Enroll for a reload. A device that leaves the roll, or changes its schedule,
// still answers for the slots that had begun by the instant, even if a crash comes first.
func (s *Store) Reenroll(members []ledger.Enrollment, instant time.Time) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	var owing []ledger.Enrollment
	err := s.withLedger(func() (err error) {
		owing, err = s.leaving(members, instant)
		return err
	})
	return errors.Join(err, s.enroll(slices.Concat(members, owing)))
}

func (s *Store) enroll(members []ledger.Enrollment) error {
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
