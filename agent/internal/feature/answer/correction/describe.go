package correction

import (
	"fmt"
	"time"
)

// Describe says what a correction declares, with its times in a zone.
func (c Correction) Describe(zone *time.Location) string {
	when := func(t time.Time) string { return t.In(zone).Format(time.RFC3339) }
	switch c.Kind {
	case Exchange:
		return fmt.Sprintf("exchanged at %s: the old meter ended at %s, and the new one began at %s",
			when(c.At), c.Old, c.New)
	case Scale:
		return fmt.Sprintf("multiplied by %s from %s to %s", c.Factor, when(c.From), when(c.To))
	case Exclude:
		return fmt.Sprintf("the values from %s to %s count as missing", when(c.From), when(c.To))
	case Accept:
		return fmt.Sprintf("the step that ends at %s was consumption", when(c.At))
	case Dismiss:
		return fmt.Sprintf("the step that ends at %s was no consumption", when(c.At))
	case Rename:
		if c.At.IsZero() {
			return "continues as " + c.NewName
		}
		return fmt.Sprintf("continues as %s, with its readings before %s", c.NewName, when(c.At))
	}
	return "lost to damage"
}
