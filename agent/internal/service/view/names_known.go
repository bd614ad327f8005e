package view

import (
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// These functions list names for a shell to offer. They leave out what cannot be read, and can repeat a name.

// KnownInputs returns the names of the devices' inputs, and of the streams that have runs.
func KnownInputs(reader *store.Reader, sources []*sdk.Source) []string {
	var names []string
	for _, source := range sources {
		names = append(names, source.Input)
	}
	runs, _ := reader.Events.Runs()
	for _, run := range runs {
		names = append(names, run.Input)
	}
	return names
}

// KnownDevices returns the names of the devices.
func KnownDevices(_ *store.Reader, sources []*sdk.Source) []string {
	var names []string
	for _, source := range sources {
		names = append(names, source.Device)
	}
	return names
}

// KnownPoints returns the names of the devices' points.
func KnownPoints(_ *store.Reader, sources []*sdk.Source) []string {
	var names []string
	for _, source := range sources {
		for _, point := range source.Points {
			names = append(names, point.Name)
		}
	}
	return names
}

// KnownOutputs returns the names of the outputs that have a cursor.
func KnownOutputs(reader *store.Reader) []string {
	var names []string
	outputs, _ := reader.Outputs.Progress()
	for _, output := range outputs {
		names = append(names, output.Output)
	}
	return names
}
