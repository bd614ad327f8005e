package host

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Device is what a plugin says of a device.
type Device struct {
	sdk.Device
	Limits   []sdk.Limits   // of each point
	Metering []sdk.Metering // of each point, or nil if none declares anything
	Mistakes []*wire.Mistake
	// PointMistakes says, by the index of a point, why it cannot be read. That matters only if it is picked.
	PointMistakes map[int][]*wire.Mistake
}

// RecordedMetering returns the part of the points' metering that is stored with their readings, or nil if
// there is none. The scale matters later only for a counter, and for a point that a ratio multiplies.
func RecordedMetering(points []sdk.Point, declared []sdk.Metering) []sdk.Metering {
	var recorded []sdk.Metering
	for i, m := range declared {
		if !points[i].Counter && m.Ratio == "" {
			m.Scale = 0
			m.Offset = 0
		}
		if m == (sdk.Metering{}) {
			continue
		}
		if recorded == nil {
			recorded = make([]sdk.Metering, len(declared))
		}
		recorded[i] = m
	}
	return recorded
}

// configureDevices adds devices to the process, and returns its description of each.
func (p *process) configureDevices(request *wire.InputConfig) ([]Device, error) {
	response, err := call(p.ctx, p, startTimeout, wire.NewInputClient(p.conn).Configure, request)
	if err != nil {
		return nil, err
	}
	if len(response.Devices) != len(request.Devices) {
		return nil, wire.ErrMalformed
	}

	layouts := make([]layout, len(response.Layouts))
	for i, packed := range response.Layouts {
		layouts[i] = p.layouts.unpack(packed)
	}

	devices := make([]Device, len(response.Devices))
	for i, packed := range response.Devices {
		devices[i], err = unpackDevice(packed, layouts, p.redactor)
		if err != nil {
			return nil, err
		}
		// A plan is long, since it names every point. Most devices have the same plan as the previous device, so share
		// its memory.
		if i > 0 && slices.Equal(devices[i].Plan, devices[i-1].Plan) {
			devices[i].Plan = devices[i-1].Plan
		}
	}
	return devices, nil
}

func unpackDevice(packed *wire.InputConfigured_Device, layouts []layout, r *redactor) (Device, error) {
	if int64(packed.Layout) >= int64(len(layouts)) {
		return Device{}, wire.ErrMalformed
	}
	l := layouts[packed.Layout]
	if l.err != nil && len(packed.Mistakes) == 0 {
		return Device{}, l.err
	}

	var logged []int
	for point := range l.points {
		if slices.Contains(packed.Logged, uint32(point)) {
			logged = append(logged, point)
		}
	}
	return Device{
		Device: sdk.Device{
			Link:           r.linkKey(packed.Link),
			Points:         l.points,
			Plan:           r.cleanLines(packed.Plan),
			Warnings:       r.cleanLines(packed.Warnings),
			Busy:           time.Duration(packed.Busy),
			Lead:           time.Duration(packed.Lead),
			Logged:         logged,
			LogTolerance:   time.Duration(packed.LogTolerance),
			MatchesAnswers: packed.MatchesAnswers,
		},
		Limits:        l.limits,
		Metering:      l.metering,
		Mistakes:      packed.Mistakes,
		PointMistakes: l.mistakes,
	}, nil
}
