package conform

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// checkTimeout is how long the agent waits for verdicts before it stores the values as Uncertain.
const checkTimeout = 600 * time.Millisecond

func processorChecks() []Check {
	return []Check{
		{
			Name: "verdicts",
			Rule: "it judges values of every type, and gives each problem a quality and a reason",
			run:  checkVerdicts,
		},
		{
			Name: "deadline",
			Rule: "it answers before the agent gives the values up as unchecked",
			run:  checkVerdictDeadline,
		},
		{
			Name: "replay",
			Rule: "values from the past do not change its verdicts on live ones",
			run:  checkProcessorReplay,
		},
		{
			Name: "neighbour",
			Rule: "one device's values do not change its verdicts on another's",
			run:  checkProcessorNeighbour,
		},
		{
			Name: "restart",
			Rule: "after kill -9, a new process gives the same verdicts",
			run:  checkProcessorRestart,
		},
		{
			Name: "forms",
			Rule: "it gives the same verdicts on readings as on single values, and has one memory for both",
			run:  checkProcessorForms,
		},
	}
}

// series is the test signal for processors. It starts steady, sticks at one value, jumps, and goes to extremes.
var series = []float64{20, 20.5, 21, 21, 21, 21, 60, 21.5, 0, -5, 1e15, -1e15, 22, 22.5}

// sampleReading returns a reading whose values are about x.
func sampleReading(id, source uint32, second int, x float64, live bool, newSources *wire.Sources) checkedReading {
	return checkedReading{
		processor:  id,
		source:     source,
		slot:       time.Date(2026, 1, 5, 8, 0, second, 0, time.UTC).UnixNano(),
		values:     sampleValues(x),
		live:       live,
		newSources: newSources,
	}
}

// checkedReading is one reading for a processor. A point that is not to be checked has the zero value.
type checkedReading struct {
	processor, source uint32
	slot              int64
	values            []sdk.Value
	live              bool
	newSources        *wire.Sources
}

// check returns the verdicts on one reading, whose values are about x. It uses the form that the agent would.
func (p *process) check(id, source uint32, second int, x float64, live bool, newSources *wire.Sources) []string {
	reading := sampleReading(id, source, second, x, live, newSources)
	if p.description.ChecksReadings {
		return p.checkAsReading(reading)
	}
	return p.checkAsValues(reading)
}

func (p *process) checkAsValues(r checkedReading) []string {
	m := &wire.Checks{Processor: r.processor, NewSources: r.newSources, Live: r.live}
	var sent []sdk.Value
	for point, value := range r.values {
		if value.IsZero() {
			continue
		}
		m.Sources = append(m.Sources, r.source)
		m.Points = append(m.Points, uint32(point))
		m.Slots = append(m.Slots, r.slot)
		sent = append(sent, value)
	}
	m.Values = wire.Append(nil, sent...)

	answer, err := call(p.checkRun, wire.NewProcessorClient(p.conn).Check, m)
	p.must("Check", err)
	return p.describeVerdicts(answer, sent)
}

func (p *process) checkAsReading(r checkedReading) []string {
	answer, err := call(p.checkRun, wire.NewProcessorClient(p.conn).CheckReadings, &wire.ReadingChecks{
		Processor:  r.processor,
		NewSources: r.newSources,
		Live:       r.live,
		Sources:    []uint32{r.source},
		Slots:      []int64{r.slot},
		Values:     wire.Append(nil, r.values...),
	})
	p.must("CheckReadings", err)
	return p.describeVerdicts(answer, r.values)
}

// describeVerdicts returns a line for each of the values that were sent.
func (p *process) describeVerdicts(answer *wire.Verdicts, values []sdk.Value) []string {
	doing := fmt.Sprintf("checking %v", values)
	reasons := slices.Repeat([]string{"Good"}, len(values))
	for _, problem := range answer.Problems {
		p.must(doing, checkProblem(problem, len(values)))
		if values[problem.Index].IsZero() {
			p.must(doing, fmt.Errorf("a problem is about item %d, which has no value", problem.Index))
		}
		reasons[problem.Index] = problem.Reason
	}

	var verdicts []string
	for i, v := range values {
		if !v.IsZero() {
			verdicts = append(verdicts, fmt.Sprintf("%v %v: %s", v.Type(), v, reasons[i]))
		}
	}
	return verdicts
}

// checkSeries returns the verdicts on the series, for device 1. It calls between, if that is not nil, after each value.
func (p *process) checkSeries(id uint32, between func(second int)) []string {
	var verdicts []string
	newSources := sampleSources()
	for second, x := range series {
		verdicts = append(verdicts, p.check(id, 1, second, x, true, newSources)...)
		newSources = nil
		if between != nil {
			between(second)
		}
	}
	return verdicts
}

// compareLines compares what should not have changed.
func compareLines(before, after []string) error {
	for i := range min(len(before), len(after)) {
		if before[i] != after[i] {
			return fmt.Errorf("%q became %q", before[i], after[i])
		}
	}
	if !slices.Equal(before, after) {
		return fmt.Errorf("there were %d, and now there are %d", len(before), len(after))
	}
	return nil
}

func checkVerdicts(t *checkRun) error {
	p := t.startConfigured(1, 2)
	p.remove(1)
	p.checkSeries(2, nil)
	return nil
}

func checkVerdictDeadline(t *checkRun) error {
	p := t.startConfigured(1)
	return checkDuration(checkTimeout, func() { p.check(1, 1, 0, 20, true, sampleSources()) })
}

func checkProcessorReplay(t *checkRun) error {
	p := t.startConfigured(1, 2)
	undisturbed := p.checkSeries(1, nil)
	disturbed := p.checkSeries(2, func(second int) {
		p.check(2, 1, second-3600, -777, false, nil)
		p.check(2, 1, second, 777, false, nil)
	})
	return compareLines(undisturbed, disturbed)
}

func checkProcessorNeighbour(t *checkRun) error {
	p := t.startConfigured(1, 2)
	undisturbed := p.checkSeries(1, nil)
	disturbed := p.checkSeries(2, func(second int) { p.check(2, 2, second, 777, true, nil) })
	return compareLines(undisturbed, disturbed)
}

func checkProcessorRestart(t *checkRun) error {
	p := t.startConfigured(1)
	before := p.checkSeries(1, nil)
	p.kill()
	after := t.startConfigured(1).checkSeries(1, nil)
	return compareLines(before, after)
}

// checkProcessorForms gives the series to one processor as values, and to another in the two forms by turns.
// Each reading lacks one point.
func checkProcessorForms(t *checkRun) error {
	if !t.Description.ChecksReadings {
		return Skipped("it does not set checks_readings")
	}
	p := t.startConfigured(1, 2)

	var asValues, byTurns []string
	newSources := sampleSources()
	for second, x := range series {
		r := sampleReading(1, 1, second, x, true, newSources)
		r.values[second%len(r.values)] = sdk.Value{}
		newSources = nil
		asValues = append(asValues, p.checkAsValues(r)...)

		r.processor = 2
		if second%2 == 0 {
			byTurns = append(byTurns, p.checkAsReading(r)...)
		} else {
			byTurns = append(byTurns, p.checkAsValues(r)...)
		}
	}
	return compareLines(asValues, byTurns)
}
