package view

import (
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

func TestTimesAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)
	zone := time.FixedZone("CST", 8*3600)
	for typed, want := range map[string]string{
		"2026-01-05T08:00:00Z":     "2026-01-05T08:00:00Z",
		"2026-01-05t08:00:00.5z":   "2026-01-05T08:00:00.5Z",
		"2026-01-05T08:00+01:00":   "2026-01-05T07:00:00Z",
		"2026-01-05":               "2026-01-04T16:00:00Z",
		"2026-01-05 08:00":         "2026-01-05T00:00:00Z",
		"-24h":                     "2026-01-04T12:00:00Z",
		"-2d":                      "2026-01-03T12:00:00Z",
		"now":                      "2026-01-05T12:00:00Z",
		"9999-01-01":               "2262-04-11T23:47:16.854775807Z",
		"01/02/2026":               "",
		"-24":                      "",
		"2026-02-30T08:00:00+0100": "",
	} {
		got, err := parseTime("--from", typed, now, zone)
		text := ""
		if err == nil {
			text = got.UTC().Format(time.RFC3339Nano)
		}
		if text != want {
			t.Errorf("%q: got %v, %v; want %q", typed, got, err, want)
		}
	}
}

func TestALocalTimeIsWhenTheClocksFirstShowOrSkipIt(t *testing.T) {
	for _, test := range []struct{ zone, typed, want string }{
		{"America/Santiago", "2026-09-06", "2026-09-06T01:00:00-03:00"},
		{"America/Havana", "2026-11-01", "2026-11-01T00:00:00-04:00"},
		{"Europe/Berlin", "2026-10-25 02:30", "2026-10-25T02:30:00+02:00"},
		{"Europe/Berlin", "2026-10-25 03:00", "2026-10-25T03:00:00+01:00"},
		{"Europe/Berlin", "2026-03-29 02:30", "2026-03-29T03:00:00+02:00"},
		{"Europe/Berlin", "2026-03-30", "2026-03-30T00:00:00+02:00"},
	} {
		zone, err := time.LoadLocation(test.zone)
		if err != nil {
			t.Fatal(err)
		}
		got, err := parseTime("--from", test.typed, time.Time{}, zone)
		if err != nil || got.Format(time.RFC3339) != test.want {
			t.Errorf("%s in %s: got %v, %v; want %s", test.typed, test.zone, got, err, test.want)
		}
	}
}

func TestACorrectionsDatesAreTheSitesDays(t *testing.T) {
	meter := hourlyMeter("m1", someKWh)
	a := newTestAgent(t, "a", meter)
	a.store(meter, 0, 72, tenAnHourFrom(1000))
	a.folder.Billing = func() (config.Billing, error) {
		return config.Billing{Calendar: calendar.Calendar{DayStart: 8 * time.Hour}}, nil
	}
	request := correction.Request{
		Kind:      "scale",
		Input:     "meters",
		Device:    "m1",
		From:      "2026-03-01",
		To:        "2026-03-02 06:00",
		Factor:    "2",
		Signature: correction.Signature{Reason: "a test", By: "the tester"},
	}
	receipt, err := (&Corrector{Site: a.site(), Pipeline: a.pipeline}).Check(t.Context(), request, a.now)
	a.must(err)
	if !receipt.From.Equal(firstDay.Add(8*time.Hour)) || !receipt.To.Equal(firstDay.Add(30*time.Hour)) {
		t.Errorf("it is from %s to %s", receipt.From, receipt.To)
	}
}
