//go:build unix

package check

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

type pointKey struct {
	source *sdk.Source
	point  int
}

// model checks value by value, as docs/processors.md describes it.
type model struct {
	steps    []*modelStep
	lastGood map[pointKey]host.SlotValue
}

type modelStep struct {
	*Step
	processor *unreliable
	tracers   map[pointKey]*tracer
	missed    map[*sdk.Source]*sdk.Reading
}

func (m *model) check(readings []*sdk.Reading, live bool) {
	for _, step := range m.steps {
		for _, r := range readings {
			missed := step.missed[r.Source]
			if live && missed != nil && !step.processor.down {
				delete(step.missed, r.Source)
				m.checkReading(step, missed, live)
			}
			if step.processor.down {
				step.leaveUnchecked(r)
			}
			if live {
				step.keepMissed(r)
			}
			m.checkReading(step, r, live)
		}
	}

	for _, r := range readings {
		for point, value := range r.Values {
			if live && !value.IsZero() {
				m.lastGood[pointKey{r.Source, point}] = host.SlotValue{Slot: r.Slot, Value: value}
			}
		}
	}
}

func (m *model) checkReading(step *modelStep, r *sdk.Reading, live bool) {
	for _, point := range step.Selects(r.Source) {
		if r.Values[point].IsZero() {
			continue
		}
		key := pointKey{r.Source, point}
		o := sdk.Observation{Source: r.Source, Point: r.Source.Points[point]}
		c := step.tracers[key]
		if c == nil {
			c = &tracer{}
			last, hasLast := m.lastGood[key]
			if hasLast {
				c.verdict(sdk.Observation{Source: o.Source, Point: o.Point, Slot: last.Slot, Value: last.Value, Live: true})
			}
			if hasLast || live {
				step.tracers[key] = c
			}
		}

		o.Slot = r.Slot
		o.Value = r.Values[point]
		o.Live = live
		switch quality, reason := c.verdict(o); quality {
		case sdk.Good:
		case sdk.Uncertain:
			step.setUnchecked(r, point, reason)
		default:
			r.SetProblem(point, quality, reason)
		}
	}
}

func (s *modelStep) setUnchecked(r *sdk.Reading, point int, cause string) {
	r.SetProblem(point, sdk.Uncertain, "not checked by "+s.Name+": "+cause)
	i := slices.IndexFunc(r.Problems, func(p sdk.Problem) bool { return p.Point == point })
	r.Problems[i].Flags = sdk.Unchecked
}

func (s *modelStep) leaveUnchecked(r *sdk.Reading) {
	for _, point := range s.Selects(r.Source) {
		if !r.Values[point].IsZero() {
			s.setUnchecked(r, point, "it is down")
		}
	}
}

func (s *modelStep) keepMissed(r *sdk.Reading) {
	missed := blankCopy(r)
	for _, p := range r.Problems {
		if IsUnchecked(p) && slices.Contains(s.Selects(r.Source), p.Point) {
			missed.Values[p.Point] = p.Suspect
			s.missed[r.Source] = missed
		}
	}
}

// unhurried is a processor without a time limit, so that a busy machine changes no verdict.
type unhurried struct{ Checker }

func (u unhurried) Check(ctx context.Context, request host.CheckRequest) ([]host.Verdict, error) {
	return u.Checker.Check(context.WithoutCancel(ctx), request)
}

func sourceWithEveryType(device string, points int) *sdk.Source {
	source := &sdk.Source{Device: device, Interval: time.Second}
	for i := range points {
		source.Points = append(source.Points, sdk.Point{Name: fmt.Sprint("p", i), Type: sdk.Float + sdk.Type(i%5)})
	}
	return source
}

func randomReading(random *rand.Rand, source *sdk.Source, slot time.Time) *sdk.Reading {
	r := &sdk.Reading{Source: source, Slot: slot, Values: make([]sdk.Value, len(source.Points))}
	if random.IntN(10) == 0 {
		r.Problems = []sdk.Problem{{Point: sdk.AllPoints, Quality: sdk.BadTimeout, Reason: "silent"}}
		return r
	}
	for point, p := range source.Points {
		r.Values[point] = [...]sdk.Value{
			sdk.Float:  sdk.FloatValue(random.NormFloat64()),
			sdk.Int:    sdk.IntValue(int64(random.Uint64())),
			sdk.Uint:   sdk.UintValue(random.Uint64()),
			sdk.Bool:   sdk.BoolValue(random.IntN(2) == 0),
			sdk.String: sdk.StringValue(fmt.Sprint(random.IntN(100))),
		}[p.Type]
		if random.IntN(10) == 0 {
			r.SetProblem(point, sdk.BadSensorFailure, "open circuit")
		}
	}
	return r
}

// newModel returns three steps that select all points, every other one, and those of some devices.
func newModel(t *testing.T, h *host.Host, plugin string) *model {
	m := &model{lastGood: map[pointKey]host.SlotValue{}}
	for i := range 3 {
		processor, _, err := h.Processor(plugin, nil)
		must(t, err)
		selects := func(source *sdk.Source) (points []int) {
			for point := range source.Points {
				if i == 0 || i == 1 && point%2 == 0 || i == 2 && len(source.Points)%2 == 1 {
					points = append(points, point)
				}
			}
			return points
		}
		checker := &unreliable{Checker: unhurried{processor}}
		m.steps = append(m.steps, &modelStep{
			Step:      &Step{Name: fmt.Sprint("step ", i), Checker: checker, Selects: selects},
			processor: checker,
			tracers:   map[pointKey]*tracer{},
			missed:    map[*sdk.Source]*sdk.Reading{},
		})
	}
	return m
}

func TestVerdictsAreThoseOfCheckingValueByValue(t *testing.T) {
	for _, plugin := range []string{"readings", "values"} {
		t.Run(plugin, func(t *testing.T) {
			t.Parallel()
			h := newHost(t)
			m := newModel(t, h, plugin)
			chain := &Chain{}
			for _, step := range m.steps {
				chain.steps.current = append(chain.steps.current, step.Step)
			}
			var sources []*sdk.Source
			for i, points := range []int{1, 5, 5, 12, 41} {
				sources = append(sources, sourceWithEveryType(fmt.Sprint("device ", i), points))
			}
			for _, source := range sources {
				chain.baselines.findOrAdd(source) // as with an empty archive
			}

			random := rand.New(rand.NewPCG(1, 2))
			slot := time.Unix(1_800_000_000, 0).UTC()
			for round := range 150 {
				if round%60 == 59 {
					restartPlugin(t, h)
				}
				for _, step := range m.steps {
					step.processor.down = random.IntN(5) == 0
					if round%60 == 59 {
						clear(step.tracers)
					}
				}

				// A slot may repeat or go back, and a commit may have several readings of a device.
				var readings []*sdk.Reading
				for range random.IntN(12) {
					slot = slot.Add(time.Duration(random.IntN(6)-1) * time.Second)
					readings = append(readings, randomReading(random, sources[random.IntN(len(sources))], slot))
				}
				compareWithModel(t, chain, m, readings, random.IntN(8) > 0)
			}
		})
	}
}

func compareWithModel(t *testing.T, chain *Chain, m *model, readings []*sdk.Reading, live bool) {
	var f frame.Frame
	for _, r := range readings {
		f.AddReading(r)
	}
	chain.CheckFrame(&f, live)
	m.check(readings, live)

	for i, want := range readings {
		got := f.Reading(&f.Rows[i])
		if !slices.Equal(got.Values, want.Values) || !slices.Equal(got.Problems, want.Problems) {
			t.Fatalf("%s at %v:\n got %v %+v\nwant %v %+v", want.Source.Device, want.Slot, got.Values, got.Problems, want.Values, want.Problems)
		}
	}
}
