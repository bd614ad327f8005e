package report

import (
	"errors"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/spool"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Request says what to report.
type Request struct {
	// From and To are widened to quarter hours. A zero time leaves that end open.
	From, To time.Time
	Now      time.Time
	By       calendar.By
	Zone     *time.Location
	// Calendar is without its zone, as the pipeline has it.
	Calendar calendar.Calendar
	// Select picks series and virtual meters by their names.
	Select func(Series) bool
	// Tags keeps the time in which a device had all of these tags, and GroupBy adds devices up by a tag.
	Tags    map[string]string
	GroupBy string
	// PresentTags takes the tags and parents in Present for all time.
	PresentTags bool
	// Full also asks for the totals, meters, groups, costs and corrections.
	Full bool
	// MaxRows, unless it is 0, refuses a longer report with ErrTooLong.
	MaxRows int
	// Spool, unless it is nil, takes the rows of a long report. It must stay open while they are read.
	Spool *spool.Spool

	// Windows returns the tariff windows that price a series. It is nil if there are no tariffs.
	Windows       func(s Series, earlierNames []string) ([]tariff.Window, error)
	VirtualMeters []config.VirtualMeter
	// Slots returns the expected slots of a device, by its present name. If it is nil, rows count no slots.
	Slots func(ledger.Key) *completeness.Slots
	// Corrections are those of every store that has a part in the report, the undone ones too.
	Corrections []correction.Correction
	// Cuts are the times at which corrections begin or end that only another store has. See [CutsOf].
	Cuts []summary.Cut
	// Present is the devices of the pipeline as it is now.
	Present []*sdk.Source
	// Others is what other stores have of the series.
	Others []Excerpt

	// adoptions has, for a series in Others, those of this store and then those of each excerpt. It is nil if no store
	// has any.
	adoptions map[Series][]revise.Adoptions
}

// ErrTooLong reports more rows than a request allows.
var ErrTooLong = errors.New("the report is too long")

// WrongRequest is an error in the request itself.
type WrongRequest string

func (w WrongRequest) Error() string { return string(w) }

// Times beyond these count as open ends, since their nanoseconds could overflow when a period is widened.
var (
	earliestTime = time.Date(1900, 1, 1, 0, 0, 0, 0, time.UTC)
	latestTime   = time.Date(2190, 1, 1, 0, 0, 0, 0, time.UTC)
)

func (q Request) isOpenFrom() bool { return !q.From.After(earliestTime) }

func (q Request) isOpenTo() bool { return q.To.IsZero() || !q.To.Before(latestTime) }

// period returns what was asked for, widened to quarter hours.
func (q Request) period() span {
	period := span{From: earliestTime.UnixNano(), To: latestTime.UnixNano()}
	if !q.isOpenFrom() {
		period.From = summary.Floor(min(q.From.UnixNano(), period.To), quarter)
	}
	if !q.isOpenTo() {
		period.To = ceil(q.To.UnixNano(), quarter)
	}
	return period
}
