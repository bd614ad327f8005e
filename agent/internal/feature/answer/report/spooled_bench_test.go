package report

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/spool"
)

// BenchmarkLongReport shows the memory that a finished report by hour holds, with and without a spool.
func BenchmarkLongReport(b *testing.B) {
	counted, _ := soundMeter(15 * time.Minute).cells(30)
	for _, meters := range []int{20, 200} {
		book := summary.NewBook()
		q := Request{By: byHour, Now: longAfter, Select: func(Series) bool { return true }}
		for i := range meters {
			s := energy
			s.Device = fmt.Sprint("m", i)
			e := book.Entry(s)
			for start, cells := range counted {
				e.First = min(e.First, cells[0].First)
				e.Last = max(e.Last, cells[len(cells)-1].Last())
				book.SetDay(e, start, cells)
			}
		}

		for _, isSpooled := range []bool{false, true} {
			b.Run(fmt.Sprintf("meters=%d/spooled=%t", meters, isSpooled), func(b *testing.B) {
				for b.Loop() {
					before := liveBytes()
					if isSpooled {
						q.Spool = spool.New(1)
						b.Cleanup(q.Spool.Close)
					}
					made, err := makeFromBook(b.Context(), book, q)
					must(b, err)
					b.ReportMetric((liveBytes()-before)/(1<<20), "MiB-held")
					b.ReportMetric(float64(made.RowCount()), "rows")
				}
			})
		}
	}
}

func liveBytes() float64 {
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	return float64(memory.HeapAlloc)
}
