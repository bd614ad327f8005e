package conform

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// checkLimit is how long the agent waits for verdicts before it stores the values as Uncertain.
const checkLimit = 600 * time.Millisecond

func processorChecks() []Check {
	return []Check{
		{"verdicts", "it judges values of every type, and gives each problem a quality and a reason", checkVerdicts},
		{"deadline", "it answers before the agent gives the values up as unchecked", checkVerdictDeadline},
		{"replay", "values from the past do not change its verdicts on live ones", checkProcessorReplay},
		{"neighbour", "one device's values do not change its verdicts on another's", checkProcessorNeighbour},
		{"restart", "after kill -9, a new process gives the same verdicts", checkProcessorRestart},
	}
}

// series is steady, jumps, sticks, and goes to extremes.
var series = []float64{20, 20.5, 21, 21, 21, 21, 60, 21.5, 0, -5, 1e15, -1e15, 22, 22.5}

// check returns the verdicts on one reading, whose values are about x.
func (p *process) check(id, source uint32, second int, x float64, live bool, news *wire.Sources) []string {
	values := sampleValues(x)
	m := &wire.Checks{Processor: id, NewSources: news, Live: live, Values: wire.Append(nil, values...)}
	slot := time.Date(2026, 1, 5, 8, 0, second, 0, time.UTC)
	for i := range values {
		m.Sources, m.Points, m.Slots = append(m.Sources, source), append(m.Points, uint32(i)), append(m.Slots, slot.UnixNano())
	}
	answer, err := call(p.trial, wire.NewProcessorClient(p.conn).Check, m)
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

// judge returns the verdicts on the series, for device 1.
func (p *process) judge(id uint32, between func(second int)) (verdicts []string) {
	news := sampleSources()
	for second, x := range series {
		verdicts = append(verdicts, p.check(id, 1, second, x, true, news)...)
		news = nil
		if between != nil {
			between(second)
		}
	}
	return verdicts
}

// sameLines compares what should not have changed.
func sameLines(before, after []string) error {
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

func checkVerdicts(t *trial) error {
	p := t.startConfigured(1, 2)
	p.remove(1)
	p.judge(2, nil)
	return nil
}

func checkVerdictDeadline(t *trial) error {
	p := t.startConfigured(1)
	return within(checkLimit, func() { p.check(1, 1, 0, 20, true, sampleSources()) })
}

func checkProcessorReplay(t *trial) error {
	p := t.startConfigured(1, 2)
	return sameLines(p.judge(1, nil), p.judge(2, func(second int) {
		p.check(2, 1, second-3600, -777, false, nil)
		p.check(2, 1, second, 777, false, nil)
	}))
}

func checkProcessorNeighbour(t *trial) error {
	p := t.startConfigured(1, 2)
	return sameLines(p.judge(1, nil), p.judge(2, func(second int) { p.check(2, 2, second, 777, true, nil) }))
}

func checkProcessorRestart(t *trial) error {
	p := t.startConfigured(1)
	before := p.judge(1, nil)
	p.kill()
	return sameLines(before, t.startConfigured(1).judge(1, nil))
}
