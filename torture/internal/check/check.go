// Package check verifies what a storm left behind. It works on what users can
// read, and shares no code with the agent or its plugins. Start reading at [Verify].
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

// maxExamples is how many breaches of each rule are spelled out.
const maxExamples = 5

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
	if r.Breaches[rule] <= maxExamples {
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

func keyOf(line rig.Line) key {
	k := key{kind: line.Kind, device: Device{Input: line.Input, Name: line.Device}, at: line.Slot.UnixMilli()}
	switch line.Kind {
	case "outage":
		k.at = line.From.UnixMilli()
	case "event":
		k = key{kind: line.Kind, name: line.ID}
	case "problem":
		for point := range line.Problems { // There is at most one.
			k.name = point
		}
	}
	return k
}

func (k key) String() string {
	if k.kind == "event" {
		return "the event " + k.name
	}
	return fmt.Sprintf("the %s of %s/%s at %s", k.kind, k.device.Input, k.device.Name, formatTime(time.UnixMilli(k.at)))
}

func formatTime(t time.Time) string { return t.UTC().Format("15:04:05.000") }

type records map[key]rig.Line

// index returns the lines by key, and requires that none is there twice.
func (r *Report) index(source string, lines []rig.Line) records {
	byKey := make(records, len(lines))
	for _, line := range lines {
		k := keyOf(line)
		if _, ok := byKey[k]; ok {
			r.breach(Doubled, "%s has %v twice", source, k)
		}
		byKey[k] = line
	}
	return byKey
}

// Verify applies every rule.
func Verify(e Evidence) *Report {
	r := &Report{Breaches: map[Rule]int{}}
	store := r.index("the store", e.Store)
	history := r.readHistory(e.File)

	r.checkSlots(e, history)
	r.checkValues(e, history)
	r.checkSeen(e, store, history)
	r.checkOutputs(e, store, history)
	r.checkRope(e)
	return r
}
