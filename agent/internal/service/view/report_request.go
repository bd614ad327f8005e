package view

import (
	"context"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// maxIngredientNames keeps a request within the 64 KiB of a call between members.
const maxIngredientNames = 200

// newReportRequest joins a query with what the pipeline says about reports.
func (f Folder) newReportRequest(ctx context.Context, query ReportQuery, selected PartRequest) (report.Request, error) {
	by, err := calendar.ParseBy(query.By)
	if err != nil {
		return report.Request{}, api.WrongCall(err.Error())
	}
	billing, err := f.Billing()
	if err != nil {
		return report.Request{}, err
	}
	if by.Tariff && len(billing.Tariffs) == 0 {
		return report.Request{}, api.WrongCall(`--by tariff needs [[tariffs]] tables in the pipeline, each with keys such as name = "peak", hours = ["07:00-23:00"] and price = 0.32`)
	}
	if by.Shift && len(billing.Calendar.Shifts) == 0 {
		return report.Request{}, api.WrongCall(`--by shift needs [[shifts]] tables in the pipeline, each with keys such as name = "day" and hours = ["08:00-20:00"]`)
	}
	sources, err := f.Sources(ctx)
	if err != nil {
		return report.Request{}, err
	}

	request := selected.reportRequest()
	request.By = by
	request.Calendar = billing.Calendar
	request.Zone = f.Settings().Timezone
	request.Tags = query.Tags
	request.GroupBy = query.GroupBy
	request.PresentTags = query.PresentTags
	request.Full = query.Full
	request.MaxRows = f.MaxRows
	request.VirtualMeters = billing.VirtualMeters
	request.Present = sources
	if len(billing.Tariffs) > 0 {
		request.Windows = func(series report.Series, earlierNames []string) ([]tariff.Window, error) {
			return windowsOf(series, earlierNames, billing.Tariffs)
		}
	}
	return request, nil
}

// windowsOf returns the windows that price a series.
func windowsOf(series report.Series, earlierNames []string, all []config.Tariff) ([]tariff.Window, error) {
	tariffs := slices.DeleteFunc(slices.Clone(all), func(t config.Tariff) bool {
		return !t.Inputs.Match(series.Input) || !t.Points.Match(series.Point)
	})
	name := pricedName(series.Device, earlierNames, tariffs)

	var windows []tariff.Window
	for _, candidate := range tariffs {
		if !candidate.Devices.Match(name) {
			continue
		}
		for _, other := range windows {
			if err := tariff.Clash(other, candidate.Window); err != nil {
				return nil, api.WrongCallf("for %s of %s, %v", series.Point, series.Device, err)
			}
		}
		windows = append(windows, candidate.Window)
	}
	return windows, nil
}

// pricedName returns the name by which tariffs select a device. A renamed device keeps
// the tariffs of an earlier name, unless some tariff names it by its present one.
func pricedName(present string, earlierNames []string, tariffs []config.Tariff) string {
	isNamed := func(name string) bool {
		return slices.ContainsFunc(tariffs, func(t config.Tariff) bool {
			return len(t.Devices.Patterns()) > 0 && t.Devices.Match(name)
		})
	}
	if i := slices.IndexFunc(earlierNames, isNamed); i >= 0 && !isNamed(present) {
		return earlierNames[i]
	}
	return present
}

// withIngredients widens a request to what the selected virtual meters are made of.
func (r PartRequest) withIngredients(ingredients []report.Ingredient) PartRequest {
	var inputs, devices, points []string
	for _, ingredient := range ingredients {
		inputs = append(inputs, ingredient.Input)
		devices = append(devices, ingredient.Devices.Patterns()...)
		points = append(points, ingredient.Point)
	}
	r.Inputs = widenPatterns(r.Inputs, inputs)
	r.Devices = widenPatterns(r.Devices, devices)
	r.Points = widenPatterns(r.Points, points)
	return r
}

// widenPatterns returns nil, which selects all, if the patterns do so already or would be too many.
func widenPatterns(patterns, more []string) []string {
	slices.Sort(more)
	more = slices.Compact(more)
	if len(patterns) == 0 || len(more) > maxIngredientNames {
		return nil
	}
	return slices.Concat(patterns, more)
}

// declaredNames returns the names of the pipeline's devices and virtual meters,
// which can be selected though the store lacks them.
func declaredNames(query Query, request report.Request) Names {
	inputs := config.Select(query.Inputs...)
	devices := config.Select(query.Devices...)
	var names Names
	hasPoint := map[string]bool{}
	declare := func(input, device, point string) {
		names.Inputs = appendUnlessLast(names.Inputs, input)
		if !inputs.Match(input) {
			return
		}
		names.Devices = appendUnlessLast(names.Devices, device)
		if !hasPoint[point] && devices.Match(device) {
			hasPoint[point] = true
			names.Points = append(names.Points, point)
		}
	}

	for _, source := range request.Present {
		for _, point := range source.Points {
			declare(source.Input, source.Device, point.Name)
		}
	}
	for _, meter := range request.VirtualMeters {
		declare(meter.Input, meter.Name, meter.Point)
	}
	return names
}

func appendUnlessLast(names []string, name string) []string {
	if len(names) > 0 && names[len(names)-1] == name {
		return names
	}
	return append(names, name)
}
