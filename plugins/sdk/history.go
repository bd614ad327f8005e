package sdk

import (
	"context"
	"time"
	_ "time/tzdata" // for the zone of a step, where Windows and containers have no zone files
)

// Historian is an input whose device keeps a log, from which the agent fills
// gaps. It names the log's points in [Device.Logged].
type Historian interface {
	// History takes one small step through the log, such as one request, in the
	// time that the link is idle. Live polls run between two steps. It is called
	// until it sets Done; an error ends the walk, and a later one starts afresh.
	History(ctx context.Context, step *HistoryStep) error
}

// HistoryStep is one step of a walk through a device's log.
type HistoryStep struct {
	// The plugin should add the records in [From, To), by the agent's clock. Adding others is harmless.
	From, To time.Time
	// Limit is the most records to add in this step, and at least 1.
	Limit int
	// Zone is the site's time zone, for a device whose settings name none.
	Zone *time.Location
	// Cursor is "" at the first step, and then what the last step left in it.
	Cursor string
	// Done is set by the last step.
	Done bool
	// Wait can be set to ask for a pause before the next step.
	Wait time.Duration

	points  int
	records []*Reading
}

// NewHistoryStep returns a first step for a device with the given number of points, for tests.
func NewHistoryStep(points int) *HistoryStep {
	return &HistoryStep{points: points, Limit: 1, Zone: time.UTC}
}

// Add adds a log record, and returns the reading in which to set its values or problems. at is the record's time
// corrected for the device's clock error, and is kept in Slot until the agent has picked the nearest slot. deviceTime
// is uncorrected.
func (s *HistoryStep) Add(at, deviceTime time.Time) *Reading {
	r := &Reading{Slot: at, DeviceTime: deviceTime, Values: make([]Value, s.points)}
	s.records = append(s.records, r)
	return r
}

// Records returns what has been added.
func (s *HistoryStep) Records() []*Reading { return s.records }
