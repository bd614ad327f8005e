// Package gaps lists the completeness of devices, and their gaps. A gap is not a record: it
// is slots that are not all Good now, and backfill can close it.
package gaps

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Gap is the slots in [From, To), which have one quality.
type Gap struct {
	From    time.Time   `json:"from"`
	To      time.Time   `json:"to"`
	Quality sdk.Quality `json:"quality"`
	Slots   int64       `json:"slots"`
	// Points is empty when the gap is in all of them.
	Points  []string `json:"points,omitempty"`
	Reason  string   `json:"reason"`
	Outlook string   `json:"outlook"`
}

// Point is one point's completeness.
type Point struct {
	Point string `json:"point"`
	completeness.Count
}

// Device is one device's completeness. A slot is Good when all its points are.
type Device struct {
	Site   string `json:"site"`
	Input  string `json:"input"`
	Device string `json:"device"`
	completeness.Count
	// Uncounted is the slots that the device would have had in the time in which nothing is expected of it.
	Uncounted int64   `json:"uncounted"`
	Points    []Point `json:"points"`
	Gaps      []Gap   `json:"gaps"`
}

// Name names a device.
type Name struct {
	Site   string `json:"site"`
	Input  string `json:"input"`
	Device string `json:"device"`
}

// Total is the sum over a site's devices, or an input's.
type Total struct {
	Site  string `json:"site"`
	Input string `json:"input,omitempty"`
	completeness.Count
}

// Report is the completeness of a period.
type Report struct {
	Sites   []Total  `json:"sites"`
	Inputs  []Total  `json:"inputs"`
	Devices []Device `json:"devices"`
	// NotYetRecorded is the selected devices that have no slot in the period, since their records begin or resume after it.
	NotYetRecorded []Name `json:"not_yet_recorded,omitempty"`
	// Unreachable is the members of a fleet whose slots it lacks.
	Unreachable peer.Unreachable `json:"unreachable,omitempty"`
}

// Query selects slots.
type Query struct {
	completeness.Query
	// FromFirst says that the period begins with each device's first record.
	FromFirst bool
}

// Compute lists the devices that have slots in the period. It takes a ledger and other tracks as [completeness.Query.Each] does.
func Compute(l *ledger.Ledger, others []completeness.Track, q Query) (Report, error) {
	report := Report{Sites: []Total{}, Inputs: []Total{}, Devices: []Device{}}
	err := q.Each(l, others, func(slots *completeness.Slots) { report.add(slots, q) })
	return report, err
}

func (r *Report) add(slots *completeness.Slots, q Query) {
	key := slots.Key
	d := Device{Site: key.Site, Input: key.Input, Device: key.Device, Count: slots.Count("", q.From, q.To)}
	if d.Expected == 0 {
		if !q.FromFirst && slots.RecordedLater() && slots.Uncounted(q.From, q.To) > 0 {
			r.NotYetRecorded = append(r.NotYetRecorded, Name(key))
		}
		return
	}
	from := q.From
	to := q.To
	if q.FromFirst {
		first, end := slots.Span()
		from = first
		if slots.Due.IsZero() && to.After(q.Now) { // only the records are asked about
			to = end
		}
	}
	d.Uncounted = slots.Uncounted(from, to)
	for _, point := range slots.Points() {
		d.Points = append(d.Points, Point{Point: point, Count: slots.Count(point, q.From, q.To)})
	}
	d.Gaps = gapsOf(slots)
	r.Devices = append(r.Devices, d)
	r.Sites = addTo(r.Sites, key.Site, "", d.Count)
	r.Inputs = addTo(r.Inputs, key.Site, key.Input, d.Count)
}

func addTo(totals []Total, site, input string, count completeness.Count) []Total {
	if n := len(totals); n == 0 || totals[n-1].Site != site || totals[n-1].Input != input {
		totals = append(totals, Total{Site: site, Input: input})
	}
	totals[len(totals)-1].Add(count)
	return totals
}

func gapsOf(slots *completeness.Slots) []Gap {
	gaps := []Gap{}
	lastDerived := false
	for part := range slots.Parts() {
		if part.Worst == sdk.Good {
			continue
		}
		gap := Gap{
			From:    part.From,
			To:      part.To,
			Quality: part.Worst,
			Slots:   part.Slots(),
			Outlook: cmp.Or(part.Outlook, backfill.NoSource),
		}
		if len(part.Failed) < len(part.Layout.Names) {
			gap.Points = part.Failed
		}
		if part.Worst == part.Quality { // the ledger has the reason of the worst point only
			gap.Reason = part.Reason
		}
		// A recorded gap has the reason of its first slot. That must not hide missing rows or an exclusion.
		n := len(gaps)
		if n > 0 && gaps[n-1].goesOnIn(gap) && (gaps[n-1].Reason == gap.Reason || !lastDerived && !part.Derived) {
			gaps[n-1].To = gap.To
			gaps[n-1].Slots += gap.Slots
		} else {
			gaps = append(gaps, gap)
		}
		lastDerived = part.Derived
	}
	return gaps
}

func (g Gap) goesOnIn(next Gap) bool {
	return g.To.Equal(next.From) && g.Quality == next.Quality && g.Outlook == next.Outlook && slices.Equal(g.Points, next.Points)
}
