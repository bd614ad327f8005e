package stream

import (
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// progress is how far the analyzers have come in one run.
type progress struct {
	runID  string // empty if no run waits
	next   store.Position
	failed map[string]bool // the analyzers that have given up, or nil before the first part

	reached   int64 // the sample after the last block that they were given
	haltsSent int   // how many of the run's halts they were given
}

// dueHalts returns the halts that go with the next blocks. It must be called after those
// were read, since a halt is stored before the blocks that follow it.
func (p *progress) dueHalts(reader *store.Reader, run *store.Run, blocks []*sdk.Block) ([]int64, error) {
	if len(blocks) > 0 {
		p.reached = blocks[len(blocks)-1].End()
	}
	halts, err := Halts(reader, run)
	if err != nil {
		return nil, err
	}
	var due []int64
	for p.haltsSent < len(halts) && halts[p.haltsSent] <= p.reached {
		due = append(due, halts[p.haltsSent])
		p.haltsSent++
	}
	return due, nil
}

// storeState tells whether the store has changed for an input.
type storeState struct {
	ends  store.Positions
	saves int64 // of the input's runs
}

// mayHaveWork reports whether a change of the store can have brought work. While none of
// an input's runs waits, what other inputs store costs it no query.
func (p *progress) mayHaveWork(before, now storeState) bool {
	if p.runID == "" {
		return now.saves != before.saves
	}
	return now != before
}
