// Package influxdb is the output that writes to InfluxDB 1.x, 2.x and 3.
//
// Start at output.write. A batch becomes a job (job.go), which is a queue of lines. When the server
// refuses a request, send.go finds the lines at fault and sends the others again, and conflict.go
// does the same for a single field of the wrong type. response.go says what each response means.
package influxdb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/lineproto"
)

// Serve runs the program as the output "influxdb".
func Serve() {
	sdk.ServeOutput[output]("influxdb",
		sdk.OneThread(),
		sdk.CompactHeap(),
		sdk.ReuseReadings(),
		sdk.Summary("Writes to InfluxDB 1.x, 2.x or 3"),
		sdk.Kinds(sdk.KindReading, sdk.KindOutage, sdk.KindEvent))
}

type output struct {
	config

	client    *client
	server    serverKind
	encoder   lineproto.Encoder
	conflicts conflicts
	// bodyLimit is the size of request that the link is believed to carry in time.
	bodyLimit int
	// unfinished is how far the last write came, if it failed.
	unfinished *progress
}

// Open makes no request, since the first write reveals any problem that a request here could.
func (o *output) Open(context.Context, sdk.OutputEnv) error {
	o.encoder.Unsigned = o.Unsigned
	o.conflicts = conflicts{}
	o.bodyLimit = maxBodyBytes
	var err error
	o.client, err = newClient(&o.config)
	return err
}

func (o *output) Close() error {
	o.client.http.CloseIdleConnections()
	return nil
}

func (o *output) Write(ctx context.Context, b *sdk.Batch) error {
	if err := o.write(ctx, b); err != nil {
		return fmt.Errorf("writing to %s: %w", o.URL, err)
	}
	return nil
}

func (o *output) write(ctx context.Context, b *sdk.Batch) error {
	deadline := time.Now().Add(maxWriteTime)
	if err := o.identifyServer(ctx); err != nil {
		return err
	}

	j := o.encode(b)
	fresh := j.resume(o.unfinished)
	o.unfinished = nil
	fresh = o.adapt(j, fresh)
	fresh = o.setAside(j, fresh)
	j.add(fresh)
	if err := o.send(ctx, j, deadline); err != nil {
		o.unfinished = j.save()
		return err
	}

	for _, key := range j.accepted {
		o.conflicts.forget(key)
	}
	for _, origin := range j.origins {
		if origin.refusal != "" {
			b.Refuse(origin.record, origin.refusal)
		}
	}
	return nil
}

// encode returns a job with the batch's lines, none of them queued yet.
func (o *output) encode(b *sdk.Batch) *job {
	o.encoder.Reset()
	o.encoder.TagEvents = o.server != influxDB
	j := &job{origins: make([]origin, 0, len(b.Records))}
	for i, record := range b.Records {
		if err := o.encodeRecord(record); err != nil {
			b.Refuse(i, err.Error())
		}
		for _, l := range o.encoder.Lines[len(j.origins):] {
			j.origins = append(j.origins, origin{Line: l, record: i})
		}
	}
	j.text = o.encoder.Text
	return j
}

// encodeRecord returns the reason why a record cannot be stored whole. If only
// some of a reading's values are at fault, it encodes the others all the same.
func (o *output) encodeRecord(record sdk.Record) error {
	err := o.encoder.Add(record)
	bad, ok := errors.AsType[*lineproto.ValueError](err)
	if !ok {
		return err
	}
	rest := *record.(*sdk.Reading) // Only a reading gives a ValueError.
	rest.Values = slices.Clone(rest.Values)
	rest.Values[bad.Point] = sdk.Value{}
	_ = o.encodeRecord(&rest) // The first reason is enough.
	return err
}
