package correction

import (
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
)

// checker checks one correction, and completes it.
type checker struct {
	Evidence
	correction Correction
	feedback   feedback
}

// Check refuses a correction that would do nothing, or is probably a mistake. With force it accepts one that is only
// improbable. It fills in what follows from the evidence, such as the point of a device with one counter.
func Check(correction Correction, e Evidence, force bool) (Receipt, error) {
	c := &checker{Evidence: e, correction: correction, feedback: feedback{force: force}}
	if err := c.check(); err != nil {
		return Receipt{}, c.withAbsent(err)
	}
	if len(e.AbsentSources) > 0 {
		c.feedback.addNotice("This was checked without the readings of %s.", c.absent())
	}
	return Receipt{Correction: c.correction, Notices: c.feedback.notices}, nil
}

func (c *checker) check() error {
	if err := c.checkPoint(); err != nil {
		return err
	}
	if err := c.checkRepeat(); err != nil {
		return err
	}

	switch c.correction.Kind {
	case Exchange:
		return c.checkExchange()
	case Scale:
		return c.checkScale()
	case Exclude:
		return c.checkExclude()
	case Accept, Dismiss:
		return c.checkStep()
	case Rename:
		return c.checkRename()
	default:
		return unknownKindError(c.correction.Kind)
	}
}

// covered returns the point that the correction names, or all the device's points if it names none.
func (c *checker) covered() []Point {
	return filterPoints(c.Device.Points, func(p Point) bool { return c.correction.Covers(p.Name) })
}

// counters returns the counters that the correction covers, and an error if there is none.
func (c *checker) counters() ([]Point, error) {
	counters := filterPoints(c.covered(), func(p Point) bool { return p.Counter })
	switch {
	case len(counters) > 0:
		return counters, nil
	case c.correction.Point != "":
		return nil, fmt.Errorf("%s is for counters, and %s is none", c.correction.Kind, c.correction.Point)
	}
	return nil, fmt.Errorf("%s is for counters, and %s has none", c.correction.Kind, c.correction.Device)
}

func (c *checker) checkPoint() error {
	if c.correction.Point == "" || len(c.covered()) > 0 {
		return nil
	}
	return fmt.Errorf("%s has no point %q%s",
		c.correction.Device, c.correction.Point, suggest.Hint(c.correction.Point, pointNames(c.Device.Points)))
}

// standing returns the device's standing corrections of a kind that share a point with this one.
func (c *checker) standing(kind Kind) List {
	names := c.Earlier.Names()
	return slices.DeleteFunc(c.Earlier.Standing(), func(other Correction) bool {
		sharesPoint := other.Covers(c.correction.Point) || c.correction.Covers(other.Point)
		return other.Kind != kind || names.Of(other) != c.correction.Key() || !sharesPoint
	})
}

// checkRepeat refuses a command that is run twice. The other kinds have stricter checks of their own.
func (c *checker) checkRepeat() error {
	made := c.correction
	if made.Kind != Exclude && made.Kind != Accept && made.Kind != Dismiss {
		return nil
	}
	for _, other := range c.standing(made.Kind) {
		if other.Covers(made.Point) && other.At.Equal(made.At) && other.From.Equal(made.From) && other.To.Equal(made.To) {
			return fmt.Errorf("the correction %s says that already", other.ID)
		}
	}
	return nil
}
