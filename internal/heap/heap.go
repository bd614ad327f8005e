// Package heap paces the garbage collector for processes that hold many devices.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// policy lets the heap grow by growthBytes between collections, but by no more than maxPercent of its size.
type policy struct {
	growthBytes uint64
	maxPercent  uint64
}

// minPercent keeps the collector from running all the time on a very large heap.
const minPercent = 12

var current atomic.Pointer[policy]

// Pace lets a small heap double between collections, as Go does, and a large one grow by
// less, since nearly all of it is settings that never become garbage. GOGC overrides it.
func Pace() { apply(policy{growthBytes: 14 << 20, maxPercent: 100}) }

// Tighten is Pace for a process that makes little garbage, or whose heap costs little to collect.
func Tighten() { apply(policy{growthBytes: 4 << 20, maxPercent: 100}) }

// Hurry is Pace for a program that ends soon, whose time matters more than a few megabytes.
func Hurry() { apply(policy{growthBytes: 32 << 20, maxPercent: 400}) }

func apply(p policy) {
	if os.Getenv("GOGC") != "" {
		return
	}
	current.Store(&p)
	adjust(&p)
}

// adjust sets the collector's percentage for the heap's present size. It runs again after
// each collection, until another policy has replaced p.
func adjust(p *policy) {
	if p != current.Load() {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	liveBytes := max(1, samples[0].Value.Uint64())
	percent := min(p.maxPercent, 100*p.growthBytes/liveBytes)
	debug.SetGCPercent(int(max(minPercent, percent)))

	// Nothing refers to this object, so the next collection frees it and calls adjust.
	runtime.AddCleanup(new(*byte), adjust, p)
}
