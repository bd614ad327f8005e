package report

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report/counter"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// assembler puts a [Report] together from a plan whose sums are finished.
type assembler struct {
	scope *scope
	plan  *plan
}

func (a assembler) report() Report {
	sc := a.scope
	kind := meterSum
	if sc.GroupBy != "" {
		kind = groupSum
	}
	result := Report{
		By:        sc.By,
		GroupBy:   sc.GroupBy,
		From:      sc.timeOf(sc.frame.whole.From),
		To:        sc.timeOf(sc.frame.whole.To),
		Questions: a.questions(),
		Missing:   a.missing(),
		Notices:   noticesOf(sc, a.plan),
	}
	if a.plan.spool != nil {
		result.spooled = newSpooledRows(a.plan.spool, a.plan, kind)
	} else {
		result.Rows = a.plan.rows(kind, askedLayout)
	}
	if !sc.Full {
		return result
	}

	result.Totals = a.plan.rows(totalSum, wholeLayout)
	result.TotalsByPeriod = a.plan.rows(totalSum, periodLayout)
	result.TotalsByTariff = a.plan.rows(totalSum, tariffLayout)
	result.Meters = a.plan.rows(meterSum, wholeLayout)
	result.Groups = a.plan.rows(groupSum, wholeLayout)
	result.Costs = a.plan.rows(kind, tariffLayout)
	if kind == groupSum {
		result.MeterCosts = a.plan.rows(meterSum, tariffLayout)
	}
	result.Corrections = a.corrections()
	return result
}

// questions returns the open questions of the meters that the report rests on, in the time in which it does.
func (a assembler) questions() []Question {
	var questions []Question
	for _, m := range a.scope.meters {
		used := a.plan.used[m]
		for _, q := range m.questions {
			end := q.Note.Time.UnixNano()
			// A counter that counts down does so for a long time, and not only where its question ends.
			countsDown := q.Remedy == counter.RemedyFalling && len(used) > 0
			if countsDown || used.overlaps(span{From: end - 1, To: end}) {
				questions = append(questions, q)
			}
		}
	}
	return questions
}

// missing returns the selected counters of the pipeline that have no figure in the whole period.
func (a assembler) missing() []Series {
	var missing []Series
	for _, m := range a.scope.meters {
		if m.Counter && m.present != nil && !m.hasFigure && len(a.plan.selected[m]) > 0 {
			missing = append(missing, m.Series)
		}
	}
	return missing
}

// corrections returns those that touch the period and a meter that the report rests on.
func (a assembler) corrections() []correction.Correction {
	sc := a.scope
	meters := map[ledger.Key][]*realMeter{}
	for _, m := range sc.meters {
		if len(a.plan.used[m]) > 0 {
			meters[m.Key()] = append(meters[m.Key()], m)
		}
	}

	var touching []correction.Correction
	for _, c := range sc.Corrections {
		inPeriod := touchesPeriod(c, sc.timeOf(sc.frame.asked.From), sc.timeOf(sc.frame.asked.To))
		touches := func(m *realMeter) bool { return c.Covers(m.Point) && (inPeriod || m.explainedBy[c.ID]) }
		if slices.ContainsFunc(meters[sc.names.Of(c)], touches) {
			touching = append(touching, c)
		}
	}
	return touching
}

func touchesPeriod(c correction.Correction, from, to time.Time) bool {
	switch c.Kind {
	case correction.Scale, correction.Exclude:
		return c.From.Before(to) && c.To.After(from)
	case correction.Exchange, correction.Accept, correction.Dismiss:
		return !c.At.Before(from) && !c.At.After(to)
	default:
		return true // A rename applies to every period.
	}
}
