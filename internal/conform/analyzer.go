package conform

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/internal/wireconv"
)

func analyzerChecks() []Check {
	return []Check{
		{
			Name: "findings",
			Rule: "it takes a run with a hole, and each finding has a type and a key of its own",
			run:  checkFindings,
		},
		{
			Name: "replay",
			Rule: "a run that is fed again from its start gives the same findings",
			run:  checkAnalyzerReplay,
		},
		{
			Name: "restart",
			Rule: "after kill -9, a new process gives the same findings",
			run:  checkAnalyzerRestart,
		},
	}
}

const (
	sampleRunID = "2026-01-05T08:00:00.000Z"
	// The sample run has ten blocks, of which one is missing.
	sampleBlockSize = 5000
	sampleRunExtent = 10 * sampleBlockSize
	sampleHoleStart = 6 * sampleBlockSize
)

// analyze feeds the sample run to the plugin, in messages of blocksPerMessage blocks, and returns its findings.
func (p *process) analyze(blocksPerMessage int) []string {
	var blocks []*wire.Block
	for first := int64(0); first < sampleRunExtent; first += sampleBlockSize {
		if first != sampleHoleStart {
			blocks = append(blocks, p.sampleBlock(first, sampleBlockSize))
		}
	}

	var findings []string
	seen := map[string]bool{}
	parts := slices.Collect(slices.Chunk(blocks, blocksPerMessage))
	for i, part := range parts {
		m := &wire.Analysis{Processor: 1, Run: p.sampleRun(sampleRunID), Begin: i == 0, Blocks: part}
		if i == len(parts)-1 {
			m.End = &wire.Analysis_End{Extent: sampleRunExtent}
		}
		answer, err := call(p.checkRun, wire.NewAnalyzerClient(p.conn).Analyze, m)
		if answer.GetFailure() != "" {
			err = errors.New(answer.Failure)
		}
		p.must("Analyze", err)

		for _, e := range answer.Events {
			fields, err := wire.Fields(e, wireconv.UnpackValues)
			key := e.Type + " " + e.Id
			if e.Type == "" || seen[key] {
				err = errors.New("it has no type, or the key of another, and would be lost")
			}
			p.must(fmt.Sprintf("the finding %q", key), err)
			seen[key] = true
			findings = append(findings, fmt.Sprint(key, " ", fields))
		}
	}
	slices.Sort(findings)
	return findings
}

func checkFindings(t *checkRun) error {
	t.startConfigured(1).analyze(1)
	return nil
}

func checkAnalyzerReplay(t *checkRun) error {
	p := t.startConfigured(1)
	before := p.analyze(1)
	// This start is never finished, as when the agent restarts in mid-run.
	unfinished := &wire.Analysis{
		Processor: 1,
		Run:       t.sampleRun(sampleRunID),
		Begin:     true,
		Blocks:    []*wire.Block{t.sampleBlock(0, sampleBlockSize)},
	}
	_, err := call(t, wire.NewAnalyzerClient(p.conn).Analyze, unfinished)
	t.must("Analyze", err)
	after := p.analyze(4)
	return compareLines(before, after)
}

func checkAnalyzerRestart(t *checkRun) error {
	p := t.startConfigured(1)
	before := p.analyze(1)
	p.kill()
	after := t.startConfigured(1).analyze(1)
	return compareLines(before, after)
}
