package summary

import "github.com/rollcall-agent/rollcall/agent/internal/foundation/store"

// Position returns the position of the first record that is not summed up yet. It does not wait for an update.
func (w *Writer) Position() store.Position { return w.consumer.Position(store.Readings) }
