package counter

import (
	"sort"
)

// A step's kind must not depend on the period that is asked for, and yet a
// report cannot read every counter's whole past. So a curve can tell whether
// more samples on either side could change it within a period.

const (
	// anchorRises rises in a row end any glitch, so samples before them cannot affect the steps after them.
	anchorRises = 2*fewSteps + 2
	// glitchDays is the margin beyond historyDays, for glitches that begin outside the history and reach into it.
	glitchDays = 8
)

// ContextDays is how many days with rises a curve needs on each side of a period, for more samples to change nothing in
// the period.
const ContextDays = historyDays + glitchDays

// IsPlain reports whether every step is ordinary, whatever lies outside the samples.
func (c *Curve) IsPlain() bool { return c.plain }

// IsStableFrom reports whether earlier samples would leave the curve as it is from a time on.
func (c *Curve) IsStableFrom(from int64) bool {
	if !c.plain {
		return c.history.indexOf(from) >= ContextDays
	}
	end := sort.Search(len(c.nodes), func(i int) bool { return c.nodes[i].at > from })
	return hasAnchor(c.nodes[:end])
}

// IsStableTo reports whether later samples would leave the curve as it is up to a time.
func (c *Curve) IsStableTo(to int64) bool {
	if !c.plain {
		return len(c.history.days)-c.history.indexOf(to)-1 >= ContextDays
	}
	return hasAnchor(c.nodes[c.find(to).next:])
}

func hasAnchor(nodes []node) bool {
	rises := 0
	for i := 1; i < len(nodes) && rises < anchorRises; i++ {
		if nodes[i].value != nodes[i-1].value {
			rises++
		}
	}
	return rises == anchorRises
}
