// Package mongodb is the output that writes every kind of record to MongoDB.
//
// Start at output.Write. Each record becomes documents (documents.go, block.go) whose _id is its key,
// so a replay is a duplicate that the server turns down. store.go writes them. A reading whose slot
// is already stored is merged into it by the rule in reading.go.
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

// The collections.
const (
	readings  = "readings"
	anomalies = "anomalies"
	outages   = "outages"
	events    = "events"
	blocks    = "blocks"
)

// flushBytes bounds what is encoded at once, since the rows layout makes a block ten times larger. It also bounds each
// request, so that one timeout suits a batch of any length.
const flushBytes = 4 << 20

type output struct {
	config

	db       *mongo.Database
	majority bool // whether writes wait for a majority of the replica set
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
		_ = o.Close() // The first error says more.
		return o.failure("opening", err)
	}
	o.indexes = newIndexes(client, &o.config)
	for _, collection := range collections() {
		o.indexes.ensure(ctx, collection)
	}
	return nil
}

func collections() []string { return []string{readings, anomalies, outages, events, blocks} }

// checkCollections refuses a view or a time-series collection. Replays are harmless only because _id is unique, and a
// time-series collection accepts the same _id twice.
func (o *output) checkCollections(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	filter := bson.M{"name": bson.M{"$in": collections()}, "type": bson.M{"$ne": "collection"}}
	names, err := o.db.ListCollectionNames(ctx, filter, options.ListCollections().SetAuthorizedCollections(true))
	if err != nil {
		return err
	}
	if len(names) > 0 {
		return fmt.Errorf("%q is a time-series collection or a view, and must be an ordinary one; rename it or choose another database", names[0])
	}
	return nil
}

// Close has nothing to flush, so it does not wait long for a server that is down.
func (o *output) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	err := o.db.Client().Disconnect(ctx)
	return o.failure("disconnecting from", err)
}

func (o *output) Write(ctx context.Context, b *sdk.Batch) error {
	o.encoder.reset()
	o.encoder.lineage = lineage(b.Lineage)
	for i, record := range b.Records {
		if err := o.add(i, record); err != nil {
			b.Refuse(i, err.Error())
		}
		if o.encoder.size >= flushBytes || i == len(b.Records)-1 {
			if err := o.flush(ctx, b); err != nil {
				return o.failure("writing to", err)
			}
		}
	}
	return nil
}

// add encodes the record with this index for the next flush, or returns why it can never be stored.
func (o *output) add(index int, record sdk.Record) error {
	if err := o.encoder.add(index, record); err != nil {
		return err
	}
	if block, ok := record.(*sdk.Block); ok {
		o.indexes.addUnit(block.Run.Axis.Unit)
	}
	return nil
}

func (o *output) flush(ctx context.Context, b *sdk.Batch) error {
	defer o.encoder.reset()
	if err := o.adjustWriteConcern(ctx); err != nil {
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
