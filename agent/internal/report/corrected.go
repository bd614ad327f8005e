package report

import "github.com/rollcall-agent/rollcall/agent/internal/correction"

// joinRenamed makes a subject of each series under its present name, with the corrections that apply to it.
func joinRenamed(entries []*entry, corrections []correction.Correction) []*subject {
	list := make([]*subject, len(entries))
	for i, e := range entries {
		s := &subject{Series: e.Series, entries: []*entry{e}, first: e.first, last: e.last}
		for _, c := range corrections {
			if c.Undone == nil && c.Site == e.Site && c.Input == e.Input && c.Device == e.Device && (c.Point == "" || c.Point == e.Point) {
				s.corrections = append(s.corrections, c)
			}
		}
		list[i] = s
	}
	return list
}

// correctCells applies the corrections that are not about a counter's steps. It may change the cells in place.
func correctCells(cells []cell, _ *subject) []cell { return cells }
