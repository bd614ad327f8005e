package eventlog

import (
	"errors"
	"os"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// postponedBytes is the fixed size of postponed.json, so that a full disk has room for it.
const postponedBytes = 16 << 10

// postponed is the events that events.db could not take, kept for the next start.
type postponed struct {
	Events []postponedEvent `json:"events"`
}

type postponedEvent struct {
	Time int64  `json:"time"`
	Data []byte `json:"data"` // as in events.db
}

// encode leaves out the last events if they do not all fit.
func (p postponed) encode() []byte {
	text := datadir.EncodeJSON(p)
	for len(text) > postponedBytes {
		p.Events = p.Events[:len(p.Events)*3/4]
		text = datadir.EncodeJSON(p)
	}
	return datadir.Pad(text, postponedBytes)
}

// Postpone keeps events that Record has failed to store, in place of those that it kept before.
// If the agent stops before they are stored, its next start stores the first few dozen.
func (w *Writer) Postpone(events []*sdk.Event) error {
	var p postponed
	for _, event := range events {
		p.Events = append(p.Events, postponedEvent{Time: event.Time.UnixNano(), Data: encodeEvent(event)})
	}
	file, err := os.OpenFile(w.folder.Dir.Path(datadir.PostponedFile), os.O_WRONLY|os.O_CREATE, datadir.FileMode)
	if err != nil {
		return err
	}
	_, writeErr := file.Write(p.encode())
	syncErr := file.Sync()
	closeErr := file.Close()
	return errors.Join(writeErr, syncErr, closeErr)
}

// RecordPostponed stores what the last agent postponed, and makes the file for this one.
// An event that the last agent stored after all is passed over, by its id.
func (w *Writer) RecordPostponed() error {
	path := w.folder.Dir.Path(datadir.PostponedFile)
	var p postponed
	err := datadir.ReadJSON(path, &p)
	whole := err == nil && datadir.FileSize(path) == postponedBytes
	if whole && len(p.Events) == 0 {
		return nil
	}

	var events []*sdk.Event
	for _, event := range p.Events {
		events = append(events, decodeEvent(event.Data, event.Time))
	}
	if len(events) > 0 {
		if err := w.Record(nil, events); err != nil {
			return err
		}
	}
	return w.Postpone(nil)
}
