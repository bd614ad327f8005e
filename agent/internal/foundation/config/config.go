// Package config reads a pipeline, checks it against each plugin's description
// of its settings, and remembers where every setting stands.
//
// Start with [Load]. A document (document.go) parses the files into nodes, which know their lines. A checker
// (checker.go) compares one table with the description of its keys, which for the core's own are in keys.go.
// Each section of a pipeline then has a file that turns its checked tables into part of a [Config].
//
// Loading goes on after a mistake, so that the user sees all of them at once, and each only once.
package config

import (
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Config is a pipeline. Its lists are in the order of the files.
type Config struct {
	Agent      Agent
	Fleet      *Fleet // nil for an agent on its own
	Inputs     []*Input
	Streams    []*Stream
	Processors []*Processor
	Analyzers  []*Processor // the processors of streams
	Outputs    []*Output
	Billing    Billing
	Alerting   Alerting
	// Secrets are the values that nothing may show.
	Secrets []string

	folder     folder
	fileTexts  *fileTexts
	agentTable *Settings
	fleetTable *Settings
	// incomplete is set when a mistake may have hidden an input or its name.
	incomplete bool
}

// Agent is the [agent] table, with defaults applied and paths made absolute.
type Agent struct {
	Site        string
	DataDir     string
	Listen      string // empty when the pipeline names none
	Timezone    *time.Location
	Concurrency int           // 0 is "auto"
	Retention   time.Duration // the longest duration if it is not set
	MaxDisk     int64
	StreamShare float64
	Access      Access
	Plugins     Plugins
	Backfill    Backfill
	InFleet     bool // the pipeline has a [fleet] table
}

// Plugins says where plugins are looked for, and which are pinned.
type Plugins struct {
	Dirs      []string
	Checksums map[string]string // by the program's name
}

// Backfill is the [backfill] table.
type Backfill struct {
	Window            time.Duration
	Rate, MaxAttempts int
	OnConflict        string
}

// Input is one [[inputs.<type>]] table.
type Input struct {
	Type, Name                string
	Interval, Offset, Timeout time.Duration
	Refresh                   time.Duration
	DemoteAfter               int
	Settings                  *Settings
	Devices                   []*Device // those that are enabled
	Disabled                  []*Device
	Columns                   []Column // of devices_file, and then of devices_command

	// incomplete is set when a mistake may have hidden a device or its name.
	incomplete bool
}

// Stream is an [[inputs.<type>]] table whose plugin sends streams.
type Stream struct {
	Type, Name string
	Tags       map[string]string
	Settings   *Settings
}

// Device is one entry of an input's devices, or one row of a device list.
type Device struct {
	Name     string
	Tags     map[string]string // the input's and its own
	Settings *Settings         // only those that stand on the device
	// Meter has the ratios and the parent, which is the nearest one that is enabled. It has no Points.
	Meter sdk.Meter
	// DisabledParent is set if the parent that the device names is disabled.
	DisabledParent *DisabledParent
	// Pick selects the points that are stored.
	Pick Selector
	// Member is the only member of the fleet that may poll it, or "" for any.
	Member string

	// parent is the device's parent as the user typed it.
	parent string
	// mayHaveOwnPoints is set for a disabled device that may have other points than its input's other devices.
	mayHaveOwnPoints bool
}

// Column says what a column of a device list became.
type Column struct {
	Header string
	Became string // such as `the setting address` or `the tag room`
}

// Processor is one [[processors.<type>]] table.
type Processor struct {
	Type                    string
	Inputs, Devices, Points Selector
	Settings                *Settings
}

// Output is one [[outputs.<type>]] table.
type Output struct {
	Type, Name         string
	Inputs             Selector
	Kinds              []sdk.Kind // never empty
	EventTypes, Alerts Selector
	BatchSize          int
	TakesOver          string
	Settings           *Settings
}

// Catalog describes the plugins that are installed.
type Catalog interface {
	// Names lists the plugins of one kind.
	Names(kind string) []string
	Describe(kind, name string) (*wire.Description, error)
}
