package store

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
)

// span is a closed range of slots, in Unix nanoseconds.
type span struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

var noSlots = span{math.MaxInt64, math.MinInt64}

func (s span) empty() bool         { return s.First > s.Last }
func (s span) join(o span) span    { return span{min(s.First, o.First), max(s.Last, o.Last)} }
func (s span) touches(o span) bool { return max(s.First, o.First) <= min(s.Last, o.Last) }

func (s span) reaches(from, to time.Time) bool {
	return s.Last >= from.UnixNano() && s.First < to.UnixNano()
}

func (s span) period() (from, to time.Time) {
	return time.Unix(0, s.First).UTC(), time.Unix(0, s.Last+1).UTC()
}

// name names a segment.
type name struct {
	Series Series `json:"series"`
	ID     int64  `json:"id"`
}

// entry is what a segment should hold. While it is open, it may hold more.
type entry struct {
	name
	Open  bool  `json:"open,omitempty"`
	Count int64 `json:"count"`
	span
	Revision int   `json:"revision,omitempty"` // the highest
	Bytes    int64 `json:"bytes,omitempty"`
	// Due is a slot before which every device had its records at the last commit, or 0 if that is not known.
	Due        int64       `json:"due,omitempty"`
	Milestones []milestone `json:"milestones,omitempty"`
	// Closed is when, by the catalog's age and by the clock.
	Closed   time.Duration `json:"closed,omitempty"`
	ClosedAt time.Time     `json:"closed_at,omitzero"`
}

func (e *entry) include(other entry) {
	if other.Count > e.Count {
		e.Due = cmp.Or(other.Due, e.Due)
		e.Milestones = other.Milestones // the old ones say nothing of the new records
	}
	e.Count, e.span, e.Revision = max(e.Count, other.Count), e.join(other.span), max(e.Revision, other.Revision)
}

// catalog lists what the folder should hold. It tells a deleted segment from one
// that retention has removed, and spares a start from reading them all.
type catalog struct {
	ID       string              `json:"id"` // the store's
	Segments []entry             `json:"segments"`
	Highest  [seriesCount]int64  `json:"highest"` // segment ever made
	Files    []string            `json:"files"`
	Outputs  map[string][]Series `json:"outputs"`
	// Expired holds the slots whose readings may have been removed on purpose.
	Expired []span `json:"expired"`
	// Unsummarized holds the slots whose readings may be gone without the summaries having them.
	Unsummarized []span `json:"unsummarized,omitempty"`
	// Notices holds the audiences of the outages that are not for every output.
	Notices []notice `json:"notices,omitempty"`
	// Forgotten holds the slots that may have had revisions which the store has lost.
	Forgotten struct {
		span
		Revision int `json:"revision"`
	} `json:"forgotten"`
	Losses     []loss `json:"losses"`
	LostEvents int64  `json:"lost_events"`
	// Corrections lists the events of corrections by their ids.
	Corrections map[string]ListedCorrection `json:"corrections,omitempty"`
	// CrowdedPeak is the store's size when the disk's free space ran low, and 0 while there is plenty.
	CrowdedPeak int64 `json:"crowded_peak,omitempty"`
	// Ancestry outlasts a restore, which ID does not.
	Ancestry ancestry `json:"ancestry"`
	age
}

// age is the time for which the store has existed, by a clock that cannot be trusted.
type age struct {
	Age   time.Duration `json:"age"`
	Clock time.Time     `json:"clock"`
	// Back is how far the clock has stepped back, which its next jump only makes up for.
	Back time.Duration `json:"back,omitempty"`
}

// tick counts the time since the last tick, but no more than longest.
func (a *age) tick(now time.Time, longest time.Duration) {
	now = now.Round(0).UTC()
	switch step := now.Sub(a.Clock); {
	case a.Clock.IsZero():
	case step < 0:
		a.Back = max(a.Back, a.Clock.Sub(now))
	case step > longest:
		a.Age = a.Age + min(max(0, step-a.Back), longest)
		a.Back = 0
	default:
		a.Age += step
	}
	a.Clock = now
}

// expired needs the clock to agree with the age, unless the clock is before the segment's.
func (a *age) expired(e entry, retention time.Duration) bool {
	return a.Age-e.Closed > retention && (a.Clock.Sub(e.ClosedAt) > retention || a.Clock.Before(e.ClosedAt))
}

// catalog returns the catalog, brought up to the mark. With an error it is empty.
func (f folder) catalog() (c catalog, err error) {
	c.Forgotten.span = noSlots
	err = readState(f.path(catalogFile), &c)
	m, _ := f.mark() // without it the catalog is merely behind
	for _, open := range m.Open {
		if e := c.find(open.name); e != nil && e.Open {
			e.include(open)
		} else if open.ID > c.Highest[open.Series] {
			c.add(open)
		}
	}
	return c, err
}

func (c *catalog) find(n name) *entry {
	if i := slices.IndexFunc(c.Segments, func(e entry) bool { return e.name == n }); i >= 0 {
		return &c.Segments[i]
	}
	return nil
}

func (c *catalog) add(e entry) {
	c.Segments = append(c.Segments, e)
	c.Highest[e.Series] = max(c.Highest[e.Series], e.ID)
	slices.SortFunc(c.Segments, func(a, b entry) int { return cmp.Or(cmp.Compare(a.Series, b.Series), cmp.Compare(a.ID, b.ID)) })
}

func (c *catalog) of(series Series) []entry {
	return slices.DeleteFunc(slices.Clone(c.Segments), func(e entry) bool { return e.Series != series })
}

func (c *catalog) remove(n name) {
	c.Segments = slices.DeleteFunc(c.Segments, func(e entry) bool { return e.name == n })
	if n.Series == Readings {
		c.Notices = slices.DeleteFunc(c.Notices, func(one notice) bool { return one.From.Segment == n.ID })
	}
}

// adopt adds the segments that are on disk and not listed, as open ones of which nothing is known.
func (c *catalog) adopt(f folder) error {
	for _, series := range []Series{Readings, Blocks} {
		ids, err := f.segments(series)
		if err != nil {
			return err
		}
		for _, id := range ids {
			if c.find(name{series, id}) == nil {
				c.add(entry{name: name{series, id}, Open: true, span: noSlots})
			}
		}
	}
	return nil
}

// expire removes a segment on purpose. Spans with no segment between them become one.
func (c *catalog) expire(e entry) {
	c.remove(e.name)
	if e.empty() {
		return
	}
	spans := append(slices.Clone(c.Expired), e.span)
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.First, b.First) })
	c.Expired = spans[:1]
	for _, s := range spans[1:] {
		last := &c.Expired[len(c.Expired)-1]
		between := span{last.Last + 1, s.First - 1}
		if slices.ContainsFunc(c.Segments, func(kept entry) bool { return kept.touches(between) }) {
			c.Expired = append(c.Expired, s)
		} else {
			*last = last.join(s)
		}
	}
}

// unexpired returns the parts of a span in which every reading should be there.
func (c *catalog) unexpired(s span) (parts []span) {
	for _, gone := range c.Expired {
		if gone.touches(s) {
			parts = append(parts, span{s.First, gone.First - 1})
			s.First = gone.Last + 1
		}
	}
	return slices.DeleteFunc(append(parts, s), span.empty)
}

// inCatalog calls use with the catalog, which it may change in memory.
func (s *Store) inCatalog(use func(*catalog)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use(&s.catalog)
}

func (s *Store) entries(series Series) (entries []entry) {
	s.inCatalog(func(c *catalog) { entries = c.of(series) })
	return entries
}

// changeCatalog changes the catalog and saves it. After an error the change
// stands in memory, and the next save has it.
func (s *Store) changeCatalog(change func(*catalog)) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	var text []byte
	s.inCatalog(func(c *catalog) {
		c.tick(s.clock.Now(), min(2*segmentAge, s.limits.Load().Retention/2))
		change(c)
		text = encodeState(c)
	})
	if err := writeWhole(s.folder.path(catalogFile), text); err != nil {
		return fmt.Errorf("writing %s: %w", s.folder.path(catalogFile), err)
	}
	return nil
}

// closeEntry notes in memory that a segment is complete.
func (s *Store) closeEntry(found entry) {
	bytes := fileSize(s.folder.segment(found.name))
	s.inCatalog(func(c *catalog) {
		c.tick(s.clock.Now(), min(2*segmentAge, s.limits.Load().Retention/2))
		if e := c.find(found.name); e != nil {
			e.include(found)
			if e.Open {
				e.Open = false
				e.Closed = c.Age
				e.ClosedAt = c.Clock
			}
			e.Bytes = bytes
		}
	})
}

// committed notes a commit to a segment, and lets readers know.
func (s *Store) committed(added entry) {
	s.inCatalog(func(c *catalog) {
		if e := c.find(added.name); e != nil {
			e.include(added)
		}
	})
	s.advance(added.Series, Position{added.ID, added.Count})
}
