package api

import (
	"encoding/json"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// ReadRequest polls devices once.
type ReadRequest struct {
	Selection
	Trace bool `json:"trace"`
}

// ReadResult is one poll of each device, as reading lines and point by point.
type ReadResult struct {
	Readings []json.RawMessage `json:"readings"`
	Points   []PointResult     `json:"points"`
	Trace    string            `json:"trace,omitempty"`
}

// PointResult is one point, or a whole poll that failed.
type PointResult struct {
	Device
	Point   string      `json:"point,omitempty"`
	Value   string      `json:"value,omitempty"` // a Good or a suspect one, as text
	Unit    string      `json:"unit,omitempty"`
	Quality sdk.Quality `json:"quality"`
	Reason  string      `json:"reason,omitempty"`
}

// NewReadResult lays out readings.
func NewReadResult(readings []*sdk.Reading) ReadResult {
	var result ReadResult
	for _, r := range readings {
		result.Readings = append(result.Readings, r.AppendJSON(nil))
		result.Points = append(result.Points, Points(r)...)
	}
	return result
}

// ByDevice takes a result apart, and leaves out its trace.
func (r ReadResult) ByDevice() map[Device]ReadResult {
	parts := map[Device]ReadResult{}
	for _, p := range r.Points {
		part, known := parts[p.Device]
		if n := len(parts); !known && n < len(r.Readings) {
			part.Readings = r.Readings[n : n+1]
		}
		part.Points = append(part.Points, p)
		parts[p.Device] = part
	}
	return parts
}

// Points lays out one reading.
func Points(r *sdk.Reading) []PointResult {
	device := Device{r.Source.Input, r.Source.Device}
	points := make([]PointResult, len(r.Values))
	for i, p := range r.Source.Points {
		points[i] = PointResult{Device: device, Point: p.Name, Value: r.Values[i].String(), Unit: p.Unit, Quality: sdk.Good}
	}
	for _, p := range r.Problems {
		if p.Point == sdk.AllPoints {
			return []PointResult{{Device: device, Quality: p.Quality, Reason: p.Reason}}
		}
		point := &points[p.Point]
		point.Value = p.Suspect.String()
		point.Quality = p.Quality
		point.Reason = p.Reason
	}
	return points
}
