package mongodb

import (
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// maxDocumentBytes is MongoDB's limit, less room for the filter that goes with a
// replacement. The driver fails a whole request over one larger document.
const maxDocumentBytes = 16<<20 - 64<<10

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

// add adds the documents of the record with this index in its batch, or returns why it can never be stored.
func (e *encoder) add(index int, record sdk.Record) error {
	switch r := record.(type) {
	case *sdk.Reading:
		return e.addReading(index, r)
	case *sdk.Outage:
		return e.addValue(outages, index, outageDocument(r))
	case *sdk.Event:
		return e.addValue(events, index, eventDocument(r))
	case *sdk.Block:
		body, err := e.blocks.encode(r, e.packed)
		if err != nil {
			return err
		}
		e.addDocument(blocks, document{record: index, body: body})
		return nil
	}
	return fmt.Errorf("a record of the kind %q has no collection", record.Kind())
}

// addReading adds an anomaly for each problem, and the reading itself unless its clock is suspect.
func (e *encoder) addReading(index int, r *sdk.Reading) error {
	if r.Flags&sdk.ClockSuspect == 0 {
		stored := newReading(r)
		stored.Lineage = e.lineage
		if err := e.addValue(readings, index, stored); err != nil {
			return err
		}
	}
	for _, p := range r.Problems {
		if err := e.addValue(anomalies, index, anomalyDocument(r, p)); err != nil {
			return err
		}
	}
	return nil
}

func (e *encoder) addValue(collection string, index int, v any) error {
	body, err := marshal(v)
	if err != nil {
		return err
	}
	r, _ := v.(*reading)
	e.addDocument(collection, document{record: index, body: body, reading: r})
	return nil
}

func (e *encoder) addDocument(collection string, d document) {
	e.documents[collection] = append(e.documents[collection], d)
	e.size += len(d.body)
}

func marshal(v any) (bson.Raw, error) {
	body, err := bson.Marshal(v)
	if len(body) > maxDocumentBytes {
		return nil, tooLargeError(len(body))
	}
	return body, err
}

func tooLargeError(size int) error {
	return fmt.Errorf("its document has %d bytes, and MongoDB takes no more than 16 MiB", size)
}

// anomalyDocument is keyed by what was wrong and not by the revision, so that a problem
// that outlasts a revision counts once, and a different one is added beside it.
func anomalyDocument(r *sdk.Reading, p sdk.Problem) bson.D {
	s := r.Source
	point := ""
	if p.Point != sdk.AllPoints {
		point = s.Points[p.Point].Name
	}
	parts := []string{s.Site, s.Input, s.Device, idTime(r.Slot), point, p.Quality.String(), p.Suspect.String()}
	if r.Flags&sdk.ClockSuspect != 0 {
		// A board without a battery-backed clock repeats the same slots after every boot, so the slot is no unique key.
		parts = append(parts, idTime(r.CollectedAt))
	}
	d := newDocument(documentID(parts...), s.Site, s.Input)
	d = withText(d, "device", s.Device)
	d = withText(d, "point", point)
	d = withTime(d, "slot", r.Slot)
	d = withTime(d, "collected_at", r.CollectedAt)
	d = withTime(d, "device_time", r.DeviceTime)
	d = with(d, "revision", r.Revision)
	d = with(d, "flags", flagNames(r.Flags))
	d = with(d, "tags", tagFields(s.Tags))
	return append(d, problemFields(p.Quality.String(), p.Reason, p.Suspect)...)
}

func outageDocument(o *sdk.Outage) bson.D {
	s := o.Source
	d := newDocument(documentID(s.Site, s.Input, s.Device, idTime(o.From)), s.Site, s.Input)
	d = withText(d, "device", s.Device)
	d = with(d, "from", o.From)
	d = with(d, "to", o.To)
	return append(d, problemFields(o.Quality.String(), o.Reason, sdk.Value{})...)
}

// eventDocument has the site and input in its _id, so that agents that share a database cannot hide each other's.
func eventDocument(e *sdk.Event) bson.D {
	d := newDocument(documentID(e.Site, e.Input, e.ID), e.Site, e.Input)
	d = with(d, "type", e.Type)
	d = with(d, "id", e.ID)
	d = withText(d, "device", e.Device)
	d = withText(d, "run", e.Run)
	d = with(d, "time", e.Time)
	d = with(d, "time_ns", e.Time.UnixNano()) // A BSON date holds only milliseconds.
	return with(d, "fields", sortedFields(e.Fields, bsonValue))
}

func newDocument(id, site, input string) bson.D {
	return bson.D{{Key: "_id", Value: id}, {Key: "site", Value: site}, {Key: "input", Value: input}}
}

func problemFields(quality, reason string, suspect sdk.Value) bson.D {
	d := with(nil, "quality", quality)
	if !suspect.IsZero() {
		d = with(d, "value", bsonValue(suspect))
	}
	return with(d, "reason", reason)
}

func with(d bson.D, name string, v any) bson.D { return append(d, bson.E{Key: name, Value: v}) }

// withText leaves out an empty text.
func withText(d bson.D, name, text string) bson.D {
	if text == "" {
		return d
	}
	return with(d, name, text)
}

// withTime leaves out the zero time.
func withTime(d bson.D, name string, t time.Time) bson.D {
	if t.IsZero() {
		return d
	}
	return with(d, name, t)
}
