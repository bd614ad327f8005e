package view

import (
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// ReportChoices is what a client needs to offer a report and to label its rows.
// Times of day are written as "08:00".
type ReportChoices struct {
	// Tariffs and Shifts say whether the pipeline has any.
	Tariffs  bool   `json:"tariffs"`
	Shifts   bool   `json:"shifts"`
	DayStart string `json:"day_start"`
	// ShiftChanges are the times at which a shift begins or ends.
	ShiftChanges []string `json:"shift_changes"`
	// ShiftDayStarts are those at which a day begins if it is split by shift,
	// since it then lasts until its last shift ends.
	ShiftDayStarts []string `json:"shift_day_starts"`
	// Tags has each tag's values, or none if there are too many to choose from.
	Tags          map[string][]string `json:"tags"`
	VirtualMeters []VirtualMeterName  `json:"virtual_meters"`
}

// VirtualMeterName says under which names a virtual meter appears in reports.
type VirtualMeterName struct {
	Name  string `json:"name"`
	Input string `json:"input"`
	Point string `json:"point"`
}

func reportChoicesOf(billing config.Billing, sources []*sdk.Source) ReportChoices {
	choices := ReportChoices{
		Tariffs:        len(billing.Tariffs) > 0,
		Shifts:         len(billing.Calendar.Shifts) > 0,
		DayStart:       billing.Calendar.DayStartText(),
		ShiftChanges:   rowStarts(billing.Calendar, calendar.Shift),
		ShiftDayStarts: rowStarts(billing.Calendar, calendar.Day),
		VirtualMeters:  []VirtualMeterName{},
	}

	tagged := slices.Clone(sources)
	for _, meter := range billing.VirtualMeters {
		choices.VirtualMeters = append(choices.VirtualMeters, VirtualMeterName{
			Name:  meter.Name,
			Input: meter.Input,
			Point: meter.Point,
		})
		tagged = append(tagged, &sdk.Source{Tags: meter.Tags})
	}
	choices.Tags = tagValues(tagged)
	// A report can still be grouped by a tag whose values are too many to list.
	for _, source := range tagged {
		for name := range source.Tags {
			if choices.Tags[name] == nil {
				choices.Tags[name] = []string{}
			}
		}
	}
	return choices
}

// rowStarts returns the times of day at which the periods of a report by shift begin.
func rowStarts(c calendar.Calendar, period calendar.Period) []string {
	if len(c.Shifts) == 0 {
		return []string{}
	}
	// Shifts differ only by weekday and holiday, so a sample of a week followed by a holiday covers every case.
	from := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	holiday := from.AddDate(0, 0, 9)
	sample := calendar.Calendar{
		DayStart: c.DayStart,
		Shifts:   c.Shifts,
		Holidays: map[tariff.Date]bool{tariff.DateOf(holiday): true},
	}
	to := holiday.AddDate(0, 0, 3)
	rows, _ := sample.Cut(from.UnixNano(), to.UnixNano(), calendar.By{Period: period, Shift: true}, nil)

	starts := map[string]bool{}
	for _, row := range rows {
		if row.From != from.UnixNano() {
			starts[time.Unix(0, row.From).UTC().Format("15:04")] = true
		}
	}
	return slices.Sorted(maps.Keys(starts))
}
