// Package heap paces the garbage collector for processes that hold many devices.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// pace gives the heap so many bytes to grow by between collections, but no more than most percent.
type pace struct{ room, most uint64 }

var current atomic.Pointer[pace]

// Pace lets a small heap double between collections, as Go does, and a large one grow by
// less, since nearly all of it is settings that never become garbage. GOGC overrides it.
func Pace() { keep(pace{14 << 20, 100}) }

// Hurry is Pace for a program that ends soon, whose time matters more than a few megabytes.
func Hurry() { keep(pace{32 << 20, 400}) }

func keep(p pace) {
	if os.Getenv("GOGC") == "" {
		current.Store(&p)
		adjust(&p)
	}
}

// adjust runs again after each collection, which frees the object that it leaves.
func adjust(p *pace) {
	if p != current.Load() {
		return
	}
	const least = 40
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(max(least, min(p.most, 100*p.room/max(1, live[0].Value.Uint64())))))
	runtime.AddCleanup(new(*byte), adjust, p)
}
