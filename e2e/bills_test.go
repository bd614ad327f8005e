package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"
)

const november = "--by month --from 2026-11-01 --to 2026-12-01"

// TestBillsAreRight takes ordinary events at a meter through import, report and correct.
func TestBillsAreRight(t *testing.T) {
	for name, test := range map[string]func(*testing.T){
		"one reading is a little too high":    billSmallSpike,
		"one value is mistyped":               billMistypedValue,
		"a counter counts down":               billFallingCounter,
		"a daily counter spikes as it clears": billSpikeAtClear,
		"a daily counter counts one batch":    billDailyBatch,
		"a session passes the one before":     billSmallSession,
		"a counter goes back after a cut":     billStepBack,
		"days are read at local midnight":     billDailyReadings,
		"a meter is exchanged for a like one": billExchange,
		"a ratio is raised":                   billRaisedRatio,
		"a price changes":                     billNewPrice,
		"a main meter has sub-meters":         billSubMeters,
		"a suggested command is pasted":       billPastedCommand,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func billSmallSpike(t *testing.T) {
	s := newMeterSite(t, meterPipeline{}.String())
	s.importTable(counterTable("2026-05-01 00:00", 24*time.Hour, 185, func(day int) float64 {
		if day == 10 {
			return 20_075_136
		}
		return float64(20_000_000 + 960*day)
	}))
	all := s.bill(0, "--by month --to 2026-08-01")
	assertConsumption(t, all.Rows, "29760 28800 29760")
	if notes := all.Rows[0].Notes; len(notes) != 1 || notes[0].Kind != "glitch" {
		t.Errorf("May has the notes %v", notes)
	}
	assertConsumption(t, s.bill(0, "--by month --from 2026-05-01 --to 2026-06-01").Rows, "29760")
	assertConsumption(t, s.bill(0, "--by month --from 2026-06-01 --to 2026-07-01").Rows, "28800")
	assertConsumption(t, s.bill(0, "--by month --from 2026-07-01 --to 2026-08-01").Rows, "29760")
}

func billMistypedValue(t *testing.T) {
	table := counterTable("2026-11-29 00:00", time.Hour, 97, func(hour int) float64 {
		if hour == 47 {
			return 10_895_800
		}
		return float64(10_800_000 + 1400*hour)
	})

	const twoDays = "--by month --from 2026-11-29 --to 2026-12-01"
	unchecked := newMeterSite(t, meterPipeline{interval: "1m"}.String())
	unchecked.importTable(table)
	assertConsumption(t, unchecked.bill(0, twoDays).Rows, "67200")
	assertMatches(t, unchecked.expect(0, "report").Stdout, `2026-11-30T23:00:00\+08:00 +m1 +energy +glitch +3\d{4} `)

	checked := newMeterSite(t, meterPipeline{
		interval: "1m",
		rest:     "[[processors.rate]]\nmax_change = 100\nper = '1m'\n",
	}.String())
	checked.importTable(table)
	assertMatches(t, checked.expect(0, "query", "--from", "2026-11-30 23:00", "--to", "2026-11-30 23:01").Stdout,
		"Uncertain")
	assertConsumption(t, checked.bill(0, twoDays).Rows, "67200")
}

func billFallingCounter(t *testing.T) {
	s := newMeterSite(t, meterPipeline{zone: "UTC", point: `type = "int32"`}.String())
	s.importTable(counterTable("2026-06-01 00:00", time.Hour, 49, func(hour int) float64 { return float64(-5000 - hour) }))
	b := s.bill(1, "")
	assertConsumption(t, b.Rows, "- - -")
	assertMatches(t, b.Questions[0].Text, "scale = -1")
	s.paste(b.Questions[0].Commands[0])
	assertConsumption(t, s.bill(0, "--to 2026-06-03").Rows, "24 24")
}

func billSpikeAtClear(t *testing.T) {
	table := counterTable("2026-06-01 00:00", time.Hour, 96, func(hour int) float64 {
		if hour > 0 && hour%24 == 0 {
			return 429496728.6
		}
		return []float64{2, 2.5, 1.8, 2.2}[hour/24] * float64(min(max(hour%24-6, 0), 10))
	})
	// The last day is estimated either way, since its values end before midnight.
	for point, want := range map[string]string{"": "~20 ~25 ~18 ~22", ", resets = true": "20 25 18 ~22"} {
		s := newMeterSite(t, meterPipeline{zone: "UTC", point: `type = "uint32", scale = 0.1` + point}.String())
		s.importTable(table)
		assertConsumption(t, s.bill(0, "").Rows, want)
	}
}

func billDailyBatch(t *testing.T) {
	table := counterTable("2026-11-01 00:00", time.Hour, 241, func(hour int) float64 {
		if hour%24 >= 10 {
			return 100
		}
		return 0
	})

	const tenDays = "--by month --to 2026-11-11"
	s := newMeterSite(t, meterPipeline{point: `type = "uint16"`}.String())
	s.importTable(table)
	open := s.bill(10, tenDays)
	if row := open.Rows[0]; row.Consumption.Add(row.Unbooked).String() != "1000" {
		t.Errorf("%s is booked, and %s is in question", row.Consumption, row.Unbooked)
	}

	assertMatches(t, open.Questions[0].Commands[0], "resets = true")

	must(t, s.Write("rollcall.toml", meterPipeline{point: `type = "uint16", resets = true`}.String()))
	assertConsumption(t, s.bill(0, tenDays).Rows, "1000")
}

func billSmallSession(t *testing.T) {
	table := counterTable("2026-06-01 00:00", 5*time.Minute, 26, func(i int) float64 {
		if i < 15 {
			return 0.45 * float64(min(i, 2))
		}
		return 0.92 * float64(min(i-15, 5))
	})
	for point, want := range map[string]string{"": "0.9 ~4.6", ", resets = true": "0.9 4.6"} {
		s := newMeterSite(t, meterPipeline{
			zone:     "UTC",
			interval: "5m",
			point:    `type = "uint32", scale = 0.001` + point,
		}.String())
		s.importTable(table)
		assertConsumption(t, s.bill(0, "--by hour --to 2026-06-01T02:00").Rows, want)
	}
}

func billStepBack(t *testing.T) {
	s := newMeterSite(t, meterPipeline{zone: "UTC"}.String())
	s.importTable(counterTable("2026-06-01 00:00", time.Hour, 97, func(hour int) float64 {
		if hour >= 30 {
			return float64(11_920 + hour)
		}
		return float64(12_000 + hour)
	}))
	b := s.bill(1, "--to 2026-06-05")
	assertConsumption(t, b.Rows, "24 ~23 24 24")
	if got := b.Rows[1].Unbooked.String(); got != "-79" {
		t.Errorf("%s is unbooked", got)
	}
	s.expect(0, "correct", "dismiss", "--input", "meters", "--device", "m1", "--at", "2026-06-02 06:00",
		"--reason", "power cut")
	assertConsumption(t, s.bill(0, "--to 2026-06-05").Rows, "24 ~23 24 24")
}

func billDailyReadings(t *testing.T) {
	table := counterTable("2026-06-01 00:00", 24*time.Hour, 6, func(day int) float64 {
		return []float64{1000, 1020, 1045, 1048, 1066, 1088}[day]
	})
	s := newMeterSite(t, meterPipeline{interval: "24h"}.String())
	assertMatches(t, s.importTable(table), `offset = "16h"`)
	assertConsumption(t, s.bill(0, "--to 2026-06-06").Rows, "20 25 3 18 22")
}

func billExchange(t *testing.T) {
	for _, jump := range []int{30_000, -90_000} { // 0.3 % and 0.9 % of the reading
		s := newMeterSite(t, meterPipeline{}.String())
		s.importTable(counterTable("2026-11-01 00:00", time.Hour, 241, func(hour int) float64 {
			if hour > 50 {
				return float64(10_000_000 + 40*hour + jump)
			}
			return float64(10_000_000 + 40*hour)
		}))
		const tenDays = "--by month --to 2026-11-11"
		open := s.bill(1, tenDays)
		assertConsumption(t, open.Rows, "~9560") // The hour of the exchange is in the question.
		if got := open.Rows[0].Unbooked.IntPart(); got != int64(jump+40) {
			t.Errorf("%d is unbooked of a jump by %d", got, jump)
		}
		s.expect(0, "correct", "exchange", "--input", "meters", "--device", "m1", "--at", "2026-11-03 02:30",
			"--old", "10002020", "--new", fmt.Sprint(10_002_020+jump), "--reason", "calibration")
		assertConsumption(t, s.bill(0, tenDays).Rows, "9600")
	}
}

// billRaisedRatio has a meter that shows 1.125 more each hour.
// Its ratio is 30 until the last day of the month, and then 40.
func billRaisedRatio(t *testing.T) {
	withRatio := func(ratio string) string {
		return meterPipeline{
			devices: `{ name = "m1", address = "127.0.0.1:1", ct_ratio = "` + ratio + `" }`,
			point:   `type = "uint32", scale = 0.001, ratio = "ct_pt"`,
		}.String()
	}

	s := newMeterSite(t, withRatio("150/5"))
	s.importTable(counterTable("2026-11-01 00:00", time.Hour, 696, func(hour int) float64 {
		return 6300 + 1.125*float64(hour)
	}), "--apply-ratio")
	must(t, s.Write("rollcall.toml", withRatio("200/5")))
	s.importTable(counterTable("2026-11-30 00:00", time.Hour, 25, func(hour int) float64 {
		return 6300 + 1.125*float64(696+hour)
	}), "--apply-ratio")
	assertConsumption(t, s.bill(0, november).Rows, "24581.25") // 695 hours at 30, and 25 at 40

	s.expect(0, "correct", "scale", "--input", "meters", "--device", "m1", "--from", "2026-11-01", "--to", "2026-11-30",
		"--factor", "4/3", "--reason", "it was always 200/5")
	assertConsumption(t, s.bill(0, november).Rows, "32400")
}

func billNewPrice(t *testing.T) {
	const tariff = "[[tariffs]]\nname = 'flat'\n"
	s := newMeterSite(t, meterPipeline{rest: tariff + "price = 0.5\n"}.String())
	s.importTable(counterTable("2026-10-01 00:00", 24*time.Hour, 62, func(day int) float64 { return float64(100 * day) }))
	costs := func() string {
		var costs []string
		for _, r := range s.bill(0, "--by month --by tariff --to 2026-12-01").Rows {
			costs = append(costs, fmt.Sprint(r.Cost))
		}
		return strings.Join(costs, " ")
	}

	before := costs()
	must(t, s.Write("rollcall.toml", meterPipeline{
		rest: tariff + "price = 0.5\nto = '2026-11-01'\n" + tariff + "price = 0.8\nfrom = '2026-11-01'\n",
	}.String()))
	if after := costs(); before != "1550 1500" || after != "1550 2400" {
		t.Errorf("October and November cost %s, and with November's new price %s", before, after)
	}
}

func billSubMeters(t *testing.T) {
	s := newMeterSite(t, meterPipeline{devices: `{ name = "main", address = "127.0.0.1:1" },
		{ name = "a", address = "127.0.0.1:2", parent = "main" }, { name = "b", address = "127.0.0.1:3", parent = "main" }`}.String())
	for device, daily := range map[string]int{"main": 100, "a": 60, "b": 30} {
		s.importTable(counterTable("2026-11-01 00:00", 24*time.Hour, 31, func(day int) float64 {
			return float64(daily * day)
		}), "--device", device)
	}
	assertConsumption(t, s.bill(0, november+" --full").Totals, "3000")
	assertConsumption(t, s.bill(0, november+" --full --device a --device b").Totals, "2700")
}

// billPastedCommand has two jumps that cancel out, and names that a shell would take apart.
func billPastedCommand(t *testing.T) {
	const pipeline = "the plant's $HOME.toml"
	s := newMeterSite(t, "")
	must(t, s.Write(pipeline, meterPipeline{devices: `{ name = "-一号 'main' [$A] *", address = "127.0.0.1:1" }`}.String()))
	s.importTable(counterTable("2026-11-01 00:00", time.Hour, 241, func(hour int) float64 {
		switch {
		case hour >= 160:
			return float64(500_000 + 10*hour - 20)
		case hour >= 80:
			return float64(530_000 + 10*hour - 10)
		}
		return float64(500_000 + 10*hour)
	}), "-c", pipeline)
	report := []string{"report", "-c", pipeline, "--by", "month"}
	s.expect(1, append(report, "--xlsx", "bill.xlsx")...)
	assertMatches(t, s.readFile("bill.xlsx"), "xl/workbook.xml")
	table := s.expect(1, report...).Stdout
	assertMatches(t, table, `0 \(2 steps\)`, "2 OPEN QUESTIONS")
	for _, line := range regexp.MustCompile(`(?m)^ +rollcall .*correct dismiss .*$`).FindAllString(table, -1) {
		s.paste(line)
	}

	s.expect(0, report...)
}
