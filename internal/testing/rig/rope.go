package rig

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// SamplesIn counts a run's samples in MongoDB, and fails if any is there twice.
func SamplesIn(ctx context.Context, db *mongo.Database, run string) (int64, error) {
	projection := options.Find().SetProjection(bson.M{"first_sample": 1, "count": 1})
	cursor, err := db.Collection("blocks").Find(ctx, bson.M{"run": run}, projection)
	if err != nil {
		return 0, err
	}
	type block struct {
		First int64 `bson:"first_sample"`
		Count int64
	}
	var blocks []block
	if err := cursor.All(ctx, &blocks); err != nil {
		return 0, err
	}

	slices.SortFunc(blocks, func(a, b block) int { return cmp.Compare(a.First, b.First) })
	var samples, end int64
	for i, b := range blocks {
		isRepeated := i > 0 && b.First == blocks[i-1].First
		if b.First < end || isRepeated {
			return 0, fmt.Errorf("blocks overlap, at or after sample %d", b.First)
		}
		samples += b.Count
		end = b.First + b.Count
	}
	return samples, nil
}
