package config

import (
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/naming"
)

// CheckPoints checks what only the plugins can tell: the names of each device's
// points, and that the processors select something. points returns nil for a
// device that its plugin refused, and an empty list for one that has no points.
func (c *Config) CheckPoints(points func(*Input, *Device) []sdk.Point) Mistakes {
	var mistakes Mistakes
	layouts := deviceLayouts{}
	for _, in := range c.Inputs {
		var last *layout // Most devices have the points of the one before, and share its layout.
		for _, d := range in.Devices {
			list := points(in, d)
			if list == nil {
				continue
			}
			if last == nil || !slices.Equal(last.points, list) {
				last = newLayout(list)
			}
			layouts[d] = last
			mistakes = append(mistakes, last.mistakesOf(d)...)
		}
	}

	for _, p := range c.Processors {
		mistakes = append(mistakes, c.checkSelectors(p, layouts)...)
	}
	for _, r := range c.Alerting.Rules {
		mistakes = append(mistakes, c.checkRule(r, layouts)...)
	}
	return mistakes.Sorted()
}

// deviceLayouts has the layout of each device that its plugin has not refused.
type deviceLayouts map[*Device]*layout

// layout is a list of points, and what is wrong with their names.
type layout struct {
	points   []sdk.Point
	counts   map[string]int // by name
	badNames []badName
}

type badName struct {
	name       string
	occurrence int // how many points before it have the same name
	message    string
}

func newLayout(points []sdk.Point) *layout {
	l := &layout{points: points, counts: map[string]int{}}
	for _, p := range points {
		occurrence := l.counts[p.Name]
		l.counts[p.Name]++
		err := naming.CheckColumn(p.Name)
		if err == nil && occurrence > 0 {
			err = fmt.Errorf("there is already a point called %q", p.Name)
		}
		if err != nil {
			l.badNames = append(l.badNames, badName{name: p.Name, occurrence: occurrence, message: err.Error()})
		}
	}
	return l
}

func (l *layout) mistakesOf(d *Device) Mistakes {
	if len(l.points) == 0 {
		return d.Settings.MistakesAt("points", "there is no point to read")
	}
	var mistakes Mistakes
	for _, bad := range l.badNames {
		mistakes = append(mistakes, d.Settings.mistakesAtPoint(bad)...)
	}
	for tag := range d.Tags {
		if l.counts[tag] > 0 {
			message := fmt.Sprintf("%q is also the name of a tag, and an output has one column for both; rename one", tag)
			mistakes = append(mistakes, d.Settings.mistakesAtPoint(badName{name: tag, message: message})...)
		}
	}
	return mistakes
}

// mistakesAtPoint goes by name, since a plugin need not list the points as the
// pipeline does, nor take them from it at all.
func (s *Settings) mistakesAtPoint(bad badName) Mistakes {
	items, _ := s.ownerOf("points").values["points"].([]any)
	for i, item := range items {
		fields, _ := item.(map[string]any)
		if name, _ := fields["name"].(string); name != bad.name {
			continue
		}
		if bad.occurrence == 0 {
			return s.MistakesAt(itemPath("points", i)+".name", bad.message)
		}
		bad.occurrence--
	}
	return s.MistakesAt("points", bad.message)
}

// hasUnknownPoints reports whether a selected device is disabled and can have points that no
// selected device which is enabled has. Its plugin is not asked, so they are not known.
func (in *Input) hasUnknownPoints(selected Selector) bool {
	someEnabled := slices.ContainsFunc(in.Devices, func(d *Device) bool {
		return selected.Match(d.Name)
	})
	return slices.ContainsFunc(in.Disabled, func(d *Device) bool {
		return selected.Match(d.Name) && (d.mayHaveOwnPoints || !someEnabled)
	})
}
