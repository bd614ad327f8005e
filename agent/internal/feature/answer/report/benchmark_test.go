package report

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func manyMeters(interval time.Duration) (sources []*sdk.Source) {
	for i := range 200 {
		m := meter(interval)
		m.Device = fmt.Sprintf("m%03d", i)
		m.Points = append(m.Points, sdk.Point{Name: "power", Type: sdk.Float}, sdk.Point{Name: "volts", Type: sdk.Float})
		sources = append(sources, m)
	}
	return sources
}

func (r *rig) collect(sources []*sdk.Source, period time.Duration) (readings int) {
	random := rand.New(rand.NewPCG(1, 4))
	var records []sdk.Record
	for slot := range int(period / sources[0].Interval) {
		for _, s := range sources {
			reading := series(s, monday.Add(time.Duration(slot)*s.Interval), 1,
				float64(2200+random.IntN(200))/10)[0].(*sdk.Reading)
			reading.SetFloat(0, float64(5_000_000+slot*10+random.IntN(10))/100)
			records = append(records, reading)
		}
		readings += len(sources)
		if len(records) >= 20_000 {
			r.add(records)
			records = nil
		}
	}
	r.add(records)
	return readings
}

// A quarter hour's summary is as large for three slots as for ninety.
func BenchmarkDailyReportOfAMonth(b *testing.B) {
	sources := manyMeters(5 * time.Minute)
	r := newRig(b, sources...)
	r.collect(sources, 30*24*time.Hour)
	r.update()
	for b.Loop() {
		if rows := r.rows(Request{By: byDay}); len(rows) != 30*600 {
			b.Fatalf("got %d rows", len(rows))
		}
	}
	r.stop()
	info, err := os.Stat(filepath.Join(r.dir, summary.Schema.File))
	must(b, err)
	b.ReportMetric(float64(info.Size())/1e6, "MB")
}
