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
	lead     int64 // how many more of its cells have that reason than another
}

// push notes a cell, which was searched if it has no reason.
func (b *blind) push(cell int64, reason findings.Reason) {
	if b.from < b.to && float64(cell-b.to)*b.mm > joinMM {
		b.close()
	}
	if reason == "" {
		return
	}
	// A short stretch goes on through a change of reason, and keeps that of most of its cells.
	if reason != b.reason && float64(b.to-b.from)*b.mm >= joinMM {
		b.close()
	}
	if b.from == b.to {
		b.from = cell
		b.lead = 0
	}
	if b.lead == 0 {
		b.reason = reason
	}
	if reason == b.reason {
		b.lead++
	} else {
		b.lead--
	}
	b.to = cell + 1
}

func (b *blind) close() {
	if b.from < b.to {
		b.report.unsearched(findings.Unsearched{Place: b.stretch(b.from, b.to), Reason: b.reason})
	}
	b.from = b.to
}
