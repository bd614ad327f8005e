package view

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/api"
	"github.com/rollcall-agent/rollcall/agent/internal/fleet"
	"github.com/rollcall-agent/rollcall/agent/internal/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/store"
	"github.com/rollcall-agent/rollcall/agent/internal/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The limits of a roll call.
const (
	MostColumns = 500
	MostDevices = 10_000
	longestView = 366 * 24 * time.Hour
)

// RollQuery asks for one page of the roll call. The period is by default the last hour.
type RollQuery struct {
	Query
	// Search is words that must each be in a device's name, input or a tag's value.
	Search string
	// Tags are those that a device must have.
	Tags map[string]string
	// Columns is into how many parts the period is cut, at most.
	Columns       int
	Offset, Limit int
}

// RollCall is devices by time. All but Devices is about every device that matches.
type RollCall struct {
	// From and To are the period, widened to whole columns.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	gaps.Count
	// Uncounted is the slots, before each device's last, for which it was not polled and no value was brought in.
	Uncounted int64        `json:"uncounted"`
	Columns   []gaps.Count `json:"columns"`
	Total     int          `json:"total"`
	// Now counts the devices by the quality of their last slot.
	Now map[sdk.Quality]int `json:"now"`
	// Tags has the values to filter by, of all devices on the roll.
	Tags    map[string][]string `json:"tags"`
	Devices []RollRow           `json:"devices"`
	// Unreachable is the members of a fleet whose slots it lacks.
	Unreachable fleet.Unreachable `json:"unreachable,omitempty"`
}

// RollRow is one device of the roll call.
type RollRow struct {
	Site string `json:"site"`
	DeviceStatus
	Tags map[string]string `json:"tags,omitempty"`
	gaps.Count
	Spans []Span `json:"spans"`
}

// Span is columns whose worst slots have one quality. A column in no span has no slot.
type Span struct {
	First   int         `json:"first"`
	Count   int         `json:"count"`
	Quality sdk.Quality `json:"quality"`
}

// WorstFirst orders devices by how they stand now, and then by their completeness.
func WorstFirst(a, b RollRow) int {
	class := func(r RollRow) int {
		return slices.IndexFunc([]sdk.Quality{sdk.BadTimeout, sdk.Uncertain, 0}, func(least sdk.Quality) bool { return r.Quality >= least })
	}
	missing := func(r RollRow) float64 { return float64(r.Expected-r.Good) / float64(max(r.Expected, 1)) }
	return cmp.Or(class(a)-class(b), cmp.Compare(missing(b), missing(a)),
		cmp.Compare(a.Site, b.Site), cmp.Compare(a.Input, b.Input), cmp.Compare(a.Device.Device, b.Device.Device))
}

// bounded resolves the period of a drawing, which needs both ends.
func (p Period) bounded(now time.Time, zone *time.Location) (from, to time.Time, err error) {
	from, to, err = Period{cmp.Or(p.From, "-1h"), cmp.Or(p.To, "now")}.Resolve(now, zone)
	if err == nil && (to.Sub(from) > longestView || from.Year() < 1970 || to.Year() > 2200) {
		err = wrong("the period can be at most a year, between 1970 and 2200")
	}
	return from, to, err
}

func (q RollQuery) grid(now time.Time, zone *time.Location) (grid, error) {
	if q.Columns < 2 || q.Columns > MostColumns || q.Limit < 0 || q.Limit > MostDevices || q.Offset < 0 {
		return grid{}, wrong("columns must be from 2 to %d, limit from 0 to %d, and offset 0 or more", MostColumns, MostDevices)
	}
	from, to, err := q.bounded(now, zone)
	if err != nil {
		return grid{}, err
	}
	return newGrid(from, to, q.Columns), nil
}

// RollCall returns the devices on the roll that match, worst first.
func (a Local) RollCall(ctx context.Context, q RollQuery) (roll RollCall, err error) {
	now := time.Now()
	g, err := q.grid(now, a.Settings().Timezone)
	if err != nil {
		return roll, err
	}
	agent := a.agentState(ctx)
	err = a.Read(func(reader *store.Reader) error {
		sources, err := reader.LastRoll()
		if err != nil {
			return err
		}
		overdue := agent.overdue(reader, now, true)
		return reader.Ledger(func(l *ledger.Ledger) (err error) {
			roll, err = callRoll(ctx, sources, q, g, func(key ledger.Key) (status DeviceStatus, _ []ledger.Run, _ error) {
				state, err := l.State(key, now)
				if state != nil {
					status = statusOf(*state)
				}
				runs, failure := l.Runs(key, g.edge(0), g.edge(g.columns))
				return status, overdue.Append(runs, state), cmp.Or(err, failure)
			})
			return err
		})
	})
	for i := range roll.Devices {
		roll.Devices[i].Demoted = slices.Contains(agent.Demoted, roll.Devices[i].Device)
	}
	return roll, err
}

func callRoll(ctx context.Context, sources []*sdk.Source, q RollQuery, g grid, find func(ledger.Key) (DeviceStatus, []ledger.Run, error)) (RollCall, error) {
	roll := RollCall{From: g.edge(0), To: g.edge(g.columns), Columns: make([]gaps.Count, g.columns), Now: map[sdk.Quality]int{}, Tags: tagsOf(sources), Devices: []RollRow{}}
	matches := q.matcher()
	for _, s := range sources {
		if !matches(s) {
			continue
		}
		status, runs, err := find(ledger.KeyOf(s))
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return roll, err
		}
		row := RollRow{Site: s.Site, Tags: s.Tags, DeviceStatus: status}
		if row.Device = (api.Device{Input: s.Input, Device: s.Device}); row.Quality != 0 {
			roll.Now[row.Quality]++
		}
		row.Count, row.Spans = g.lay(runs, roll.Columns)
		roll.Uncounted += g.uncounted(runs)
		roll.Expected, roll.Good, roll.Devices = roll.Expected+row.Expected, roll.Good+row.Good, append(roll.Devices, row)
	}
	slices.SortFunc(roll.Devices, WorstFirst)
	roll.Total = len(roll.Devices)
	roll.Devices = roll.Devices[min(q.Offset, roll.Total):]
	roll.Devices = roll.Devices[:min(q.Limit, len(roll.Devices))]
	return roll, nil
}

func (q RollQuery) matcher() func(*sdk.Source) bool {
	selects, words := q.Matcher(), strings.Fields(strings.ToLower(q.Search))
	return func(s *sdk.Source) bool {
		for name, value := range q.Tags {
			if s.Tags[name] != value {
				return false
			}
		}
		if len(words) > 0 {
			text := strings.ToLower(strings.Join(slices.AppendSeq([]string{s.Input, s.Device}, maps.Values(s.Tags)), " "))
			if slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
				return false
			}
		}
		return selects(s)
	}
}

// tagsOf leaves out a tag with too many values to choose from, such as a serial number.
func tagsOf(sources []*sdk.Source) map[string][]string {
	const mostValues = 200
	tags := map[string][]string{}
	for _, s := range sources {
		for name, value := range s.Tags {
			if at, known := slices.BinarySearch(tags[name], value); !known && len(tags[name]) <= mostValues {
				tags[name] = slices.Insert(tags[name], at, value)
			}
		}
	}
	maps.DeleteFunc(tags, func(_ string, values []string) bool { return len(values) > mostValues })
	return tags
}

// grid cuts time into columns. Their edges are multiples of their width, so that
// a slot stays in its column from one look to the next.
type grid struct {
	from, width int64
	columns     int
}

func newGrid(from, to time.Time, most int) grid {
	const unit = int64(time.Second)
	g := grid{width: ((int64(to.Sub(from))+int64(most)-2)/int64(most-1) + unit - 1) / unit * unit}
	g.from = from.UnixNano() / g.width * g.width
	g.columns = g.column(to.Add(-1)) + 1
	return g
}

func (g grid) edge(column int) time.Time { return time.Unix(0, g.from+int64(column)*g.width).UTC() }

func (g grid) column(t time.Time) int { return int((t.UnixNano() - g.from) / g.width) }

// lay returns a device's slots and spans, and adds the slots to the columns in which they start.
func (g grid) lay(runs []ledger.Run, totals []gaps.Count) (count gaps.Count, spans []Span) {
	var worst [MostColumns]sdk.Quality
	from, to := g.edge(0), g.edge(g.columns)
	for _, run := range runs {
		first, end, interval := run.From.UnixNano(), run.To.UnixNano(), int64(run.Interval)
		before := func(t int64) int64 { return (min(max(t, first), end) - first + interval - 1) / interval }
		for c := g.column(slices.MaxFunc([]time.Time{run.From, from}, time.Time.Compare)); c <= g.column(slices.MinFunc([]time.Time{run.To, to}, time.Time.Compare).Add(-1)); c++ {
			edge := g.from + int64(c)*g.width
			slots := before(edge+g.width) - before(edge)
			worst[c], count.Expected, totals[c].Expected = max(worst[c], run.Quality), count.Expected+slots, totals[c].Expected+slots
			if run.Quality == sdk.Good {
				count.Good, totals[c].Good = count.Good+slots, totals[c].Good+slots
			}
		}
	}
	spans = []Span{}
	for c, quality := range worst[:g.columns] {
		if c > 0 && quality != 0 && quality == worst[c-1] {
			spans[len(spans)-1].Count++
		} else if quality != 0 {
			spans = append(spans, Span{c, 1, quality})
		}
	}
	return count, spans
}

func (g grid) uncounted(runs []ledger.Run) (slots int64) {
	from := g.edge(0)
	for _, run := range runs {
		if from.Before(run.From) {
			slots += run.Schedule().Count(from, run.From)
		}
		from = run.To
	}
	return slots
}
