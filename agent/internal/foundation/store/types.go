package store

import (
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/blocklog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/outputdb"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

// These are the types that appear in the methods of the store's parts. They are
// named here too, so that a caller need not know which package defines each.
type (
	// Series is one of the store's sequences of records. See [catalog.Series].
	Series = catalog.Series
	// Position is the place of a record in its series. See [catalog.Position].
	Position = catalog.Position
	// Positions is a position in each series.
	Positions = catalog.Positions
	// Loss is damage that was repaired, or data that was forced out. See [catalog.Loss].
	Loss = catalog.Loss
	// ListedCorrection is what the catalog keeps of a correction. See [catalog.Correction].
	ListedCorrection = catalog.Correction

	// Limits says how much a store keeps. See [seglog.Limits].
	Limits = seglog.Limits
	// File is a database that repairs itself. See [seglog.File].
	File = seglog.File
	// Damage is a file that is damaged and not yet repaired.
	Damage = seglog.Damage

	// HistoryState says how large and how coarse history is. See [aging.State].
	HistoryState = aging.State

	// Query selects readings and outages. See [readinglog.Query].
	Query = readinglog.Query

	// Run is a run of a stream. See [eventlog.Run].
	Run = eventlog.Run
	// Stretch is a range of a run's samples. See [blocklog.Stretch].
	Stretch = blocklog.Stretch
	// Bucket is one column of a run's drawing. See [blocklog.Bucket].
	Bucket = blocklog.Bucket

	// OutputSpec describes an output of the pipeline. See [outputdb.Spec].
	OutputSpec = outputdb.Spec
	// Cursor is an output's durable place in the store. See [outputdb.Cursor].
	Cursor = outputdb.Cursor
	// Backlog is what one output lacks of one series. See [seglog.Backlog].
	Backlog = seglog.Backlog
	// DeadLetter is a record that an output can never store.
	DeadLetter = outputdb.DeadLetter
	// Refusal is a dead letter as it is kept.
	Refusal = outputdb.Refusal
	// Progress is how far an output has come. See [outputdb.Progress].
	Progress = outputdb.Progress
)

// The series.
const (
	Readings = catalog.Readings // and outages
	Events   = catalog.Events
	Blocks   = catalog.Blocks
)

// The types of the events that the store makes or reads itself. See package [eventlog].
const (
	EventLost       = eventlog.TypeLost
	EventRepaired   = eventlog.TypeRepaired
	EventHole       = eventlog.TypeHole
	EventCorrection = eventlog.TypeCorrection
)

// SummariesHold names the hold of the summaries. See [seglog.SummariesHold].
const SummariesHold = seglog.SummariesHold

var (
	// ErrNoStore reports a folder in which no agent has run.
	ErrNoStore = datadir.ErrNoStore
	// ErrRecordsLeft is what [Store.Close] returns if records still wait for the disk.
	ErrRecordsLeft = readinglog.ErrRecordsLeft
	// ErrNotRemoved reports a name that is not that of an output which has left the pipeline.
	ErrNotRemoved = outputdb.ErrNotRemoved
)
