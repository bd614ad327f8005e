// Package check judges what a storm left behind. It works on what users can
// read, and shares no code with the agent or its plugins.
package check

import (
	"fmt"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
)

// Device names a device.
type Device struct{ Input, Name string }

// Window is a time within which something happened.
type Window struct{ Earliest, Latest time.Time }

// Term is a time for which a device was configured at one interval.
type Term struct {
	Interval time.Duration
	From, To Window
}

// Evidence is all that is known after a storm.
type Evidence struct {
	Terms map[Device][]Term
	// Downtimes reach from each end of an agent until the next one collects.
	Downtimes []Window
	// Calm is when the faults had ended. No earlier slot may be left unchecked.
	Calm time.Time
	// Truth returns what a device's point measured at a time.
	Truth func(device, point string, at time.Time) float64

	Store []rig.Line // from `rollcall query`, at the end
	Seen  []rig.Line // the same, during the storm
	File  []byte
	// Mongo has readings, outages and events.
	Mongo []rig.Line
	// Influx has those too, and its anomalies as the kind "problem", with any point in Problems.
	Influx []rig.Line

	Runs   []rig.Run
	Blocks []Block // in MongoDB
	// Rope writes the raw values that the sensor sent, from this sample on.
	Rope func(first int64, dst []int16)
}

// Rule is a promise that can be broken.
type Rule string

// The rules.
const (
	Unaccounted Rule = "unaccounted"
	Doubled     Rule = "doubled"
	Lost        Rule = "lost"
	Invented    Rule = "invented"
	Differs     Rule = "differs"
	Wrong       Rule = "wrong value"
	Unchecked   Rule = "unchecked"
	Torn        Rule = "torn"
)

// examples is how many breaches of each rule are spelled out.
const examples = 5

// Report is the figures, and the breaches of each rule.
type Report struct {
	Slots, SlotsInOutages      int
	Readings, Good, Outages    int
	Revised, Backfilled        int
	Values, Seen, Events, Runs int
	Samples                    int64
	Breaches                   map[Rule]int
	Examples                   []string
}

func (r *Report) breach(rule Rule, format string, args ...any) {
	r.Breaches[rule]++
	if r.Breaches[rule] <= examples {
		r.Examples = append(r.Examples, string(rule)+": "+fmt.Sprintf(format, args...))
	}
}

// key identifies a record, but for its revision.
type key struct {
	kind   string
	device Device
	at     int64
	name   string // an event's id, or a problem's point
}

func keyOf(l rig.Line) key {
	k := key{kind: l.Kind, device: Device{l.Input, l.Device}, at: l.Slot.UnixMilli()}
	switch l.Kind {
	case "outage":
		k.at = l.From.UnixMilli()
	case "event":
		k = key{kind: l.Kind, name: l.ID}
	case "problem":
		for k.name = range l.Problems {
			break
		}
	}
	return k
}

func (k key) String() string {
	if k.kind == "event" {
		return "the event " + k.name
	}
	return fmt.Sprintf("the %s of %s/%s at %s", k.kind, k.device.Input, k.device.Name, clock(time.UnixMilli(k.at)))
}

func clock(t time.Time) string { return t.UTC().Format("15:04:05.000") }

type records map[key]rig.Line

func (r *Report) index(where string, lines []rig.Line) records {
	all := make(records, len(lines))
	for _, l := range lines {
		if _, twice := all[keyOf(l)]; twice {
			r.breach(Doubled, "%s has %v twice", where, keyOf(l))
		}
		all[keyOf(l)] = l
	}
	return all
}

// Judge applies every rule.
func Judge(e Evidence) *Report {
	r := &Report{Breaches: map[Rule]int{}}
	store := r.index("the store", e.Store)
	history := r.file(e.File)
	r.slots(e, history)
	r.values(e, history)
	r.seen(e, store, history)
	r.outputs(e, store, history)
	r.rope(e)
	return r
}
