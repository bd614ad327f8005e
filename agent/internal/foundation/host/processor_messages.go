package host

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// checkMessages is what one check sends. It has either readings or values.
type checkMessages struct {
	// baselines goes first, unless it is empty, and its verdicts do not count. It gives the last Good values of the
	// points that the process has not seen yet, so that a processor has a baseline after a restart or a reload.
	baselines *wire.Checks
	readings  *wire.ReadingChecks
	// values is for a plugin that does not know readings. places has, for each of them, its index in the frame.
	values *wire.Checks
	places []int
}

func (m checkMessages) send(p *process) (*wire.Verdicts, error) {
	client := wire.NewProcessorClient(p.conn)
	if len(m.baselines.Sources) > 0 {
		if _, err := callOrKill(p, client.Check, m.baselines); err != nil {
			return nil, err
		}
	}
	if m.readings != nil {
		return callOrKill(p, client.CheckReadings, m.readings)
	}
	return callOrKill(p, client.Check, m.values)
}

// callOrKill kills the process if a check fails, since the agent could no longer tell which sources and values it has
// seen.
func callOrKill[Request any](
	p *process, method func(context.Context, Request, ...grpc.CallOption) (*wire.Verdicts, error), request Request,
) (*wire.Verdicts, error) {
	verdicts, err := call(p.ctx, p, freezeTimeout, method, request)
	if err != nil {
		p.kill(err)
	}
	return verdicts, err
}

func (pr *Processor) packChecks(p *process, request CheckRequest) checkMessages {
	if pr.sources.process != p {
		pr.known = map[*sdk.Source]knownSource{}
	}
	newSources := pr.sources.beginMessage(p)
	m := checkMessages{baselines: &wire.Checks{Processor: pr.id, Live: true}}

	readings := &pr.readings
	readings.Sources = readings.Sources[:0]
	readings.Slots = readings.Slots[:0]
	for i := range request.Readings.Rows {
		row := &request.Readings.Rows[i]
		id := pr.introduce(m.baselines, row, request)
		readings.Sources = append(readings.Sources, id)
		readings.Slots = append(readings.Slots, row.Slot)
	}

	// The first message names the new sources.
	if len(m.baselines.Sources) > 0 {
		m.baselines.NewSources = newSources
		newSources = &wire.Sources{}
	}
	if !p.description.ChecksReadings {
		m.values = &wire.Checks{Processor: pr.id, NewSources: newSources, Live: request.Live, Values: &wire.Values{}}
		m.places = packEachValue(m.values, request.Readings, readings.Sources)
		return m
	}

	readings.Processor = pr.id
	readings.NewSources = newSources
	readings.Live = request.Live
	if readings.Values == nil {
		readings.Values = &wire.Values{}
	}
	readings.Values.Empty()
	request.Readings.Values.Pack(readings.Values, 0, request.Readings.Values.Len())
	m.readings = readings
	return m
}

// introduce returns the id of a row's source, and adds to the messages what the process has not been told of it.
func (pr *Processor) introduce(baselines *wire.Checks, row *frame.Row, request CheckRequest) (id uint32) {
	source, ok := pr.known[row.Source]
	if !ok {
		source = knownSource{id: pr.sources.id(row.Source), needsBaseline: slices.Repeat([]bool{true}, row.Points())}
		pr.known[row.Source] = source
	}
	if source.needsBaseline == nil {
		return source.id
	}

	source.addBaselines(baselines, row, request)
	if !slices.Contains(source.needsBaseline, true) {
		pr.known[row.Source] = knownSource{id: source.id}
	}
	return source.id
}

// addBaselines adds the last Good value of each point that has a value in a row, and is new to the process.
func (s knownSource) addBaselines(baselines *wire.Checks, row *frame.Row, request CheckRequest) {
	var lastGood LastGood
	for point, t := range request.Readings.Values.Types[row.Start:row.End] {
		if t == 0 || !s.needsBaseline[point] {
			continue
		}
		if lastGood == nil {
			lastGood = request.LastGood(row.Source)
		}
		last := lastGood.At(point)
		s.needsBaseline[point] = !request.Live && last.Value.IsZero()
		if !last.Value.IsZero() {
			addCheck(baselines, s.id, point, last.Slot.UnixNano())
			baselines.Values = wire.Append(baselines.Values, last.Value)
		}
	}
}

// packEachValue packs a frame with a source, a point and a slot for each value, and returns each one's index in the
// frame. ids has the id of each row's source.
func packEachValue(checks *wire.Checks, f *frame.Frame, ids []uint32) (places []int) {
	count := f.Values.Len()
	places = make([]int, 0, count)
	checks.Sources = make([]uint32, 0, count)
	checks.Points = make([]uint32, 0, count)
	checks.Slots = make([]int64, 0, count)
	for i := range f.Rows {
		row := &f.Rows[i]
		for place := row.Start; place < row.End; place++ {
			if f.Values.Types[place] != 0 {
				addCheck(checks, ids[i], place-row.Start, row.Slot)
				f.Values.Pack(checks.Values, place, place+1)
				places = append(places, place)
			}
		}
	}
	return places
}

func addCheck(checks *wire.Checks, source uint32, point int, slot int64) {
	checks.Sources = append(checks.Sources, source)
	checks.Points = append(checks.Points, uint32(point))
	checks.Slots = append(checks.Slots, slot)
}

// unpackVerdicts returns the verdicts on a frame's values, in order. places is nil if the plugin was sent readings.
func unpackVerdicts(packed *wire.Verdicts, f *frame.Frame, places []int, r *redactor) ([]Verdict, error) {
	problems := packed.Problems
	slices.SortStableFunc(problems, func(a, b *wire.Problem) int { return cmp.Compare(a.Index, b.Index) })

	verdicts := make([]Verdict, 0, len(problems))
	for i, problem := range problems {
		if i+1 < len(problems) && problems[i+1].Index == problem.Index {
			continue // Of two verdicts on one value, the last counts.
		}
		place, ok := placeOf(problem.Index, f, places)
		if !ok {
			return nil, wire.ErrMalformed
		}

		row := sort.Search(len(f.Rows), func(row int) bool { return f.Rows[row].End > place })
		unpacked := unpackProblem(problem, sdk.Uncertain, r)
		verdicts = append(verdicts, Verdict{
			Row:     row,
			Point:   place - f.Rows[row].Start,
			Quality: unpacked.Quality,
			Reason:  unpacked.Reason,
		})
	}
	return verdicts, nil
}

// placeOf returns the index in the frame of the value that a problem names. It reports false if no such value was sent.
func placeOf(index uint32, f *frame.Frame, places []int) (place int, ok bool) {
	if places == nil {
		return int(index), int64(index) < int64(f.Values.Len()) && f.Values.Types[index] != 0
	}
	if int64(index) >= int64(len(places)) {
		return 0, false
	}
	return places[index], true
}
