package api

import (
	"encoding/json"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Device names a device.
type Device struct {
	Input  string `json:"input"`
	Device string `json:"device"`
}

// DeviceOf returns the name of a source.
func DeviceOf(source *sdk.Source) Device {
	return Device{Input: source.Input, Device: source.Device}
}

// Selection picks devices by globs. An empty list picks all.
type Selection struct {
	Inputs  []string `json:"inputs"`
	Devices []string `json:"devices"`
}

// Matcher returns a function that reports whether a device is selected.
func (s Selection) Matcher() func(*sdk.Source) bool {
	inputs := config.Select(s.Inputs...)
	devices := config.Select(s.Devices...)
	return func(source *sdk.Source) bool {
		return inputs.Match(source.Input) && devices.Match(source.Device)
	}
}

// Period includes From and excludes To.
type Period struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Revising says how values for past slots are stored.
type Revising struct {
	// Policy is by default the pipeline's.
	Policy revise.Policy `json:"on_conflict"`
	DryRun bool          `json:"dry_run"`
}

// BackfillRequest fetches a period from devices' logs.
type BackfillRequest struct {
	Selection
	Period
	Revising
}

// BackfillResult has an entry for each selected device that keeps a log.
type BackfillResult struct {
	DryRun  bool            `json:"dry_run"`
	Devices []DeviceFetched `json:"devices"`
}

// DeviceFetched is what one device's log gave, up to its error if there was one.
type DeviceFetched struct {
	Device
	revise.Tally
	Error string `json:"error,omitempty"`
}

// ReplayRequest sends a period, or the dead letters, to an output again.
type ReplayRequest struct {
	Selection
	Period
	Output      string `json:"output"`
	DeadLetters bool   `json:"dead_letters"`
}

// ToolRequest runs an input's own command.
type ToolRequest struct {
	// Input is the input's type, such as modbus.
	Input    string          `json:"input"`
	Tool     string          `json:"tool"`
	Settings json.RawMessage `json:"settings"`
	JSON     bool            `json:"json"`
}

// StreamCommand starts a run or, with no Start, stops it.
type StreamCommand struct {
	// Input can be empty if there is only one stream.
	Input string            `json:"input"`
	Start *host.StreamStart `json:"start"`
}

// StreamAnswer names the run that began or ended, if one did.
type StreamAnswer struct {
	Input string `json:"input"`
	Run   string `json:"run,omitempty"`
}
