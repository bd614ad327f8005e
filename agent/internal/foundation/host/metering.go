package host

import (
	"fmt"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// unpackMetering returns an entry for each of a layout's points, or nil if none declares anything.
func unpackMetering(l *wire.Layout, points []sdk.Point) ([]sdk.Metering, error) {
	var all []sdk.Metering
	for i, p := range l.Points {
		sent := p.Metering
		m := sdk.Metering{
			Ratio:      sdk.Ratio(shorten(sent.GetRatio(), longestReason)),
			Scale:      sent.GetScale(),
			Offset:     sent.GetOffset(),
			Rollover:   sent.GetRollover(),
			Resets:     sent.GetResets(),
			MaxPerHour: sent.GetMaxPerHour(),
		}
		if m == (sdk.Metering{}) {
			continue
		}
		if err := m.Check(points[i]); err != nil {
			return nil, fmt.Errorf("the plugin declared something impossible of the point %q: %w", p.Name, err)
		}
		if all == nil {
			all = make([]sdk.Metering, len(points))
		}
		all[i] = m
	}
	return all, nil
}

func packMetering(m sdk.Metering) *wire.Metering {
	if m == (sdk.Metering{}) {
		return nil
	}
	return &wire.Metering{
		Ratio:      string(m.Ratio),
		Scale:      m.Scale,
		Offset:     m.Offset,
		Rollover:   m.Rollover,
		Resets:     m.Resets,
		MaxPerHour: m.MaxPerHour,
	}
}

func packMeter(m *sdk.Meter) *wire.Meter {
	if m == nil {
		return nil
	}
	return &wire.Meter{Ct: m.CT, Pt: m.PT, Multiplier: m.Multiplier, Parent: m.Parent, ParentInput: m.ParentInput}
}

// meteringOf returns an entry for each of a source's points, or nil.
func meteringOf(s *sdk.Source) []sdk.Metering {
	if s.Meter == nil {
		return nil
	}
	return s.Meter.Points
}
