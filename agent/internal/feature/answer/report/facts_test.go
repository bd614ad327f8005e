package report

import (
	"database/sql"
	"encoding/binary"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var wholePeriod = Request{By: calendar.By{}}

// metered makes the meter m1 with what is declared of its counter.
func metered(ct float64, m sdk.Metering) *sdk.Source {
	s := device("m1")
	s.Meter = &sdk.Meter{CT: ct, Points: []sdk.Metering{m}}
	return s
}

func (p *plant) expectBooked(when, consumption string, questions int) {
	p.t.Helper()
	made := p.makeReport(wholePeriod)
	if got := total(made.Rows).String(); got != consumption || len(made.Questions) != questions {
		p.t.Errorf("%s it books %s with %d open questions, want %s with %d",
			when, got, len(made.Questions), consumption, questions)
	}
}

func TestHowACounterCountsAppliesToItsPastOnceItIsDeclared(t *testing.T) {
	for _, c := range []struct {
		name          string
		values        []float64
		declared      sdk.Metering
		before, after string
		questions     int
	}{
		{"resets", slices.Repeat([]float64{0, 0, 0, 0, 0, 100, 100, 100, 100, 100}, 10), sdk.Metering{Resets: true}, "0", "1000", 10},
		{"rollover", slices.Concat(counting(3590, 9), counting(1, 9)), sdk.Metering{Rollover: 3600}, "17", "19", 0},
		{"max_per_hour", slices.Concat(counting(0, 9), counting(500, 9)), sdk.Metering{MaxPerHour: 2000}, "16", "508", 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newPlant(t)
			p.read(device("m1"), monday, c.values...)
			p.update()
			p.expectBooked("with nothing declared", c.before, c.questions)
			p.declare(metered(0, c.declared))
			p.expectBooked("once it is declared", c.after, 0)
		})
	}
}

func TestARatioAppliesFromWhenItWasChanged(t *testing.T) {
	p := newPlant(t)
	energy := sdk.Metering{Ratio: sdk.RatioCTPT, Scale: 1, Rollover: 10000}
	var early, late []float64
	for i := range 10 {
		early = append(early, float64(9985+i)*30)
		late = append(late, float64((9995+i)%10000)*40)
	}
	p.read(metered(30, energy), monday, early...)
	p.read(metered(40, energy), monday.Add(150*time.Minute), late...)
	p.update()
	p.expectBooked("with a wrap after the change", "670", 0)
	if row := p.makeReport(wholePeriod).Rows[0]; row.Estimated || len(row.Notes) != 2 {
		t.Errorf("the change and the wrap should be two exact steps: %+v", row)
	}
}

// releasedDay packs a cell as it was before facts were kept: with only its first and last value.
func releasedDay(t testing.TB, k Series, first, last float64) []byte {
	var plain []byte
	for _, n := range []int64{0, int64(time.Minute), 15, 2, 0} {
		plain = binary.AppendVarint(plain, n)
	}

	plain = binary.LittleEndian.AppendUint64(plain, math.Float64bits(first))
	plain = binary.AppendVarint(plain, 14)
	plain = binary.LittleEndian.AppendUint64(plain, math.Float64bits(last))
	compressor, err := zstd.NewWriter(nil, zstd.WithEncoderCRC(false))
	must(t, err)
	data := compressor.EncodeAll(plain, nil)
	key := []byte(k.Site + "\x00" + k.Input + "\x00" + k.Device + "\x00" + k.Point)
	key = binary.LittleEndian.AppendUint64(key, uint64(monday.UnixNano()))
	return binary.LittleEndian.AppendUint32(data, codec.CRC(key, data))
}

// keepAsReleased replaces the summaries with a releasedDay in the release's tables.
func keepAsReleased(r *rig, k Series, first, last float64) {
	db := r.summariesDB()
	must(r.t, sqlite.Transact(db, func(tx *sql.Tx) error {
		for _, table := range summary.Schema.Tables {
			must(r.t, table.Ensure(tx))
		}
		return nil
	}))
	must(r.t, db.Close())
	r.exec("DELETE FROM bundles; DELETE FROM blocks; DELETE FROM recent")
	r.exec("INSERT INTO series VALUES (1, ?, ?, ?, ?, ?, 1, ?, ?, 0)",
		k.Site, k.Input, k.Device, k.Point, k.Unit, monday.UnixNano(), monday.Add(14*time.Minute).UnixNano())
	r.exec("INSERT INTO days VALUES (1, ?, ?)", monday.UnixNano(), releasedDay(r.t, k, first, last))
}

func TestSummariesWithoutFactsAreComputedAgainFromTheReadings(t *testing.T) {
	m := meter(time.Minute)
	m.Tags = map[string]string{"shop": "paint"}
	r := newRig(t, m)
	r.add(series(m, monday, 1, slices.Concat(counting(1e6, 7), counting(1e6+3000, 8))...))
	r.update()
	setVersion := func(version string) { r.exec("PRAGMA user_version = " + version) }
	keepAsReleased(r, summary.SeriesOf(m, m.Points[0]), 1e6, 1e6+3007)
	expect := func(when, consumption, shop string) {
		t.Helper()
		row := r.rows(wholePeriod)[0]
		if row.Consumption.String() != consumption || row.Tags["shop"] != shop {
			t.Errorf("%s it has %s in the shop %q, want %s in %q",
				when, row.Consumption, row.Tags["shop"], consumption, shop)
		}
	}
	expect("read as it is, as after retention,", "3007", "")
	setVersion("0")
	expect("before the agent has run,", "13", "paint")
	r.update()
	expect("after the agent has run,", "13", "paint")
}
