package view

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/spool"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// ReportQuery asks for a report, as the flags of `rollcall report` do.
type ReportQuery struct {
	Query
	// By holds the words of --by.
	By []string
	// Tags selects the devices that have all of these tags, and GroupBy adds devices up by a tag.
	Tags    map[string]string
	GroupBy string
	// PresentTags takes the pipeline's present tags and parents for all time,
	// and not those at the time of consumption.
	PresentTags bool
	// Full also asks for the totals, meters, groups, costs and corrections.
	Full bool
	// SkipWholeFrom saves finding [Report.WholeFrom], for a caller that has no place to show it.
	SkipWholeFrom bool
	// ForWorkbook refuses a report that one sheet cannot hold, before it is made.
	ForWorkbook bool
}

const (
	// maxWorkbookRows is how many rows a sheet holds below its header.
	maxWorkbookRows = 1<<20 - 1
	// spoolMemoryBytes is how much of a report's packed rows, and of other stores' summaries, stays in memory.
	spoolMemoryBytes = 4 << 20
)

// Report is the answer to a [ReportQuery]. It must be closed.
type Report struct {
	report.Report
	// Unreachable has the members whose records the report lacks. It must not be shown as a whole one then.
	Unreachable peer.Unreachable
	// WholeFrom is set if the report lacks readings from before this time, which a store once had.
	WholeFrom time.Time

	rows *spool.Spool
}

// Close frees the temporary file of a long report's rows.
func (r Report) Close() {
	if r.rows != nil {
		r.rows.Close()
	}
}

// Report makes a report from the records of all members.
func (s Site) Report(ctx context.Context, query ReportQuery) (Report, error) {
	rows := spool.New(spoolMemoryBytes)
	result, err := makeReport(ctx, s, query, rows)
	if err != nil {
		rows.Close()
	}
	return result, err
}

func makeReport(ctx context.Context, s Site, query ReportQuery, rows *spool.Spool) (Report, error) {
	selected, err := s.Folder.newPartRequest(query.Query)
	if err != nil {
		return Report{}, err
	}
	request, err := s.Folder.newReportRequest(ctx, query, selected)
	if err != nil {
		return Report{}, err
	}
	request.Spool = rows
	if query.ForWorkbook && request.MaxRows == 0 {
		request.MaxRows = maxWorkbookRows
	}

	job := reportJob{
		folder:  s.Folder,
		query:   query.Query,
		request: request,
		needed:  selected.withIngredients(request.Ingredients()),
	}
	job.needed.FindWholeFrom = !query.SkipWholeFrom
	cells := spool.New(spoolMemoryBytes)
	defer cells.Close()
	firstPage := job.needed
	firstPage.Page = report.Page{MaxBytes: excerptPageBytes}
	job.peers, err = spoolExcerpts(ctx, s, s.findStores(ctx), firstPage, cells)
	if err != nil {
		return Report{}, err
	}
	result := Report{Unreachable: job.peers.unreachable, rows: rows}
	result.Report, err = readResult(s.Folder, func(reader *store.Reader) (report.Report, error) {
		return job.run(ctx, reader)
	})
	if err != nil {
		return Report{}, withUnreachable(job.explain(err), result.Unreachable)
	}
	if query.SkipWholeFrom {
		return result, nil
	}

	lossRequest := selected.reportRequest()
	lossRequest.VirtualMeters = request.VirtualMeters
	lossRequest.Corrections = job.peers.Corrections
	result.WholeFrom, err = readResult(s.Folder, func(reader *store.Reader) (time.Time, error) {
		return reportWholeFrom(ctx, reader, lossRequest)
	})
	if err != nil {
		return Report{}, err
	}
	if job.peers.WholeFrom.After(result.WholeFrom) {
		result.WholeFrom = job.peers.WholeFrom
	}
	return result, nil
}

// reportJob is a report for which the peers' parts have been gathered.
type reportJob struct {
	folder  Folder
	query   Query
	request report.Request
	// needed selects the series of the report, and those that its virtual meters are made of.
	needed PartRequest
	peers  Part
}

func (j reportJob) run(ctx context.Context, reader *store.Reader) (report.Report, error) {
	stored, err := correction.Load(reader)
	if err != nil {
		return report.Report{}, err
	}
	corrections := stored.With(j.peers.Corrections)
	otherNames := j.peers.Names.with(declaredNames(j.query, j.request))
	if err := checkRenamedNames(reader, j.query, corrections, otherNames); err != nil {
		return report.Report{}, err
	}
	slots, err := j.countSlots(ctx, reader, corrections)
	if err != nil {
		return report.Report{}, err
	}

	request := j.request
	request.Corrections = corrections
	request.Others = j.peers.Excerpts
	request.Slots = func(key ledger.Key) *completeness.Slots { return slots[key] }
	result, err := report.Make(ctx, reader, request)
	if err != nil {
		return report.Report{}, err
	}

	renamed := renameNotices(j.query.Selection, corrections)
	if len(renamed) > 0 && result.RowCount() == 0 {
		return report.Report{}, api.WrongCall(strings.Join(renamed, " "))
	}
	result.Notices = slices.Concat(renamed, result.Notices)
	return result, nil
}

// countSlots returns the slots of each device that the report needs, by its present name.
func (j reportJob) countSlots(
	ctx context.Context, reader *store.Reader, corrections correction.List,
) (map[ledger.Key]*completeness.Slots, error) {
	needed := j.needed.widenedForReport()
	needed.Selection = withLaterNames(needed.Selection, corrections)
	counter, err := j.folder.newSlotCounter(ctx, j.folder.askAgent(ctx), reader, needed, j.peers)
	if err != nil {
		return nil, err
	}

	var slots map[ledger.Key]*completeness.Slots
	err = reader.Readings.Ledger(func(l *ledger.Ledger) error {
		var err error
		slots, err = counter.countAll(l)
		return err
	})
	return slots, err
}

// explain turns the errors that the caller can avoid by changing the request into an [api.WrongCall].
func (j reportJob) explain(err error) error {
	if errors.Is(err, report.ErrTooLong) && j.folder.MaxRows == 0 {
		return api.WrongCallf("a sheet cannot hold more than %d rows; choose a shorter period, or --csv", maxWorkbookRows)
	}
	if errors.Is(err, report.ErrTooLong) {
		return api.WrongCallf("that report has more than %d rows; choose fewer devices or a shorter period, or use `rollcall report`", j.folder.MaxRows)
	}
	if mistake, ok := errors.AsType[report.WrongRequest](err); ok {
		return api.WrongCall(mistake.Error())
	}
	return err
}

func reportWholeFrom(ctx context.Context, reader *store.Reader, request report.Request) (time.Time, error) {
	corrections, err := correction.Load(reader)
	if err != nil {
		return time.Time{}, err
	}
	request.Corrections = corrections.With(request.Corrections)
	return report.WholeFrom(ctx, reader, request)
}

// IsWidened reports whether the report covers more than the typed period, since it counts whole quarter hours.
func (q ReportQuery) IsWidened(now time.Time, zone *time.Location) bool {
	const quarterHour = 15 * time.Minute
	from, to, _ := q.Resolve(now, zone) // A period that cannot be resolved gives no report.
	widensFrom := q.From != "" && !from.Equal(from.Truncate(quarterHour))
	widensTo := q.To != "" && !to.Equal(to.Truncate(quarterHour))
	return widensFrom || widensTo
}
