package store

import (
	"database/sql"
	"fmt"
	"maps"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// EventCorrection is the type of the events that record corrections and their undoing.
// Their ids begin with it and a slash, so that the index of ids finds them among any number of events.
const EventCorrection = "correction"

// '0' is the character after '/'.
const correctionsInOrder = "id > '" + EventCorrection + "/' AND id < '" + EventCorrection + "0' ORDER BY id"

// ListedCorrection is what the catalog keeps of a correction's event. A report that
// lacked one would look right, so the loss must show even if events.db is gone.
type ListedCorrection struct {
	Input  string `json:"input"`
	Device string `json:"device"`
	// Lost says that the agent has repaired events.db, and did not find the event.
	Lost bool `json:"lost,omitempty"`
}

// RecordCorrections returns when the events are synced and listed in the catalog.
func (s *Store) RecordCorrections(events ...*sdk.Event) error {
	if err := s.Streams.Record(nil, events); err != nil {
		return err
	}
	err := s.withRoom(func() error {
		return s.changeCatalog(func(c *catalog) { c.listCorrections(events) })
	})
	// The correction stands, so this is no failure of the command. The next save of the catalog lists it.
	s.report("save its catalog", err)
	return nil
}

func (c *catalog) listCorrections(events []*sdk.Event) {
	for _, e := range events {
		if c.Corrections == nil {
			c.Corrections = map[string]ListedCorrection{}
		}
		c.Corrections[e.ID] = ListedCorrection{Input: e.Input, Device: e.Device}
	}
}

// checkCorrections brings the catalog's list to agree with an events.db that was just opened or repaired.
func (s *Store) checkCorrections(db *sql.DB) error {
	events, err := loadCorrections(db)
	if err != nil {
		return err
	}
	s.inCatalog(func(c *catalog) {
		for id, listed := range c.Corrections {
			listed.Lost = true
			c.Corrections[id] = listed
		}
		c.listCorrections(events)
	})
	return nil
}

func loadCorrections(db *sql.DB) ([]*sdk.Event, error) {
	events, _, err := loadEvents(db, correctionsInOrder)
	// The ids of other events begin with the site's name, which could be the same word.
	return slices.DeleteFunc(events, func(e *sdk.Event) bool { return e.Type != EventCorrection }), err
}

func (r *Reader) listedCorrections() (listed map[string]ListedCorrection) {
	r.catalog = nil
	r.inCatalog(func(c *catalog) { listed = maps.Clone(c.Corrections) })
	return listed
}

// Corrections returns the events of all corrections, and by their ids those that damage has taken.
func (r *Reader) Corrections() (events []*sdk.Event, lost map[string]ListedCorrection, err error) {
	// The list is read first, since an event is stored before it is listed.
	listed := r.listedCorrections()
	read := func(db *sql.DB) (err error) {
		events, err = loadCorrections(db)
		lost = maps.Clone(listed)
		for _, e := range events {
			delete(lost, e.ID)
		}
		return err
	}
	newlyLost := func() bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(lost)), func(l ListedCorrection) bool { return !l.Lost })
	}

	// ReadFile checks every row of the file, which takes seconds for a million events.
	// The rows' checksums and the list are proof enough for these few.
	db, err := sqlite.OpenForReading(r.folder.path(eventsSchema.File))
	if err == nil {
		err = read(db)
		db.Close()
	}
	if err == nil && !newlyLost() {
		return events, lost, nil
	}
	if len(listed) == 0 && sqlite.IsDamage(err) {
		r.folder.suspect(eventsSchema.File)
		return nil, nil, nil
	}

	err = r.ReadFile(eventsSchema, func(db *sql.DB) error {
		if err := read(db); err != nil || !newlyLost() {
			return err
		}
		return eventsSchema.Check(db, false)
	})
	if err != nil {
		return nil, nil, fmt.Errorf("reading the corrections: %w", err)
	}
	return events, lost, nil
}
