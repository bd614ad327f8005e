package store

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// A segment begins with the roll as it then was, so it needs no other file to be read.
// Guests are added behind it: devices as they were configured at another time,
// for a revision or an outage that dates from then.

// register numbers the sources of the segment that is being written.
type register struct {
	members []ledger.Enrollment
	byKey   map[ledger.Key][]int64
	written int
}

func newRegister(members []ledger.Enrollment) *register {
	r := &register{members: slices.Clip(members), byKey: make(map[ledger.Key][]int64, len(members)), written: len(members)}
	for i, m := range members {
		key := ledger.KeyOf(m.Source)
		r.byKey[key] = append(r.byKey[key], int64(i))
	}
	return r
}

func (r *register) index(source *sdk.Source) int64 {
	key := ledger.KeyOf(source)
	for _, i := range r.byKey[key] {
		if known := r.members[i].Source; known == source || sameSource(known, source) {
			return i
		}
	}
	r.byKey[key], r.members = append(r.byKey[key], int64(len(r.members))), append(r.members, ledger.Enrollment{Source: source})
	return int64(len(r.members) - 1)
}

type rollJSON struct {
	Layouts [][]pointJSON `json:"layouts"`
	Devices []memberJSON  `json:"devices"`
	// Metering has the lists that the meters share.
	Metering [][]meteringJSON `json:"metering,omitempty"`
}

type pointJSON struct {
	Name    string   `json:"name"`
	Type    sdk.Type `json:"type"`
	Unit    string   `json:"unit,omitempty"`
	Counter bool     `json:"counter,omitempty"`
}

type memberJSON struct {
	Site     string            `json:"site"`
	Input    string            `json:"input"`
	Device   string            `json:"device"`
	Tags     map[string]string `json:"tags,omitempty"`
	Layout   int               `json:"layout"`
	Interval time.Duration     `json:"interval"`
	Offset   time.Duration     `json:"offset,omitempty"`
	First    time.Time         `json:"first,omitzero"`
	OwedFrom time.Time         `json:"owed_from,omitzero"`
	OwedTo   time.Time         `json:"owed_to,omitzero"`
	Meter    *meterJSON        `json:"meter,omitempty"`
}

func encodeRoll(members []ledger.Enrollment) ([]byte, error) {
	var roll rollJSON
	var layouts [][]sdk.Point
	var metering meteringLists
	for _, m := range members {
		s := m.Source
		layout := slices.IndexFunc(layouts, func(known []sdk.Point) bool { return slices.Equal(known, s.Points) })
		if layout < 0 {
			layout = len(layouts)
			layouts = append(layouts, s.Points)
			points := make([]pointJSON, len(s.Points))
			for i, p := range s.Points {
				points[i] = pointJSON(p)
			}
			roll.Layouts = append(roll.Layouts, points)
		}
		roll.Devices = append(roll.Devices, memberJSON{
			Site:     s.Site,
			Input:    s.Input,
			Device:   s.Device,
			Tags:     s.Tags,
			Layout:   layout,
			Interval: s.Interval,
			Offset:   s.Offset,
			First:    m.First,
			OwedFrom: m.Owed.From,
			OwedTo:   m.Owed.To,
			Meter:    metering.encodeMeter(s.Meter),
		})
	}
	roll.Metering = metering.encode()
	text, err := json.Marshal(roll)
	return compressor().EncodeAll(text, nil), err
}

func decodeRoll(data []byte) ([]ledger.Enrollment, error) {
	text, err := decompressor().DecodeAll(data, nil)
	if err != nil {
		return nil, err
	}
	var roll rollJSON
	if err := json.Unmarshal(text, &roll); err != nil {
		return nil, err
	}
	layouts := make([][]sdk.Point, len(roll.Layouts))
	for i, points := range roll.Layouts {
		for _, p := range points {
			layouts[i] = append(layouts[i], sdk.Point(p))
		}
	}
	members := make([]ledger.Enrollment, len(roll.Devices))
	metering := decodeMeteringLists(roll.Metering)
	for i, d := range roll.Devices {
		meter, err := metering.decodeMeter(d.Meter)
		if err != nil {
			return nil, err
		}
		if i > 0 && meter.Equal(members[i-1].Source.Meter) {
			meter = members[i-1].Source.Meter // devices that are alike share one
		}
		members[i] = ledger.Enrollment{
			First: d.First,
			Owed:  ledger.Period{From: d.OwedFrom, To: d.OwedTo},
			Source: &sdk.Source{
				Site:     d.Site,
				Input:    d.Input,
				Device:   d.Device,
				Tags:     d.Tags,
				Points:   layouts[d.Layout],
				Interval: d.Interval,
				Offset:   d.Offset,
				Meter:    meter,
			},
		}
	}
	return members, nil
}

// LastRollIn is [Reader.LastRoll] for a data folder that is not open.
func LastRollIn(dir string) ([]*sdk.Source, error) {
	reader, err := OpenReader(dir)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return reader.LastRoll()
}
