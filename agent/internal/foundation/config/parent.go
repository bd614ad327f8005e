package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
)

// meterNode is a device in the tree of meters.
type meterNode struct {
	*Device
	input   *Input
	enabled bool
	above   *meterNode
	state   visitState
	// counter is the nearest meter above it that is enabled.
	counter *meterNode
	// disabledAbove is set if the meter directly above it is disabled.
	disabledAbove *DisabledParent
}

// DisabledParent is a meter that counts nothing now, but may have counted for those below it in the past.
type DisabledParent struct {
	Input, Name string
	// Above is its own parent, if that is disabled too.
	Above *DisabledParent
}

type visitState int

const (
	unvisited visitState = iota
	onPath
	visited
)

// meterTree finds each device's parent.
type meterTree struct {
	*loader
	byName map[string][]*meterNode // the enabled ones first
	// complete is set if no mistake can have hidden a device.
	complete bool
	unknown  int // how many parents were not found
}

// linkParents sets the parent in each enabled device's Meter. A parent that is disabled
// counts nothing, so its own parent takes its place.
func (l *loader) linkParents() {
	tree := &meterTree{loader: l, byName: map[string][]*meterNode{}}
	_, tree.complete = l.config.deviceNames()
	var enabled []*meterNode
	for _, in := range l.config.Inputs {
		for _, d := range in.Devices {
			n := &meterNode{Device: d, input: in, enabled: true}
			enabled = append(enabled, n)
			tree.byName[d.Name] = append(tree.byName[d.Name], n)
		}
	}
	for _, in := range l.config.Inputs {
		for _, d := range in.Disabled {
			if tree.in(in.Name, d.Name) == nil {
				tree.byName[d.Name] = append(tree.byName[d.Name], &meterNode{Device: d, input: in})
			}
		}
	}
	for _, n := range enabled {
		tree.climb(n)
		n.DisabledParent = n.disabledAbove
		if n.counter == nil {
			continue
		}
		n.Meter.Parent = n.counter.Name
		if n.counter.input != n.input {
			n.Meter.ParentInput = n.counter.input.Name
		}
	}
}

// climb links the meters from one up to the top, and reports a cycle among them.
func (t *meterTree) climb(n *meterNode) {
	var path []*meterNode
	for ; n != nil && n.state == unvisited; n = n.above {
		n.state = onPath
		n.above = t.parentOf(n)
		path = append(path, n)
	}
	if n != nil && n.state == onPath {
		var names []string
		for _, member := range path[slices.Index(path, n):] {
			names = append(names, member.Name)
		}
		t.mistakes = append(t.mistakes, n.blameOwn("parent", fmt.Sprintf("it is its own parent (%s → %s); the meter at the top has none", strings.Join(names, " → "), n.Name))...)
		n.above = nil
	}
	for _, member := range slices.Backward(path) {
		member.state = visited
		member.counter = member.above
		if member.above != nil && !member.above.enabled {
			member.counter = member.above.counter
			member.disabledAbove = &DisabledParent{
				Input: member.above.input.Name,
				Name:  member.above.Name,
				Above: member.above.disabledAbove,
			}
		}
	}
}

func (t *meterTree) in(input, name string) *meterNode {
	for _, n := range t.byName[name] {
		if n.input.Name == input {
			return n
		}
	}
	return nil
}

// parentOf returns the device that a meter names as its parent, or nil.
func (t *meterTree) parentOf(n *meterNode) *meterNode {
	if n.parent == "" {
		return nil
	}
	candidates := t.named(n.parent, n.input)
	switch {
	case len(candidates) == 1 && candidates[0] == n && !n.Settings.node.mentions("parent"):
		return nil // the input's parent is one of its own devices
	case len(candidates) == 1:
		return candidates[0]
	case len(candidates) > 1:
		var full []string
		for _, c := range candidates {
			full = append(full, c.input.Name+"/"+c.Name)
		}
		t.mistakes = append(t.mistakes, n.Settings.MistakesAt("parent", fmt.Sprintf("several inputs have a device %q; write %s", n.parent, choices(full)))...)
	case t.complete:
		t.mistakes = append(t.mistakes, n.Settings.MistakesAt("parent", fmt.Sprintf("there is no device %q%s", n.parent, t.hint(n)))...)
	}
	return nil
}

// named returns the devices that a text can mean in an input.
func (t *meterTree) named(text string, from *Input) []*meterNode {
	if n := t.in(from.Name, text); n != nil {
		return []*meterNode{n}
	}
	for _, in := range t.config.Inputs {
		name, hasPrefix := strings.CutPrefix(text, in.Name+"/")
		if n := t.in(in.Name, name); hasPrefix && n != nil {
			return []*meterNode{n}
		}
	}
	return t.byName[text]
}

// hint searches all names, so it does so only for the first few mistakes.
func (t *meterTree) hint(n *meterNode) string {
	const maxHints = 10
	t.unknown++
	if !n.Settings.node.mentions("parent") || t.unknown > maxHints {
		return ""
	}
	names, _ := t.config.deviceNames()
	names = slices.DeleteFunc(names, func(name string) bool { return name == n.Name })
	if cell := n.Settings.node.fields["parent"]; cell != nil && cell.column != "" {
		return cmp.Or(suggest.Hint(n.parent, names), "; if the column names no meters, "+asTag(cell.column))
	}
	return suggest.Hint(n.parent, names)
}
