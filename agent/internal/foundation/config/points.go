package config

import (
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// CheckPoints checks what only the plugins can tell: the names of each device's
// points, and that the processors select something. points returns nil for a
// device that its plugin refused, and an empty list for one that has no points.
func (c *Config) CheckPoints(points func(*Input, *Device) []sdk.Point) Mistakes {
	var found Mistakes
	layouts := map[*Device]*layout{}
	for _, in := range c.Inputs {
		var last *layout // devices mostly have the points of the one before
		for _, d := range in.Devices {
			list := points(in, d)
			if list == nil {
				continue
			}
			if last == nil || !slices.Equal(last.points, list) {
				last = newLayout(list)
			}
			layouts[d] = last
			found = append(found, last.blame(d)...)
		}
	}
	for _, p := range c.Processors {
		found = append(found, c.checkSelectors(p, layouts)...)
	}
	for _, r := range c.Alerting.Rules {
		found = append(found, c.checkRule(r, layouts)...)
	}
	return found.Sorted()
}

// layout is a list of points, and what is wrong with their names.
type layout struct {
	points []sdk.Point
	counts map[string]int
	faults []fault
}

type fault struct {
	name    string
	earlier int // how many points before it have the same name
	message string
}

func newLayout(points []sdk.Point) *layout {
	l := &layout{points: points, counts: map[string]int{}}
	for _, p := range points {
		earlier := l.counts[p.Name]
		l.counts[p.Name]++
		if problem := columnProblem(p.Name); problem != "" {
			l.faults = append(l.faults, fault{p.Name, earlier, problem})
		} else if earlier > 0 {
			l.faults = append(l.faults, fault{p.Name, earlier, fmt.Sprintf("there is already a point called %q", p.Name)})
		}
	}
	return l
}

func (l *layout) blame(d *Device) Mistakes {
	if len(l.points) == 0 {
		return d.Settings.MistakesAt("points", "there is no point to read")
	}
	var found Mistakes
	for _, f := range l.faults {
		found = append(found, d.Settings.blamePoint(f)...)
	}
	for tag := range d.Tags {
		if l.counts[tag] > 0 {
			message := fmt.Sprintf("%q is also the name of a tag, and an output has one column for both; rename one", tag)
			found = append(found, d.Settings.blamePoint(fault{name: tag, message: message})...)
		}
	}
	return found
}

// blamePoint goes by name, since a plugin need not list the points as the
// pipeline does, nor take them from it at all.
func (s *Settings) blamePoint(f fault) Mistakes {
	items, _ := s.owner("points").values["points"].([]any)
	for i, item := range items {
		fields, _ := item.(map[string]any)
		if name, _ := fields["name"].(string); name != f.name {
			continue
		}
		if f.earlier == 0 {
			return s.MistakesAt(fmt.Sprintf("points[%d].name", i), f.message)
		}
		f.earlier--
	}
	return s.MistakesAt("points", f.message)
}
