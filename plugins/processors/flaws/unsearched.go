package flaws

import "github.com/rollcall-agent/rollcall/plugins/sdk/findings"

// Unsearched stretches that are at most joinMM apart are reported as one. That bounds the number of events
// from a sensor that keeps failing and recovering.
const joinMM = 100

// unsearchedJoiner reports the rope that is stored but could not be searched. The store has no hole there, so
// without this report the rope would look undamaged.
type unsearchedJoiner struct {
	grid
	report   *report
	from, to int64 // the cells of the open stretch, if from < to
	reason   findings.Reason
	majority int64 // the lead of reason over other reasons, as in a majority vote
}

// push notes a cell, which was searched if it has no reason.
func (u *unsearchedJoiner) push(cell int64, reason findings.Reason) {
	if u.from < u.to && float64(cell-u.to)*u.cellMM > joinMM {
		u.close()
	}
	if reason == "" {
		return
	}
	// A short stretch continues when the reason changes, and is reported with the reason that most of its
	// cells have.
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
