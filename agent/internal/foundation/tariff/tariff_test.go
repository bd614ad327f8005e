package tariff

import (
	"testing"
	"time"
)

func TestAt(t *testing.T) {
	mustSpans := func(s Span, err error) Spans {
		if err != nil {
			t.Fatal(err)
		}
		return Spans{s}
	}
	windows := []Window{
		{Name: "rest"},
		{Name: "night", Hours: mustSpans(ParseHours("22:30-6:00"))},
		{Name: "winter", Hours: mustSpans(ParseHours("07:00-09:00")), Days: mustSpans(ParseDays("Mon-friday")), Season: mustSpans(ParseSeason("nov 15-feb"))},
		{Name: "weekend", Hours: mustSpans(ParseHours("06:00-22:30")), Days: mustSpans(ParseDays("sat-sun"))},
	}
	for i, a := range windows {
		for _, b := range windows[:i] {
			if err := Clash(a, b); err != nil {
				t.Error(err)
			}
		}
	}
	for at, want := range map[string]string{
		"2026-01-05 22:29": "rest", "2026-01-05 22:30": "night", "2026-01-05 05:59": "night", "2026-01-05 06:00": "rest",
		"2026-01-05 07:00": "winter", "2026-01-05 09:00": "rest", "2026-01-04 07:00": "weekend", "2026-01-03 07:00": "weekend",
		"2024-02-29 08:00": "winter", "2024-03-01 08:00": "rest", "2024-11-14 08:00": "rest", "2024-11-15 08:00": "winter",
	} {
		when, _ := time.Parse("2006-01-02 15:04", at)
		day := OrdinaryDay(DateOf(when))
		quarter := when.Hour()*4 + when.Minute()/15
		if got := windows[At(windows, day, quarter)].Name; got != want {
			t.Errorf("%s is %s, want %s", at, got, want)
		}
		if uncovered := At(windows[1:], day, quarter) < 0; uncovered != (want == "rest") {
			t.Errorf("with no window for the rest, %s is uncovered: %t", at, uncovered)
		}
	}
	if all := mustSpans(ParseHours("00:00-24:00")); !all.contains(0) || !all.contains(95) {
		t.Errorf("the whole day is %v", all)
	}
}
