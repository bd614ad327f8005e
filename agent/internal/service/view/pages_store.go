package view

import (
	"context"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/merge"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The names of the calls that take a [PageRequest].
const (
	CallReadingPage = "reading-page"
	CallEventPage   = "event-page"
)

// ReadingPage answers [CallReadingPage].
func (f Folder) ReadingPage(ctx context.Context, request PageRequest) (RecordPage, error) {
	return readPage(ctx, f, request, request.readReadings)
}

// EventPage answers [CallEventPage].
func (f Folder) EventPage(ctx context.Context, request PageRequest) (RecordPage, error) {
	return readPage(ctx, f, request, request.readEvents)
}

func readPage(
	ctx context.Context, f Folder, request PageRequest, read func(*store.Reader, int, func(RecordPage) error) (RecordPage, error),
) (RecordPage, error) {
	return f.Cursors.nextPage(ctx, request.Cursor, func(pageRecords int, send func(RecordPage) error) (RecordPage, error) {
		reader, err := f.openReader()
		if err != nil {
			return RecordPage{}, err
		}
		defer reader.Close()

		last, err := read(reader, pageRecords, send)
		if damage := reader.Damage(); damage != nil {
			last.Damage = damage.Error()
		}
		return last, err
	})
}

func (r PageRequest) readReadings(reader *store.Reader, pageRecords int, send func(RecordPage) error) (RecordPage, error) {
	snapshot, err := r.snapshot(reader)
	if err != nil {
		return RecordPage{}, err
	}
	page := RecordPage{End: snapshot.End()}
	if r.End != nil {
		page.End = *r.End
		snapshot = snapshot.Before(page.End)
	}

	var writer readinglog.PageWriter
	var lastKey merge.Key
	err = snapshot.Each(func(record sdk.Record) (err error) {
		key := merge.KeyOf(record)
		if r.isAnswered(key) || (r.RevisedOnly && !isRevised(record)) {
			return nil
		}
		isFull := writer.Records >= pageRecords || writer.Bytes >= maxPageBytes
		if isFull && key != lastKey {
			page.Readings, err = writer.Finish()
			if err != nil {
				return err
			}
			if err := send(page); err != nil {
				return err
			}
		}
		lastKey = key
		writer.Add(record)
		return nil
	})
	if err != nil {
		return RecordPage{}, err
	}
	page.Readings, err = writer.Finish()
	if err != nil || r.RevisedOnly {
		return page, err
	}

	// This comes last, since records can be removed during a query.
	keptFrom, err := reader.Readings.KeptFrom(store.Query{From: r.From, To: r.To, Source: r.Matcher()})
	page.KeptFrom = keptFrom.UTC()
	return page, err
}

func (r PageRequest) snapshot(reader *store.Reader) (readinglog.Snapshot, error) {
	query := store.Query{From: r.start(), To: r.To, Source: r.Matcher()}
	if r.RevisedOnly {
		return reader.Readings.RevisedSnapshot(query)
	}
	return reader.Readings.Snapshot(query)
}

func isRevised(record sdk.Record) bool {
	reading, ok := record.(*sdk.Reading)
	return ok && reading.Revision > 1
}

func (r PageRequest) readEvents(reader *store.Reader, pageRecords int, send func(RecordPage) error) (RecordPage, error) {
	var page RecordPage
	bytes := 0
	err := r.eachEvent(reader, func(event *sdk.Event) error {
		if len(page.Events) >= pageRecords || bytes >= maxPageBytes {
			if err := send(page); err != nil {
				return err
			}
			page = RecordPage{}
			bytes = 0
		}
		packed := eventlog.Pack(event)
		page.Events = append(page.Events, packed)
		bytes += len(packed.Data)
		return nil
	})
	if err != nil {
		return page, err
	}
	page.KeptFrom, err = r.eventsKeptFrom(reader)
	return page, err
}

// eachEvent relies on no two events of a store having the same time.
func (r PageRequest) eachEvent(reader *store.Reader, use func(*sdk.Event) error) error {
	selects := r.Matcher()
	return reader.Events.Between(r.start(), r.To, r.Types, func(event *sdk.Event) error {
		if r.isAnswered(merge.KeyOf(event)) || !selects(&sdk.Source{Input: event.Input, Device: event.Device}) {
			return nil
		}
		return use(event)
	})
}

func (p RecordPage) each(use func(sdk.Record) error) error {
	for _, packed := range p.Events {
		if err := use(packed.Unpack()); err != nil {
			return err
		}
	}
	return p.Readings.Each(use)
}
