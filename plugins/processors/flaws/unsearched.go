package flaws

import "github.com/rollcall-agent/rollcall/plugins/sdk/findings"

// joinMM is the most rope between two unsearched stretches that are reported as
// one, which bounds the events of a sensor that flickers.
const joinMM = 100

// unsearchedJoiner reports the rope that is stored but could not be searched. No hole marks
// it, so it would otherwise pass for sound.
type unsearchedJoiner struct {
	grid
	report   *report
	from, to int64 // the cells of the open stretch, if from < to
	reason   findings.Reason
	majority int64 // how many more of its cells have that reason than another
}

// push notes a cell, which was searched if it has no reason.
func (u *unsearchedJoiner) push(cell int64, reason findings.Reason) {
	if u.from < u.to && float64(cell-u.to)*u.cellMM > joinMM {
		u.close()
	}
	if reason == "" {
		return
	}
	// A short stretch goes on through a change of reason, and keeps that of most of its cells.
	if reason != u.reason && float64(u.to-u.from)*u.cellMM >= joinMM {
		u.close()
	}
	if u.from == u.to {
		u.from = cell
		u.majority = 0
	}
	if u.majority == 0 {
		u.reason = reason
	}
	if reason == u.reason {
		u.majority++
	} else {
		u.majority--
	}
	u.to = cell + 1
}

func (u *unsearchedJoiner) close() {
	if u.from < u.to {
		u.report.addUnsearched(findings.Unsearched{Place: u.stretch(u.from, u.to), Reason: u.reason})
	}
	u.from = u.to
}
