package check

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// maxValuesPerCall keeps one call to a processor well within checkTimeout, however large the commit is.
	maxValuesPerCall = 20_000
	// minTimeout is for a processor's first call once checkTimeout is used up, since all can be frozen at once.
	minTimeout = checkTimeout / 8
)

// pass takes some rows of a frame through the steps.
type pass struct {
	frame    *frame.Frame
	live     bool
	lastGood func(*sdk.Source) host.LastGood
	// loading reports the points of a device whose baseline is still being read. It may be nil.
	loading func(*sdk.Source) []int
	call    *callBuffer
	times   *stepTimes

	// lost is the time that has been spent waiting in vain. Time in which processors work does not count, so a large
	// commit is no more likely to fail than a small one.
	lost time.Duration
	// answering says that the present step has answered its last call.
	answering bool
	failed    bool // some call has had no answer
}

// callBuffer is the values of the next call to a processor. Its memory is used again.
type callBuffer struct {
	readings frame.Frame
	origins  []origin // one for each of the readings
}

// origin says where a reading of a call is from.
type origin struct {
	row *frame.Row // nil for values that were missed
	// sequence orders the readings as they came. Their slots cannot, since the clock may step back.
	sequence uint64
}

func (p *pass) run(steps []*Step, rows []*frame.Row) {
	for _, step := range steps {
		p.times.begin(step.Name)
		p.runStep(step, rows)
		p.times.end()
	}
}

func (p *pass) runStep(step *Step, rows []*frame.Row) {
	p.call.reset()
	p.answering = false
	for _, row := range rows {
		points := step.points(row.Source)
		if len(points) == 0 {
			continue
		}
		step.sequence++
		if p.live {
			p.addMissed(step, row, points)
		}
		p.add(step, origin{row: row, sequence: step.sequence}, row, &p.frame.Values, points)
	}
	p.flush(step)
}

// addMissed adds the values of a row's device that the step has missed. It then keeps those of the row that an earlier
// step has left unchecked.
func (p *pass) addMissed(step *Step, row *frame.Row, points []int) {
	missed := step.takeMissed(row.Source)
	if missed != nil {
		if p.loading != nil {
			// Such a value would become the baseline without having been compared with anything.
			for _, point := range p.loading(row.Source) {
				missed.values.Types[point] = 0
			}
		}
		missedRow := frame.Row{Source: row.Source, Slot: missed.slot, End: row.Points()}
		p.add(step, origin{sequence: missed.sequence}, &missedRow, &missed.values, points)
	}
	step.keepUnchecked(row, points, missed)
}

// add adds the selected values of a row to the next call, and makes that call first if it is full.
func (p *pass) add(step *Step, o origin, row *frame.Row, values *frame.Values, points []int) {
	for part := range slices.Chunk(points, maxValuesPerCall) {
		types := values.Types[row.Start:row.End]
		if !slices.ContainsFunc(part, func(point int) bool { return types[point] != 0 }) {
			continue
		}
		if p.call.readings.Values.Len()+row.Points() > maxValuesPerCall {
			p.flush(step)
		}
		p.call.add(o, row, values, part)
	}
}

func (b *callBuffer) add(o origin, row *frame.Row, from *frame.Values, points []int) {
	added := b.readings.Add(frame.Row{Source: row.Source, Slot: row.Slot}, row.Points())
	b.origins = append(b.origins, o)

	to := &b.readings.Values
	fromTypes := from.Types[row.Start:row.End]
	fromBits := from.Bits[row.Start:row.End]
	toTypes := to.Types[added.Start:added.End]
	toBits := to.Bits[added.Start:added.End]
	for _, point := range points {
		toTypes[point] = fromTypes[point]
		toBits[point] = fromBits[point]
		if fromTypes[point] == sdk.String {
			toBits[point] = uint64(len(to.Texts))
			to.Texts = append(to.Texts, from.Texts[fromBits[point]])
		}
	}
}

func (b *callBuffer) reset() {
	b.readings.Reset()
	clear(b.origins)
	b.origins = b.origins[:0]
}

// flush asks the processor, and enters its verdicts in the rows.
func (p *pass) flush(step *Step) {
	if len(p.call.origins) == 0 {
		return
	}
	defer p.call.reset()

	start := time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), p.timeout())
	defer cancel()
	request := host.CheckRequest{Readings: &p.call.readings, Live: p.live, LastGood: p.lastGood}
	verdicts, err := step.Checker.Check(ctx, request)
	p.answering = err == nil
	if err != nil {
		p.times.noteFailure(step.Name, err)
		p.failed = true
		p.lost += time.Since(start)
		p.leaveUnchecked(step, err)
		return
	}

	for len(verdicts) > 0 {
		count := 1
		for count < len(verdicts) && verdicts[count].Row == verdicts[0].Row {
			count++
		}
		if row := p.call.origins[verdicts[0].Row].row; row != nil {
			addProblems(p.frame, row, step.problemsOf(verdicts[:count]))
		}
		verdicts = verdicts[count:]
	}
}

// timeout returns how long the next call may take. A processor that is answering has the whole time for each call,
// whatever has become of the others.
func (p *pass) timeout() time.Duration {
	if p.answering {
		return checkTimeout
	}
	return max(checkTimeout-p.lost, minTimeout)
}

func (s *Step) problemsOf(verdicts []host.Verdict) []sdk.Problem {
	problems := make([]sdk.Problem, len(verdicts))
	for i, v := range verdicts {
		problems[i] = sdk.Problem{Point: v.Point, Quality: v.Quality, Reason: v.Reason}
		if v.Quality == sdk.Uncertain { // The processor has failed on this value.
			problems[i] = uncheckedProblem(v.Point, s.uncheckedReason(v.Reason))
		}
	}
	return problems
}

// leaveUnchecked leaves all the values of a failed call unchecked.
func (p *pass) leaveUnchecked(step *Step, cause error) {
	reason := step.uncheckedReason(cause.Error())
	sent := &p.call.readings
	for i, o := range p.call.origins {
		row := &sent.Rows[i]
		if p.live {
			step.keepUnanswered(sent, row, o.sequence)
		}
		if o.row == nil {
			continue
		}

		problems := make([]sdk.Problem, 0, min(row.Points(), len(step.points(row.Source))))
		for point, t := range sent.Values.Types[row.Start:row.End] {
			if t != 0 {
				problems = append(problems, uncheckedProblem(point, reason))
			}
		}
		addProblems(p.frame, o.row, problems)
	}
}

// addProblems takes over problems, which are in order and for points that have values. The values become the suspects.
// It never changes the row's old list, which another frame may share.
func addProblems(f *frame.Frame, row *frame.Row, problems []sdk.Problem) {
	for i := range problems {
		place := row.Start + problems[i].Point
		problems[i].Suspect = f.Values.At(place)
		f.Values.Set(place, sdk.Value{})
	}
	if len(row.Problems) == 0 {
		row.Problems = problems
		return
	}

	old := row.Problems
	merged := make([]sdk.Problem, 0, len(old)+len(problems))
	for _, problem := range problems {
		for len(old) > 0 && old[0].Point < problem.Point {
			merged = append(merged, old[0])
			old = old[1:]
		}
		merged = append(merged, problem)
	}
	merged = append(merged, old...)
	row.Problems = merged
}
