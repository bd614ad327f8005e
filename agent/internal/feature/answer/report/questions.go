package report

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report/counter"
)

const (
	maxQuestionsInReport = 100_000
	maxQuestionsOfMeter  = 1000
	minQuestionsOfMeter  = 10
)

func unexplainedOf(steps []counter.Step) []counter.Step {
	return slices.DeleteFunc(slices.Clone(joinFalling(steps)), func(s counter.Step) bool { return s.Kind != counter.Unexplained })
}

// keepQuestions gives the loaded meter a question for each unexplained one of these steps.
func (g *gauge) keepQuestions(steps []counter.Step) {
	open := unexplainedOf(steps)
	if len(open) == 0 {
		return
	}
	m := g.meter
	if limit := limitForEach(maxQuestionsInReport, len(g.meters), minQuestionsOfMeter, maxQuestionsOfMeter); len(open) > limit {
		open = open[:limit]
		m.moreQuestions = true
	}
	// The jump that takes one of them back may lie outside the period.
	first, last, _ := g.history.curve.Span()
	around := unexplainedOf(g.history.curve.Use(first, last).Steps)
	scalings := findScalings(around)
	for _, step := range open {
		q := Question{
			Series: m.Series,
			Note:   g.noteOf(step, ""),
			Before: step.Before,
			After:  step.After,
			Remedy: step.Remedy,
		}
		// A run of falling steps is corrected as a whole, and not only where it lies in the period.
		if i := sort.Search(len(around), func(i int) bool { return around[i].To >= step.To }); i < len(around) {
			step = around[i]
		}
		writer := commandWriter{m.Series, g.Calendar.Zone}
		if step.To == m.last && step.Remedy == counter.RemedyJump && scalings[step.To] == nil {
			q.Commands = writer.dropValue(step.To)
		}
		q.Commands = append(q.Commands, writer.settle(step, scalings[step.To])...)
		m.questions = append(m.questions, q)
	}
}

// questionsOf returns those of the meters that the report rests on, in the time in which it does.
func (r *reporter) questionsOf(p *plan) (questions []Question) {
	for _, m := range r.meters {
		for _, q := range m.questions {
			end := q.Note.Time.UnixNano()
			// A counter that counts down does so for a long time, and not only where its question ends.
			if p.used[m].reach(span{From: end - 1, To: end}) || q.Remedy == counter.RemedyFalling && len(p.used[m]) > 0 {
				questions = append(questions, q)
			}
		}
	}
	return questions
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
			found := &scaledPeriod{span{From: away.To, To: back.To}, factor}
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
		maxDenominator = 1000
	)
	isFalling := away.Remedy == counter.RemedyFalling || back.Remedy == counter.RemedyFalling
	if isFalling || min(away.Before, away.After, back.Before, back.After) <= 0 {
		return "", false
	}
	low := away.Before / away.After * (1 - rounding)
	high := back.After / back.Before * (1 + rounding)
	if low > high || math.Log(high/low) > maxSpread*min(0.5, math.Abs(math.Log(low))) {
		return "", false
	}
	for denominator := 1.0; denominator <= maxDenominator; denominator++ {
		// Of several whole numbers that fit, the one in the middle is the likeliest.
		numerator := math.Round((low + high) / 2 * denominator)
		switch {
		case numerator < low*denominator || numerator > high*denominator:
		case denominator == 1:
			return plainNumber(numerator), true
		default:
			return plainNumber(numerator) + "/" + plainNumber(denominator), true
		}
	}
	return "", false
}

func plainNumber(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }

// commandWriter writes the commands that correct one series.
type commandWriter struct {
	series Series
	zone   *time.Location
}

func (w commandWriter) time(at int64) string {
	t := time.Unix(0, at).In(w.zone)
	if _, offset := t.Zone(); offset%60 != 0 {
		t = t.UTC() // RFC 3339 cannot write the seconds of an old local offset
	}
	return t.Format(time.RFC3339Nano)
}

func (w commandWriter) command(kind, reason string, flags ...string) string {
	words := []string{"rollcall", "correct", kind, "--input", w.series.Input, "--device", w.series.Device, "--point", w.series.Point}
	words = slices.Concat(words, flags, []string{"--reason", reason})
	for i, word := range words {
		words[i] = quoteForShell(word)
	}
	return strings.Join(words, " ")
}

// quoteForShell also quotes a name such as #1, which shellquote leaves to be read as a comment.
func quoteForShell(word string) string {
	quoted := shellquote.Join(word)
	if strings.HasPrefix(quoted, "#") {
		return `\` + quoted
	}
	return quoted
}

// dropValue is for a jump in the last value, which no later one bears out.
func (w commandWriter) dropValue(at int64) []string {
	return []string{
		"# if this last value was mistyped, import the right one with --on-conflict keep_last",
		w.command("exclude", "the value is wrong", "--from", w.time(at), "--to", w.time(at+int64(time.Second))),
	}
}

// settle returns the commands that would each settle a step, the likeliest first.
// What is to be done in the pipeline is a comment, which is safe to paste too.
func (w commandWriter) settle(step counter.Step, scaled *scaledPeriod) (commands []string) {
	if step.Remedy == counter.RemedyFalling {
		// The period is half-open, and has to hold the last value.
		period := []string{"--from", w.time(step.From), "--to", w.time(step.To + int64(time.Second)), "--factor", "-1"}
		return []string{
			w.command("scale", "the counter counts down", period...),
			fmt.Sprintf("# for the readings to come, give the point %q a negative scale in the pipeline: scale = -1", w.series.Point),
		}
	}
	if scaled != nil {
		period := []string{"--from", w.time(scaled.From), "--to", w.time(scaled.To), "--factor", scaled.factor}
		commands = append(commands, w.command("scale", "the ratio was wrong in this period", period...))
	}
	if step.Remedy == counter.RemedyResets {
		commands = append(commands, fmt.Sprintf("# if it is cleared by design, give the point %q this key in the pipeline: resets = true", w.series.Point))
	}
	at := w.time(step.To)
	commands = append(commands, w.command("exchange", "the meter was replaced", "--at", at, "--old", plainNumber(step.Before), "--new", plainNumber(step.After)))
	if step.Amount.IsPositive() {
		commands = append(commands, w.command("accept", "the step was real consumption", "--at", at))
	}
	return append(commands, w.command("dismiss", "the step was no consumption", "--at", at))
}
