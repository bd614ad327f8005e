package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service/preview"
)

// How much of each list the text of `check` has. JSON has all of it.
const (
	maxDisabledShown       = 20
	maxDevicesShownPerPlan = 3
	maxParentsShown        = 50
	maxChildrenShown       = 10
)

func printCheck(w io.Writer, result preview.Report) {
	for _, input := range result.Inputs {
		printCheckedInput(w, input)
	}
	for _, input := range result.Streams {
		analyzers := cmp.Or(strings.Join(input.Processors, ", "), "nothing")
		fmt.Fprintf(w, "input %s (%s): a stream, analyzed by %s\n", input.Name, input.Type, analyzers)
		fmt.Fprintf(w, "  %s\n", strings.Join(input.Plan, "\n  "))
	}
	for _, processor := range result.Processors {
		fmt.Fprintf(w, "processor %s: checks %s of %s\n",
			processor.Type, text.Count(processor.Points, "point"), text.Count(processor.Devices, "device"))
	}
	for _, rule := range result.Alerts {
		fmt.Fprintf(w, "alert %s (%s): watches %s\n", rule.Name, rule.Rule, text.Count(rule.Devices, "device"))
	}
	for _, output := range result.Outputs {
		fmt.Fprintf(w, "output %s (%s): takes %s\n", output.Name, output.Type, describeTaken(output))
	}
	if len(result.Outputs) == 0 {
		fmt.Fprintln(w, "no output: readings stay in the store, for `rollcall query`")
	}
	for _, warning := range result.Warnings {
		fmt.Fprintln(w, "warning:", warning)
	}
	fmt.Fprintln(w, "The pipeline is valid.")
}

func printCheckedInput(w io.Writer, input preview.Input) {
	links := map[string]bool{}
	for _, device := range input.Devices {
		links[device.Link] = true
	}
	fmt.Fprintf(w, "input %s (%s): %s on %s, every %s, timeout %s\n", input.Name, input.Type,
		text.Count(len(input.Devices), "device"), text.Count(len(links), "link"), input.Interval, input.Timeout)

	for _, column := range input.Columns {
		fmt.Fprintf(w, "  column %q is %s\n", column.Header, column.Became)
	}
	printPlans(w, input.Devices)
	printParents(w, input.Devices)
	if len(input.Disabled) > 0 {
		fmt.Fprintf(w, "  disabled: %s\n", text.FirstNames(input.Disabled, maxDisabledShown))
	}
}

// printPlans prints each set of requests and scales once, with the devices that have it.
func printPlans(w io.Writer, devices []preview.Device) {
	for _, group := range groupBy(devices, describePlan) {
		var names []string
		for _, device := range group {
			names = append(names, fmt.Sprintf("%s (%s)", device.Name, device.Link))
		}
		fmt.Fprintf(w, "  %s:%s\n", text.FirstNames(names, maxDevicesShownPerPlan), describePlan(group[0]))
	}
}

// describePlan returns a device's requests, picked points and scales, each after a line break.
func describePlan(device preview.Device) string {
	lines := append([]string{""}, device.Requests...)
	if len(device.Picked) > 0 {
		lines = append(lines, "stores only "+strings.Join(device.Picked, ", "))
	}

	scaled := slices.DeleteFunc(slices.Clone(device.Points), func(point preview.Point) bool {
		return point.Scale == 1 && point.Ratio == 1
	})
	for _, group := range groupBy(scaled, describeScale) {
		var names []string
		for _, point := range group {
			names = append(names, point.Name)
		}
		lines = append(lines, describeScale(group[0])+" for "+strings.Join(names, ", "))
	}
	return strings.Join(lines, "\n    ")
}

func describeScale(point preview.Point) string {
	scale := "scale " + ratio.Format(point.Scale)
	if point.Ratio == 1 {
		return scale
	}
	return fmt.Sprintf("%s × ratio %s = %s", scale, ratio.Format(point.Ratio), ratio.Format(point.EffectiveScale))
}

// printParents says, for each parent, which of the devices it counts.
func printParents(w io.Writer, devices []preview.Device) {
	children := slices.DeleteFunc(slices.Clone(devices), func(device preview.Device) bool { return device.Parent == "" })
	groups := groupBy(children, func(device preview.Device) string { return device.Parent })
	for i, group := range groups {
		if i == maxParentsShown {
			fmt.Fprintf(w, "  and %s, which --json lists\n", text.Count(len(groups)-i, "more parent"))
			return
		}
		var names []string
		for _, device := range group {
			names = append(names, device.Name)
		}
		fmt.Fprintf(w, "  %s is the parent of %s\n", group[0].Parent, text.FirstNames(names, maxChildrenShown))
	}
}

// describeTaken says which records an output takes.
func describeTaken(output preview.Output) string {
	var kinds []string
	for _, kind := range output.Kinds {
		kinds = append(kinds, fmt.Sprint(kind))
	}
	taken := strings.Join(kinds, ", ")
	if len(output.EventTypes) > 0 {
		taken += "; of events only " + strings.Join(output.EventTypes, ", ")
	}
	return taken
}
