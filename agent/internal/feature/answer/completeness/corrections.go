package completeness

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Corrections holds the renames and exclusions that have not been undone. The zero value has none.
type Corrections struct {
	names correction.Names
	// Both maps are by a device's present name.
	earlierNames map[ledger.Key][]ledger.Key
	exclusions   map[ledger.Key][]correction.Correction
}

// CorrectionsOf picks from a list the corrections that affect completeness.
func CorrectionsOf(list correction.List) Corrections {
	c := Corrections{
		names:        list.Names(),
		earlierNames: map[ledger.Key][]ledger.Key{},
		exclusions:   map[ledger.Key][]correction.Correction{},
	}
	for _, stored := range c.names.Renamed() {
		for _, present := range c.PresentNames(stored) {
			if present != stored && !slices.Contains(c.earlierNames[present], stored) {
				c.earlierNames[present] = append(c.earlierNames[present], stored)
			}
		}
	}

	for _, standing := range list.Standing() {
		if standing.Kind == correction.Exclude {
			device := c.names.Of(standing)
			c.exclusions[device] = append(c.exclusions[device], standing)
		}
	}
	return c
}

// PresentNames returns the present names of the devices whose records were stored under one name. There are several if
// the name has passed from one device to another.
func (c Corrections) PresentNames(stored ledger.Key) []ledger.Key {
	var names []ledger.Key
	for _, span := range c.names.Spans(stored) {
		names = append(names, span.Present)
	}
	return names
}

// NameAt returns the present name of the device that a pipeline calls by a name at a time.
func (c Corrections) NameAt(key ledger.Key, t time.Time) ledger.Key {
	return c.names.At(key, t.UnixNano())
}

// storedNames returns the names under which a device can have records.
func (c Corrections) storedNames(device ledger.Key) []ledger.Key {
	return append([]ledger.Key{device}, c.earlierNames[device]...)
}

// rename divides a track among the devices that it belongs to now.
func (c Corrections) rename(t Track) []Track {
	spans := c.names.Spans(t.Key)
	if len(spans) == 1 && spans[0].Present == t.Key {
		return []Track{t}
	}

	parts := make([]Track, len(spans))
	for i, span := range spans {
		from := time.Unix(0, span.From)
		to := time.Unix(0, span.To)
		parts[i] = Track{
			Key:       span.Present,
			Before:    within(t.Before, from, to),
			Stretches: within(t.Stretches, from, to),
			After:     within(t.After, from, to),
			Schedule:  t.Schedule,
			Inherited: periodsWithin(t.Inherited, from, to),
		}
		for _, end := range t.CopyEnds {
			if !end.Before(from) && end.Before(to) {
				parts[i].CopyEnds = append(parts[i].CopyEnds, end)
			}
		}
		if !t.Due.Before(from) && t.Due.Before(to) {
			parts[i].Due = t.Due
		}
	}
	return parts
}

// exclude makes the Good values in an exclusion's period and points count as missing.
func exclude(parts []Part, c correction.Correction) []Part {
	result := make([]Part, 0, len(parts)+2)
	for _, part := range parts {
		excluded := part
		excluded.Run = part.Within(c.From, c.To)
		if excluded.Slots() == 0 || !excluded.excludePoints(c) {
			result = append(result, part)
			continue
		}

		before := part
		after := part
		before.Run = part.Within(part.From, c.From)
		after.Run = part.Within(c.To, part.To)
		for _, piece := range []Part{before, excluded, after} {
			if piece.Slots() > 0 {
				result = append(result, piece)
			}
		}
	}
	return result
}

// excludePoints makes the Good points that a correction covers missing, and reports whether there were any.
func (p *Part) excludePoints(c correction.Correction) bool {
	if p.Mix != nil {
		return p.excludeInShares(c)
	}
	problems := p.Problems()
	known := len(problems)
	for _, point := range p.Layout.Names {
		if c.Covers(point) && problems[point] == 0 {
			problems[point] = sdk.BadOutOfService
		}
	}
	if len(problems) == known {
		return false
	}

	p.Run = withProblems(p.Run, problems)
	p.Reason = fmt.Sprintf("excluded by correction %s: %s", c.ID, c.Reason)
	p.Derived = true
	return true
}

// excludeInShares is excludePoints for a part with a mix.
func (p *Part) excludeInShares(c correction.Correction) bool {
	mix := *p.Mix
	mix.Shares = slices.Clone(mix.Shares)
	verdicts := make([]Verdict, len(mix.Shares))
	copy(verdicts, p.shares)
	found := false
	for i, share := range mix.Shares {
		like := Part{Stretch: Stretch{Run: p.As(share)}}
		if like.excludePoints(c) {
			mix.Shares[i] = ledger.Share{Quality: like.Quality, Points: like.Points, Reason: like.Reason, Slots: share.Slots}
			verdicts[i].Derived = true
			found = true
		}
	}
	p.Mix = &mix
	p.shares = verdicts
	return found
}
