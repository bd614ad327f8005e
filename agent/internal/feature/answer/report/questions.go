package report

import (
	"math"
	"slices"
	"sort"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report/counter"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
)

const (
	maxQuestionsInReport = 100_000
	maxQuestionsOfMeter  = 1000
	minQuestionsOfMeter  = 10
)

func unexplainedOf(steps []counter.Step) []counter.Step {
	return slices.DeleteFunc(slices.Clone(joinFalling(steps)), func(s counter.Step) bool {
		return s.Kind != counter.Unexplained
	})
}

// keepQuestions gives the loaded meter a question for each of the steps that is unexplained.
func (w *worker) keepQuestions(steps []counter.Step) {
	open := unexplainedOf(steps)
	if len(open) == 0 {
		return
	}
	m := w.meter
	limit := limitForEach(maxQuestionsInReport, len(w.scope.meters), minQuestionsOfMeter, maxQuestionsOfMeter)
	if len(open) > limit {
		open = open[:limit]
		m.moreQuestions = true
	}

	// The whole curve is searched, since the opposite jump that ends a wrong scale may lie outside the period.
	first, last, _ := w.history.curve.Span()
	around := unexplainedOf(w.history.curve.Use(first, last).Steps)
	scalings := findScalings(around)

	writer := commandWriter{series: m.Series, zone: w.scope.Calendar.Zone}
	for _, step := range open {
		q := Question{
			Series: m.Series,
			Note:   w.scope.noteOf(step, ""),
			Before: step.Before,
			After:  step.After,
			Remedy: step.Remedy,
		}

		// A run of falling steps is corrected as a whole, and not only where it lies in the period.
		i := sort.Search(len(around), func(i int) bool { return around[i].To >= step.To })
		if i < len(around) {
			step = around[i]
		}
		if step.To == m.last && step.Remedy == counter.RemedyJump && scalings[step.To] == nil {
			q.Commands = writer.dropValue(step.To)
		}
		q.Commands = append(q.Commands, writer.remedies(step, scalings[step.To])...)
		m.questions = append(m.questions, q)
	}
}

// scaledPeriod is a period whose values are all wrong by one factor.
type scaledPeriod struct {
	span
	factor string
}

// findScalings returns the periods between two jumps of the same ratio, by the end of each of those jumps.
func findScalings(open []counter.Step) map[int64]*scaledPeriod {
	scalings := map[int64]*scaledPeriod{}
	for i := 0; i+1 < len(open); i++ {
		away := open[i]
		back := open[i+1]
		if factor, ok := commonFactor(away, back); ok {
			found := &scaledPeriod{span: span{From: away.To, To: back.To}, factor: factor}
			scalings[away.To] = found
			scalings[back.To] = found
			i++
		}
	}
	return scalings
}

// commonFactor returns the simplest fraction that would undo one jump and explain the next.
// The counter also counted during each jump, so the first one's ratio is a little
// below the factor, and the second one's a little above.
func commonFactor(away, back counter.Step) (factor string, ok bool) {
	const (
		rounding       = 1e-6
		maxSpread      = 0.2 // of the factor's distance from 1
		maxDistance    = 0.5 // beyond which the spread may grow no further
		maxDenominator = 1000
	)
	isFalling := away.Remedy == counter.RemedyFalling || back.Remedy == counter.RemedyFalling
	if isFalling || min(away.Before, away.After, back.Before, back.After) <= 0 {
		return "", false
	}

	low := away.Before / away.After * (1 - rounding)
	high := back.After / back.Before * (1 + rounding)
	if low > high || math.Log(high/low) > maxSpread*min(maxDistance, math.Abs(math.Log(low))) {
		return "", false
	}

	for denominator := 1.0; denominator <= maxDenominator; denominator++ {
		// Of several whole numbers that fit, the one in the middle is the likeliest.
		numerator := math.Round((low + high) / 2 * denominator)
		if numerator < low*denominator || numerator > high*denominator {
			continue
		}
		if denominator == 1 {
			return ratio.Format(numerator), true
		}
		return ratio.Format(numerator) + "/" + ratio.Format(denominator), true
	}
	return "", false
}
