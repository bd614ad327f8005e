package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func loadBilling(t *testing.T, text string) (Billing, Mistakes) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rollcall.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadBilling(path)
}

func mustLoadBilling(t *testing.T, text string) Billing {
	t.Helper()
	billing, mistakes := loadBilling(t, text)
	if len(mistakes) > 0 {
		t.Fatalf("%s\n%v", text, mistakes)
	}
	return billing
}

// expectBillingMistakes takes a map from a pipeline's text to a part of its only mistake, or to "" if it is valid.
func expectBillingMistakes(t *testing.T, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		_, mistakes := loadBilling(t, text)
		if len(mistakes) > 1 || !hasPart(mistakes.Error(), want) {
			t.Errorf("%s\ngives %q, want %q", text, mistakes.Error(), want)
		}
	}
}

func TestCalendarMistakes(t *testing.T) {
	expectBillingMistakes(t, map[string]string{
		"calendar.day_start = '8:00'":                    "",
		"calendar.day_start = '08:10'":                   "on a quarter hour",
		"calendar.day_start = 08:00:30":                  "on a quarter hour",
		"calendar.day_start = 8":                         "must be a string",
		"calendar.holiday = []":                          `did you mean "holidays"`,
		"calendar.holidays = '2026-10-01'":               "must be a list",
		"calendar.holidays = ['01/10/2026']":             "not a date or a range",
		"calendar.holidays = ['2026-02-30']":             "not a date or a range",
		"calendar.holidays = [20261001]":                 "must be a string",
		"calendar.holidays = ['2026-10-07..2026-10-01']": "ends before it begins",
		"calendar.holidays = ['2026-10-01..2062-10-07']": "check its years",
		"[[calendar]]":                                   "single brackets",

		"calendar = { holidays = ['2026-10-01..2026-10-07'], workdays = ['2026-10-04'] }": "2026-10-04 is also a holiday",
	})
}

func TestDatesAndTimesNeedNoQuotes(t *testing.T) {
	quoted := mustLoadBilling(t, `calendar = { day_start = '08:00', holidays = ['2026/10/1 .. 2026-10-02'], workdays = ['2026-10-10'] }
tariffs = [{ name = 'a', from = '2026-11-01', to = '2026-12-01' }]`)
	bare := mustLoadBilling(t, `calendar = { day_start = 08:00:00, holidays = [2026-10-01, 2026-10-02], workdays = [2026-10-10] }
tariffs = [{ name = 'a', from = 2026-11-01, to = 2026-12-01 }]`)
	equal(t, bare.Calendar, quoted.Calendar)
	equal(t, bare.Tariffs[0].Window, quoted.Tariffs[0].Window)
	equal(t, []any{bare.Calendar.DayStartText(), len(bare.Calendar.Holidays), bare.Tariffs[0].From.String()}, []any{"08:00", 2, "2026-11-01"})
}

func TestShiftMistakes(t *testing.T) {
	const night = "[[shifts]]\nname = 'night'\nhours = ['22:00-06:00']\ndays = ['mon-fri']\n[[shifts]]\nname = 'x'\n"
	const calendar = "[calendar]\nholidays = ['2026-10-01']\n"
	expectBillingMistakes(t, map[string]string{
		night + "hours = ['06:00-22:00']":                 "",
		night + "hours = ['05:00-13:00']\ndays = ['mon']": "",
		night + "hours = ['05:00-13:00']\ndays = ['sat']": `:5: the shifts "night" and "x" overlap, as at 05:00 on a Saturday`,
		night + "hours = ['14:00-22:15']":                 "overlap, as at 22:00 on a Monday",
		night + "hours = ['08:00-12:00', '11:00-13:00']":  "take more than 24 hours",
		night + "hours = []":                              "needs a range of times",
		night + "hours = ['8-16']":                        "not a range of times",
		night:                                             `"hours" is missing`,

		night + "hours = ['05:00-13:00']\ndays = ['sun']":                "",
		calendar + night + "hours = ['05:00-13:00']\ndays = ['sun']":     "at 05:00 on 2026-10-01, since [calendar] lists 2026-10-01",
		calendar + night + "hours = ['08:00-23:00']\ndays = ['holiday']": "",
	})
}

func TestMistakesInDatedPrices(t *testing.T) {
	const old = "[[tariffs]]\nname = 'peak'\nprice = 1\nhours = ['08:00-11:00']\nto = '2026-11-01'\n[[tariffs]]\nprice = 2\n"
	const peak = old + "name = 'peak'\nhours = ['08:00-11:00']\n"
	const other = old + "name = 'x'\nhours = ['10:00-12:00']\n"
	expectBillingMistakes(t, map[string]string{
		peak + "from = '2026-11-01'": "",
		peak + "from = '2026-10-31'": "differ in price on 2026-10-31",
		peak:                         `end the old one with "to"`,
		peak + "from = '2026-11-01'\nto = '2026-11-01'": `must be after "from"`,
		peak + "from = '2026-11'":                       "is not a date",
		peak + "from = 2026-11-01T08:00:00":             "a price changes at midnight",
		other + "from = '2026-11-01'":                   "",
		other + "from = '2026-10-01'":                   "overlap, as at 10:00 on a Sunday, and both hold on 2026-10-01",
		other + "from = '2026-10-01'\nseason = ['dec']": "",
		other + "season = ['dec']":                      "both hold on 2025-12-31",
		other + "days = ['holiday']":                    "",
		other + "days = ['holiday', 'sun']":             "overlap",

		"tariffs = [{name='a', days=['holiday']}, {name='b', days=['holiday']}]":               "at 00:00 on a holiday",
		"tariffs = [{name='a', to=2026-01-01}, {name='b', from=2026-01-01}]":                   "",
		"tariffs = [{name='a', to=2026-01-02}, {name='b', from=2026-01-01}]":                   "both take all the remaining time on 2026-01-01",
		"tariffs = [{name='a', price=1, season=['jan']}, {name='a', price=2, season=['feb']}]": "",
	})
}

func TestVirtualMeterMistakes(t *testing.T) {
	meter := func(name, keys string) string {
		return "[[virtual_meters]]\nname = '" + name + "'\ninput = 'meters'\npoint = 'energy'\n" + keys + "\n"
	}
	expectBillingMistakes(t, map[string]string{
		meter("a", "add = ['*']") + meter("b", "add = ['a']\nshare = '1/3'"): "",
		meter("a", "add = ['m']") + meter("a", "add = ['n']"):                "already used",

		meter("a", "add = ['m']\nper = ['l']\nper_point = 'parts'") + meter("b", "add = ['a']"): "cannot be added",

		meter("a", "add = ['a']"):                        "made of itself (a → a)",
		meter("a", ""):                                   `"add" is missing`,
		meter("a", "add = []"):                           "is empty",
		meter("a", "add = ['m']\nshare = 30"):            "not a share",
		meter("a", "add = ['m']\nshare = 0"):             "not a share",
		meter("a", "add = ['m']\nshare = ''"):            "not a share",
		meter("a", "add = ['m']\nper = ['l']"):           `needs "per_point"`,
		meter("a", "add = ['m']\nper_point = 'parts'"):   `"per" must name`,
		meter("a", "add = ['m']\ntags = { time = 'x' }"): "is reserved",
	})

	billing, mistakes := loadBilling(t, meter("a", "add = ['b']")+meter("b", "add = ['m']\nsubtract = ['c']")+meter("c", "add = ['a']"))
	if len(billing.VirtualMeters) > 0 || !strings.Contains(mistakes.Error(), "a → b → c → a") {
		t.Errorf("a cycle gives %v and %v", billing.VirtualMeters, mistakes)
	}
	v := mustLoadBilling(t, meter("a", "add = ['m']\nshare = 0.3\nper = ['l']\nper_point = 'parts'")).VirtualMeters[0]
	equal(t, []string{v.Share.String(), v.PerInput}, []string{"0.3", "meters"})
}

func TestAVirtualMeterCannotTakeADevicesName(t *testing.T) {
	c, mistakes := load(t, "virtual_meters = [{ name = 'a', input = 'env', point = 'energy', add = ['m*'] }]\n"+oneMeter)
	meters := c.Billing.VirtualMeters
	if len(meters) > 0 || !strings.Contains(mistakes.Error(), `the input "env" has a device of that name`) {
		t.Errorf("got %v and %v", meters, mistakes)
	}
}

var billedSources = []*sdk.Source{
	{Input: "meters", Device: "main", Points: []sdk.Point{{Name: "energy", Counter: true}, {Name: "power"}}},
	{Input: "meters", Device: "ws-1", Points: []sdk.Point{{Name: "energy", Counter: true}}},
}

func TestWarningsAboutBilling(t *testing.T) {
	const loss = "[[virtual_meters]]\nname = 'loss'\ninput = 'meters'\npoint = 'energy'\nadd = ['main']\n"
	other := strings.Replace(loss, "loss", "other", 1)
	for text, want := range map[string]string{
		loss + "subtract = ['ws-*']\n[[tariffs]]\nname = 'a'\ndevices = ['loss']": "",

		loss + "subtract = ['w-*']":                                                            `virtual meter "loss": "w-*" matches no device with the counter "energy"`,
		loss + "subtract = ['off']":                                                            "",
		loss + "subtract = ['gone']":                                                           "keep its name",
		loss + "share = '70%'\n" + other + "share = '40%'":                                     `"loss" and "other" take 110 % of main`,
		loss + "share = '2/3'\n" + other + "share = '1/3'":                                     "",
		loss + "share = '70%'\nto = 2026-11-01\n" + other + "share = '40%'\nfrom = 2026-11-01": "",
		loss + "subtract = ['*']":                                                              "",
		loss + "subtract = ['main']":                                                           `"main" matches both add and subtract`,
		loss + "per = ['main']\nper_point = 'power'":                                           `"power" matches no counter`,
		strings.Replace(loss, "'meters'", "'m*'", 1):                                           `"m*" matches no input`,
		"[[tariffs]]\nname = 'a'\ndays = ['holiday']":                                          "it is for holidays, and there are none",
	} {
		inputs := []*Input{{Name: "meters", Disabled: []*Device{{Name: "off"}}}}
		got := strings.Join(mustLoadBilling(t, text).Warnings(billedSources, inputs), "\n")
		if !hasPart(got, want) {
			t.Errorf("%s\ngives %q, want %q", text, got, want)
		}
	}
}

func TestAChangedPriceOfThePastIsNoticed(t *testing.T) {
	const peak = "[[tariffs]]\nname = 'peak'\nhours = ['08:00-11:00']\ndays = ['mon-fri']\n"
	const one = peak + "price = 1\n"
	const two = peak + "price = 2\n"
	now := time.Date(2026, 10, 20, 4, 7, 0, 0, time.UTC)
	for _, c := range []struct{ before, after, want string }{
		{one, one, ""},
		{"", one, ""},
		{one, strings.Replace(one, "'peak'", "'high'", 1), ""},
		{one, one + "to = 2026-10-21\n" + two + "from = 2026-10-21", ""},
		{one, one + "[calendar]\nholidays = [2026-12-25]", ""},
		{one, two, `at 2026-10-20 10:45, for example, energy of main cost 1 (peak) and now costs 2 (peak). ` +
			`To change a price only from a date on, keep its old table with to = "2026-10-21", and add the new one with from = "2026-10-21"`},
		{one, two + "from = 2026-11-01", "now has no price"},
		{one, one + "devices = ['main']", "energy of ws-1 cost 1"},
		{one, one + "[calendar]\nholidays = [2026-10-01]", "at 2026-10-01 10:45"},
		{one + "to = 2020-01-01", two + "to = 2020-01-01", "at 2019-12-31 10:45"},
		{one + "season = ['dec']", two + "season = ['dec']", "at 2025-12-31 10:45"},
	} {
		before := mustLoadBilling(t, c.before)
		got := mustLoadBilling(t, c.after).RepricingWarning(before, billedSources, time.FixedZone("", 8*3600), now)
		if !hasPart(got, c.want) {
			t.Errorf("from\n%s\nto\n%s\ngives %q, want %q", c.before, c.after, got, c.want)
		}
	}
}

func TestAChangedPastOfAVirtualMeterIsNoticed(t *testing.T) {
	const main = "[[virtual_meters]]\nname = 'loss'\ninput = 'meters'\npoint = 'energy'\nadd = ['main']\n"
	const loss = main + "subtract = ['retired']\n"
	today := tariff.DateOf(time.Date(2026, 10, 20, 4, 7, 0, 0, time.UTC))
	for after, want := range map[string]string{
		loss:                                    "",
		loss + "to = 2026-10-21":                "",
		main + "subtract = ['retired', 'new']":  "",
		main + "subtract = ['r*']":              "",
		main:                                    `subtract no longer has "retired"`,
		main + "subtract = ['retired', 'ws-*']": `subtract now has "ws-1"`,
		loss + "share = 0.5":                    `its share has changed. Keep the names of meters that were retired. To change it only from a date on, keep its old table with to = "2026-10-21"`,
		loss + "from = 2026-10-21":              "its dates",
		"":                                      "it is gone",
	} {
		warnings := mustLoadBilling(t, after).RedefinitionWarnings(mustLoadBilling(t, loss), billedSources, today)
		got := strings.Join(warnings, "\n")
		if !hasPart(got, want) {
			t.Errorf("%s\ngives %q, want %q", after, got, want)
		}
	}
}
