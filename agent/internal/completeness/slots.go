// Package completeness counts the slots that a device was expected to have, and the Good ones.
package completeness

import (
	"slices"
	"sort"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Count is a number of expected slots, and how many of them are Good.
type Count struct {
	Expected int64 `json:"expected"`
	Good     int64 `json:"good"`
}

// Slots is one device's. It is safe for concurrent use.
type Slots struct {
	runs []ledger.Run
}

// New returns the slots of runs that are in order.
func New(runs []ledger.Run) *Slots {
	return &Slots{runs: runs}
}

// Count counts the slots that start in [from, to). With the point "", a slot is Good if all its points are.
// A nil *Slots counts nothing.
func (s *Slots) Count(point string, from, to time.Time) Count {
	var count Count
	if s == nil {
		return count
	}
	first := sort.Search(len(s.runs), func(i int) bool { return s.runs[i].To.After(from) })
	for _, run := range s.runs[first:] {
		if !run.From.Before(to) {
			break
		}
		quality := run.Quality
		if point != "" {
			if !slices.Contains(run.Layout.Names, point) {
				continue
			}
			quality = run.Qualities().Point(point)
		}
		slots := run.Within(from, to).Slots()
		count.Expected += slots
		if quality == sdk.Good {
			count.Good += slots
		}
	}
	return count
}
