package sdk

import (
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

func packLayout(layout pointLayout) *wire.Layout {
	l := &wire.Layout{}
	for i, p := range layout.points {
		packed := &wire.Point{Name: p.Name, Type: wire.Type(p.Type), Unit: p.Unit, Counter: p.Counter}
		if i < len(layout.limits) {
			packed.Limits = packLimits(layout.limits[i])
		}
		if i < len(layout.metering) {
			packed.Metering = packMetering(layout.metering[i])
		}
		l.Points = append(l.Points, packed)
	}
	return l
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

// unpackMetering returns an entry for each point, or nil if none declares anything.
func unpackMetering(l *wire.Layout) []Metering {
	var all []Metering
	for i, p := range l.Points {
		m := p.Metering
		if m == nil {
			continue
		}
		if all == nil {
			all = make([]Metering, len(l.Points))
		}
		all[i] = Metering{
			Ratio:      Ratio(m.Ratio),
			Scale:      m.Scale,
			Offset:     m.Offset,
			Rollover:   m.Rollover,
			Resets:     m.Resets,
			MaxPerHour: m.MaxPerHour,
		}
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
	out := &wire.Problem{
		Index:   uint32(index),
		Point:   int32(p.Point),
		Quality: wire.Quality(p.Quality),
		Reason:  validText(p.Reason),
	}
	if !p.Suspect.IsZero() {
		out.Suspect = wire.Append(nil, p.Suspect)
	}
	return out
}

func unpackValues(vs *wire.Values) ([]Value, error) {
	return wire.Unpack(vs, FloatValue, IntValue, UintValue, BoolValue, StringValue)
}

// sources holds the sources that the agent has named, by id. What the agent
// sends is trusted: a message that does not add up panics, and the agent
// starts the plugin again.
type sources map[uint32]*Source

func (known sources) add(m *wire.Sources) {
	layouts := make([][]Point, len(m.GetLayouts()))
	metering := make([][]Metering, len(m.GetLayouts()))
	for i, l := range m.GetLayouts() {
		metering[i] = unpackMetering(l)
		for _, p := range l.Points {
			layouts[i] = append(layouts[i], Point{Name: p.Name, Type: Type(p.Type), Unit: p.Unit, Counter: p.Counter})
		}
	}
	var meter *Meter // devices that are alike share one
	for _, s := range m.GetSources() {
		if own := unpackMeter(s.Meter, metering[s.Layout]); !own.Equal(meter) {
			meter = own
		}
		known[s.Id] = &Source{
			Site:     s.Site,
			Input:    s.Input,
			Device:   s.Device,
			Tags:     s.Tags,
			Points:   layouts[s.Layout],
			Interval: time.Duration(s.Interval),
			Offset:   time.Duration(s.Offset),
			Meter:    meter,
		}
	}
}

func (known sources) readings(m *wire.Readings) ([]Reading, error) {
	values, err := unpackValues(m.GetValues())
	if err != nil {
		return nil, err
	}
	out := make([]Reading, len(m.GetSources()))
	for i, id := range m.GetSources() {
		n := len(known[id].Points)
		out[i] = Reading{
			Source:      known[id],
			Slot:        wire.Time(m.Slots[i]),
			CollectedAt: wire.OptionalTime(m.CollectedAt[i]),
			DeviceTime:  wire.OptionalTime(m.DeviceTimes[i]),
			Revision:    int(m.Revisions[i]),
			Flags:       Flags(m.Flags[i]),
			Values:      values[:n:n],
		}
		values = values[n:]
	}
	for _, p := range m.GetProblems() {
		suspect, err := unpackValues(p.Suspect)
		if err != nil {
			return nil, err
		}
		problem := Problem{Point: int(p.Point), Quality: Quality(p.Quality), Reason: p.Reason}
		if len(suspect) > 0 {
			problem.Suspect = suspect[0]
		}
		out[p.Index].Problems = append(out[p.Index].Problems, problem)
	}
	return out, nil
}

func (known sources) records(m *wire.Batch) ([]Record, error) {
	known.add(m.NewSources)
	readings, err := known.readings(m.Readings)
	if err != nil {
		return nil, err
	}
	outages := m.Outages
	events := m.Events
	blocks := m.Blocks
	runs := make([]*Run, len(m.Runs))
	for i, run := range m.Runs {
		runs[i] = unpackRun(run)
	}
	out := make([]Record, len(m.Kinds))
	for i, kind := range m.Kinds {
		switch kind {
		case wire.Batch_READING:
			out[i] = &readings[0]
			readings = readings[1:]
		case wire.Batch_OUTAGE:
			o := outages[0]
			out[i] = &Outage{
				Source:  known[o.Source],
				From:    wire.Time(o.From),
				To:      wire.Time(o.To),
				Quality: Quality(o.Quality),
				Reason:  o.Reason,
			}
			outages = outages[1:]
		case wire.Batch_EVENT:
			e := events[0]
			fields, err := wire.Fields(e, unpackValues)
			if err != nil {
				return nil, err
			}
			out[i] = &Event{
				Type:   e.Type,
				ID:     e.Id,
				Site:   e.Site,
				Input:  e.Input,
				Device: e.Device,
				Run:    e.Run,
				Time:   wire.Time(e.Time),
				Fields: fields,
			}
			events = events[1:]
		case wire.Batch_BLOCK:
			out[i] = unpackBlock(runs[blocks[0].Run], blocks[0])
			blocks = blocks[1:]
		default:
			return nil, wire.ErrMalformed
		}
	}
	return out, nil
}

func packShape(s Shape) *wire.Shape {
	m := &wire.Shape{
		Axis:             s.Axis.Name,
		Unit:             s.Axis.Unit,
		Start:            s.Axis.Start,
		Step:             s.Axis.Step,
		Encoding:         wire.Shape_Encoding(s.Encoding),
		LossUndetectable: s.LossUndetectable,
	}
	for _, c := range s.Channels {
		m.Channels = append(m.Channels, &wire.Shape_Channel{Name: c.Name, Unit: c.Unit, Scale: c.Scale, Offset: c.Offset})
	}
	return m
}

func unpackRun(m *wire.Run) *Run {
	s := m.Shape
	run := &Run{
		Site:  m.Site,
		Input: m.Input,
		ID:    m.Id,
		Tags:  m.Tags,
		Shape: Shape{
			Axis:             Axis{s.Axis, s.Unit, s.Start, s.Step},
			Encoding:         Encoding(s.Encoding),
			LossUndetectable: s.LossUndetectable,
		},
	}
	for _, c := range s.Channels {
		run.Channels = append(run.Channels, Channel{c.Name, c.Unit, c.Scale, c.Offset})
	}
	return run
}

func unpackBlock(run *Run, m *wire.Block) *Block {
	return &Block{Run: run, First: m.First, Time: wire.Time(m.Time), Status: m.Status, Data: m.Data}
}
