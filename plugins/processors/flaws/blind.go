package flaws

import "github.com/rollcall-agent/rollcall/plugins/sdk/findings"

// joinMM is the most rope between two unsearched stretches that are reported as
// one, which bounds the events of a sensor that flickers.
const joinMM = 100

// blind reports the rope that is stored but could not be searched. No hole marks
// it, so it would otherwise pass for sound.
type blind struct {
	grid
	report   *report
	from, to int64 // the cells of the open stretch, if from < to
	reason   findings.Reason
}

// push notes a cell, which was searched if it has no reason.
func (b *blind) push(cell int64, reason findings.Reason) {
	if float64(cell-b.to)*b.mm > joinMM {
		b.close()
	}
	if reason == "" {
		return
	}
	if b.from == b.to {
		b.from = cell
		b.reason = reason
	}
	b.to = cell + 1
}

func (b *blind) close() {
	if b.from < b.to {
		b.report.unsearched(findings.Unsearched{Place: b.span(b.from, b.to), Reason: b.reason})
	}
	b.from = b.to
}
