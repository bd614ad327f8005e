package store

import (
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// An outage that stands for lost records is stored once, like any other, since the
// ledger and queries need it. The outputs that had taken those records must not
// hear of it, so the catalog notes which outputs pass over which positions.

// audience says which outputs hear of an outage. The zero audience is all of them.
type audience struct {
	// Spared lists the outputs that do not, so that one which is added later does.
	Spared []string `json:"spared,omitempty"`
	// awaited lists the outputs that were being sent the lost records, and are spared if they store them.
	awaited []string
}

func (a audience) equal(other audience) bool {
	return slices.Equal(a.Spared, other.Spared) && slices.Equal(a.awaited, other.awaited)
}

// handOver spares an heir only what both it and the old output were spared.
func (a *audience) handOver(old, heir string, heirIsNew bool) {
	spared := slices.Contains(a.Spared, old) && (heirIsNew || slices.Contains(a.Spared, heir))
	a.Spared = without(a.Spared, heir)
	if spared {
		a.Spared = append(a.Spared, heir)
	}
}

// without returns a copy, since audiences share their lists.
func without(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
}

// notice is consecutive outages that have one audience.
type notice struct {
	From  Position `json:"from"`
	Count int      `json:"count"`
	audience
}

// enter queues outages that stand in the stead of what the ledger has for their slots.
func (s *Store) enter(outages []*sdk.Outage, a audience) error {
	for _, o := range outages {
		if err := s.ledger.Add(o); err != nil {
			return err
		}
		s.unwritten = append(s.unwritten, o)
		if !a.equal(audience{}) {
			s.audiences[o] = a
		}
	}
	return nil
}

// saveNotices notes the audiences of the outages that the next commit stores. It comes
// before the commit, so that no crash leaves an outage without its notice.
func (s *Store) saveNotices() error {
	if len(s.audiences) == 0 {
		return nil
	}
	var notices []notice
	next := s.end
	for _, record := range s.unwritten {
		outage, ok := record.(*sdk.Outage)
		if !ok {
			continue // pack puts the outages first, and keeps their order
		}
		if a, limited := s.audiences[outage]; limited {
			last := len(notices) - 1
			if last >= 0 && notices[last].From.Add(notices[last].Count) == next && notices[last].equal(a) {
				notices[last].Count++
			} else {
				notices = append(notices, notice{From: next, Count: 1, audience: a})
			}
		}
		next = next.Add(1)
	}
	return s.changeCatalog(func(c *catalog) {
		// A commit that failed has left its notices.
		c.Notices = slices.DeleteFunc(c.Notices, func(n notice) bool { return n.From.Compare(s.end) >= 0 })
		c.Notices = append(c.Notices, notices...)
	})
}

// audienceAt returns who hears of the record at a position.
func (s *Store) audienceAt(at Position, record sdk.Record) (a audience) {
	if record.Kind() != sdk.KindOutage {
		return audience{}
	}
	s.inCatalog(func(c *catalog) {
		for _, n := range c.Notices {
			if n.From.Compare(at) <= 0 && at.Compare(n.From.Add(n.Count)) < 0 {
				a = n.audience
			}
		}
	})
	return a
}

// handOverNotices gives an heir the place of an output that it takes over, in every audience.
func (s *Store) handOverNotices(old, heir string) error {
	var hasOld, hasHeir bool
	s.inCatalog(func(c *catalog) {
		hasOld = slices.Contains(c.Outputs[old], Readings)
		hasHeir = slices.Contains(c.Outputs[heir], Readings)
	})
	if !hasOld {
		return nil
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	for outage, a := range s.audiences {
		a.handOver(old, heir, !hasHeir)
		s.audiences[outage] = a
	}
	return s.changeCatalog(func(c *catalog) {
		for i := range c.Notices {
			c.Notices[i].handOver(old, heir, !hasHeir)
		}
		for i := range c.Losses {
			c.Losses[i].Taken = c.Losses[i].Taken.handOver(old, heir, !hasHeir)
		}
	})
}

// Reader returns a reader that passes over the outages which do not concern the cursor's output.
func (c *Cursor) Reader() *Reader {
	r := c.store.Reader()
	r.output = c.output
	return r
}

// spared reports whether the reader's output, if it has one, passes over a record.
func (r *Reader) spared(at Position, record sdk.Record) bool {
	return r.output != "" && slices.Contains(r.store.audienceAt(at, record).Spared, r.output)
}

// Select tells the store which records the output takes. It is not said to lose any others.
func (c *Cursor) Select(selects func(sdk.Record) bool) {
	c.store.selections.Store(c.output, selects)
}

// selection returns which records an output takes. Without a word from it, that is all.
func (s *Store) selection(output string) func(sdk.Record) bool {
	if selects, ok := s.selections.Load(output); ok {
		return selects.(func(sdk.Record) bool)
	}
	return func(sdk.Record) bool { return true }
}

// Sending notes that the records from the cursor up to these positions are about to go
// out. If the disk limit removes them meanwhile, they are lost only if the output then fails.
// Sending returns false if some may have been removed already; they must then be read again.
func (c *Cursor) Sending(to Positions) bool {
	s := c.store
	s.trimming.Lock()
	defer s.trimming.Unlock()
	c.endSending(false)
	if c.backlogsLost != s.backlogsLost {
		c.backlogsLost = s.backlogsLost
		return false
	}
	s.sending[c.output] = to[Readings]
	return true
}

// endSending settles whether the output hears of the loss of the batch that was under way. It needs s.trimming.
func (c *Cursor) endSending(stored bool) {
	s := c.store
	delete(s.sending, c.output)
	changed := false
	s.inCatalog(func(k *catalog) {
		for i := range k.Notices {
			n := &k.Notices[i]
			if !slices.Contains(n.awaited, c.output) {
				continue
			}
			n.awaited = without(n.awaited, c.output)
			if stored {
				n.Spared = append(slices.Clone(n.Spared), c.output)
				changed = true
			}
		}
	})
	if changed {
		s.report("save its catalog", s.changeCatalog(func(*catalog) {}))
	}
}
