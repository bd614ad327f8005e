package catalog

import "slices"

// An outage that stands for lost records is stored once, like any other, since the
// ledger and queries need it. The outputs that had taken those records must not
// hear of it, so the catalog notes which outputs pass over which positions.

// Audience says which outputs hear of an outage. The zero Audience is all of them.
// Audiences share their lists, so a list is replaced and never changed.
type Audience struct {
	// Spared lists the outputs that do not hear of it. So an output that is added later does.
	Spared []string `json:"spared,omitempty"`
	// Awaited lists the outputs that were being sent the lost records, and are spared if they store them.
	Awaited []string `json:"-"`
}

// Equal reports whether both have the same lists.
func (a Audience) Equal(other Audience) bool {
	return slices.Equal(a.Spared, other.Spared) && slices.Equal(a.Awaited, other.Awaited)
}

// TakeOver describes an output that takes over the backlog of one that has left the pipeline.
type TakeOver struct {
	From, To string
	// ToIsNew says that the output To has no cursor of its own among the readings.
	ToIsNew bool
}

// After returns the audience after a take-over, which spares the new owner only what both outputs were spared.
func (a Audience) After(t TakeOver) Audience {
	spared := slices.Contains(a.Spared, t.From) && (t.ToIsNew || slices.Contains(a.Spared, t.To))
	a.Spared = without(a.Spared, t.To)
	if spared {
		a.Spared = append(a.Spared, t.To)
	}
	return a
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
}

// Notice is consecutive outages that have one audience.
type Notice struct {
	From  Position `json:"from"`
	Count int      `json:"count"`
	Audience
}

// End returns the position after the last of the outages.
func (n Notice) End() Position { return n.From.Add(n.Count) }

// AudienceAt returns who hears of the outage at a position.
func (c *Contents) AudienceAt(at Position) Audience {
	for _, notice := range slices.Backward(c.Notices) {
		if !at.Before(notice.From) && at.Before(notice.End()) {
			return notice.Audience
		}
	}
	return Audience{}
}

// StopAwaiting ends the wait for an output's answer. If it has stored its batch, it is spared the outages
// that stand for those records. StopAwaiting reports whether the catalog needs to be saved for that.
func (c *Contents) StopAwaiting(output string, stored bool) bool {
	changed := false
	for i := range c.Notices {
		notice := &c.Notices[i]
		if !slices.Contains(notice.Awaited, output) {
			continue
		}
		notice.Awaited = without(notice.Awaited, output)
		if stored {
			notice.Spared = append(slices.Clone(notice.Spared), output)
			changed = true
		}
	}
	return changed
}

// ApplyTakeOver gives an output the place of the one that it takes over, in every notice and loss.
func (c *Contents) ApplyTakeOver(t TakeOver) {
	for i := range c.Notices {
		c.Notices[i].Audience = c.Notices[i].After(t)
	}
	for i := range c.Losses {
		c.Losses[i].Taken = c.Losses[i].Taken.after(t)
	}
}

// TakenBefore has, for each output, the slot before which it lacks none of the records that
// a segment has lost. An output that is not listed lacks them all.
type TakenBefore map[string]int64

// Intersect returns what the outputs have of two losses together.
func (t TakenBefore) Intersect(other TakenBefore) TakenBefore {
	both := TakenBefore{}
	for output, before := range t {
		if otherBefore, ok := other[output]; ok {
			both[output] = min(before, otherBefore)
		}
	}
	return both
}

// UpTo returns a copy in which no output has anything from a slot on.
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
