package modbus

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/plan"
)

// pickedPlan is the requests for some of a layout's points. Devices share it.
type pickedPlan struct {
	requests []plan.Request
	words    []string
}

// Pick plans the requests anew, for these points only.
func (d *device) Pick(points []int) (words []string, busy time.Duration) {
	picked := d.fleet.maps.picked(d.layout, points)
	d.planned = picked.requests
	d.requests = picked.requests
	words = picked.words
	if slices.ContainsFunc(d.logged, func(point int) bool { return slices.Contains(points, point) }) {
		words = slices.Concat(words, d.logPlan)
	}
	return words, d.busy()
}

// picked returns the plan for some points of a layout that is in use.
func (f *layoutCache) picked(l *layout, points []int) pickedPlan {
	f.mu.Lock()
	defer f.mu.Unlock()
	use := f.uses[l]
	key := fmt.Sprint(points)
	if known, ok := use.picks[key]; ok {
		return known
	}
	var items []plan.Item
	for _, request := range l.requests {
		for _, item := range request.Items {
			// The device's time belongs to each reading, whether or not its point is stored.
			if slices.Contains(points, item.Point) || l.points[item.Point].clock != 0 {
				items = append(items, item)
			}
		}
	}
	requests := plan.Merge(items, use.key.rules.limits)
	if use.picks == nil {
		use.picks = map[string]pickedPlan{}
	}
	use.picks[key] = pickedPlan{requests, l.spellRequests(requests)}
	return use.picks[key]
}
