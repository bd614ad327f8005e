package correction

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/shopspring/decimal"
)

// Evidence is what is known of a device when a correction of it is made.
type Evidence struct {
	Zone *time.Location
	// Earlier are the corrections that have been made, of any device.
	Earlier List
	Device  Device
	// Successor is what is known under a rename's new name.
	Successor Device
	// AbsentSources names the other agents whose readings could not be fetched.
	AbsentSources []string
}

// Device is what the store and the pipeline have under a present name.
type Device struct {
	InPipeline bool
	Points     []Point
}

// Point is a point of a device, without the values that are excluded.
type Point struct {
	Name             string
	Numeric, Counter bool
	// HasRatio says that the pipeline applies a transformer's ratio to the point.
	HasRatio bool
	// InPeriod says that the point may have a value in the correction's period.
	InPeriod bool
	// Undivided has the periods in which the correction begins or ends, and of which only one summary is left.
	Undivided []Period
	// Values are a counter's, as they are stored, for some weeks around the correction. They are in order.
	Values []Value
	// Open are a counter's unbooked steps among those values.
	Open []OpenStep
	// RatioChanges are the changes of the transformer ratio among the readings around the correction, in order.
	RatioChanges []RatioChange
	// ExchangeStep returns the index of the value before which a report would put an exchange, or 0. It is nil with
	// no values.
	ExchangeStep func(Correction) int
}

// hasValuesAround reports whether a period overlaps the time from the point's first value to its last.
func (p Point) hasValuesAround(from, to time.Time) bool {
	return len(p.Values) > 0 && p.Values[0].At.Before(to) && p.Values[len(p.Values)-1].At.After(from)
}

// Period is half-open.
type Period struct{ From, To time.Time }

// Value is a counter's value at a slot.
type Value struct {
	At    time.Time
	Value float64
}

// RatioChange is the first slot that was stored with another transformer ratio.
type RatioChange struct {
	At            time.Time
	Before, After float64
}

// OpenStep is a step that is not booked.
type OpenStep struct {
	Point  string
	End    time.Time
	Amount decimal.Decimal
}

func pointNames(points []Point) (names []string) {
	for _, p := range points {
		names = append(names, p.Name)
	}
	return names
}

func joinNames(points []Point) string { return english.OxfordWordSeries(pointNames(points), "and") }

func filterPoints(points []Point, keep func(Point) bool) []Point {
	return slices.DeleteFunc(slices.Clone(points), func(p Point) bool { return !keep(p) })
}

func (e *Evidence) absent() string {
	noun := english.PluralWord(len(e.AbsentSources), "the member", "the members")
	return noun + " " + english.OxfordWordSeries(e.AbsentSources, "and")
}

// withAbsent adds the absent sources to a refusal, since their missing readings may be its cause.
func (e *Evidence) withAbsent(refusal error) error {
	if len(e.AbsentSources) == 0 {
		return refusal
	}
	named := fmt.Errorf("without the readings of %s, %w", e.absent(), refusal)
	if _, isImprobable := errors.AsType[Improbable](refusal); isImprobable {
		return Improbable(named.Error())
	}
	return named
}

// formatTime writes a time as the flags take it.
func (e *Evidence) formatTime(t time.Time) string { return t.In(e.Zone).Format(time.RFC3339Nano) }
