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

// mergeRounds bounds how often a write starts over because another writer came between.
const mergeRounds = 8

// fitConcern asks a standalone server for one journaled copy. Asked for a majority, it
// leaves the wait for its journal to replication, which it has none of, and answers at once.
// A server can join a replica set at any restart, so this comes before each flush.
func (o *output) fitConcern(ctx context.Context) error {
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
	if hello.Set == "" && hello.Msg != "isdbgrid" { // which a sharded cluster's router says
		settings.SetWriteConcern(&writeconcern.WriteConcern{W: 1, Journal: new(true)})
	}
	o.db = o.db.Client().Database(o.Database, settings)
	return nil
}

// insert stores the documents whose _id is new, and returns those whose _id is taken.
func (o *output) insert(ctx context.Context, b *sdk.Batch, collection string, documents []document) (taken []document, err error) {
	ctx, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	bodies := make([]bson.Raw, len(documents))
	for i, d := range documents {
		bodies[i] = d.body
	}
	_, err = o.db.Collection(collection).InsertMany(ctx, bodies, options.InsertMany().SetOrdered(false))
	duplicates, refused, err := judge(err)
	for _, i := range duplicates {
		taken = append(taken, documents[i])
	}
	for i, reason := range refused {
		b.Refuse(documents[i].record, reason)
	}
	return taken, err
}

// judge sorts the errors of a bulk write, by the index of each write. If any
// of them may pass, it returns that one alone, and the whole batch waits.
func judge(err error) (duplicates []int, refused map[int]string, wait error) {
	bulk, ok := errors.AsType[mongo.BulkWriteException](err)
	switch {
	case !ok:
		return nil, nil, err
	case bulk.WriteConcernError != nil: // not even a duplicate is known to be durable
		return nil, nil, bulk.WriteConcernError
	}
	refused = map[int]string{}
	for _, e := range bulk.WriteErrors {
		key, _ := e.Raw.Lookup("keyPattern").DocumentOK()
		fields, _ := key.Elements()
		switch {
		case e.Code == codeDuplicateKey && len(fields) == 1 && fields[0].Key() == "_id":
			duplicates = append(duplicates, e.Index)
		case e.Code == codeDuplicateKey && len(fields) > 0, // a unique index of the user's, so ours is not there
			e.Code == codeValidationFailed, e.Code == codeTooLarge:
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
	_, refused, err := judge(err)
	for i, reason := range refused {
		b.Refuse(taken[i].record, reason)
	}
	return err
}

// storeReadings costs one insert for slots that are new, as nearly all are.
func (o *output) storeReadings(ctx context.Context, b *sdk.Batch, documents []document) (err error) {
	for range mergeRounds {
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

// revision is a stored reading, and the new ones that have changed it.
type revision struct {
	reading
	causes []document
}

// revise merges readings into the stored ones, and returns those to try again.
func (o *output) revise(ctx context.Context, b *sdk.Batch, documents []document) (again []document, err error) {
	ctx, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	stored, err := o.find(ctx, documents)
	if err != nil {
		return nil, err
	}
	var changed []*revision
	for _, d := range documents {
		r := stored[d.reading.ID]
		if r == nil { // deleted since the insert
			again = append(again, d)
		} else if r.absorb(*d.reading) {
			r.causes = append(r.causes, d)
			if len(r.causes) == 1 {
				changed = append(changed, r)
			}
		}
	}
	raced, err := o.replace(ctx, b, changed)
	if raced {
		// The answer does not say which. What is in already changes nothing next time.
		return documents, err
	}
	return again, err
}

func (o *output) find(ctx context.Context, documents []document) (map[string]*revision, error) {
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
	stored := make(map[string]*revision, len(found))
	for _, r := range found {
		stored[r.ID] = &revision{reading: r}
	}
	return stored, nil
}

// replace writes each revision unless another writer has changed its slot since it was read.
func (o *output) replace(ctx context.Context, b *sdk.Batch, changed []*revision) (raced bool, err error) {
	refuse := func(r *revision, reason string) {
		for _, d := range r.causes {
			b.Refuse(d.record, reason)
		}
	}
	var sent []*revision
	var writes []mongo.WriteModel
	for _, r := range changed {
		unchanged := bson.M{"_id": r.ID, "merges": r.Merges}
		if r.Merges == 0 {
			unchanged["merges"] = nil // matches a document without the field
		}
		r.Merges++
		body, err := marshal(&r.reading)
		if err != nil {
			refuse(r, err.Error())
			continue
		}
		sent = append(sent, r)
		writes = append(writes, mongo.NewReplaceOneModel().SetFilter(unchanged).SetReplacement(body))
	}
	if len(writes) == 0 {
		return false, nil
	}
	result, err := o.db.Collection(readings).BulkWrite(ctx, writes, options.BulkWrite().SetOrdered(false))
	_, refused, err := judge(err)
	if err != nil {
		return false, err
	}
	for i, reason := range refused {
		refuse(sent[i], reason)
	}
	return int(result.MatchedCount)+len(refused) < len(writes), nil
}
