package store

import (
	"crypto/rand"
	"errors"
	"net/url"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The types of the store's events.
const (
	// EventLost tells of records that are lost. With a run, it tells which of its samples.
	EventLost = "data_lost"
	// EventRepaired tells of damage that cost no record.
	EventRepaired = "store_repaired"
)

// lossesKept bounds the list in the catalog. The events stay.
const lossesKept = 50

var errClosing = errors.New("the store is closing")

// Loss is damage that the store has repaired, or data that the disk limit has forced out.
type Loss struct {
	Time time.Time `json:"time"`
	File string    `json:"file"` // in the data folder
	// Records counts the readings, outages, blocks or events that are lost, if any are.
	Records int64  `json:"records"`
	Reason  string `json:"reason"`
	// Kept is where the damaged file was set aside.
	Kept string `json:"kept,omitempty"`
}

// loss is a Loss on its way to the outages and events that tell of it. Each
// step can be done again, so a crash on the way loses nothing.
type loss struct {
	Loss
	ID      string `json:"id"`
	Segment *name  `json:"segment,omitempty"` // whose records may be missing
	Slots   span   `json:"slots"`
	Settled bool   `json:"settled,omitempty"`
	// These are for a damaged segment of readings. End is the sequence number after
	// its last lost record, and Due is its entry's.
	Taken takenBefore `json:"taken,omitempty"`
	End   int64       `json:"end,omitempty"`
	Due   int64       `json:"due,omitempty"`
	// Milestones are its entry's too. At a start, the summaries say only later how far they had come.
	Milestones []milestone `json:"milestones,omitempty"`

	entered bool // in the ledger
}

// tookReadings reports whether the loss is damage that cost a segment of readings any records.
func (l loss) tookReadings() bool {
	return l.Records > 0 && l.Segment != nil && l.Segment.Series == Readings
}

// Losses returns the latest losses, oldest first.
func (r *Reader) Losses() []Loss {
	losses := []Loss{}
	r.inCatalog(func(c *catalog) {
		for _, l := range c.Losses {
			losses = append(losses, l.Loss)
		}
	})
	return losses
}

// addLoss passes over a loss that is still unsettled from an earlier try.
func (s *Store) addLoss(l loss) {
	l.ID = rand.Text()
	l.Time = s.clock.Now().UTC()
	known := false
	s.inCatalog(func(c *catalog) {
		known = slices.ContainsFunc(c.Losses, func(old loss) bool {
			return !old.Settled && !old.entered && old.File == l.File && old.Records == l.Records && old.Reason == l.Reason
		})
		if !known {
			c.Losses = append(c.Losses, l)
		}
		for len(c.Losses) > lossesKept && c.Losses[0].Settled {
			c.Losses = c.Losses[1:]
		}
	})
	if !known {
		s.log.Error(map[bool]string{
			true:  "the store has lost records",
			false: "the store has repaired a file",
		}[l.Records > 0],
			"file", s.folder.path(l.File), "records", l.Records, "reason", l.Reason, "kept", l.Kept)
	}
}

// lose makes a loss durable. The outages and events follow.
func (s *Store) lose(l loss) error {
	s.addLoss(l)
	return s.changeCatalog(func(c *catalog) {
		if h := s.holds[SummariesHold]; h != nil {
			c.noteUnsummarized(h.from)
		}
	})
}

func (s *Store) unsettled() (losses []loss) {
	s.inCatalog(func(c *catalog) {
		losses = slices.DeleteFunc(slices.Clone(c.Losses), func(l loss) bool { return l.Settled })
	})
	return losses
}

func (c *catalog) changeLoss(id string, change func(*loss)) {
	if i := slices.IndexFunc(c.Losses, func(l loss) bool { return l.ID == id }); i >= 0 {
		change(&c.Losses[i])
	}
}

// enterLosses brings the ledger to agree with the segments, and queues the outages.
func (s *Store) enterLosses(starting bool) error {
	for _, l := range s.unsettled() {
		if l.entered {
			continue
		}
		if l.Segment != nil && l.Segment.Series == Readings {
			var parts []span
			s.inCatalog(func(c *catalog) { parts = c.unexpired(l.Slots) })
			for _, part := range parts {
				if err := s.reconcile(l, part, starting); err != nil {
					return err
				}
			}
		}
		s.inCatalog(func(c *catalog) { c.changeLoss(l.ID, func(l *loss) { l.entered = true }) })
	}
	return nil
}

// settleLosses stores the outages and events of the losses that have none yet.
func (s *Store) settleLosses() error {
	s.settling.Lock()
	defer s.settling.Unlock()
	if err := s.enterLosses(false); err != nil {
		return err
	}
	losses := slices.DeleteFunc(s.unsettled(), func(l loss) bool { return !l.entered })
	if len(losses) == 0 {
		return nil
	}
	s.writing.Lock()
	err := s.saveLedger()
	s.writing.Unlock()
	for i := 0; i < len(losses) && err == nil; i++ {
		l := losses[i]
		var events []*sdk.Event
		if l.Segment != nil && l.Segment.Series == Blocks {
			events, err = s.lostSamples(l)
		}
		if err == nil {
			err = s.Streams.Record(nil, append(events, l.event(s.currentSite())))
		}
		if err == nil {
			err = s.changeCatalog(func(c *catalog) { c.changeLoss(l.ID, func(l *loss) { l.Settled = true }) })
		}
	}
	return err
}

func (l loss) event(site string) *sdk.Event {
	e := &sdk.Event{
		Type:   EventRepaired,
		Site:   site,
		Time:   l.Time,
		Fields: map[string]sdk.Value{"file": sdk.StringValue(l.File), "reason": sdk.StringValue(l.Reason)},
	}
	if l.Records > 0 {
		e.Type = EventLost
		e.Fields["records"] = sdk.IntValue(l.Records)
	}
	e.ID = url.PathEscape(site) + "/" + e.Type + "/" + l.ID
	return e
}

// lostSamples returns an event for each stretch that a run of a damaged segment
// lacks, and that no event explains.
func (s *Store) lostSamples(l loss) (events []*sdk.Event, err error) {
	r := s.passiveReader()
	defer r.Close()
	var runs []*Run
	runs, err = s.Streams.runs("TRUE")
	if err != nil {
		return nil, err
	}
	oldest := l.Segment.ID
	if kept := s.entries(Blocks); len(kept) > 0 {
		oldest = min(oldest, kept[0].ID)
	}
	for _, run := range runs {
		if !run.touches(l.Segment.ID) {
			continue
		}
		stored, err := r.Stretches(run)
		if err != nil {
			return nil, err
		}
		recorded := Stretch{0, run.Extent}
		if len(stored) > 0 { // the saved extent of an open run can be behind its blocks
			recorded.End = max(recorded.End, stored[len(stored)-1].End)
		}
		if run.Start.Segment < oldest { // its beginning was removed on purpose
			if len(stored) == 0 {
				continue
			}
			recorded.First = stored[0].First
		}
		told, err := s.Streams.load("run = ? AND type IN (?, ?)", runKey(run.Input, run.ID), EventHole, EventLost)
		if err != nil {
			return nil, err
		}
		for _, lost := range uncovered(recorded, stored, told) {
			events = append(events, lostEvent(run.Run, "", lost, lost.End-lost.First, reasonDamage, l.Time))
		}
	}
	return events, nil
}
