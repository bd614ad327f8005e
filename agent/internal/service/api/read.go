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
	Point string `json:"point,omitempty"`
	// Value is a Good or a suspect value, as text.
	Value   string      `json:"value,omitempty"`
	Unit    string      `json:"unit,omitempty"`
	Quality sdk.Quality `json:"quality"`
	Reason  string      `json:"reason,omitempty"`
}

// NewReadResult returns the result that holds these readings.
func NewReadResult(readings []*sdk.Reading) ReadResult {
	var result ReadResult
	for _, reading := range readings {
		result.Readings = append(result.Readings, reading.AppendJSON(nil))
		result.Points = append(result.Points, Points(reading)...)
	}
	return result
}

// ByDevice splits a result by device, and leaves out its trace.
func (r ReadResult) ByDevice() map[Device]ReadResult {
	parts := map[Device]ReadResult{}
	for _, point := range r.Points {
		part, ok := parts[point.Device]
		// The readings are in the order in which their devices first appear among the points.
		if next := len(parts); !ok && next < len(r.Readings) {
			part.Readings = r.Readings[next : next+1]
		}
		part.Points = append(part.Points, point)
		parts[point.Device] = part
	}
	return parts
}

// Points returns a result for each point of a reading, or a single one if the whole poll failed.
func Points(reading *sdk.Reading) []PointResult {
	device := DeviceOf(reading.Source)
	results := make([]PointResult, len(reading.Values))
	for i, point := range reading.Source.Points {
		results[i] = PointResult{
			Device:  device,
			Point:   point.Name,
			Value:   reading.Values[i].String(),
			Unit:    point.Unit,
			Quality: sdk.Good,
		}
	}

	for _, problem := range reading.Problems {
		if problem.Point == sdk.AllPoints {
			return []PointResult{{Device: device, Quality: problem.Quality, Reason: problem.Reason}}
		}
		result := &results[problem.Point]
		result.Value = problem.Suspect.String()
		result.Quality = problem.Quality
		result.Reason = problem.Reason
	}
	return results
}
