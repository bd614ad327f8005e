package store

// SummariesHold names the hold of the summaries. It is the one whose readings,
// if they go all the same, the store lists for [Reader.Unsummarized].
const SummariesHold = "summaries"

// crowdedSegments is how many whole segments a hold may keep before its owner is asked to move on.
// That is a quarter of the readings' room.
const crowdedSegments = 4

// retentionHold keeps readings past their retention for someone who has yet to read them.
type retentionHold struct {
	from    Position
	crowded chan struct{}
}

// keeps reports whether the hold needs a segment of readings.
func (h *retentionHold) keeps(e entry) bool {
	return h != nil && h.from.Compare(Position{Segment: e.ID, Sequence: e.Count}) < 0
}

// Hold keeps the readings from a position on past their retention, until the next call with the same name.
// At max_disk they go after the readings that nobody needs, and before those that an output lacks.
//
// The channel is the same for each call with a name. It receives when the held readings
// take so much of the store's room that their reader should not wait for its usual time.
func (s *Store) Hold(name string, from Position) (crowded <-chan struct{}) {
	changed := false
	s.inCatalog(func(c *catalog) {
		if s.holds[name] == nil {
			s.holds[name] = &retentionHold{crowded: make(chan struct{}, 1)}
		}
		s.holds[name].from = from
		crowded = s.holds[name].crowded
		if name == SummariesHold {
			changed = c.noteUnsummarized(from)
		}
	})
	if changed {
		s.report("save its catalog", s.changeCatalog(func(*catalog) {}))
	}
	return crowded
}

// isHeld reports whether any hold needs a segment of readings. The caller holds s.mu.
func (s *Store) isHeld(e entry) bool {
	for _, h := range s.holds {
		if h.keeps(e) {
			return true
		}
	}
	return false
}

// signalCrowdedHolds wakes the owner of each hold that keeps too much.
func (s *Store) signalCrowdedHolds() {
	limit := crowdedSegments * s.segmentBytes(Readings)
	s.inCatalog(func(c *catalog) {
		for _, h := range s.holds {
			var bytes int64
			for _, e := range c.of(Readings) {
				if h.keeps(e) {
					bytes += e.Bytes
				}
			}
			if bytes < limit {
				continue
			}
			select {
			case h.crowded <- struct{}{}:
			default:
			}
		}
	})
}
