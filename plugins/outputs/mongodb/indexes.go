package mongodb

import (
	"context"
	"log"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
)

// indexes keeps the indexes that the usual queries need. No write depends on
// them, so one that cannot be made is logged and holds no record up.
type indexes struct {
	config  *config
	db      *mongo.Database
	keys    map[string][][]string // for each collection, what follows site and input
	failing map[string]bool
}

func newIndexes(client *mongo.Client, c *config) *indexes {
	return &indexes{
		config: c,
		// An index that is lost in a crash is created again, so creating one need not wait for the journal.
		db: client.Database(c.Database, options.Database().SetWriteConcern(writeconcern.W1())),
		keys: map[string][][]string{
			readings:  {{"device", "slot"}},
			anomalies: {{"device", "slot"}},
			outages:   {{"device", "from"}},
			events:    {{"time"}, {"run", "type"}},
			blocks:    {{"run", startField("mm")}},
		},
		failing: map[string]bool{},
	}
}

// addUnit makes blocks along an axis with this unit searchable too.
func (i *indexes) addUnit(unit string) {
	field := startField(unit)
	if !slices.ContainsFunc(i.keys[blocks], func(key []string) bool { return key[1] == field }) {
		i.keys[blocks] = append(i.keys[blocks], []string{"run", field})
	}
}

// ensure creates the indexes of a collection. It is called after every write, because an insert silently recreates a
// dropped collection without them. Asking for an index that exists costs one round trip.
func (i *indexes) ensure(parent context.Context, collection string) {
	// The driver would hand a deadline to the server, which could then give up
	// a long build at every attempt.
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	defer cancel()
	stop := context.AfterFunc(parent, cancel)
	defer stop()
	timer := time.AfterFunc(i.config.Timeout, cancel)
	defer timer.Stop()

	var failure error
	for _, fields := range i.keys[collection] {
		key := bson.D{{Key: "site", Value: 1}, {Key: "input", Value: 1}}
		for _, field := range fields {
			key = append(key, bson.E{Key: field, Value: 1})
		}
		_, err := i.db.Collection(collection).Indexes().CreateOne(ctx, mongo.IndexModel{Keys: key})
		if err != nil {
			failure = i.config.failure("indexing "+collection+" in", err)
		}
	}
	switch {
	case failure != nil && !i.failing[collection]:
		log.Printf("records are stored, but queries may be slow: %v", failure)
	case failure == nil && i.failing[collection]:
		log.Printf("%s has its indexes again", collection)
	}
	i.failing[collection] = failure != nil
}
