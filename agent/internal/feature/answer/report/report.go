// Package report turns readings into consumption, and into minimum, mean and maximum. It works from the
// quarter hours of package summary, which outlive the readings. docs/reports.md gives the rules. Start with [Make].
package report

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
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

	// Windows returns those that price a series. It is nil if there are no tariffs.
	Windows       func(s Series, earlierNames []string) ([]tariff.Window, error)
	VirtualMeters []config.VirtualMeter
	// Slots returns those of a device, by its present name. Without it, rows count no slots.
	Slots func(ledger.Key) *completeness.Slots
	// Corrections are those of every member of a fleet, the undone ones too.
	Corrections []correction.Correction
	// Cuts are those of corrections that only another member has.
	Cuts []summary.Cut
	// Present is the devices of the pipeline as it is now.
	Present []*sdk.Source
	// Others is what the other members of a fleet have.
	Others []Excerpt
}

// ErrTooLong reports more rows than a request allows.
var ErrTooLong = errors.New("the report is too long")

// WrongRequest is an error that the one who asked can mend.
type WrongRequest string

func (w WrongRequest) Error() string { return string(w) }

// Make returns a report. It writes nothing, and includes the readings that are not summarized yet.
func Make(ctx context.Context, reader *store.Reader, q Request) (Report, error) {
	var made Report
	err := withBook(ctx, reader, q.withIngredients(), func(b *summary.Book) error {
		r, err := newReporter(b, q.withPresentNames())
		if err != nil {
			return err
		}
		made, err = r.report(ctx)
		return err
	})
	if err != nil {
		return Report{}, err
	}
	return made, nil
}

// reporter makes one report. Every row, even that of a single meter, comes from a
// [sum] of terms. A plan says which sums there are, and each meter is then
// unpacked once and added to all the sums that it is in.
type reporter struct {
	Request
	book  *summary.Book
	names correction.Names
	// earlierNames has those of each device that was renamed.
	earlierNames map[ledger.Key][]string
	frame        frame
	// meters are the real series that bear on the period, in order.
	meters   []*realMeter
	virtuals []*virtual
	// places has the site and input of each family, where all its series share them.
	places map[family]Series
	wiring wiring

	pricings map[string]*pricing // by their windows
	pricedAs map[Series]*pricing
	grids    map[gridKey]*grid
}

func newReporter(b *summary.Book, q Request) (*reporter, error) {
	attachExcerpts(b, q.Others)
	q.Calendar.Zone = cmp.Or(q.Zone, time.UTC)
	r := &reporter{
		Request:  q,
		book:     b,
		names:    correction.List(q.Corrections).Names(),
		pricings: map[string]*pricing{},
		pricedAs: map[Series]*pricing{},
		grids:    map[gridKey]*grid{},
	}
	r.earlierNames = r.names.Earlier()
	all := r.listMeters()
	r.frame = newFrame(q, all)
	if r.MaxRows > 0 && r.frame.fewestRows(q.By.Period) > int64(r.MaxRows) {
		return nil, ErrTooLong
	}
	r.places = placesOf(all)
	for _, m := range all {
		m.inPeriod = m.bearsOn(r.frame.asked)
		if m.inPeriod {
			r.meters = append(r.meters, m)
		}
	}
	r.wiring = newWiring(r.meters, q, r.names)
	return r, r.resolveVirtuals(all)
}

// report goes over the meters once if it can. The tags and parents that a meter had are
// known only once it is unpacked, which is most of the work. So the first plan assumes
// that they were as they are now, and only the sums for which that was wrong are made again.
func (r *reporter) report(ctx context.Context) (Report, error) {
	assumed, err := r.makePlan()
	if errors.Is(err, ErrTooLong) && r.usesTags() {
		assumed = &plan{} // the tags of the time may give fewer rows
	} else if err != nil {
		return Report{}, err
	}
	if err := r.addMeters(ctx, assumed.sums); err != nil {
		return Report{}, err
	}
	if err := r.checkTags(); err != nil {
		return Report{}, err
	}
	if err := r.loadAncestors(); err != nil {
		return Report{}, err
	}
	actual, err := r.makePlan()
	if err != nil {
		return Report{}, err
	}
	if err := r.addMeters(ctx, actual.takeOver(assumed)); err != nil {
		return Report{}, err
	}
	return r.assemble(actual), nil
}

const workerCount = 4

// addMeters makes the rows of some sums. It also unpacks each meter that has not been unpacked yet.
func (r *reporter) addMeters(ctx context.Context, sums []*sum) error {
	terms := map[*realMeter][]*term{}
	for _, s := range sums {
		for _, t := range s.terms {
			terms[t.meter] = append(terms[t.meter], t)
		}
	}
	meters := slices.Concat(r.meters, r.unmatched())
	meters = slices.DeleteFunc(meters, func(m *realMeter) bool { return m.loaded && len(terms[m]) == 0 })

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var next atomic.Int64
	var workers sync.WaitGroup
	for range workerCount {
		workers.Go(func() {
			g := gauge{reporter: r}
			for i := next.Add(1) - 1; i < int64(len(meters)) && ctx.Err() == nil; i = next.Add(1) - 1 {
				if err := g.load(meters[i]); err != nil {
					cancel(err)
					return
				}
				for _, t := range terms[meters[i]] {
					t.sum.add(t, &g)
				}
			}
		})
	}
	workers.Wait()
	return context.Cause(ctx)
}

func (r *reporter) assemble(p *plan) Report {
	made := Report{By: r.By, GroupBy: r.GroupBy, From: r.timeOf(r.frame.whole.From), To: r.timeOf(r.frame.whole.To)}
	kind := meterSum
	if r.GroupBy != "" {
		kind = groupSum
	}
	made.Rows = p.rows(kind, askedLayout)
	if r.Full {
		made.Totals = p.rows(totalSum, wholeLayout)
		made.TotalsByPeriod = p.rows(totalSum, periodLayout)
		made.TotalsByTariff = p.rows(totalSum, tariffLayout)
		made.Meters = p.rows(meterSum, wholeLayout)
		made.Groups = p.rows(groupSum, wholeLayout)
		made.Costs = p.rows(kind, tariffLayout)
		if kind == groupSum {
			made.MeterCosts = p.rows(meterSum, tariffLayout)
		}
		made.Corrections = r.correctionsOf(p)
	}
	made.Questions = r.questionsOf(p)
	made.Missing = r.missingOf(p)
	made.Notices = r.noticesOf(p)
	return made
}

// missingOf returns the selected counters of the pipeline that have no figure in the whole period.
func (r *reporter) missingOf(p *plan) (missing []Series) {
	for _, m := range r.meters {
		if m.Counter && m.present != nil && !m.hasFigure && len(p.selected[m]) > 0 {
			missing = append(missing, m.Series)
		}
	}
	return missing
}

// correctionsOf returns the corrections that touch the period and a meter that the report rests on.
func (r *reporter) correctionsOf(p *plan) (touching []correction.Correction) {
	meters := map[ledger.Key][]*realMeter{}
	for _, m := range r.meters {
		if len(p.used[m]) > 0 {
			meters[m.Key()] = append(meters[m.Key()], m)
		}
	}
	asked := r.frame.asked
	for _, c := range r.Corrections {
		inPeriod := true // a rename is about all time
		switch c.Kind {
		case correction.Scale, correction.Exclude:
			inPeriod = c.From.Before(r.timeOf(asked.To)) && c.To.After(r.timeOf(asked.From))
		case correction.Exchange, correction.Accept, correction.Dismiss:
			inPeriod = !c.At.Before(r.timeOf(asked.From)) && !c.At.After(r.timeOf(asked.To))
		case correction.Rename:
		}
		touches := func(m *realMeter) bool { return c.Covers(m.Point) && (inPeriod || m.explainedBy[c.ID]) }
		if slices.ContainsFunc(meters[r.names.Of(c)], touches) {
			touching = append(touching, c)
		}
	}
	return touching
}

func (r *reporter) timeOf(at int64) time.Time { return time.Unix(0, at).In(r.Calendar.Zone) }
