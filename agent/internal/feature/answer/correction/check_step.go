package correction

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// checkStep checks that an accept or a dismiss names the end of an unbooked step.
func (c *checker) checkStep() error {
	counters, err := c.counters()
	if err != nil {
		return err
	}

	var open []OpenStep
	for _, p := range counters {
		open = append(open, p.Open...)
	}
	named := filterPoints(counters, func(p Point) bool {
		return slices.ContainsFunc(p.Open, func(s OpenStep) bool { return s.End.Equal(c.correction.At) })
	})

	switch {
	case len(named) == 1:
		c.correction.Point = named[0].Name
		return nil
	case len(named) == len(counters):
		c.feedback.addNotice("This settles the steps of %s.", joinNames(named))
		return nil
	case len(named) > 1:
		return fmt.Errorf("steps of %s end then; settle each with --point", joinNames(named))
	case len(open) == 0:
		return fmt.Errorf("%s has no unbooked step, so there is nothing to %s", c.correction.Device, c.correction.Kind)
	}
	return c.noSuchStepError(open)
}

// noSuchStepError lists the open steps that end nearest to the correction's time.
func (c *checker) noSuchStepError(open []OpenStep) error {
	const maxShown = 5
	distance := func(s OpenStep) time.Duration { return s.End.Sub(c.correction.At).Abs() }
	slices.SortStableFunc(open, func(a, b OpenStep) int {
		return cmp.Compare(distance(a), distance(b))
	})

	var nearest strings.Builder
	for _, s := range open[:min(len(open), maxShown)] {
		fmt.Fprintf(&nearest, "\n  --at %s  (%s of %s)", c.formatTime(s.End), s.Amount, s.Point)
	}
	return fmt.Errorf("no unbooked step of %s ends at %s. The nearest are:%s",
		c.correction.Device, c.formatTime(c.correction.At), nearest.String())
}
