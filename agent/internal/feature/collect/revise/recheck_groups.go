package revise

import (
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// deviceGroups parts the devices into groups of about maxGroupPoints points, in the order in which queries meet them.
// The zero value is at the first group.
type deviceGroups struct {
	groupOf map[ledger.Key]int
	current int
	points  int  // in the current group
	more    bool // a device has been left for a later group
}

// admit reports whether a device is in the current group, which it joins if it has none and there is room.
func (g *deviceGroups) admit(source *sdk.Source) bool {
	key := ledger.KeyOf(source)
	if group, ok := g.groupOf[key]; ok {
		return group == g.current
	}
	if g.points >= maxGroupPoints {
		g.more = true
		return false
	}

	if g.groupOf == nil {
		g.groupOf = map[ledger.Key]int{}
	}
	g.groupOf[key] = g.current
	g.points += len(source.Points)
	return true
}

// next begins the next group, and reports whether any device is left for it.
func (g *deviceGroups) next() bool {
	more := g.more
	g.current++
	g.points = 0
	g.more = false
	return more
}
