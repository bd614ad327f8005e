package catalog

import "slices"

// When records are lost, an outage is stored in their place. It is stored once, like any other outage, since the ledger
// and queries need it. But an output that received the records before they were lost must not be sent that outage. So
// the catalog lists which outputs skip the outages at which positions.

// OutageFilter says which outputs skip an outage. With the zero value, every output is sent the outage. Copies of a
// filter share their slices, so replace a slice and never modify it.
type OutageFilter struct {
	// SkippedBy lists the outputs that are not sent the outage. Any other output is, including one that is added later.
	SkippedBy []string `json:"spared,omitempty"`
	// InFlightTo lists the outputs that were being sent the records when the records were lost. An output moves to
	// SkippedBy if that write succeeds.
	InFlightTo []string `json:"-"`
}

// Equal reports whether both have the same lists.
func (a OutageFilter) Equal(other OutageFilter) bool {
	return slices.Equal(a.SkippedBy, other.SkippedBy) && slices.Equal(a.InFlightTo, other.InFlightTo)
}

// TakeOver describes an output that takes over the backlog of one that has left the pipeline.
type TakeOver struct {
	From, To string
	// ToIsNew says that the output To has no cursor of its own among the readings.
	ToIsNew bool
}

// After returns the filter as it is after a take-over. The output that takes over skips the outage only if the old
// output did and, unless it is new, it did so itself.
func (a OutageFilter) After(t TakeOver) OutageFilter {
	skipped := slices.Contains(a.SkippedBy, t.From) && (t.ToIsNew || slices.Contains(a.SkippedBy, t.To))
	a.SkippedBy = without(a.SkippedBy, t.To)
	if skipped {
		a.SkippedBy = append(a.SkippedBy, t.To)
	}
	return a
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
}

// FilteredRange is a range of consecutive outages that have the same filter.
type FilteredRange struct {
	From  Position `json:"from"`
	Count int      `json:"count"`
	OutageFilter
}

// End returns the position after the last of the outages.
func (n FilteredRange) End() Position { return n.From.Add(n.Count) }

// FilterAt returns the filter of the outage at a position.
func (c *Contents) FilterAt(at Position) OutageFilter {
	for _, filtered := range slices.Backward(c.FilteredRanges) {
		if !at.Before(filtered.From) && at.Before(filtered.End()) {
			return filtered.OutageFilter
		}
	}
	return OutageFilter{}
}

// EndInFlight records the result of the write that was in flight to an output. If the output has stored the batch, it
// skips the outages that replace those records. EndInFlight reports whether the catalog must be saved.
func (c *Contents) EndInFlight(output string, stored bool) bool {
	changed := false
	for i := range c.FilteredRanges {
		filtered := &c.FilteredRanges[i]
		if !slices.Contains(filtered.InFlightTo, output) {
			continue
		}
		filtered.InFlightTo = without(filtered.InFlightTo, output)
		if stored {
			filtered.SkippedBy = append(slices.Clone(filtered.SkippedBy), output)
			changed = true
		}
	}
	return changed
}

// ApplyTakeOver updates every outage filter and loss for an output that takes over another output's backlog.
func (c *Contents) ApplyTakeOver(t TakeOver) {
	for i := range c.FilteredRanges {
		c.FilteredRanges[i].OutageFilter = c.FilteredRanges[i].After(t)
	}
	for i := range c.Losses {
		c.Losses[i].Taken = c.Losses[i].Taken.after(t)
	}
}

// TakenBefore says how much of a segment's lost records each output had already received: it has all those for slots
// before the given time, in Unix nanoseconds. An output that is not listed has none of them.
type TakenBefore map[string]int64

// Intersect combines two losses. For each output that is listed in both, it keeps the earlier slot.
func (t TakenBefore) Intersect(other TakenBefore) TakenBefore {
	both := TakenBefore{}
	for output, before := range t {
		if otherBefore, ok := other[output]; ok {
			both[output] = min(before, otherBefore)
		}
	}
	return both
}

// UpTo returns a copy in which no output's slot is later than the given one.
func (t TakenBefore) UpTo(slot int64) TakenBefore {
	limited := TakenBefore{}
	for output, before := range t {
		limited[output] = min(before, slot)
	}
	return limited
}

// after returns a copy in which the new owner of a backlog has only what both outputs have.
func (t TakenBefore) after(takeOver TakeOver) TakenBefore {
	next := TakenBefore{}
	if before, ok := t[takeOver.From]; ok {
		next[takeOver.To] = before
	}
	if !takeOver.ToIsNew {
		next = next.Intersect(t)
	}
	for output, before := range t {
		if output != takeOver.To {
			next[output] = before
		}
	}
	return next
}
