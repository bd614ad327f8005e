package view

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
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
	completeness.Count
	// Uncounted is the slots that the devices would have had in the time in which nothing is expected of them.
	Uncounted int64                `json:"uncounted"`
	Columns   []completeness.Count `json:"columns"`
	Total     int                  `json:"total"`
	// Now counts the devices by the quality of their last slot.
	Now map[sdk.Quality]int `json:"now"`
	// Tags has the values to filter by, of all devices on the roll.
	Tags    map[string][]string `json:"tags"`
	Devices []RollRow           `json:"devices"`
	// Unreachable is the members of a fleet whose slots it lacks.
	Unreachable peer.Unreachable `json:"unreachable,omitempty"`
}

// RollRow is one device of the roll call.
type RollRow struct {
	Site string `json:"site"`
	DeviceStatus
	Tags map[string]string `json:"tags,omitempty"`
	completeness.Count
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
		switch {
		case r.Quality.IsBad():
			return 0
		case r.Quality.IsUncertain():
			return 1
		}
		return 2
	}
	share := func(r RollRow) float64 {
		if share, known := r.Share(); known {
			return share
		}
		return 1 // nothing is missing
	}
	return cmp.Or(class(a)-class(b), cmp.Compare(share(a), share(b)),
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
		sources, err := reader.Readings.LastRoll()
		if err != nil {
			return err
		}
		c, err := a.counting(agent, reader, Question{From: g.edge(0), To: g.edge(g.columns), Now: now}, Part{})
		if err != nil {
			return err
		}
		return reader.Readings.Ledger(func(l *ledger.Ledger) (err error) {
			roll, err = callRoll(ctx, sources, q, g, func(key ledger.Key) (status DeviceStatus, _ *completeness.Slots, _ error) {
				state, err := l.State(key, now)
				if state != nil {
					status = statusOf(*state)
				}
				slots, failure := c.Of(l, c.Corrections.NameAt(key, now))
				return status, slots, cmp.Or(err, failure)
			})
			return err
		})
	})
	for i := range roll.Devices {
		roll.Devices[i].Demoted = slices.Contains(agent.Demoted, roll.Devices[i].Device)
	}
	return roll, err
}

func callRoll(ctx context.Context, sources []*sdk.Source, q RollQuery, g grid, find func(ledger.Key) (DeviceStatus, *completeness.Slots, error)) (RollCall, error) {
	roll := RollCall{
		From:    g.edge(0),
		To:      g.edge(g.columns),
		Columns: make([]completeness.Count, g.columns),
		Now:     map[sdk.Quality]int{},
		Tags:    tagsOf(sources),
		Devices: []RollRow{},
	}
	matches := q.matcher()
	for _, s := range sources {
		if !matches(s) {
			continue
		}
		status, slots, err := find(ledger.KeyOf(s))
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return roll, err
		}
		row := RollRow{Site: s.Site, Tags: s.Tags, DeviceStatus: status}
		row.Device = (api.Device{Input: s.Input, Device: s.Device})
		if row.Quality != 0 {
			roll.Now[row.Quality]++
		}
		row.Count, row.Spans = g.lay(slots, roll.Columns)
		roll.Uncounted += slots.Uncounted(roll.From, roll.To)
		roll.Add(row.Count)
		roll.Devices = append(roll.Devices, row)
	}
	slices.SortFunc(roll.Devices, WorstFirst)
	roll.Total = len(roll.Devices)
	roll.Devices = roll.Devices[min(q.Offset, roll.Total):]
	roll.Devices = roll.Devices[:min(q.Limit, len(roll.Devices))]
	return roll, nil
}

func (q RollQuery) matcher() func(*sdk.Source) bool {
	selects := q.Matcher()
	words := strings.Fields(strings.ToLower(q.Search))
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
func (g grid) lay(slots *completeness.Slots, totals []completeness.Count) (count completeness.Count, spans []Span) {
	var worst [MostColumns]sdk.Quality
	for part := range slots.Parts() {
		for c := g.column(part.From); c <= min(g.column(part.To.Add(-1)), g.columns-1); c++ {
			worst[c] = sdk.WorseQuality(worst[c], part.Worst)
		}
	}
	for c, quality := range worst[:g.columns] {
		if quality != 0 {
			column := slots.Count("", g.edge(c), g.edge(c+1))
			totals[c].Add(column)
			count.Add(column)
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
