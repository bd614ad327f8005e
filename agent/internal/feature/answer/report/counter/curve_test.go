package counter

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

func TestTheEndsOfAPeriod(t *testing.T) {
	var curve Curve
	curve.Trace(hourly(Facts{}, join(counting(12, 1000, 6), repeat(3, 1060), list(none, none), counting(12, 1096, 3))), nil)
	for _, c := range []struct {
		name     string
		from, to float64
		want     string
	}{
		{"on values", 1, 4, "1012 1048 36"},
		{"minutes from values", 1.05, 4.05, "1012.6 1048.6 36"},
		{"far from values", 1.5, 4, "1018 1048 30~"},
		{"far from values that are equal", 4, 6.5, "1048 1060 12"},
		{"minutes from values, in a short period", 1.05, 1.3, "1012.6 1015.6 3~"},
		{"in a gap", 8, 9, "1060 1072 12~"},
		{"around a gap", 8, 12, "1060 1108 48"},
	} {
		use := curve.Use(atHour(c.from).UnixNano(), atHour(c.to).UnixNano())
		if got := fmt.Sprint(use.Opening, " ", use.Closing, " ", describe(use)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestAPeriodThatIsShorterThanAFewIntervalsIsEstimated(t *testing.T) {
	samples := hourly(Facts{}, counting(1, 0, 13))
	for i := range samples {
		samples[i].At = start.Add(time.Duration(i) * 10 * time.Minute).UnixNano()
		samples[i].Interval = int64(10 * time.Minute)
	}

	var curve Curve
	curve.Trace(samples, nil)
	for to, want := range map[float64]string{0.25: "1.5~", 1.75: "10.5"} {
		if got := describe(curve.Use(start.UnixNano(), atHour(to).UnixNano())); got != want {
			t.Errorf("the first %v hours have %s, want %s", to, got, want)
		}
	}
}

func TestAGapWithAnOpenQuestionHasNoFigure(t *testing.T) {
	var curve Curve
	curve.Trace(hourly(Facts{}, join(counting(1, 5000, 10), repeat(60, none), counting(1, 90000, 10))), nil)
	if got := describe(curve.Use(atHour(24).UnixNano(), atHour(48).UnixNano())); got != "unknown~" {
		t.Errorf("a day in the gap has %s", got)
	}

	for at, want := range map[float64]bool{-1: false, 9: false, 24: true, 70: false, 99: false} {
		if _, got := curve.QuestionAcross(atHour(at).UnixNano()); got != want {
			t.Errorf("a question across hour %v: got %v, want %v", at, got, want)
		}
	}
}

func TestAQuarterHourWithAnUnbookedStepShowsNoPeak(t *testing.T) {
	samples := hourly(Facts{}, join(counting(1, 0, 5), counting(1, 900, 4)))
	for i := range samples {
		samples[i].At = start.UnixNano() + int64(i)*quarter
		samples[i].Interval = quarter
	}

	var curve Curve
	curve.Trace(samples, nil)
	sharedOut := make([]bool, 8)
	curve.Quarters(start.UnixNano(), make([]float64, 8), sharedOut)
	if want := []bool{4: true, 7: false}; !slices.Equal(sharedOut, want) {
		t.Errorf("got %v, want %v", sharedOut, want)
	}
}
