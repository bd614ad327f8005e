package view

import (
	"context"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Axis is what a page needs to place and name samples.
type Axis struct {
	Unit     string    `json:"unit"`
	Start    float64   `json:"start"`
	Step     float64   `json:"step"`
	Channels []Channel `json:"channels"`
}

// Channel is one of the values of a sample.
type Channel struct {
	Name string `json:"name"`
	Unit string `json:"unit"`
}

// NewAxis describes the shape of a run.
func NewAxis(shape sdk.Shape) *Axis {
	axis := &Axis{Unit: shape.Axis.Unit, Start: shape.Axis.Start, Step: shape.Axis.Step}
	for _, channel := range shape.Channels {
		axis.Channels = append(axis.Channels, Channel{Name: channel.Name, Unit: channel.Unit})
	}
	return axis
}

// Curve is buckets of samples, column by column. Min and Max have a list for each channel.
type Curve struct {
	First  []int64   `json:"first_sample"`
	End    []int64   `json:"end_sample"`
	Stored []int64   `json:"stored"`
	Min    []Numbers `json:"min"`
	Max    []Numbers `json:"max"`
}

// NewCurve turns buckets into columns.
func NewCurve(buckets []store.Bucket) Curve {
	channels := 0
	if len(buckets) > 0 {
		channels = len(buckets[0].Min)
	}
	curve := Curve{
		First:  []int64{},
		End:    []int64{},
		Stored: []int64{},
		Min:    make([]Numbers, channels),
		Max:    make([]Numbers, channels),
	}
	for _, bucket := range buckets {
		curve.First = append(curve.First, bucket.First)
		curve.End = append(curve.End, bucket.End)
		curve.Stored = append(curve.Stored, bucket.Stored)
		for i := range bucket.Min {
			curve.Min[i] = append(curve.Min[i], bucket.Min[i])
			curve.Max[i] = append(curve.Max[i], bucket.Max[i])
		}
	}
	return curve
}

// CurveQuery asks for a stretch of a run, in at most Points buckets.
type CurveQuery struct {
	RunQuery
	Samples store.Stretch
	Points  int
}

// Curve returns the lowest and highest values of a run, for drawing.
func (r Runs) Curve(_ context.Context, query CurveQuery) (Curve, error) {
	return withRuns(r.Folder, query.Input, func(reader *store.Reader, runs []*store.Run) (Curve, error) {
		run, err := query.Find(runs)
		if err != nil {
			return Curve{}, err
		}
		run.Extent, err = reader.Blocks.Extent(run)
		if err != nil {
			return Curve{}, err
		}

		samples := store.Stretch{First: query.Samples.First, End: min(query.Samples.End, run.Extent)}
		buckets, err := reader.Blocks.Envelope(run, samples, query.Points)
		if err != nil {
			return Curve{}, err
		}
		if len(buckets) > 0 {
			last := &buckets[len(buckets)-1]
			last.End = min(last.End, run.Extent)
		}
		return NewCurve(buckets), nil
	})
}
