package mongodb

import (
	"context"
	"errors"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The server's error codes that blame one document.
const (
	codeValidationFailed = 121
	codeTooLarge         = 10334
	codeDuplicateKey     = 11000
)

// maxMergeRounds bounds how often a merge is retried because another writer changed the same slots.
const maxMergeRounds = 8

// adjustWriteConcern asks a standalone server for one journaled copy in place of a majority. With a majority, the
// server relies on replication to wait for the journal, and since a standalone server has no replication, it answers
// before the write is durable. A server can join a replica set at any restart, so this is checked before each flush.
func (o *output) adjustWriteConcern(ctx context.Context) error {
	if !o.majority {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	var hello struct {
		Set string `bson:"setName"`
		Msg string `bson:"msg"`
	}
	if err := o.db.RunCommand(ctx, bson.M{"hello": 1}).Decode(&hello); err != nil {
		return err
	}
	settings := options.Database()
	if hello.Set == "" && hello.Msg != "isdbgrid" { // A sharded cluster's router says "isdbgrid".
		settings.SetWriteConcern(&writeconcern.WriteConcern{W: 1, Journal: new(true)})
	}
	o.db = o.db.Client().Database(o.Database, settings)
	return nil
}

// insert stores the documents whose _id is new, and returns those whose _id is taken.
func (o *output) insert(ctx context.Context, b *sdk.Batch, collection string, documents []document) ([]document, error) {
	ctx, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	bodies := make([]bson.Raw, len(documents))
	for i, d := range documents {
		bodies[i] = d.body
	}

	_, err := o.db.Collection(collection).InsertMany(ctx, bodies, options.InsertMany().SetOrdered(false))
	duplicates, refused, err := classifyWriteErrors(err)
	if err != nil {
		return nil, err
	}
	for i, reason := range refused {
		b.Refuse(documents[i].record, reason)
	}
	var taken []document
	for _, i := range duplicates {
		taken = append(taken, documents[i])
	}
	return taken, nil
}

// classifyWriteErrors sorts the errors of a bulk write, by the index of each write. If any of them
// may be temporary, it returns that one alone, and the whole batch waits.
func classifyWriteErrors(writeErr error) (duplicates []int, refused map[int]string, err error) {
	bulk, ok := errors.AsType[mongo.BulkWriteException](writeErr)
	if !ok {
		return nil, nil, writeErr
	}
	if bulk.WriteConcernError != nil {
		// Not even a duplicate is known to be durable.
		return nil, nil, bulk.WriteConcernError
	}

	refused = map[int]string{}
	for _, e := range bulk.WriteErrors {
		keyPattern, _ := e.Raw.Lookup("keyPattern").DocumentOK()
		fields, _ := keyPattern.Elements()
		// In a unique index of the user's, a duplicate does not mean that our document is stored.
		isDuplicate := e.Code == codeDuplicateKey && len(fields) > 0
		switch {
		case isDuplicate && len(fields) == 1 && fields[0].Key() == "_id":
			duplicates = append(duplicates, e.Index)
		case isDuplicate, e.Code == codeValidationFailed, e.Code == codeTooLarge:
			refused[e.Index] = fmt.Sprintf("MongoDB refuses it with code %d: %v", e.Code, e.WriteError)
		default:
			return nil, nil, fmt.Errorf("code %d: %w", e.Code, e.WriteError)
		}
	}
	return duplicates, refused, nil
}

// storeOutages keeps the longer of two agents' outages from one slot, which accounts for the slots of both.
func (o *output) storeOutages(ctx context.Context, b *sdk.Batch, documents []document) error {
	taken, err := o.insert(ctx, b, outages, documents)
	if err != nil || len(taken) == 0 {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	writes := make([]mongo.WriteModel, len(taken))
	for i, d := range taken {
		shorter := bson.M{"_id": d.body.Lookup("_id"), "to": bson.M{"$lt": d.body.Lookup("to")}}
		writes[i] = mongo.NewReplaceOneModel().SetFilter(shorter).SetReplacement(d.body)
	}
	_, err = o.db.Collection(outages).BulkWrite(ctx, writes, options.BulkWrite().SetOrdered(false))
	_, refused, err := classifyWriteErrors(err)
	for i, reason := range refused {
		b.Refuse(taken[i].record, reason)
	}
	return err
}

// storeReadings costs one insert for slots that are new, as nearly all are.
func (o *output) storeReadings(ctx context.Context, b *sdk.Batch, documents []document) error {
	var err error
	for range maxMergeRounds {
		documents, err = o.insert(ctx, b, readings, documents)
		if err != nil || len(documents) == 0 {
			return err
		}
		documents, err = o.revise(ctx, b, documents)
		if err != nil || len(documents) == 0 {
			return err
		}
	}
	return errors.New("other writers keep changing the same slots")
}

// mergedReading is a stored reading, with the new ones that have changed it.
type mergedReading struct {
	reading
	causes []document
}

// refuse refuses each record that has changed the reading.
func (m *mergedReading) refuse(b *sdk.Batch, reason string) {
	for _, d := range m.causes {
		b.Refuse(d.record, reason)
	}
}

// revise merges readings into the stored ones, and returns those to try again.
func (o *output) revise(ctx context.Context, b *sdk.Batch, documents []document) ([]document, error) {
	ctx, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	stored, err := o.find(ctx, documents)
	if err != nil {
		return nil, err
	}

	var retry []document
	var changed []*mergedReading
	for _, d := range documents {
		r := stored[d.reading.ID]
		if r == nil { // It has been deleted since the insert.
			retry = append(retry, d)
			continue
		}
		if modified := r.merge(*d.reading); !modified {
			continue
		}
		if len(r.causes) == 0 {
			changed = append(changed, r)
		}
		r.causes = append(r.causes, d)
	}

	raced, err := o.replace(ctx, b, changed)
	if err != nil {
		return nil, err
	}
	if raced {
		// The server does not say which write lost the race, so all are retried. Merging a stored one again changes
		// nothing.
		return documents, nil
	}
	return retry, nil
}

func (o *output) find(ctx context.Context, documents []document) (map[string]*mergedReading, error) {
	ids := make([]string, len(documents))
	for i, d := range documents {
		ids[i] = d.reading.ID
	}
	cursor, err := o.db.Collection(readings).Find(ctx, bson.M{"_id": bson.M{"$in": ids}})
	if err != nil {
		return nil, err
	}
	var found []reading
	if err := cursor.All(ctx, &found); err != nil {
		return nil, fmt.Errorf("reading the stored revisions: %w", err)
	}
	stored := make(map[string]*mergedReading, len(found))
	for _, r := range found {
		stored[r.ID] = &mergedReading{reading: r}
	}
	return stored, nil
}

// replace writes each reading unless another writer has changed its slot since it was read.
func (o *output) replace(ctx context.Context, b *sdk.Batch, changed []*mergedReading) (raced bool, err error) {
	var sent []*mergedReading
	var writes []mongo.WriteModel
	for _, r := range changed {
		unchanged := bson.M{"_id": r.ID, "merges": r.Merges}
		if r.Merges == 0 {
			unchanged["merges"] = nil // This matches a document without the field.
		}
		r.Merges++
		body, err := marshal(&r.reading)
		if err != nil {
			r.refuse(b, err.Error())
			continue
		}
		sent = append(sent, r)
		writes = append(writes, mongo.NewReplaceOneModel().SetFilter(unchanged).SetReplacement(body))
	}
	if len(writes) == 0 {
		return false, nil
	}

	result, err := o.db.Collection(readings).BulkWrite(ctx, writes, options.BulkWrite().SetOrdered(false))
	_, refused, err := classifyWriteErrors(err)
	if err != nil {
		return false, err
	}
	for i, reason := range refused {
		sent[i].refuse(b, reason)
	}
	return int(result.MatchedCount)+len(refused) < len(writes), nil
}
