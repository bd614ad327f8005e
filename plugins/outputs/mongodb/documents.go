package mongodb

import (
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// maxDocument is MongoDB's limit, less room for the filter that goes with a
// replacement. The driver fails a whole request over one larger document.
const maxDocument = 16<<20 - 64<<10

type document struct {
	record  int // its index in the batch
	body    bson.Raw
	reading *reading // in `readings`, what the body was made from
}

// encoder collects the documents of records, by collection.
type encoder struct {
	packed    bool
	lineage   lineage // of the batch
	documents map[string][]document
	size      int
	blocks    blockEncoder
}

func (e *encoder) reset() {
	e.documents = map[string][]document{}
	e.size = 0
	e.blocks.reset()
}

// add adds a record's documents, or returns why it can never be stored.
func (e *encoder) add(record int, r sdk.Record) error {
	switch r := r.(type) {
	case *sdk.Reading:
		if r.Flags&sdk.ClockSuspect == 0 {
			stored := newReading(r)
			stored.Lineage = e.lineage
			if err := e.addValue(readings, record, stored); err != nil {
				return err
			}
		}
		for _, p := range r.Problems {
			if err := e.addValue(anomalies, record, anomaly(r, p)); err != nil {
				return err
			}
		}
		return nil
	case *sdk.Outage:
		return e.addValue(outages, record, outage(r))
	case *sdk.Event:
		return e.addValue(events, record, event(r))
	case *sdk.Block:
		body, err := e.blocks.encode(r, e.packed)
		if err == nil {
			e.keep(blocks, document{record: record, body: body})
		}
		return err
	}
	return fmt.Errorf("a record of the kind %q has no collection", r.Kind())
}

func (e *encoder) addValue(collection string, record int, v any) error {
	body, err := marshal(v)
	if err == nil {
		r, _ := v.(*reading)
		e.keep(collection, document{record, body, r})
	}
	return err
}

func (e *encoder) keep(collection string, d document) {
	e.documents[collection] = append(e.documents[collection], d)
	e.size += len(d.body)
}

func marshal(v any) (bson.Raw, error) {
	body, err := bson.Marshal(v)
	if len(body) > maxDocument {
		return nil, tooLarge(len(body))
	}
	return body, err
}

func tooLarge(size int) error {
	return fmt.Errorf("its document has %d bytes, and MongoDB takes no more than 16 MiB", size)
}

// anomaly is keyed by what was wrong and not by the revision, so that a problem
// that outlasts a revision counts once, and a different one is added beside it.
func anomaly(r *sdk.Reading, p sdk.Problem) bson.D {
	s := r.Source
	point := ""
	if p.Point != sdk.AllPoints {
		point = s.Points[p.Point].Name
	}
	parts := []string{s.Site, s.Input, s.Device, keyTime(r.Slot), point, p.Quality.String(), p.Suspect.String()}
	if r.Flags&sdk.ClockSuspect != 0 {
		// A board without a clock passes the same slots at every boot.
		parts = append(parts, keyTime(r.CollectedAt))
	}
	d := withText(head(key(parts...), s.Site, s.Input), "device", s.Device)
	d = withTime(withText(d, "point", point), "slot", r.Slot)
	d = withTime(withTime(d, "collected_at", r.CollectedAt), "device_time", r.DeviceTime)
	d = with(with(with(d, "revision", r.Revision), "flags", flagNames(r.Flags)), "tags", tags(s.Tags))
	return append(d, cause(p.Quality.String(), p.Reason, p.Suspect)...)
}

func outage(o *sdk.Outage) bson.D {
	s := o.Source
	d := withText(head(key(s.Site, s.Input, s.Device, keyTime(o.From)), s.Site, s.Input), "device", s.Device)
	return append(with(with(d, "from", o.From), "to", o.To), cause(o.Quality.String(), o.Reason, sdk.Value{})...)
}

// event has the site and input in its key, so that agents that share a database cannot hide each other's.
func event(e *sdk.Event) bson.D {
	d := with(with(head(key(e.Site, e.Input, e.ID), e.Site, e.Input), "type", e.Type), "id", e.ID)
	d = withText(withText(d, "device", e.Device), "run", e.Run)
	d = with(with(d, "time", e.Time), "time_ns", e.Time.UnixNano()) // a date holds only milliseconds
	return with(d, "fields", sorted(e.Fields, value))
}

func head(id, site, input string) bson.D {
	return bson.D{{Key: "_id", Value: id}, {Key: "site", Value: site}, {Key: "input", Value: input}}
}

func cause(quality, reason string, suspect sdk.Value) bson.D {
	d := with(nil, "quality", quality)
	if !suspect.IsZero() {
		d = with(d, "value", value(suspect))
	}
	return with(d, "reason", reason)
}

func with(d bson.D, name string, v any) bson.D { return append(d, bson.E{Key: name, Value: v}) }

func withText(d bson.D, name, text string) bson.D {
	if text == "" {
		return d
	}
	return with(d, name, text)
}

func withTime(d bson.D, name string, t time.Time) bson.D {
	if t.IsZero() {
		return d
	}
	return with(d, name, t)
}
