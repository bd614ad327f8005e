package view

import (
	"cmp"
	"context"
	"errors"

	"github.com/rollcall-agent/rollcall/agent/internal/config"
	"github.com/rollcall-agent/rollcall/agent/internal/report"
	"github.com/rollcall-agent/rollcall/agent/internal/report/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/report/tariff"
	"github.com/rollcall-agent/rollcall/agent/internal/store"
)

// ReportQuery asks for a report, as the flags of `rollcall report` do.
type ReportQuery struct {
	Query
	// By holds the words of --by.
	By []string
	// Tags selects the devices that have all of these tags, and GroupBy adds devices up by a tag.
	Tags    map[string]string
	GroupBy string
	// PresentTags takes the pipeline's present tags for all time, and not those at the time of consumption.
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

func (a Local) report(ctx context.Context, q ReportQuery, gather func(Question) Part) (Report, error) {
	by, err := calendar.ParseBy(q.By)
	if err != nil {
		return Report{}, wrong("%w", err)
	}
	grouping := report.Grouping(by.Period)
	if by.Tariff {
		grouping = report.ByTariff
	}
	rows, err := a.reportRows(ctx, q.Query, grouping, gather)
	return Report{By: by, Rows: rows}, err
}

func (q Question) report() report.Request {
	inputs, devices, points := config.Select(q.Inputs...), config.Select(q.Devices...), config.Select(q.Points...)
	return report.Request{From: q.From, To: q.To, Now: q.Now, Select: func(k report.Series) bool {
		return inputs.Match(k.Input) && devices.Match(k.Device) && points.Match(k.Point)
	}}
}

func (a Local) reportRows(ctx context.Context, q Query, by report.Grouping, gather func(Question) Part) (rows []report.Row, err error) {
	asked, badPeriod := a.question(q)
	request := asked.report()
	request.By, request.Zone = by, a.Settings().Timezone
	switch by {
	case report.ByHour, report.ByDay, report.ByMonth:
	case report.ByTariff:
		if request.Windows, err = a.tariffWindows(); err != nil {
			return nil, err
		}
	default:
		return nil, wrong("--by must be hour, day, month or tariff, not %q", by)
	}
	if badPeriod != nil {
		return nil, badPeriod
	}
	others := gather(asked)
	request.MostRows, request.Others = a.MostRows, others.Excerpts
	err = a.Read(func(reader *store.Reader) error {
		names, err := namesOf(reader, q.Selection, q.Points)
		if err = cmp.Or(err, names.with(others.Names).check(q.Selection, q.Points)); err != nil {
			return err
		}
		rows, err = report.Make(ctx, reader, request)
		return err
	})
	if errors.Is(err, report.ErrTooLong) {
		err = wrong("that report has more than %d rows; choose fewer devices or a shorter period, or use `rollcall report`", a.MostRows)
	}
	return rows, err
}

func (a Local) tariffWindows() (func(report.Series) ([]tariff.Window, error), error) {
	billing, err := a.Billing()
	if err != nil {
		return nil, err
	}
	tariffs := billing.Tariffs
	if len(tariffs) == 0 {
		return nil, wrong(`--by tariff needs [[tariffs]] tables in the pipeline, each with keys such as name = "peak", hours = ["07:00-23:00"] and price = 0.32`)
	}
	return func(k report.Series) (windows []tariff.Window, _ error) {
		for _, t := range tariffs {
			if !t.Inputs.Match(k.Input) || !t.Devices.Match(k.Device) || !t.Points.Match(k.Point) {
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
	}, nil
}
