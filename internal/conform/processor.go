package conform

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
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
	}
}

// series is the test signal for processors. It starts steady, sticks at one value, jumps, and goes to extremes.
var series = []float64{20, 20.5, 21, 21, 21, 21, 60, 21.5, 0, -5, 1e15, -1e15, 22, 22.5}

// check returns the verdicts on one reading, whose values are about x.
func (p *process) check(id, source uint32, second int, x float64, live bool, newSources *wire.Sources) []string {
	values := sampleValues(x)
	m := &wire.Checks{Processor: id, NewSources: newSources, Live: live, Values: wire.Append(nil, values...)}
	slot := time.Date(2026, 1, 5, 8, 0, second, 0, time.UTC)
	for i := range values {
		m.Sources = append(m.Sources, source)
		m.Points = append(m.Points, uint32(i))
		m.Slots = append(m.Slots, slot.UnixNano())
	}
	answer, err := call(p.checkRun, wire.NewProcessorClient(p.conn).Check, m)
	p.must("Check", err)
	verdicts := make([]string, len(values))
	for i, v := range values {
		verdicts[i] = fmt.Sprintf("%v %v: Good", v.Type(), v)
	}
	for _, problem := range answer.Problems {
		p.must(fmt.Sprintf("checking %v", values), checkProblem(problem, len(values)))
		v := values[problem.Index]
		verdicts[problem.Index] = fmt.Sprintf("%v %v: %s", v.Type(), v, problem.Reason)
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
