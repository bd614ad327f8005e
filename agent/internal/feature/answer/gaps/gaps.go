// Package gaps lists the completeness of devices, and their gaps. A gap is not a record: it
// is slots that are not all Good now, and backfill can close it. Start with [Compute].
package gaps

import (
	"cmp"
	"iter"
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
	// Counted says that the slots lie somewhere among others in [From, To), since only their number is kept.
	Counted bool `json:"counted,omitempty"`
	// Unknown says that any of the slots may have been Good. They are a piece of a day that has only counts.
	Unknown bool `json:"unknown,omitempty"`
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
	// Gaps has those that are listed, and TotalGaps counts them all.
	Gaps      []Gap `json:"gaps"`
	TotalGaps int64 `json:"total_gaps"`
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
	// TotalGaps counts the gaps of all devices, whether or not they are listed.
	TotalGaps int64 `json:"total_gaps"`
	// NotYetRecorded is the selected devices that have no slot in the period,
	// since their records begin or resume after it.
	NotYetRecorded []Name `json:"not_yet_recorded,omitempty"`
	// Unreachable is the agents that did not answer, whose slots the report lacks.
	Unreachable peer.Unreachable `json:"unreachable,omitempty"`
}

// Query selects slots.
type Query struct {
	completeness.Query
	// FromFirst says that the period begins with each device's first record.
	FromFirst bool
	Listing
}

// Compute lists the devices that have slots in the period. It takes a ledger and
// other tracks as [completeness.Query.Each] does.
func Compute(l *ledger.Ledger, others []completeness.Track, query Query) (Report, error) {
	report := Report{Sites: []Total{}, Inputs: []Total{}, Devices: []Device{}}
	if query.Sink != nil {
		query.Sink.Reset()
	}
	err := query.Each(l, others, func(slots *completeness.Slots) error { return report.addDevice(slots, query) })
	return report, err
}

func (r *Report) addDevice(slots *completeness.Slots, query Query) error {
	key := slots.Key
	count := slots.Count("", query.From, query.To)
	if count.Expected == 0 {
		if !query.FromFirst && slots.RecordedLater() && slots.Uncounted(query.From, query.To) > 0 {
			r.NotYetRecorded = append(r.NotYetRecorded, Name(key))
		}
		return nil
	}

	device := Device{
		Site:      key.Site,
		Input:     key.Input,
		Device:    key.Device,
		Count:     count,
		Uncounted: uncountedSlots(slots, query),
		Gaps:      []Gap{},
	}
	for _, point := range slots.Points() {
		device.Points = append(device.Points, Point{Point: point, Count: slots.Count(point, query.From, query.To)})
	}
	for gap := range findGaps(slots) {
		if err := query.list(&device, gap, r.TotalGaps); err != nil {
			return err
		}
		device.TotalGaps++
		r.TotalGaps++
	}

	r.Devices = append(r.Devices, device)
	r.Sites = addToTotals(r.Sites, key.Site, "", count)
	r.Inputs = addToTotals(r.Inputs, key.Site, key.Input, count)
	return nil
}

// uncountedSlots returns [Device.Uncounted].
func uncountedSlots(slots *completeness.Slots, query Query) int64 {
	if !query.FromFirst {
		return slots.Uncounted(query.From, query.To)
	}
	first, end := slots.Span()
	// The period is open-ended and the device is no longer polled, so the count ends at its last record.
	if slots.Due.IsZero() && query.To.After(query.Now) {
		return slots.Uncounted(first, end)
	}
	return slots.Uncounted(first, query.To)
}

// addToTotals relies on the devices coming in the order of their sites and inputs.
func addToTotals(totals []Total, site, input string, count completeness.Count) []Total {
	last := len(totals) - 1
	if last < 0 || totals[last].Site != site || totals[last].Input != input {
		totals = append(totals, Total{Site: site, Input: input})
	}
	totals[len(totals)-1].Add(count)
	return totals
}

// findGaps yields the parts that are not Good, and joins those that follow each other and are alike.
func findGaps(slots *completeness.Slots) iter.Seq[Gap] {
	return func(yield func(Gap) bool) {
		var open Gap // It has no slots before the first.
		openIsDerived := false
		for gap, isDerived := range unjoinedGaps(slots) {
			// A recorded gap shows the reason of its first slot, so recorded parts are joined whatever their reasons.
			// Missing rows, lost slots and exclusions are not, since their reasons would be hidden.
			bothRecorded := !openIsDerived && !isDerived
			openIsDerived = isDerived
			if open.Slots > 0 && open.continuesIn(gap) && (bothRecorded || open.Reason == gap.Reason) {
				open.To = gap.To
				open.Slots += gap.Slots
				continue
			}
			if open.Slots > 0 && !yield(open) {
				return
			}
			open = gap
		}
		if open.Slots > 0 {
			yield(open)
		}
	}
}

// unjoinedGaps yields the gaps of each part, and whether they are derived, which is to say not from a record.
func unjoinedGaps(slots *completeness.Slots) iter.Seq2[Gap, bool] {
	return func(yield func(Gap, bool) bool) {
		for part := range slots.Parts() {
			switch {
			case part.Worst == sdk.Good:
			case part.IsCounted():
				for _, gap := range countedGaps(part) {
					if !yield(gap, false) {
						return
					}
				}
			case !yield(newGap(part), part.Derived || part.Unrecorded):
				return
			}
		}
	}
}

func newGap(part completeness.Part) Gap {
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
	return gap
}

func (g Gap) continuesIn(next Gap) bool {
	return g.To.Equal(next.From) &&
		!g.Counted && !g.Unknown && !next.Counted && !next.Unknown &&
		g.Quality == next.Quality &&
		g.Outlook == next.Outlook &&
		slices.Equal(g.Points, next.Points)
}
