package correction

import (
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Keep stores the corrections and undos of a list that a store lacks, including any that it has lost to damage.
// A copy is the same event as the original, so a database that gets it from several stores keeps one.
func Keep(s *store.Store, list List) error {
	reader := s.Reader()
	defer reader.Close()
	stored, _, err := reader.Events.Corrections()
	if err != nil {
		return err
	}
	isStored := make(map[string]bool, len(stored))
	for _, e := range stored {
		isStored[e.ID] = true
	}

	var events []*sdk.Event
	for _, c := range list {
		if !c.isComplete() {
			return fmt.Errorf("the correction %.50q is incomplete", c.ID)
		}
		events = append(events, c.events()...)
	}
	events = slices.DeleteFunc(events, func(e *sdk.Event) bool { return isStored[e.ID] })
	if len(events) == 0 {
		return nil
	}
	return s.Events.RecordCorrections(events...)
}

// isComplete reports whether a report can apply the correction. One that comes from another store has not been
// parsed here.
func (c Correction) isComplete() bool {
	switch {
	case c.ID == "":
		return false
	case c.Kind == Exchange:
		return c.Old != nil && c.New != nil
	case c.Kind == Scale:
		return !c.Factor.Numerator.IsZero()
	}
	// An undo has no Kind if the correction that it undoes was lost to damage.
	return c.Kind != "" || c.Undone != nil
}

// events returns the event of the correction and the event of its undoing. It leaves out an event that was lost to
// damage, since only its id is known.
func (c Correction) events() (events []*sdk.Event) {
	if c.Kind != "" {
		standing := c
		standing.Undone = nil
		events = append(events, standing.Event())
	}
	if c.Undone != nil && !c.Undone.Recorded.IsZero() {
		events = append(events, c.Event())
	}
	return events
}
