//go:build unix

package check

import (
	"runtime"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// passing is a processor that costs nothing of its own.
type passing struct{}

func (*passing) Check(sdk.Observation) error { return nil }

// BenchmarkAMillionValues takes one second of 10,000 devices through two processors in a plugin, or past two that are
// down.
func BenchmarkAMillionValues(b *testing.B) {
	h := newHost(b)
	first, _, err := h.Processor("passing", nil)
	must(b, err)
	second, _, err := h.Processor("passing", nil)
	must(b, err)

	chains := map[string]*Chain{"up": chainOf(first, second), "down": chainOf(checkFunc(down), checkFunc(down))}
	for name, chain := range chains {
		b.Run(name, func(b *testing.B) {
			sources := likeSources(10_000, 100)
			chain.Prefetch(sources, time.Unix(0, 0))
			f := poll(&frame.Frame{}, sources, 0)
			chain.CheckFrame(f, true)

			for slot := 1; b.Loop(); slot++ {
				b.StopTimer()
				poll(f, sources, slot)
				b.StartTimer()
				chain.CheckFrame(f, true)
			}
			// This must not grow with the number of seconds. It includes the last second's frame.
			b.ReportMetric(liveMiB(), "live-MiB")
			runtime.KeepAlive(f)
		})
	}
}

func liveMiB() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}
