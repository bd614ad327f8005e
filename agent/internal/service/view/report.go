package view

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
)

// ReportQuery asks for a report, as the flags of `rollcall report` do.
type ReportQuery struct {
	Query
	// By holds the words of --by.
	By []string
	// Tags selects the devices that have all of these tags, and GroupBy adds devices up by a tag.
	Tags    map[string]string
	GroupBy string
	// PresentTags takes the pipeline's present tags and parents for all time, and not those at the time of consumption.
	PresentTags bool
	// Full also asks for the totals, meters, groups, costs and corrections.
	Full bool
}

// Report is the answer to a [ReportQuery].
type Report = report.Report

// Report implements [Source].
func (a Local) Report(ctx context.Context, q ReportQuery) (Report, error) {
	return a.report(ctx, q, func(Question) Part { return Part{} })
}

func (q Question) report() report.Request {
	inputs := config.Select(q.Inputs...)
	devices := config.Select(q.Devices...)
	points := config.Select(q.Points...)
	return report.Request{
		From: q.From,
		To:   q.To,
		Now:  q.Now,
		Select: func(k report.Series) bool {
			return inputs.Match(k.Input) && devices.Match(k.Device) && points.Match(k.Point)
		},
	}
}

// report asks gather for what a fleet's other members have.
func (a Local) report(ctx context.Context, q ReportQuery, gather func(Question) Part) (Report, error) {
	asked, err := a.question(q.Query)
	if err != nil {
		return Report{}, err
	}
	request, err := a.reportRequest(q, asked)
	if err != nil {
		return Report{}, err
	}
	if a.Present != nil {
		request.Present, err = a.Present(ctx)
		if err != nil {
			return Report{}, err
		}
	}
	needed := asked.withIngredients(request.Ingredients())
	others := gather(needed)
	request.Others = others.Excerpts

	var made Report
	err = a.Read(func(reader *store.Reader) error {
		own, err := correction.Load(reader)
		if err != nil {
			return err
		}
		corrections := own.With(others.Corrections)
		request.Corrections = corrections
		if a.Present == nil {
			request.Present, err = reader.Readings.LastRoll()
			if err != nil {
				return err
			}
		}
		if err := checkRenamedNames(reader, q.Selection, q.Points, corrections, others.Names.with(declaredNames(q.Query, request))); err != nil {
			return err
		}
		needed.Selection = withLaterNames(needed.Selection, corrections)
		request.Slots, err = a.slots(ctx, reader, needed, others)
		if err != nil {
			return err
		}
		made, err = report.Make(ctx, reader, request)
		if err != nil {
			return err
		}
		renamed := RenameNotices(q.Selection, corrections)
		if len(renamed) > 0 && len(made.Rows) == 0 {
			return wrong("%s", strings.Join(renamed, " "))
		}
		made.Notices = slices.Concat(renamed, made.Notices)
		return nil
	})
	if errors.Is(err, report.ErrTooLong) {
		return Report{}, wrong("that report has more than %d rows; choose fewer devices or a shorter period, or use `rollcall report`", a.MostRows)
	}
	if mistake, ok := errors.AsType[report.WrongRequest](err); ok {
		return Report{}, wrong("%w", mistake)
	}
	return made, err
}

// reportRequest joins a query with what the pipeline says about reports.
func (a Local) reportRequest(q ReportQuery, asked Question) (report.Request, error) {
	by, err := calendar.ParseBy(q.By)
	if err != nil {
		return report.Request{}, wrong("%w", err)
	}
	billing, err := a.Billing()
	if err != nil {
		return report.Request{}, err
	}
	if by.Tariff && len(billing.Tariffs) == 0 {
		return report.Request{}, wrong(`--by tariff needs [[tariffs]] tables in the pipeline, each with keys such as name = "peak", hours = ["07:00-23:00"] and price = 0.32`)
	}
	if by.Shift && len(billing.Calendar.Shifts) == 0 {
		return report.Request{}, wrong(`--by shift needs [[shifts]] tables in the pipeline, each with keys such as name = "day" and hours = ["08:00-20:00"]`)
	}
	request := asked.report()
	request.By = by
	request.Calendar = billing.Calendar
	request.Zone = a.Settings().Timezone
	request.Tags = q.Tags
	request.GroupBy = q.GroupBy
	request.PresentTags = q.PresentTags
	request.Full = q.Full
	request.MaxRows = a.MostRows
	request.VirtualMeters = billing.VirtualMeters
	if len(billing.Tariffs) > 0 {
		request.Windows = func(k report.Series, earlierNames []string) ([]tariff.Window, error) {
			return windowsOf(k, earlierNames, billing.Tariffs)
		}
	}
	return request, nil
}

// windowsOf returns the windows that price a series. A renamed device keeps the
// tariffs of an earlier name, unless some tariff names it by its present one.
func windowsOf(k report.Series, earlierNames []string, tariffs []config.Tariff) (windows []tariff.Window, err error) {
	tariffs = slices.DeleteFunc(slices.Clone(tariffs), func(t config.Tariff) bool { return !t.Inputs.Match(k.Input) || !t.Points.Match(k.Point) })
	isNamed := func(name string) bool {
		return slices.ContainsFunc(tariffs, func(t config.Tariff) bool { return len(t.Devices.Patterns()) > 0 && t.Devices.Match(name) })
	}
	name := k.Device
	if i := slices.IndexFunc(earlierNames, isNamed); i >= 0 && !isNamed(name) {
		name = earlierNames[i]
	}
	for _, t := range tariffs {
		if !t.Devices.Match(name) {
			continue
		}
		for _, other := range windows {
			if err := tariff.Clash(other, t.Window); err != nil {
				return nil, wrong("for %s of %s, %w", k.Point, k.Device, err)
			}
		}
		windows = append(windows, t.Window)
	}
	return windows, nil
}

// maxIngredientNames keeps a question within the size of a call between members.
const maxIngredientNames = 200

// withIngredients widens a question to what the selected virtual meters are made of.
func (q Question) withIngredients(ingredients []report.Ingredient) Question {
	var inputs, devices, points []string
	for _, i := range ingredients {
		inputs = append(inputs, i.Input)
		devices = append(devices, i.Devices.Patterns()...)
		points = append(points, i.Point)
	}
	widen := func(patterns, more []string) []string {
		slices.Sort(more)
		more = slices.Compact(more)
		if len(patterns) == 0 || len(more) > maxIngredientNames {
			return nil // which selects all
		}
		return slices.Concat(patterns, more)
	}
	q.Inputs = widen(q.Inputs, inputs)
	q.Devices = widen(q.Devices, devices)
	q.Points = widen(q.Points, points)
	return q
}

// declaredNames returns those of the pipeline's devices and virtual meters, which can be selected though the store lacks them.
func declaredNames(q Query, request report.Request) (n Names) {
	inputs := config.Select(q.Inputs...)
	devices := config.Select(q.Devices...)
	points := map[string]bool{}
	declare := func(input, device, point string) {
		n.Inputs = appendUnlessLast(n.Inputs, input)
		if !inputs.Match(input) {
			return
		}
		n.Devices = appendUnlessLast(n.Devices, device)
		if !points[point] && devices.Match(device) {
			points[point] = true
			n.Points = append(n.Points, point)
		}
	}
	for _, source := range request.Present {
		for _, p := range source.Points {
			declare(source.Input, source.Device, p.Name)
		}
	}
	for _, v := range request.VirtualMeters {
		declare(v.Input, v.Name, v.Point)
	}
	return n
}

func appendUnlessLast(names []string, name string) []string {
	if len(names) > 0 && names[len(names)-1] == name {
		return names
	}
	return append(names, name)
}
