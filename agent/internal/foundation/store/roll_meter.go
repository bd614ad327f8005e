package store

import (
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

type meterJSON struct {
	CT          float64 `json:"ct,omitempty"`
	PT          float64 `json:"pt,omitempty"`
	Multiplier  float64 `json:"multiplier,omitempty"`
	Parent      string  `json:"parent,omitempty"`
	ParentInput string  `json:"parent_input,omitempty"`
	Points      int     `json:"points"` // index into the roll's metering
}

type meteringJSON struct {
	Ratio      sdk.Ratio `json:"ratio,omitempty"`
	Scale      float64   `json:"scale,omitempty"`
	Offset     float64   `json:"offset,omitempty"`
	Rollover   float64   `json:"rollover,omitempty"`
	Resets     bool      `json:"resets,omitempty"`
	MaxPerHour float64   `json:"max_per_hour,omitempty"`
}

// meteringLists holds each different [sdk.Meter.Points] of a roll once, since
// thousands of devices can have the same.
type meteringLists [][]sdk.Metering

// encodeMeter adds the meter's points to the lists, unless they are there.
func (l *meteringLists) encodeMeter(m *sdk.Meter) *meterJSON {
	if m == nil {
		return nil
	}
	index := slices.IndexFunc(*l, func(known []sdk.Metering) bool { return slices.Equal(known, m.Points) })
	if index < 0 {
		index = len(*l)
		*l = append(*l, m.Points)
	}
	return &meterJSON{
		CT:          m.CT,
		PT:          m.PT,
		Multiplier:  m.Multiplier,
		Parent:      m.Parent,
		ParentInput: m.ParentInput,
		Points:      index,
	}
}

func (l *meteringLists) decodeMeter(m *meterJSON) (*sdk.Meter, error) {
	if m == nil {
		return nil, nil
	}
	if m.Points < 0 || m.Points >= len(*l) {
		return nil, errGarbled
	}
	return &sdk.Meter{
		CT:          m.CT,
		PT:          m.PT,
		Multiplier:  m.Multiplier,
		Parent:      m.Parent,
		ParentInput: m.ParentInput,
		Points:      (*l)[m.Points],
	}, nil
}

func (l *meteringLists) encode() [][]meteringJSON {
	encoded := make([][]meteringJSON, len(*l))
	for i, list := range *l {
		for _, m := range list {
			encoded[i] = append(encoded[i], meteringJSON(m))
		}
	}
	return encoded
}

func decodeMeteringLists(encoded [][]meteringJSON) meteringLists {
	lists := make(meteringLists, len(encoded))
	for i, list := range encoded {
		for _, m := range list {
			lists[i] = append(lists[i], sdk.Metering(m))
		}
	}
	return lists
}
