package correction

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"
)

// List holds corrections, undone ones too, in the order in which they were recorded.
type List []Correction

// With joins two lists, such as those of two stores. It has each
// correction once, and as undone if either list says so.
func (l List) With(other List) List {
	joined := make(List, 0, len(l)+len(other))
	indexOf := map[string]int{}
	for _, c := range slices.Concat(l, other) {
		index, known := indexOf[c.ID]
		if !known || c.ID == "" {
			indexOf[c.ID] = len(joined)
			joined = append(joined, c)
			continue
		}
		undone := firstUndoing(joined[index].Undone, c.Undone)
		if joined[index].Kind == "" {
			joined[index] = c
		}
		joined[index].Undone = undone
	}

	slices.SortStableFunc(joined, func(a, b Correction) int {
		return cmp.Or(a.Recorded.Compare(b.Recorded), cmp.Compare(a.ID, b.ID))
	})
	return joined
}

func firstUndoing(a, b *Undoing) *Undoing {
	if a == nil || b != nil && b.Recorded.Before(a.Recorded) {
		return b
	}
	return a
}

// Standing returns the corrections that are not undone.
func (l List) Standing() List {
	return slices.DeleteFunc(l.With(nil), func(c Correction) bool { return c.Undone != nil })
}

// Find returns the correction with an id.
func (l List) Find(id string) (Correction, bool) {
	i := slices.IndexFunc(l, func(c Correction) bool { return c.ID == id })
	if i < 0 {
		return Correction{}, false
	}
	return l[i], true
}

// NewID returns an id that none in the list has.
func (l List) NewID() string {
	for {
		id := strings.ToLower(rand.Text()[:idChars])
		if _, taken := l.Find(id); !taken {
			return id
		}
	}
}

// Undo returns the correction that a request names, as undone.
func (l List) Undo(q UndoRequest, now time.Time) (Correction, error) {
	if err := q.checkLengths(); err != nil {
		return Correction{}, err
	}
	c, found := l.Find(strings.ToLower(strings.TrimSpace(q.ID)))
	if !found {
		return c, fmt.Errorf("there is no correction %.50q; `rollcall correct list` shows the ids", q.ID)
	}
	if c.Undone != nil {
		return c, fmt.Errorf("%s is already undone; to have it again, make it anew", c.ID)
	}
	c.Undone = &Undoing{Reason: strings.TrimSpace(q.Reason), By: q.By, Address: q.Address, Recorded: now.Round(0).UTC()}
	return c, nil
}
