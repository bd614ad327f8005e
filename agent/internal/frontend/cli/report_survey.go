package cli

import (
	"iter"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/format"
)

// rowSurvey is what must be known of all of a report's rows before the first is printed.
type rowSurvey struct {
	hasSeveralSites, hasInput, hasUnit    bool
	hasCounter, hasStatistics, hasOpening bool
	hasQuestion, hasPeak, hasEstimate     bool
	hasNoTariff                           bool
	// times has the ends of the rows.
	times       map[time.Time]bool
	unknownSums []*unknownSum
}

// unknownSum is a group or a virtual meter that lacks some meters in some rows.
type unknownSum struct {
	series report.Series
	group  string
	rows   int
	meters map[string]bool
}

func surveyRows(rows iter.Seq[*report.Row]) *rowSurvey {
	s := &rowSurvey{times: map[time.Time]bool{}}
	sites := map[string]bool{}
	for r := range rows {
		sites[r.Site] = true
		s.times[r.From] = true
		s.times[r.To] = true
		s.hasInput = s.hasInput || r.Input != ""
		s.hasUnit = s.hasUnit || r.Unit != ""
		s.hasCounter = s.hasCounter || r.Counter
		s.hasStatistics = s.hasStatistics || !r.Counter
		s.hasOpening = s.hasOpening || r.Opening != nil
		s.hasQuestion = s.hasQuestion || format.OpenQuestions(r) > 0
		s.hasPeak = s.hasPeak || r.PeakDemand != nil
		s.hasEstimate = s.hasEstimate || r.Estimated
		s.hasNoTariff = s.hasNoTariff || r.Counter && r.Tariff == calendar.NoTariff
		if len(r.Missing) > 0 {
			s.addUnknown(r)
		}
	}
	s.hasSeveralSites = len(sites) > 1
	return s
}

// addUnknown relies on the rows of one sum coming together.
func (s *rowSurvey) addUnknown(r *report.Row) {
	last := len(s.unknownSums) - 1
	if last < 0 || s.unknownSums[last].series != r.Series || s.unknownSums[last].group != r.Group {
		s.unknownSums = append(s.unknownSums, &unknownSum{series: r.Series, group: r.Group, meters: map[string]bool{}})
		last++
	}
	sum := s.unknownSums[last]
	sum.rows++
	for _, meter := range r.Missing {
		sum.meters[meter] = true
	}
}
