package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Picked returns the indexes of the points that the device stores, or nil if that is all of them.
func (d *Device) Picked(points []sdk.Point) []int {
	if len(d.Pick.patterns) == 0 {
		return nil
	}
	picked := []int{}
	for i, p := range points {
		if d.Pick.Match(p.Name) {
			picked = append(picked, i)
		}
	}
	if len(picked) == len(points) {
		return nil
	}
	return picked
}

// CheckPicks reports a name in pick that is no point's, and a device that is left with no point.
// A glob that matches nothing beside a pattern that does is only a doubt, since one pick may serve
// many kinds of meter. offered returns a device's points before pick, or nil if they are not known.
func (in *Input) CheckPicks(offered func(*Device) []sdk.Point) (found Mistakes, doubts []string) {
	var emptied Mistakes
	check := func(pick Selector, settings *Settings, names []string) (mistakes Mistakes) {
		misses := pick.Misses("point", names)
		for _, miss := range misses {
			isGlob := strings.ContainsAny(pick.patterns[miss.Index].text, "*?")
			doubt := fmt.Sprintf("input %q: in pick, %s", in.Name, miss.Message)
			switch {
			case !isGlob || len(misses) == len(pick.patterns):
				mistakes = append(mistakes, settings.MistakesAt(fmt.Sprintf("pick[%d]", miss.Index), miss.Message)...)
			case !slices.Contains(doubts, doubt):
				doubts = append(doubts, doubt)
			}
		}
		return mistakes
	}
	var shared *Device // one of those that have the input's pick
	sharedNames := map[string]bool{}
	allKnown := !in.partial && !in.hidesPoints(Selector{})
	for _, d := range in.Devices {
		points := offered(d)
		switch {
		case len(d.Pick.patterns) == 0 || d.Pick.refused():
		case len(points) == 0:
			allKnown = false
		case d.Settings.node.mentions("pick"):
			found = append(found, check(d.Pick, d.Settings, pointNames(points))...)
		default:
			// A list can mix models, so each pattern need only match on one of them.
			shared = d
			for _, p := range points {
				sharedNames[p.Name] = true
			}
			if !slices.ContainsFunc(points, func(p sdk.Point) bool { return d.Pick.Match(p.Name) }) {
				emptied = append(emptied, d.blameOwn("pick", fmt.Sprintf("the input's pick, %v, leaves it no point; pick one of its points too, or move it to another input", d.Pick))...)
			}
		}
	}
	if shared != nil && allKnown {
		if misses := check(shared.Pick, in.Settings, slices.Sorted(maps.Keys(sharedNames))); len(misses) > 0 {
			return append(found, misses...), doubts
		}
	}
	return append(found, emptied...), doubts
}

func pointNames(points []sdk.Point) []string {
	names := make([]string, len(points))
	for i, p := range points {
		names[i] = p.Name
	}
	return names
}
