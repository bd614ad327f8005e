package report

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report/counter"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
)

// Series is what a row is about: one numeric point of a device, a group or a virtual meter.
type Series = summary.Series

// Report is the answer to a [Request].
type Report struct {
	By      calendar.By
	GroupBy string
	// From and To are the period as it was widened, or the data's own where an end was left open.
	From, To time.Time
	// Rows are what was asked for, by series or group and then by time, shift and tariff. They are nil in a long
	// report whose request has a Spool, so read those with [Report.AllRows].
	Rows    []Row
	spooled *spooledRows
	// Questions has each unexplained step of the selection once, by series and then by time.
	Questions []Question
	// Missing has the selected counters of the pipeline that have no figure in the whole period.
	Missing []Series
	// Notices are sentences about the report as a whole.
	Notices []string

	// The rest is filled only for a request with Full.

	// A total is of the whole selection, for each point and unit, and counts a
	// parent's consumption once. It has neither a Device nor a Group.
	Totals, TotalsByPeriod, TotalsByTariff []Row
	// Meters has each series, virtual ones too, and Groups each group, over the
	// whole period. They have a cost if there are tariffs.
	Meters, Groups []Row
	// Costs has each group, or without GroupBy each meter, by tariff over the whole period.
	Costs []Row
	// MeterCosts has each meter by tariff over the whole period, if Costs has the groups.
	MeterCosts []Row
	// Corrections are those that touch the selection and the period, undone ones too.
	Corrections []correction.Correction
}

// Row is one series, or a sum of several, in one period. A figure that is not known is nil.
type Row struct {
	// A sum has no Device, and has a Site or an Input only if all its meters share it.
	Series
	// Group is the tag's value, in a report that is grouped by a tag.
	Group   string
	Virtual bool
	// Tags, Parent and Ratio are the device's at the row's end. Ratio is what the
	// point's values were multiplied by, and is 0 for a sum or a virtual meter.
	Tags   map[string]string
	Parent string
	Ratio  float64
	// OpeningRatio is the Ratio at the row's start, or 0 if it is not known.
	OpeningRatio float64

	From, To      time.Time
	Shift, Tariff string
	Price         *float64

	// These are of a counter.
	Consumption, Cost *decimal.Decimal
	Opening, Closing  *decimal.Decimal
	// Unbooked is the sum of the unexplained steps. They can cancel out, so it is the Notes that tell whether there
	// are any.
	Unbooked decimal.Decimal
	Notes    []Note
	// PeakDemand is the highest quarter hour's consumption as a rate for each hour, and PeakAt is its start.
	PeakDemand *decimal.Decimal
	PeakAt     time.Time

	// These are of another point.
	Min, Mean, Max *float64

	// Members is how many meters a sum counts, and Missing names those of them that have no figure.
	Members int
	Missing []string

	Good, Expected int64 // slots
	Completeness   float64
	// GoodUnknown says that the row cuts a day of which only the count of Good slots is left.
	GoodUnknown bool
	Estimated   bool
	// Partial says that some of the row's time, up to now, lies outside the values. A counter's row is then
	// Estimated too.
	Partial bool
	// TooCoarse says that the row has no figure because it is finer than the summaries that are left.
	TooCoarse bool
}

// Note describes a step that was not ordinary, or something else that a row's figure depends on.
type Note struct {
	Time time.Time
	// Kind is declared, glitch, inferred or unexplained.
	Kind   string
	Amount decimal.Decimal
	Text   string
	// Device is the meter that the note is about, in a sum or a virtual meter.
	Device string
	// Input and Point are that meter's, in a note about what a virtual meter is divided by.
	Input, Point string
	// Correction is the id of the correction that explains the step, if one does.
	Correction string
}

// Question is an unexplained step, which only a correction or a change to the pipeline can resolve.
type Question struct {
	Series
	Note Note
	// Before and After are the counter's values at the ends of the step.
	Before, After float64
	Remedy        counter.Remedy
	// Commands would each resolve the question, the likeliest first. They are quoted for a shell.
	Commands []string
}
