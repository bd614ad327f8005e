package eventlog

import (
	"database/sql"
	"fmt"
	"maps"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// whereCorrections selects a range of the index of ids: '0' is the character after '/'.
const whereCorrections = "id > '" + TypeCorrection + "/' AND id < '" + TypeCorrection + "0' ORDER BY id"

// RecordCorrections returns when the events are synced, and then listed in the catalog.
func (w *Writer) RecordCorrections(events ...*sdk.Event) error {
	if err := w.Record(nil, events); err != nil {
		return err
	}
	err := w.folder.WithRoom(func() error {
		return w.folder.Catalog.Update(func(c *catalog.Contents) { listCorrections(c, events) })
	})
	// The correction stands, so this is no failure of the command. The next save of the catalog lists it.
	w.folder.ReportCatalogSave(err)
	return nil
}

func listCorrections(c *catalog.Contents, events []*sdk.Event) {
	for _, event := range events {
		if c.Corrections == nil {
			c.Corrections = map[string]catalog.Correction{}
		}
		c.Corrections[event.ID] = catalog.Correction{Input: event.Input, Device: event.Device}
	}
}

// relistCorrections updates the catalog's list of corrections from events.db, after that file is opened or repaired.
func (w *Writer) relistCorrections(db *sql.DB) error {
	events, err := loadCorrections(db)
	if err != nil {
		return err
	}
	w.folder.Catalog.With(func(c *catalog.Contents) {
		for id, listed := range c.Corrections {
			listed.Lost = true // until it is listed again below
			c.Corrections[id] = listed
		}
		listCorrections(c, events)
	})
	return nil
}

func loadCorrections(db *sql.DB) ([]*sdk.Event, error) {
	events, err := loadEvents(db, whereCorrections)
	// The ids of other events begin with the site's name, which could be the same word.
	return slices.DeleteFunc(events, func(e *sdk.Event) bool { return e.Type != TypeCorrection }), err
}

// ListedCorrections returns the catalog's list of corrections as of now, by their ids.
func (r *Reader) ListedCorrections() map[string]catalog.Correction {
	var listed map[string]catalog.Correction
	r.files.Refresh()
	r.files.WithCatalog(func(c *catalog.Contents) { listed = maps.Clone(c.Corrections) })
	return listed
}

// Corrections returns the events of all corrections and, by their ids, those that damage has taken.
func (r *Reader) Corrections() (events []*sdk.Event, lost map[string]catalog.Correction, err error) {
	// The list is read first, since an event is stored before it is listed.
	search := correctionSearch{listed: r.ListedCorrections()}

	// ReadFile checks every row of the file, which takes seconds for a million events. Corrections are few, and their
	// rows' checksums together with the catalog's list show whether any is damaged or missing.
	err = search.readUnchecked(r.files.Dir.Path(Schema.File))
	if err == nil && !search.hasNewLoss() {
		return search.events, search.lost, nil
	}
	if len(search.listed) == 0 && sqlite.IsDamage(err) {
		r.files.Dir.Suspect(Schema.File)
		return nil, nil, nil
	}

	if err := r.files.ReadFile(Schema, search.readChecked); err != nil {
		return nil, nil, fmt.Errorf("reading the corrections: %w", err)
	}
	return search.events, search.lost, nil
}

// correctionSearch compares the corrections in the file with those that the catalog lists.
type correctionSearch struct {
	listed map[string]catalog.Correction
	events []*sdk.Event
	lost   map[string]catalog.Correction
}

func (s *correctionSearch) read(db *sql.DB) error {
	events, err := loadCorrections(db)
	if err != nil {
		return err
	}
	s.events = events
	s.lost = maps.Clone(s.listed)
	for _, event := range events {
		delete(s.lost, event.ID)
	}
	return nil
}

func (s *correctionSearch) readUnchecked(path string) error {
	db, err := sqlite.OpenForReading(path)
	if err != nil {
		return err
	}
	defer db.Close()
	return s.read(db)
}

// readChecked looks for damage if a correction is missing that the agent has not yet found lost.
func (s *correctionSearch) readChecked(db *sql.DB) error {
	if err := s.read(db); err != nil {
		return err
	}
	if s.hasNewLoss() {
		return Schema.Check(db)
	}
	return nil
}

func (s *correctionSearch) hasNewLoss() bool {
	for _, correction := range s.lost {
		if !correction.Lost {
			return true
		}
	}
	return false
}
