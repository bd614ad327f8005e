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
		{"findings", "it takes a run with a hole, and each finding has a type and a key of its own", checkFindings},
		{"replay", "a run that is fed again from its start gives the same findings", checkAnalyzerReplay},
		{"restart", "after kill -9, a new process gives the same findings", checkAnalyzerRestart},
	}
}

const sampleRunID = "2026-01-05T08:00:00.000Z"

// analyze feeds a run, with so many blocks in each message, and returns its findings.
func (p *process) analyze(blocksPerMessage int) (findings []string) {
	const size, extent = 5000, 50_000
	var blocks []*wire.Block
	for first := int64(0); first < extent; first += size {
		if first != 6*size { // the hole
			blocks = append(blocks, p.sampleBlock(first, size))
		}
	}
	parts := slices.Collect(slices.Chunk(blocks, blocksPerMessage))
	keys := map[string]bool{}
	for i, part := range parts {
		m := &wire.Analysis{Processor: 1, Run: p.sampleRun(sampleRunID), Begin: i == 0, Blocks: part}
		if i == len(parts)-1 {
			m.End = &wire.Analysis_End{Extent: extent}
		}
		answer, err := call(p.trial, wire.NewAnalyzerClient(p.conn).Analyze, m)
		if answer.GetFailure() != "" {
			err = errors.New(answer.Failure)
		}
		p.must("Analyze", err)
		for _, e := range answer.Events {
			fields, err := wire.Fields(e, wireconv.UnpackValues)
			key := e.Type + " " + e.Id
			if e.Type == "" || keys[key] {
				err = errors.New("it has no type, or the key of another, and would be lost")
			}
			p.must(fmt.Sprintf("the finding %q", key), err)
			keys[key], findings = true, append(findings, fmt.Sprint(key, " ", fields))
		}
	}
	slices.Sort(findings)
	return findings
}

func checkFindings(t *trial) error {
	t.startConfigured(1).analyze(1)
	return nil
}

func checkAnalyzerReplay(t *trial) error {
	p := t.startConfigured(1)
	before := p.analyze(1)
	_, err := call(t, wire.NewAnalyzerClient(p.conn).Analyze,
		&wire.Analysis{
			Processor: 1,
			Run:       t.sampleRun(sampleRunID),
			Begin:     true,
			Blocks:    []*wire.Block{t.sampleBlock(0, 5000)},
		})
	t.must("Analyze", err)
	return sameLines(before, p.analyze(4))
}

func checkAnalyzerRestart(t *trial) error {
	p := t.startConfigured(1)
	before := p.analyze(1)
	p.kill()
	return sameLines(before, t.startConfigured(1).analyze(1))
}
