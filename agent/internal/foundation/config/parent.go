package config

import (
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
	// enabledAbove is the nearest meter above it that is enabled.
	enabledAbove *meterNode
	// disabledAbove is set if the meter directly above it is disabled.
	disabledAbove *DisabledParent
}

// DisabledParent is a meter that counts nothing now, but may have counted for those below it in the past.
type DisabledParent struct {
	Input, Name string
	// Above is its own parent, if that is disabled too.
	Above *DisabledParent
}

// visitState is how far the search for cycles has come with a meter.
type visitState int

const (
	unvisited visitState = iota
	onPath
	visited
)

// maxParentHints limits the suggestions for unknown parents, since each one searches all names.
const maxParentHints = 10

// meterTree finds each device's parent.
type meterTree struct {
	config *Config
	byName map[string][]*meterNode // the enabled ones first
	// complete is set if no mistake can have hidden a device.
	complete       bool
	unknownParents int
	mistakes       Mistakes
}

// linkParents sets the parent in each enabled device's Meter. A parent that is disabled
// counts nothing, so its own parent takes its place.
func linkParents(c *Config) Mistakes {
	tree := &meterTree{config: c, byName: map[string][]*meterNode{}, complete: c.knowsAllDevices()}
	for _, n := range tree.addDevices() {
		tree.linkAncestors(n)
		n.DisabledParent = n.disabledAbove
		if n.enabledAbove == nil {
			continue
		}
		n.Meter.Parent = n.enabledAbove.Name
		if n.enabledAbove.input != n.input {
			n.Meter.ParentInput = n.enabledAbove.input.Name
		}
	}
	return tree.mistakes
}

// addDevices adds all devices, and returns those that are enabled. It leaves out
// a disabled device that has the name of another, such as its successor.
func (t *meterTree) addDevices() (enabled []*meterNode) {
	for _, in := range t.config.Inputs {
		for _, d := range in.Devices {
			n := &meterNode{Device: d, input: in, enabled: true}
			enabled = append(enabled, n)
			t.byName[d.Name] = append(t.byName[d.Name], n)
		}
	}
	for _, in := range t.config.Inputs {
		for _, d := range in.Disabled {
			if t.find(in.Name, d.Name) == nil {
				t.byName[d.Name] = append(t.byName[d.Name], &meterNode{Device: d, input: in})
			}
		}
	}
	return enabled
}

// linkAncestors links the meters from one up to the top, and reports and breaks a cycle among them.
func (t *meterTree) linkAncestors(n *meterNode) {
	var path []*meterNode
	for n != nil && n.state == unvisited {
		n.state = onPath
		n.above = t.parentOf(n)
		path = append(path, n)
		n = n.above
	}
	if n != nil && n.state == onPath {
		t.reportCycle(path[slices.Index(path, n):])
		n.above = nil
	}

	// This goes from the top down, so that each meter can build on the one above it.
	for _, meter := range slices.Backward(path) {
		meter.state = visited
		above := meter.above
		if above == nil || above.enabled {
			meter.enabledAbove = above
			continue
		}
		meter.enabledAbove = above.enabledAbove
		meter.disabledAbove = &DisabledParent{Input: above.input.Name, Name: above.Name, Above: above.disabledAbove}
	}
}

func (t *meterTree) reportCycle(cycle []*meterNode) {
	var names []string
	for _, meter := range cycle {
		names = append(names, meter.Name)
	}
	first := cycle[0]
	message := fmt.Sprintf("it is its own parent (%s → %s); the meter at the top has none", strings.Join(names, " → "), first.Name)
	t.mistakes = append(t.mistakes, first.mistakesOnDevice("parent", message)...)
}

func (t *meterTree) find(input, name string) *meterNode {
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
	candidates := t.candidates(n.parent, n.input)
	if len(candidates) == 0 {
		t.reportUnknownParent(n)
		return nil
	}
	if len(candidates) > 1 {
		t.reportAmbiguousParent(n, candidates)
		return nil
	}
	if candidates[0] == n && !n.Settings.node.mentions("parent") {
		return nil // The input names this device as the parent of all its devices, so this device itself has none.
	}
	return candidates[0]
}

// candidates returns the devices that NAME or INPUT/NAME can mean when it stands in an input.
func (t *meterTree) candidates(text string, from *Input) []*meterNode {
	if n := t.find(from.Name, text); n != nil {
		return []*meterNode{n}
	}
	for _, in := range t.config.Inputs {
		name, ok := strings.CutPrefix(text, in.Name+"/")
		if !ok {
			continue
		}
		if n := t.find(in.Name, name); n != nil {
			return []*meterNode{n}
		}
	}
	return t.byName[text]
}

func (t *meterTree) reportAmbiguousParent(n *meterNode, candidates []*meterNode) {
	var fullNames []string
	for _, candidate := range candidates {
		fullNames = append(fullNames, candidate.input.Name+"/"+candidate.Name)
	}
	message := fmt.Sprintf("several inputs have a device %q; write %s", n.parent, formatChoices(fullNames))
	t.mistakes = append(t.mistakes, n.Settings.MistakesAt("parent", message)...)
}

func (t *meterTree) reportUnknownParent(n *meterNode) {
	if !t.complete {
		return
	}
	t.unknownParents++
	message := fmt.Sprintf("there is no device %q", n.parent)
	if n.Settings.node.mentions("parent") && t.unknownParents <= maxParentHints {
		message += t.parentHint(n)
	}
	t.mistakes = append(t.mistakes, n.Settings.MistakesAt("parent", message)...)
}

func (t *meterTree) parentHint(n *meterNode) string {
	others := slices.DeleteFunc(t.config.deviceNames(), func(name string) bool { return name == n.Name })
	if hint := suggest.Hint(n.parent, others); hint != "" {
		return hint
	}
	if cell := n.Settings.node.fields["parent"]; cell != nil && cell.column != "" {
		return "; if the column names no meters, " + tagAdvice(cell.column)
	}
	return ""
}
