package modbus

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/guess"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/link"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

type probeFlags struct {
	Address   string        `help:"host, host:port or a serial port's path" required:"true"`
	UnitID    int           `toml:"unit_id" help:"the unit behind the address" default:"1" min:"0" max:"255"`
	Register  string        `help:"the first register, such as input:0x48; by default holding:0 and input:0"`
	Count     int           `help:"how many registers to read from there" default:"20" min:"1" max:"2000"`
	Value     string        `help:"a number that the device's display shows, to find among them"`
	Tolerance float64       `help:"how far the value may have moved, in percent" default:"0.5" min:"0" max:"50"`
	Name      string        `help:"the point's name in the lines to paste" default:"value"`
	Timeout   time.Duration `help:"the wait for each answer" default:"2s"`
	Rate      int           `help:"the most requests a second" default:"20" min:"1" max:"100"`
	connectionSettings
}

func (f *fleet) probe(ctx context.Context, flags *probeFlags, env sdk.ToolEnv) error {
	spans, errSpans := flags.spans()
	value, tolerance, errValue := flags.sought()
	v, err := f.visit(env, flags.Address, flags.connectionSettings, flags.Timeout, newPace(flags.Rate))
	if err := errors.Join(err, errSpans, errValue); err != nil {
		return err
	}
	v.options.Unit = byte(flags.UnitID)
	v.options.Retries = 2
	defer v.leave()
	if err := v.open(ctx); err != nil {
		return err
	}
	// What was read is shown even if the rest fails: some devices meet a
	// register that they lack with silence.
	var s survey
	var failures []error
	for _, span := range spans {
		failures = append(failures, s.cover(ctx, v, span))
	}
	err = errors.Join(failures...)
	switch {
	case len(s.runs) == 0 && err != nil:
		return err
	case len(s.runs) == 0:
		return fmt.Errorf("the unit answers, but refuses %s; try another --register", s.refusedInWords())
	case flags.Value == "":
		return errors.Join(s.print(env), err)
	}
	matches := guess.Find(s.runs, value, tolerance)
	if len(matches) == 0 {
		err = errors.Join(err, fmt.Errorf("no register that was read gives %s; try another --register, or a larger --count or --tolerance", flags.Value))
	}
	return errors.Join(printMatches(env, flags.Name, matches), err)
}

func (f *probeFlags) spans() ([]register.Span, error) {
	if f.Register == "" {
		return []register.Span{{Table: register.Holding, Count: f.Count}, {Table: register.Input, Count: f.Count}}, nil
	}
	// The output spells each register out, and a manual's number is what the user has.
	span, err := register.Parse(f.Register, true)
	if err != nil {
		return nil, sdk.Invalid("register", "%w", err)
	}
	if span.Table.Bits() {
		return nil, sdk.Invalid("register", "a coil or a discrete input is on or off, and has no type to find")
	}
	span.Count = min(f.Count, register.TableSize-span.Start)
	return []register.Span{span}, nil
}

var displayed = regexp.MustCompile(`^[-+]?\d+(?:\.(\d+))?$`)

// sought returns the value, and how far off a match may be: at least what the display's rounding hides.
func (f *probeFlags) sought() (value, tolerance float64, err error) {
	if f.Value == "" {
		return 0, 0, nil
	}
	m := displayed.FindStringSubmatch(strings.TrimSpace(f.Value))
	if m == nil {
		return 0, 0, sdk.Invalid("value", "%q is not a number such as 230.1, with a point and no unit", f.Value)
	}
	value, err = strconv.ParseFloat(m[0], 64)
	if err != nil || value == 0 {
		return 0, 0, sdk.Invalid("value", "%s tells no type from another; choose another value on the display", f.Value)
	}
	return value, max(math.Abs(value)*f.Tolerance/100, math.Pow10(-len(m[1]))/2), nil
}

// survey is what a unit has in some spans, in the order of the addresses.
type survey struct {
	runs    []guess.Run
	refused []register.Span
}

// probeChunk is even, so that a request splits no pair of registers, and small
// enough for a slow serial line to answer in time.
const probeChunk = 60

// cover reads a span, halving each part that is refused until the holes are found.
func (s *survey) cover(ctx context.Context, v *visit, span register.Span) error {
	cut := probeChunk
	if span.Count <= probeChunk {
		data, err := v.read(ctx, span)
		switch {
		case err == nil:
			s.add(span, data)
			return nil
		case !refusedByUnit(err) || sdk.QualityOf(err) != sdk.BadConfigurationError:
			return fmt.Errorf("reading %v: %w", span, err)
		case span.Count == 1 || !errors.Is(err, link.IllegalAddress) && !errors.Is(err, link.IllegalValue):
			s.refuse(span)
			return nil
		}
		cut = min((span.Count+2)/4*2, span.Count-1)
	}
	head := span
	tail := span
	head.Count, tail.Start, tail.Count = cut, span.Start+cut, span.Count-cut
	if err := s.cover(ctx, v, head); err != nil {
		return err
	}
	return s.cover(ctx, v, tail)
}

func adjoin(a, b register.Span) bool { return a.Table == b.Table && a.End() == b.Start }

func (s *survey) add(span register.Span, data []byte) {
	if n := len(s.runs); n > 0 && adjoin(s.runs[n-1].Span, span) {
		s.runs[n-1].Count += span.Count
		s.runs[n-1].Data = append(s.runs[n-1].Data, data...)
	} else {
		s.runs = append(s.runs, guess.Run{Span: span, Data: data})
	}
}

func (s *survey) refuse(span register.Span) {
	if n := len(s.refused); n > 0 && adjoin(s.refused[n-1], span) {
		s.refused[n-1].Count += span.Count
	} else {
		s.refused = append(s.refused, span)
	}
}
