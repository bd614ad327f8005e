package rig

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// SamplesIn counts a run's samples in MongoDB, and fails if any is there twice.
func SamplesIn(ctx context.Context, db *mongo.Database, run string) (samples int64, err error) {
	var blocks []struct {
		First int64 `bson:"first_sample"`
		Count int64
	}
	cursor, err := db.Collection("blocks").Find(ctx, bson.M{"run": run}, options.Find().SetProjection(bson.M{"first_sample": 1, "count": 1}))
	if err == nil {
		err = cursor.All(ctx, &blocks)
	}
	ends := map[int64]int64{}
	for _, b := range blocks {
		samples = samples + b.Count
		ends[b.First] = b.First + b.Count
	}
	end := int64(0)
	for _, first := range slices.Sorted(maps.Keys(ends)) {
		if first < end || len(ends) < len(blocks) {
			return 0, fmt.Errorf("blocks overlap, at or after sample %d", first)
		}
		end = ends[first]
	}
	return samples, err
}
