package config

import (
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestTariffMistakes(t *testing.T) {
	const peak = "[[tariffs]]\nname = 'peak'\nprice = 0.3\nhours = ['07:00-23:00']\n[[tariffs]]\n"
	for text, want := range map[string]string{
		peak + "name = 'rest'\nprice = -1":                                  "",
		peak + "name = 'peak'\nprice = 0.3\ndays = ['sun']":                 "",
		peak + "name = 'x'\nhours = ['23:00-07:00']":                        "",
		peak + "name = 'x'\nhours = ['22:00-07:00']":                        `:5: the tariffs "peak" and "x" overlap, as at 22:00`,
		peak + "name = 'peak'\nprice = 0.4\nseason = ['dec']":               "differ in price",
		peak + "name = 'a'\n[[tariffs]]\nname = 'b'":                        "both take all the remaining time",
		peak + "name = 'x'\nhours = ['23:10-07:00']":                        "on a quarter hour",
		peak + "name = 'x'\nhours = ['07:00-07:00']":                        "ends as it begins",
		peak + "name = 'x'\nhours = [7]":                                    "must be a string",
		peak + "name = 'x'\nhours = '07:00-09:00'":                          "must be a list",
		peak + "name = 'x'\ndays = ['mo']":                                  "not a weekday",
		peak + "name = 'x'\ndays = []":                                      "is empty",
		peak + "name = 'x'\nseason = ['feb 30']":                            "not a part of the year",
		peak + "name = 'x'\nprise = 1":                                      `did you mean "price"`,
		peak + "price = 1":                                                  `"name" is missing`,
		"[tariffs]\nname = 'x'":                                             "double brackets",
		"tariffs = [{name='a', points=['kwh']}, {name='b', points=['m3']}]": "",
	} {
		billing, mistakes := loadBilling(t, text)
		tariffs := billing.Tariffs
		if len(mistakes) > 1 || !hasPart(mistakes.Error(), want) || (want == "" && len(tariffs) != 2) {
			t.Errorf("%s\ngives %d tariffs and %q, want %q", text, len(tariffs), mistakes.Error(), want)
		}
	}
}

func TestATariffThatSelectsNoCounterGetsAWarning(t *testing.T) {
	sources := []*sdk.Source{
		{Input: "meters", Device: "m1", Points: []sdk.Point{{Name: "energy", Counter: true}, {Name: "power"}}},
		{Input: "env", Device: "t1", Points: []sdk.Point{{Name: "temperature"}}},
	}
	for want, tariff := range map[string]Tariff{
		"": {Devices: Select("m*"), Points: Select("energy")},
		`"metres" matches no input; did you mean "meters"?`: {Inputs: Select("metres")},
		`"t1" matches no device; there are m1`:              {Inputs: Select("meters"), Devices: Select("m1", "t1")},
		`"power" matches no counter; there are energy`:      {Points: Select("power")},
		"it prices nothing":                                 {Inputs: Select("env")},
	} {
		got := strings.Join(Billing{Tariffs: []Tariff{tariff}}.Warnings(sources, nil), "\n")
		if !hasPart(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
