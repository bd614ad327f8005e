package readinglog

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// rollJSON is the stored form of a roll. Thousands of devices can have the
// same points and the same metering, so it has each different list once.
type rollJSON struct {
	Layouts  [][]pointJSON    `json:"layouts"`
	Devices  []deviceJSON     `json:"devices"`
	Metering [][]meteringJSON `json:"metering,omitempty"`
}

type deviceJSON struct {
	Site        string            `json:"site"`
	Input       string            `json:"input"`
	Device      string            `json:"device"`
	Tags        map[string]string `json:"tags,omitempty"`
	Layout      int               `json:"layout"` // index into the roll's layouts
	Interval    time.Duration     `json:"interval"`
	Offset      time.Duration     `json:"offset,omitempty"`
	First       time.Time         `json:"first,omitzero"`
	Since       time.Time         `json:"since,omitzero"`
	PendingFrom time.Time         `json:"owed_from,omitzero"`
	PendingTo   time.Time         `json:"owed_to,omitzero"`
	Meter       *meterJSON        `json:"meter,omitempty"`
}

type pointJSON struct {
	Name    string   `json:"name"`
	Type    sdk.Type `json:"type"`
	Unit    string   `json:"unit,omitempty"`
	Counter bool     `json:"counter,omitempty"`
}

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
	Sum        sdk.Sum   `json:"sum,omitzero"`
}

// intern returns the index of a list among the distinct ones, to which it adds the list if that is new.
func intern[T comparable](distinct *[][]T, list []T) int {
	index := slices.IndexFunc(*distinct, func(known []T) bool { return slices.Equal(known, list) })
	if index >= 0 {
		return index
	}
	*distinct = append(*distinct, list)
	return len(*distinct) - 1
}

// convertLists converts each element of each list. An empty list becomes nil.
func convertLists[From, To any](lists [][]From, convert func(From) To) [][]To {
	var converted [][]To
	for _, list := range lists {
		var elements []To
		for _, element := range list {
			elements = append(elements, convert(element))
		}
		converted = append(converted, elements)
	}
	return converted
}

func encodeRoll(roll []ledger.Enrollment) ([]byte, error) {
	var encoded rollJSON
	var layouts [][]sdk.Point
	var metering [][]sdk.Metering
	for _, e := range roll {
		encoded.Devices = append(encoded.Devices, deviceJSON{
			Site:        e.Source.Site,
			Input:       e.Source.Input,
			Device:      e.Source.Device,
			Tags:        e.Source.Tags,
			Layout:      intern(&layouts, e.Source.Points),
			Interval:    e.Source.Interval,
			Offset:      e.Source.Offset,
			First:       e.First,
			Since:       e.Since,
			PendingFrom: e.Pending.From,
			PendingTo:   e.Pending.To,
			Meter:       encodeMeter(e.Source.Meter, &metering),
		})
	}
	encoded.Layouts = convertLists(layouts, func(p sdk.Point) pointJSON { return pointJSON(p) })
	encoded.Metering = convertLists(metering, func(m sdk.Metering) meteringJSON { return meteringJSON(m) })

	text, err := json.Marshal(encoded)
	if err != nil {
		return nil, err
	}
	return compressor().EncodeAll(text, nil), nil
}

func encodeMeter(m *sdk.Meter, metering *[][]sdk.Metering) *meterJSON {
	if m == nil {
		return nil
	}
	return &meterJSON{
		CT:          m.CT,
		PT:          m.PT,
		Multiplier:  m.Multiplier,
		Parent:      m.Parent,
		ParentInput: m.ParentInput,
		Points:      intern(metering, m.Points),
	}
}

func decodeRoll(data []byte) ([]ledger.Enrollment, error) {
	text, err := codec.Decompress(data, nil)
	if err != nil {
		return nil, err
	}
	var encoded rollJSON
	if err := json.Unmarshal(text, &encoded); err != nil {
		return nil, err
	}
	layouts := convertLists(encoded.Layouts, func(p pointJSON) sdk.Point { return sdk.Point(p) })
	metering := convertLists(encoded.Metering, func(m meteringJSON) sdk.Metering { return sdk.Metering(m) })

	roll := make([]ledger.Enrollment, len(encoded.Devices))
	for i, device := range encoded.Devices {
		meter, err := decodeMeter(device.Meter, metering)
		if err != nil {
			return nil, err
		}
		if device.Layout < 0 || device.Layout >= len(layouts) {
			return nil, codec.ErrMalformed
		}
		if i > 0 && meter.Equal(roll[i-1].Source.Meter) {
			meter = roll[i-1].Source.Meter // Devices that are alike share one.
		}
		roll[i] = ledger.Enrollment{
			First:   device.First,
			Since:   device.Since,
			Pending: ledger.Period{From: device.PendingFrom, To: device.PendingTo},
			Source: &sdk.Source{
				Site:     device.Site,
				Input:    device.Input,
				Device:   device.Device,
				Tags:     device.Tags,
				Points:   layouts[device.Layout],
				Interval: device.Interval,
				Offset:   device.Offset,
				Meter:    meter,
			},
		}
	}
	return roll, nil
}

func decodeMeter(m *meterJSON, metering [][]sdk.Metering) (*sdk.Meter, error) {
	if m == nil {
		return nil, nil
	}
	if m.Points < 0 || m.Points >= len(metering) {
		return nil, codec.ErrMalformed
	}
	return &sdk.Meter{
		CT:          m.CT,
		PT:          m.PT,
		Multiplier:  m.Multiplier,
		Parent:      m.Parent,
		ParentInput: m.ParentInput,
		Points:      metering[m.Points],
	}, nil
}
