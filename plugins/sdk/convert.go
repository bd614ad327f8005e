package sdk

import (
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// This file converts between the SDK's types and the protocol's messages.

// The agent needs some of these conversions too, and reaches them through package wireconv.
func init() {
	wire.SDKConverters = wire.Converters[Value, Point, Metering, Problem, Shape]{
		UnpackValues:   unpackValues,
		PackLayout:     packPoints,
		UnpackPoints:   unpackPoints,
		UnpackMetering: unpackMetering,
		PackProblem:    packProblem,
		UnpackProblem:  unpackProblem,
		PackShape:      packShape,
		UnpackShape:    unpackShape,
	}
}

func unpackValues(packed *wire.Values) ([]Value, error) {
	return unpackValuesInto(nil, packed)
}

// unpackValuesInto uses the memory of an earlier result, if that is large enough.
func unpackValuesInto(earlier []Value, packed *wire.Values) ([]Value, error) {
	values := resize(earlier, len(packed.GetTypes()))
	floats := packed.GetFloats()
	ints := packed.GetInts()
	uints := packed.GetUints()
	bools := packed.GetBools()
	texts := packed.GetStrings()

	// Each value is the next one in the list of its type.
	for i, code := range packed.GetTypes() {
		switch typ := wire.Type(code); {
		case typ == wire.Type_FLOAT && len(floats) > 0:
			values[i] = FloatValue(floats[0])
			floats = floats[1:]
		case typ == wire.Type_INT && len(ints) > 0:
			values[i] = IntValue(ints[0])
			ints = ints[1:]
		case typ == wire.Type_UINT && len(uints) > 0:
			values[i] = UintValue(uints[0])
			uints = uints[1:]
		case typ == wire.Type_BOOL && len(bools) > 0:
			values[i] = BoolValue(bools[0])
			bools = bools[1:]
		case typ == wire.Type_STRING && len(texts) > 0:
			values[i] = StringValue(texts[0])
			texts = texts[1:]
		case typ != wire.Type_TYPE_UNSET:
			return nil, wire.ErrMalformed
		}
	}
	return values, nil
}

// resize returns n zero elements, in the memory of list if that is large enough.
func resize[T any](list []T, n int) []T {
	if list == nil || cap(list) < n {
		return make([]T, n)
	}
	list = list[:n]
	clear(list)
	return list
}

func packLayout(layout pointLayout) *wire.Layout {
	packed := packPoints(layout.points, layout.metering)
	for i, point := range packed.Points {
		if i < len(layout.limits) {
			point.Limits = packLimits(layout.limits[i])
		}
		if i < len(layout.mistakes) {
			point.Mistakes = packMistakes(layout.mistakes[i])
		}
	}
	return packed
}

func packPoints(points []Point, metering []Metering) *wire.Layout {
	layout := &wire.Layout{}
	for i, p := range points {
		packed := &wire.Point{Name: p.Name, Type: wire.Type(p.Type), Unit: p.Unit, Counter: p.Counter}
		if i < len(metering) {
			packed.Metering = packMetering(metering[i])
		}
		layout.Points = append(layout.Points, packed)
	}
	return layout
}

func unpackPoints(layout *wire.Layout) []Point {
	var points []Point
	for _, p := range layout.Points {
		points = append(points, Point{Name: p.Name, Type: Type(p.Type), Unit: p.Unit, Counter: p.Counter})
	}
	return points
}

func packMetering(m Metering) *wire.Metering {
	if m == (Metering{}) {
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

// unpackMetering returns an entry for each point, or nil if no point declares any metering.
func unpackMetering(layout *wire.Layout) []Metering {
	var all []Metering
	for i, point := range layout.Points {
		declared := Metering{
			Ratio:      Ratio(point.Metering.GetRatio()),
			Scale:      point.Metering.GetScale(),
			Offset:     point.Metering.GetOffset(),
			Rollover:   point.Metering.GetRollover(),
			Resets:     point.Metering.GetResets(),
			MaxPerHour: point.Metering.GetMaxPerHour(),
		}
		if declared == (Metering{}) {
			continue
		}
		if all == nil {
			all = make([]Metering, len(layout.Points))
		}
		all[i] = declared
	}
	return all
}

func unpackMeter(m *wire.Meter, points []Metering) *Meter {
	if m == nil {
		return nil
	}
	return &Meter{CT: m.Ct, PT: m.Pt, Multiplier: m.Multiplier, Parent: m.Parent, ParentInput: m.ParentInput, Points: points}
}

func packProblem(index int, p Problem) *wire.Problem {
	packed := &wire.Problem{
		Index:   uint32(index),
		Point:   int32(p.Point),
		Quality: wire.Quality(p.Quality),
		Reason:  validText(p.Reason),
	}
	if !p.Suspect.IsZero() {
		packed.Suspect = wire.Append(nil, p.Suspect)
	}
	return packed
}

// unpackProblem returns the rest of the problem even if its suspect value is malformed.
func unpackProblem(packed *wire.Problem) (Problem, error) {
	problem := Problem{Point: int(packed.Point), Quality: Quality(packed.Quality), Reason: packed.Reason}
	if len(packed.Suspect.GetTypes()) != 1 {
		return problem, nil
	}
	suspect, err := unpackValues(packed.Suspect)
	if err != nil {
		return problem, err
	}
	problem.Suspect = suspect[0]
	return problem, nil
}

func packShape(shape Shape) *wire.Shape {
	packed := &wire.Shape{
		Axis:             shape.Axis.Name,
		Unit:             shape.Axis.Unit,
		Start:            shape.Axis.Start,
		Step:             shape.Axis.Step,
		Encoding:         wire.Shape_Encoding(shape.Encoding),
		LossUndetectable: shape.LossUndetectable,
	}
	for _, c := range shape.Channels {
		channel := &wire.Shape_Channel{Name: c.Name, Unit: c.Unit, Scale: c.Scale, Offset: c.Offset}
		packed.Channels = append(packed.Channels, channel)
	}
	return packed
}

func unpackShape(packed *wire.Shape) Shape {
	shape := Shape{
		Axis:             Axis{Name: packed.GetAxis(), Unit: packed.GetUnit(), Start: packed.GetStart(), Step: packed.GetStep()},
		Encoding:         Encoding(packed.GetEncoding()),
		LossUndetectable: packed.GetLossUndetectable(),
	}
	for _, c := range packed.GetChannels() {
		shape.Channels = append(shape.Channels, Channel{Name: c.Name, Unit: c.Unit, Scale: c.Scale, Offset: c.Offset})
	}
	return shape
}

func unpackRun(m *wire.Run) *Run {
	return &Run{Site: m.Site, Input: m.Input, ID: m.Id, Tags: m.Tags, Shape: unpackShape(m.Shape)}
}

func unpackBlock(run *Run, m *wire.Block) *Block {
	return &Block{Run: run, First: m.First, Time: wire.Time(m.Time), Status: m.Status, Data: m.Data}
}

func unpackEvent(m *wire.Event) (*Event, error) {
	fields, err := wire.Fields(m, unpackValues)
	if err != nil {
		return nil, err
	}
	return &Event{
		Type:   m.Type,
		ID:     m.Id,
		Site:   m.Site,
		Input:  m.Input,
		Device: m.Device,
		Run:    m.Run,
		Time:   wire.Time(m.Time),
		Fields: fields,
	}, nil
}
