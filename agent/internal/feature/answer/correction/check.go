package correction

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
)

// Evidence is what is known of a device when a correction of it is made.
type Evidence struct {
	Zone *time.Location
	// Earlier are the corrections that have been made, of any device.
	Earlier List
	Device  Device
	// Successor is what is known under a rename's new name.
	Successor Device
	// AbsentSources are those of a fleet whose readings it lacks.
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
	// HasRatio says that the pipeline has a transformer's ratio apply to it.
	HasRatio bool
	// InPeriod says that it may have a value in the correction's period.
	InPeriod bool
	// Values are a counter's, as they are stored, for some weeks around the correction. They are in order.
	Values []Value
	// Open are a counter's unbooked steps among those values.
	Open []OpenStep
	// RatioChanges are those that the readings around the correction were stored with, in order.
	RatioChanges []RatioChange
	// ExchangeStep returns the index of the value before which a report would put an exchange, or 0. It is nil with no values.
	ExchangeStep func(Correction) int
}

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

// checker judges one correction, and completes it.
type checker struct {
	Evidence
	c       Correction
	force   bool
	notices []string
}

// Check refuses a correction that would do nothing, or is probably a slip. With force
// it lets through what is only improbable. It fills in what the evidence settles.
func Check(c Correction, e Evidence, force bool) (Receipt, error) {
	k := &checker{Evidence: e, c: c, force: force}
	checkKind := map[Kind]func() error{
		Exchange: k.checkExchange,
		Scale:    k.checkScale,
		Exclude:  k.checkExclude,
		Accept:   k.checkStep,
		Dismiss:  k.checkStep,
		Rename:   k.checkRename,
	}[c.Kind]
	for _, check := range []func() error{k.checkPoint, k.checkRepeat, checkKind} {
		if err := check(); err != nil {
			return Receipt{}, k.withAbsent(err)
		}
	}
	if len(e.AbsentSources) > 0 {
		k.notice("This was checked without the readings of %s.", k.absent())
	}
	return Receipt{Correction: k.c, Notices: k.notices}, nil
}

func (k *checker) absent() string {
	return english.PluralWord(len(k.AbsentSources), "the member", "the members") + " " + english.OxfordWordSeries(k.AbsentSources, "and")
}

// withAbsent names the absent members in a refusal, since it may be for lack of their readings.
func (k *checker) withAbsent(refusal error) error {
	if len(k.AbsentSources) == 0 {
		return refusal
	}
	named := fmt.Errorf("without the readings of %s, %w", k.absent(), refusal)
	if _, isImprobable := errors.AsType[Improbable](refusal); isImprobable {
		return Improbable(named.Error())
	}
	return named
}

func (k *checker) notice(format string, args ...any) {
	k.notices = append(k.notices, fmt.Sprintf(format, args...))
}

// Improbable is the refusal of a correction that is improbable, and that can be forced.
type Improbable string

func (d Improbable) Error() string { return string(d) }

// doubt refuses the correction, unless it is forced.
func (k *checker) doubt(format string, args ...any) error {
	if k.force {
		return nil
	}
	return Improbable(fmt.Sprintf(format, args...))
}

// when writes a time as the flags take it.
func (k *checker) when(t time.Time) string { return t.In(k.Zone).Format(time.RFC3339Nano) }

func pointNames(points []Point) (names []string) {
	for _, p := range points {
		names = append(names, p.Name)
	}
	return names
}

func listed(points []Point) string { return english.OxfordWordSeries(pointNames(points), "and") }

func where(points []Point, keep func(Point) bool) []Point {
	return slices.DeleteFunc(slices.Clone(points), func(p Point) bool { return !keep(p) })
}

// covered returns the point that the correction names, or else all.
func (k *checker) covered() []Point {
	return where(k.Device.Points, func(p Point) bool { return k.c.Covers(p.Name) })
}

// counters returns those that the correction covers, and an error if there is none.
func (k *checker) counters() ([]Point, error) {
	counters := where(k.covered(), func(p Point) bool { return p.Counter })
	switch {
	case len(counters) > 0:
		return counters, nil
	case k.c.Point != "":
		return nil, fmt.Errorf("%s is for counters, and %s is none", k.c.Kind, k.c.Point)
	}
	return nil, fmt.Errorf("%s is for counters, and %s has none", k.c.Kind, k.c.Device)
}

func (k *checker) checkPoint() error {
	if k.c.Point == "" || len(k.covered()) > 0 {
		return nil
	}
	return fmt.Errorf("%s has no point %q%s", k.c.Device, k.c.Point, suggest.Hint(k.c.Point, pointNames(k.Device.Points)))
}

// standing returns the device's standing corrections of a kind that share a point with this one.
func (k *checker) standing(kind Kind) List {
	names := k.Earlier.Names()
	return slices.DeleteFunc(k.Earlier.Standing(), func(other Correction) bool {
		return other.Kind != kind || names.Of(other) != k.c.Key() || !other.Covers(k.c.Point) && !k.c.Covers(other.Point)
	})
}

// checkRepeat refuses a command that is run twice. The other kinds have stricter checks of their own.
func (k *checker) checkRepeat() error {
	c := k.c
	if c.Kind != Exclude && c.Kind != Accept && c.Kind != Dismiss {
		return nil
	}
	for _, other := range k.standing(c.Kind) {
		if other.Covers(c.Point) && other.At.Equal(c.At) && other.From.Equal(c.From) && other.To.Equal(c.To) {
			return fmt.Errorf("the correction %s says that already", other.ID)
		}
	}
	return nil
}

func (k *checker) checkScale() error {
	points, err := k.scaledPoints()
	if err != nil {
		return err
	}
	// A counter has consumption between two values, so the period need not hold one.
	if err := k.checkPeriod(points, func(p Point) bool {
		return p.InPeriod || len(p.Values) > 0 && p.Values[0].At.Before(k.c.To) && p.Values[len(p.Values)-1].At.After(k.c.From)
	}); err != nil {
		return err
	}
	if err := k.checkRatioChanges(points); err != nil {
		return err
	}
	for _, other := range k.standing(Scale) {
		sharesPoint := slices.ContainsFunc(points, func(p Point) bool { return other.Point == p.Name || other.Point == "" && p.Counter })
		if !sharesPoint || !other.From.Before(k.c.To) || !k.c.From.Before(other.To) {
			continue
		}
		if other.Factor.Equal(k.c.Factor) {
			return fmt.Errorf("the correction %s already multiplies by %s from %s to %s, and this would do so twice; undo it, or give only the rest of the period",
				other.ID, other.Factor, k.when(other.From), k.when(other.To))
		}
		if err := k.doubt("the correction %s multiplies by %s from %s to %s, and both factors would apply; undo it first if this one replaces it",
			other.ID, other.Factor, k.when(other.From), k.when(other.To)); err != nil {
			return err
		}
	}
	return nil
}

// checkRatioChanges looks for a period that runs past the time at which the ratio was put right by this very factor.
func (k *checker) checkRatioChanges(points []Point) error {
	const (
		tolerance = 1e-3 // so that 1.333 passes for 4/3
		// A period is often given by whole days, and then only a notice is due.
		maxOverrun = 24 * time.Hour
	)
	factor := k.c.Factor.Numerator.InexactFloat64() / k.c.Factor.Denominator.InexactFloat64()
	for _, p := range points {
		for _, change := range p.RatioChanges {
			isInside := change.At.After(k.c.From) && change.At.Before(k.c.To)
			if !isInside || math.Abs(change.Before*factor/change.After-1) > tolerance {
				continue
			}
			overrun := fmt.Sprintf("%s has been stored with the ratio %v in place of %v since %s, and this multiplies those values too; --to should probably be that time",
				p.Name, change.After, change.Before, k.when(change.At))
			if k.c.To.Sub(change.At) > maxOverrun {
				return k.doubt("%s", overrun)
			}
			k.notice("%s.", overrun)
		}
	}
	return nil
}

// scaledPoints takes no --point for the device's counters, since a wrong ratio leaves its voltage and frequency right.
func (k *checker) scaledPoints() ([]Point, error) {
	numeric := where(k.covered(), func(p Point) bool { return p.Numeric })
	counters := where(numeric, func(p Point) bool { return p.Counter })
	withRatio := where(counters, func(p Point) bool { return p.HasRatio })
	switch {
	case len(numeric) == 0:
		return nil, fmt.Errorf("%s has no numbers to multiply", cmp.Or(k.c.Point, k.c.Device))
	case len(numeric) == 1:
		k.c.Point = numeric[0].Name
		return numeric, nil
	case len(counters) == 0:
		return nil, fmt.Errorf("say with --point which of %s to multiply", listed(numeric))
	case len(withRatio) > 0 && len(withRatio) < len(counters):
		return nil, fmt.Errorf("say with --point which of %s to multiply, since a ratio applies only to %s", listed(counters), listed(withRatio))
	case len(counters) == 1:
		k.c.Point = counters[0].Name
	}
	k.notice("This multiplies %s. A point that is no counter needs a correction of its own, with --point.", listed(counters))
	return counters, nil
}

func (k *checker) checkExclude() error {
	points := k.covered()
	if numeric := where(points, func(p Point) bool { return p.Numeric }); len(numeric) > 0 {
		return k.checkPeriod(numeric, func(p Point) bool { return p.InPeriod })
	}
	// The summaries know nothing of texts and flags.
	return k.checkPeriod(points, func(Point) bool { return true })
}

func (k *checker) checkPeriod(points []Point, affected func(Point) bool) error {
	if !slices.ContainsFunc(points, affected) {
		return k.doubt("%s has no value that counts from %s to %s, so this would change nothing; check the dates",
			strings.TrimSpace(k.c.Device+" "+k.c.Point), k.when(k.c.From), k.when(k.c.To))
	}
	if k.c.To.After(k.c.Recorded) {
		k.notice("The period has not ended, so this also applies to the readings that come until %s.", k.when(k.c.To))
	}
	return nil
}

func (k *checker) checkStep() error {
	const maxShown = 5
	counters, err := k.counters()
	if err != nil {
		return err
	}
	var open []OpenStep
	for _, p := range counters {
		open = append(open, p.Open...)
	}
	named := where(counters, func(p Point) bool {
		return slices.ContainsFunc(p.Open, func(s OpenStep) bool { return s.End.Equal(k.c.At) })
	})
	switch {
	case len(named) == 1:
		k.c.Point = named[0].Name
		return nil
	case len(named) == len(counters):
		k.notice("This settles the steps of %s.", listed(named))
		return nil
	case len(named) > 1:
		return fmt.Errorf("steps of %s end then; settle each with --point", listed(named))
	case len(open) == 0:
		return fmt.Errorf("%s has no unbooked step, so there is nothing to %s", k.c.Device, k.c.Kind)
	}
	slices.SortStableFunc(open, func(a, b OpenStep) int { return cmp.Compare(a.End.Sub(k.c.At).Abs(), b.End.Sub(k.c.At).Abs()) })
	var nearest strings.Builder
	for _, s := range open[:min(len(open), maxShown)] {
		fmt.Fprintf(&nearest, "\n  --at %s  (%s of %s)", k.when(s.End), s.Amount, s.Point)
	}
	return fmt.Errorf("no unbooked step of %s ends at %s. The nearest are:%s", k.c.Device, k.when(k.c.At), nearest.String())
}
