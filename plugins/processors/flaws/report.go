package flaws

import (
	"cmp"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// maxWorstFlaws is the number of flaws that a summary names.
const maxWorstFlaws = 5

// report collects a run's findings, and counts them for its summary.
type report struct {
	pending []sdk.Finding
	summary findings.Summary
}

func (r *report) takePending() []sdk.Finding {
	found := r.pending
	r.pending = nil
	return found
}

func (r *report) add(finding sdk.Finding) {
	r.pending = append(r.pending, finding)
}

func (r *report) addFlaw(f findings.Flaw) {
	r.add(f.Finding())
	r.summary.Flaws++
	worst := r.summary.Worst
	worst = append(worst, f)
	slices.SortFunc(worst, compareWorstFirst)
	r.summary.Worst = worst[:min(len(worst), maxWorstFlaws)]
}

func (r *report) addRough(stretch findings.Rough) {
	r.add(stretch.Finding())
	r.summary.Stretches++
}

func (r *report) addUnsearched(stretch findings.Unsearched) {
	r.add(stretch.Finding())
	r.summary.Stretches++
}

// addUnsearchedAtEnd reports a stretch that was found at the run's end. The reason is added to its key,
// because the stretch can have the same centre, and so the same key, as a stretch that was reported earlier.
func (r *report) addUnsearchedAtEnd(stretch findings.Unsearched) {
	finding := stretch.Finding()
	finding.Key += "-" + string(stretch.Reason)
	r.add(finding)
	r.summary.Stretches++
}

// compareWorstFirst orders flaws, the worst first. The peaks of local faults and of losses of area cannot be
// compared, so within a grade a loss of area comes first.
func compareWorstFirst(a, b findings.Flaw) int {
	return cmp.Or(
		cmp.Compare(b.Grade.Rank(), a.Grade.Rank()),
		cmp.Compare(b.Kind, a.Kind),
		cmp.Compare(b.Peak, a.Peak),
		cmp.Compare(a.Sample, b.Sample),
		cmp.Compare(a.Channel, b.Channel),
	)
}
