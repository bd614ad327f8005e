package store

import (
	"bytes"
	"errors"
	"os"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// postponedBytes is the fixed size of the file of postponed events, so that a full disk has room for it.
const postponedBytes = 16 << 10

// postponed is the events that events.db could not take, for the next start.
type postponed struct {
	Events []postponedEvent `json:"events"`
}

type postponedEvent struct {
	Time int64  `json:"time"`
	Data []byte `json:"data"` // as in events.db
}

// encode leaves out the last events if they do not all fit.
func (p postponed) encode() []byte {
	text := encodeState(p)
	for len(text) > postponedBytes {
		p.Events = p.Events[:len(p.Events)*3/4]
		text = encodeState(p)
	}
	return append(text, bytes.Repeat([]byte(" "), postponedBytes-len(text))...)
}

// Postpone keeps events that Record has failed to store, in place of those that it kept before.
// If the agent stops before they are stored, its next start stores the first few dozen.
func (w *Streams) Postpone(events []*sdk.Event) error {
	var p postponed
	for _, e := range events {
		p.Events = append(p.Events, postponedEvent{Time: e.Time.UnixNano(), Data: encodeEvent(e)})
	}
	file, err := os.OpenFile(w.store.folder.path(postponedFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(p.encode())
	return errors.Join(err, file.Sync(), file.Close())
}

// recordPostponed stores what the last agent postponed, and makes the file for this one.
// An event that the last agent stored after all is passed over, by its id.
func (w *Streams) recordPostponed() error {
	path := w.store.folder.path(postponedFile)
	var p postponed
	whole := readState(path, &p) == nil && fileSize(path) == postponedBytes
	if whole && len(p.Events) == 0 {
		return nil
	}
	var events []*sdk.Event
	for _, e := range p.Events {
		events = append(events, decodeEvent(e.Data, wire.Time(e.Time)))
	}
	if len(events) > 0 {
		if err := w.Record(nil, events); err != nil {
			return err
		}
	}
	return w.Postpone(nil)
}
