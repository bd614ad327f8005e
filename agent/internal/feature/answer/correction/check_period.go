package correction

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

func (c *checker) checkScale() error {
	points, err := c.scaledPoints()
	if err != nil {
		return err
	}

	// A counter has consumption between two values, so the period need not hold one.
	affected := func(p Point) bool { return p.InPeriod || p.hasValuesAround(c.correction.From, c.correction.To) }
	if err := c.checkPeriod(points, affected); err != nil {
		return err
	}
	if err := c.checkRatioChanges(points); err != nil {
		return err
	}
	return c.checkOtherScales(points)
}

// checkOtherScales looks for a standing correction that already multiplies some of the same values.
func (c *checker) checkOtherScales(points []Point) error {
	for _, other := range c.standing(Scale) {
		sharesPoint := slices.ContainsFunc(points, func(p Point) bool {
			return other.Point == p.Name || other.Point == "" && p.Counter
		})
		if !sharesPoint || !other.From.Before(c.correction.To) || !c.correction.From.Before(other.To) {
			continue
		}

		if other.Factor.Equal(c.correction.Factor) {
			return fmt.Errorf("the correction %s already multiplies by %s from %s to %s, and this would do so twice; undo it, or give only the rest of the period",
				other.ID, other.Factor, c.formatTime(other.From), c.formatTime(other.To))
		}
		err := c.feedback.refuseUnlessForced("the correction %s multiplies by %s from %s to %s, and both factors would apply; undo it first if this one replaces it",
			other.ID, other.Factor, c.formatTime(other.From), c.formatTime(other.To))
		if err != nil {
			return err
		}
	}
	return nil
}

// checkRatioChanges detects a period that runs past the time at which the pipeline's ratio was changed by the same
// factor. The values from then on are already right, and must not be multiplied again.
func (c *checker) checkRatioChanges(points []Point) error {
	const (
		tolerance = 1e-3 // so that 1.333 passes for 4/3
		// A period is often given in whole days, so an overrun of up to a day gets only a notice.
		maxOverrun = 24 * time.Hour
	)
	factor := c.correction.Factor.Numerator.InexactFloat64() / c.correction.Factor.Denominator.InexactFloat64()
	for _, p := range points {
		for _, change := range p.RatioChanges {
			isInside := change.At.After(c.correction.From) && change.At.Before(c.correction.To)
			if !isInside || math.Abs(change.Before*factor/change.After-1) > tolerance {
				continue
			}

			overrun := fmt.Sprintf("%s has been stored with the ratio %v in place of %v since %s, and this multiplies those values too; --to should probably be that time",
				p.Name, change.After, change.Before, c.formatTime(change.At))
			if c.correction.To.Sub(change.At) > maxOverrun {
				return c.feedback.refuseUnlessForced("%s", overrun)
			}
			c.feedback.addNotice("%s.", overrun)
		}
	}
	return nil
}

// scaledPoints returns the points to multiply. Without --point they are the device's counters, since a wrong
// transformer ratio does not affect points such as the frequency.
func (c *checker) scaledPoints() ([]Point, error) {
	numeric := filterPoints(c.covered(), func(p Point) bool { return p.Numeric })
	counters := filterPoints(numeric, func(p Point) bool { return p.Counter })
	withRatio := filterPoints(counters, func(p Point) bool { return p.HasRatio })

	switch {
	case len(numeric) == 0:
		return nil, fmt.Errorf("%s has no numbers to multiply", cmp.Or(c.correction.Point, c.correction.Device))
	case len(numeric) == 1:
		c.correction.Point = numeric[0].Name
		return numeric, nil
	case len(counters) == 0:
		return nil, fmt.Errorf("say with --point which of %s to multiply", joinNames(numeric))
	case len(withRatio) > 0 && len(withRatio) < len(counters):
		return nil, fmt.Errorf("say with --point which of %s to multiply, since a ratio applies only to %s",
			joinNames(counters), joinNames(withRatio))
	case len(counters) == 1:
		c.correction.Point = counters[0].Name
	}
	c.feedback.addNotice("This multiplies %s. A point that is no counter needs a correction of its own, with --point.",
		joinNames(counters))
	return counters, nil
}

func (c *checker) checkExclude() error {
	points := c.covered()
	if numeric := filterPoints(points, func(p Point) bool { return p.Numeric }); len(numeric) > 0 {
		return c.checkPeriod(numeric, func(p Point) bool { return p.InPeriod })
	}
	// The summaries know nothing of texts and flags.
	return c.checkPeriod(points, func(Point) bool { return true })
}

func (c *checker) checkPeriod(points []Point, affected func(Point) bool) error {
	for _, p := range points {
		if len(p.Undivided) > 0 {
			whole := p.Undivided[0]
			return fmt.Errorf("only one summary is left of %s from %s to %s, so a correction cannot begin or end in between; give one of those times",
				p.Name, c.formatTime(whole.From), c.formatTime(whole.To))
		}
	}
	if !slices.ContainsFunc(points, affected) {
		return c.feedback.refuseUnlessForced("%s has no value that counts from %s to %s, so this would change nothing; check the dates",
			strings.TrimSpace(c.correction.Device+" "+c.correction.Point), c.formatTime(c.correction.From), c.formatTime(c.correction.To))
	}
	if c.correction.To.After(c.correction.Recorded) {
		c.feedback.addNotice("The period has not ended, so this also applies to the readings that come until %s.",
			c.formatTime(c.correction.To))
	}
	return nil
}
