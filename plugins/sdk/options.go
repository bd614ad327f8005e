package sdk

import (
	"os"
	"runtime"

	"github.com/rollcall-agent/rollcall/internal/heap"
)

// Option adds to what a plugin is served with.
type Option func(*options)

type options struct {
	summary   string
	setup     func(any)
	kinds     []Kind
	onRequest []Kind
	events    []string
	tools     []tool
	stream    bool

	oneThread     bool
	compactHeap   bool
	reuseReadings bool
}

// Summary is the line that `rollcall plugins` shows.
func Summary(text string) Option { return func(o *options) { o.summary = text } }

// Setup is called on each new value of the plugin's struct before any of its
// methods. It hands out what the values share, such as a pool of connections.
func Setup[T any](f func(*T)) Option {
	return func(o *options) { o.setup = func(v any) { f(v.(*T)) } }
}

// Kinds declares the kinds of record that an output can take. Without it, an
// output takes readings and outages, whatever kinds are added later.
func Kinds(kinds ...Kind) Option { return func(o *options) { o.kinds = kinds } }

// KindsOnRequest declares further kinds that an output can take, and is sent only
// when the pipeline's `kinds` names them.
func KindsOnRequest(kinds ...Kind) Option { return func(o *options) { o.onRequest = kinds } }

// EventTypes declares the types of event, such as "alert", that an output is sent
// unless the pipeline's `event_types` names others. Without it, it is sent all.
func EventTypes(types ...string) Option { return func(o *options) { o.events = types } }

// OneThread runs the plugin's Go code on one thread at a time, unless GOMAXPROCS is set. It suits a plugin that mostly
// waits, or whose calls never overlap: waking other threads for short bursts of work costs more CPU time than the work
// itself.
func OneThread() Option { return func(o *options) { o.oneThread = true } }

// CompactHeap collects garbage more often once the heap is large, unless GOGC is set. It suits an
// input with thousands of devices, whose heap is mostly settings that never become garbage.
func CompactHeap() Option { return func(o *options) { o.compactHeap = true } }

// ReuseReadings lets the SDK overwrite a [Reading] with a later one, which saves much garbage at high rates. The plugin
// must then not touch a Reading, or a slice of its Values, after the Read or Write that was given it has returned.
func ReuseReadings() Option { return func(o *options) { o.reuseReadings = true } }

// tuneRuntime applies the options that concern the Go runtime.
func (o options) tuneRuntime() {
	if o.oneThread && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	if o.compactHeap {
		heap.Tighten()
	}
}

func applyOptions(opts []Option) options {
	o := options{setup: func(any) {}, kinds: []Kind{KindReading, KindOutage}}
	for _, opt := range opts {
		opt(&o)
	}
	return o
}
