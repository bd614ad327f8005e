package view

import (
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

// These functions list names for a shell to offer. They leave out what cannot be read, and can repeat a name.

// KnownInputs returns the names of the inputs that were last polled, and of the streams that have runs.
func KnownInputs(reader *store.Reader) []string {
	var names []string
	sources, _ := reader.Readings.LastRoll()
	for _, source := range sources {
		names = append(names, source.Input)
	}
	runs, _ := reader.Events.Runs()
	for _, run := range runs {
		names = append(names, run.Input)
	}
	return names
}

// KnownDevices returns the names of the devices that were last polled.
func KnownDevices(reader *store.Reader) []string {
	var names []string
	sources, _ := reader.Readings.LastRoll()
	for _, source := range sources {
		names = append(names, source.Device)
	}
	return names
}

// KnownPoints returns the names of the points that were last polled.
func KnownPoints(reader *store.Reader) []string {
	var names []string
	sources, _ := reader.Readings.LastRoll()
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
