package modbus

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/codec"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/plan"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// rules are the settings, other than the points, that shape a layout.
type rules struct {
	modicon bool
	limits  plan.Limits
}

// layout is a compiled list of points. Devices share it, so it never changes.
type layout struct {
	points    []point
	described []sdk.Point
	limits    []sdk.Limits
	metering  []sdk.Metering
	requests  []plan.Request
	plan      []string // the requests, in words
	warnings  []string
	mistakes  error // if set, there are no requests
}

// placedPoint is a point, and the way to blame the place where it is written.
type placedPoint struct {
	pointSettings
	blame func(key string, err error) error
}

// gatherPoints lists a file's points and then the pipeline's. One of those that
// has the name of one of the file's takes its place. It keeps that one's ratio
// unless it names its own, or a transformer would apply to the other points only.
func gatherPoints(file *mapFile, inline []pointSettings) []placedPoint {
	var all []placedPoint
	replaceable := map[string]int{}
	if file != nil && file.mistakes == nil {
		for i, s := range file.points {
			e := file.entries[i]
			replaceable[s.Name] = i
			all = append(all, placedPoint{s, func(key string, err error) error {
				return sdk.InvalidAt(file.key, file.path, e.Line, "%s: %w", e.Where(key), err)
			}})
		}
	}
	for i, s := range inline {
		p := placedPoint{s, func(key string, err error) error {
			return sdk.Invalid(fmt.Sprintf("points[%d].%s", i, key), "%w", err)
		}}
		if at, ok := replaceable[s.Name]; ok {
			if p.Ratio == "" && p.isNumber() {
				p.Ratio = all[at].Ratio
			}
			all[at] = p
			delete(replaceable, s.Name)
		} else {
			all = append(all, p)
		}
	}
	return all
}

// compile joins the points of a file, which may be nil, and of the pipeline.
func compile(file *mapFile, inline []pointSettings, r rules) *layout {
	l := &layout{}
	settings := gatherPoints(file, inline)
	if file != nil {
		l.warnings = slices.Clip(file.warnings)
		l.mistakes = file.mistakes
	}
	if len(settings) == 0 {
		l.mistakes = cmp.Or(l.mistakes, sdk.Invalid("points", "there is no point to read; give points, points_file or profile"))
		return l
	}
	var (
		items         []plan.Item
		mistakes      = []error{l.mistakes}
		clock, widest = -1, 0
	)
	for i, s := range settings {
		invalid := func(key, format string, args ...any) {
			mistakes = append(mistakes, s.blame(key, fmt.Errorf(format, args...)))
		}
		p := s.compile(r.modicon, invalid)
		if p.clock != 0 && clock >= 0 {
			invalid("device_time", "%q already gives the device's time", settings[clock].Name)
		} else if p.clock != 0 {
			clock = i
		}
		l.points = append(l.points, p)
		l.described = append(l.described, sdk.Point{Name: s.Name, Type: p.codec.Yields(), Unit: s.Unit, Counter: s.Counter})
		items = append(items, plan.Item{Span: p.extent(), Point: i})
		if items[i].Count > items[widest].Count {
			widest = i
		}
	}
	if words := items[widest].Count; words > r.limits.Registers {
		mistakes = append(mistakes, sdk.Invalid("max_registers", "%q takes %d registers, which must come in one request", settings[widest].Name, words))
	}
	l.mistakes = errors.Join(mistakes...)
	if l.mistakes != nil {
		return l
	}
	for _, p := range l.points {
		l.limits = append(l.limits, p.limits())
		l.metering = append(l.metering, p.metering)
	}
	l.warnOfOverlap()
	l.requests = plan.Merge(items, r.limits)
	l.plan = l.spellRequests(l.requests)
	return l
}

// spellRequests puts requests for the layout's points into words.
func (l *layout) spellRequests(requests []plan.Request) []string {
	var lines []string
	for _, request := range requests {
		var names []string
		for _, item := range request.Items {
			names = append(names, l.described[item.Point].Name)
		}
		lines = append(lines, fmt.Sprintf("read %v (function %02d) for %s", request.Span, request.Table, strings.Join(names, ", ")))
	}
	return lines
}

// warnOfOverlap finds the first two wide numbers of which one starts inside the
// other. Half of a float with half of its neighbor is often a plausible value.
func (l *layout) warnOfOverlap() {
	wide := map[register.Span]int{} // by the first register
	for i, p := range l.points {
		if p.span.Count > 1 && !p.codec.Type.IsText() {
			wide[register.Span{Table: p.span.Table, Start: p.span.Start}] = i
		}
	}
	for i, p := range l.points {
		for at := p.span.Start + 1; at < p.span.End(); at++ {
			if j, found := wide[register.Span{Table: p.span.Table, Start: at}]; found {
				l.warnings = append(l.warnings, fmt.Sprintf("%q (%v) and %q (%v) overlap, so one has a wrong address or type", l.described[i].Name, p.span, l.described[j].Name, l.points[j].span))
				return
			}
		}
	}
}

// decode gives each point of the request a value or a problem.
func (l *layout) decode(request plan.Request, data []byte, r *sdk.Reading) {
	for _, item := range request.Items {
		if request.Table.Bits() {
			at := item.Start - request.Start
			r.SetBool(item.Point, data[at/8]>>(at%8)&1 != 0)
			continue
		}
		p := &l.points[item.Point]
		v, err := p.value(request.Start, data)
		if err != nil {
			r.SetProblem(item.Point, sdk.BadSensorFailure, err.Error())
			continue
		}
		r.Values[item.Point] = v
		if p.clock != 0 {
			setDeviceTime(r, item.Point, p.clock)
		}
	}
}

// setDeviceTime takes the reading's time from a point. A wrong clock spoils only
// that point, since the other registers were read just now whatever it shows.
func setDeviceTime(r *sdk.Reading, point int, clock codec.Clock) {
	switch at, ok := clock.Time(r.Values[point]); {
	case !ok:
		r.SetProblem(point, sdk.BadSensorFailure, "the device's time is not between 1970 and 2200")
	case time.Until(at) > sdk.MaxClockLead:
		r.SetProblem(point, sdk.BadSensorFailure, fmt.Sprintf("the device's time, %s, is more than a day in the future", at.Format(time.RFC3339)))
	default:
		r.DeviceTime = at
	}
}
