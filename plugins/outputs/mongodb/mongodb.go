// Package mongodb is the output that writes every kind of record to MongoDB.
package mongodb

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Serve runs the program as the output "mongodb".
func Serve() {
	sdk.ServeOutput[output]("mongodb",
		sdk.OneThread(),
		sdk.Summary("Writes readings, events and stream blocks to MongoDB"),
		sdk.Kinds(sdk.KindReading, sdk.KindOutage, sdk.KindEvent, sdk.KindBlock))
}

const (
	readings  = "readings"
	anomalies = "anomalies"
	outages   = "outages"
	events    = "events"
	blocks    = "blocks"
)

// flushSize bounds what is encoded at once, since rows are ten times the size
// of their blocks. It also makes one timeout fit a batch of any length.
const flushSize = 4 << 20

type output struct {
	config

	db       *mongo.Database
	majority bool // whether writes are to wait for one
	encoder  encoder
	indexes  *indexes
}

func (o *output) Open(ctx context.Context, _ sdk.OutputEnv) error {
	client, majority, err := o.connect()
	if err != nil {
		return o.failure("connecting to", err)
	}
	o.db = client.Database(o.Database)
	o.majority = majority
	o.encoder.packed = o.BlockLayout == layoutPacked
	if err := o.checkCollections(ctx); err != nil {
		_ = o.Close() // the first error says more
		return o.failure("opening", err)
	}
	o.indexes = newIndexes(client, &o.config)
	for _, collection := range collections() {
		o.indexes.ensure(ctx, collection)
	}
	return nil
}

func collections() []string { return []string{readings, anomalies, outages, events, blocks} }

// checkCollections guards the unique _id, on which all replay rests. A
// time-series collection takes the same one twice.
func (o *output) checkCollections(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	filter := bson.M{"name": bson.M{"$in": collections()}, "type": bson.M{"$ne": "collection"}}
	names, err := o.db.ListCollectionNames(ctx, filter, options.ListCollections().SetAuthorizedCollections(true))
	if err == nil && len(names) > 0 {
		return fmt.Errorf("%q is a time-series collection or a view, and must be an ordinary one; rename it or choose another database", names[0])
	}
	return err
}

// Close has nothing to flush, so it does not wait long for a server that is down.
func (o *output) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), farewell)
	defer cancel()
	return o.failure("disconnecting from", o.db.Client().Disconnect(ctx))
}

func (o *output) Write(ctx context.Context, b *sdk.Batch) error {
	o.encoder.reset()
	o.encoder.lineage = lineage(b.Lineage)
	for i, r := range b.Records {
		if err := o.encoder.add(i, r); err != nil {
			b.Refuse(i, err.Error())
		} else if k, ok := r.(*sdk.Block); ok {
			o.indexes.addUnit(k.Run.Axis.Unit)
		}
		if o.encoder.size >= flushSize || i == len(b.Records)-1 {
			if err := o.flush(ctx, b); err != nil {
				return o.failure("writing to", err)
			}
		}
	}
	return nil
}

func (o *output) flush(ctx context.Context, b *sdk.Batch) error {
	defer o.encoder.reset()
	if err := o.fitConcern(ctx); err != nil {
		return err
	}
	for _, collection := range slices.Sorted(maps.Keys(o.encoder.documents)) {
		documents := o.encoder.documents[collection]
		var err error
		switch collection {
		case readings:
			err = o.storeReadings(ctx, b, documents)
		case outages:
			err = o.storeOutages(ctx, b, documents)
		default:
			_, err = o.insert(ctx, b, collection, documents)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", collection, err)
		}
		o.indexes.ensure(ctx, collection)
	}
	return nil
}
