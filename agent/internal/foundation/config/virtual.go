package config

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// VirtualMeter is one [[virtual_meters]] table. Its consumption is
// (Add − Subtract) × Share, divided by what the devices in Per produced.
type VirtualMeter struct {
	Name, Input, Point string
	// Add and Subtract hold names or globs of the input's devices, or the exact
	// names of other virtual meters with the same input and point.
	Add, Subtract []string
	Share         ratio.Fraction // the zero Factor is all of it
	// Per holds names or globs of devices of PerInput. With it, PerInput and PerPoint are never empty.
	Per                []string
	PerInput, PerPoint string
	Tags               map[string]string
	// From and To are the half-open dates on which it counts. The zero Date leaves that end open.
	From, To tariff.Date
}

// Part returns the share as a number.
func (v VirtualMeter) ExactShare() *big.Rat {
	if v.Share.IsZero() {
		return big.NewRat(1, 1)
	}
	return new(big.Rat).Quo(v.Share.Numerator.Rat(), v.Share.Denominator.Rat())
}

type virtualMeterTable struct {
	Name     string            `required:"true" example:"\"loss\"" help:"its name in reports, where it appears as a device of its input"`
	Input    string            `required:"true" example:"\"meters\"" help:"the input of the devices that it is made of"`
	Point    string            `required:"true" example:"\"energy\"" help:"the counter of those devices"`
	Add      []string          `required:"true" example:"[\"main\"]" help:"names or globs of the devices to add up, or names of other virtual meters"`
	Subtract []string          `example:"[\"ws-*\"]" help:"names or globs of the devices to subtract, or names of other virtual meters"`
	Share    share             `example:"\"30%\"" help:"the part of the result that it takes, such as 0.3, \"30%\" or \"1/3\"; by default all"`
	Per      []string          `example:"[\"line-1\"]" help:"names or globs of the devices by whose production the result is divided"`
	PerInput string            `example:"\"lines\"" help:"the input of those devices; by default the same"`
	PerPoint string            `example:"\"parts\"" help:"their counter of what was produced; needed with per"`
	From     string            `example:"\"2026-11-01\"" help:"the first date on which it counts; by default it always has"`
	To       string            `example:"\"2027-11-01\"" help:"the first date on which it no longer counts; by default it goes on"`
	Tags     map[string]string `example:"{ workshop = \"paint\" }" help:"its tags, by which it is selected and grouped"`
}

var virtualMeterKeys = settings.Describe[virtualMeterTable]()

// virtualMeters returns the tables that have no mistake.
func (l *loader) virtualMeters() []VirtualMeter {
	var all []VirtualMeter
	var checkers []checker
	taken := map[[2]string]names{}
	for _, n := range l.tableList("virtual_meters", "virtual meter") {
		before := len(l.mistakes)
		c := l.checker(n, "virtual meter", "[[virtual_meters]]")
		v := c.virtualMeter()
		series := [2]string{v.Input, v.Point}
		if taken[series] == nil {
			taken[series] = names{}
		}
		if taken[series].claim(c, v.Name, nameProblem(v.Name)) && l.hasDevice(v.Input, v.Name) {
			c.refuseKey("name", "the input %q has a device of that name; give the virtual meter a name of its own", v.Input)
		}
		if len(l.mistakes) == before {
			all = append(all, v)
			checkers = append(checkers, c)
		}
	}
	var sound []VirtualMeter
	for i, v := range all {
		if problem := v.memberProblem(all); problem != "" {
			checkers[i].report(checkers[i].node, "", problem)
		} else {
			sound = append(sound, v)
		}
	}
	return sound
}

func (l *loader) hasDevice(input, name string) bool {
	return slices.ContainsFunc(l.config.Inputs, func(in *Input) bool {
		return in.Name == input && slices.ContainsFunc(in.Devices, func(d *Device) bool { return d.Name == name })
	})
}

func (c checker) virtualMeter() VirtualMeter {
	timesAsText(c.node, "from", "to")
	var t virtualMeterTable
	values := c.split(virtualMeterKeys, &wire.Description{})
	c.require(c.node, virtualMeterKeys, "")
	c.decode(values, &t)
	v := VirtualMeter{
		Name:     t.Name,
		Input:    t.Input,
		Point:    t.Point,
		Add:      t.Add,
		Subtract: t.Subtract,
		Share:    ratio.Fraction(t.Share),
		Per:      t.Per,
		Tags:     t.Tags,
	}
	v.From = c.optionalDate("from", t.From, "a virtual meter changes when the day starts")
	v.To = c.optionalDate("to", t.To, "a virtual meter changes when the day starts")

	if v.To != 0 && v.To <= v.From {
		c.refuseKey("to", `must be after "from", since it is the first date on which the meter no longer counts`)
	}
	if len(t.Add) == 0 {
		c.refuseKey("add", "is empty; name at least one device")
	}
	switch {
	case len(t.Per) > 0 && t.PerPoint == "":
		c.refuseKey("per_point", `"per" needs "per_point", the counter of what those devices produce`)
	case len(t.Per) > 0:
		v.PerInput = cmp.Or(t.PerInput, t.Input)
		v.PerPoint = t.PerPoint
	case c.node.mentions("per") || t.PerInput != "" || t.PerPoint != "":
		c.refuseKey("per", `to divide by production, "per" must name the devices that count it`)
	}
	maps.DeleteFunc(v.Tags, func(_, value string) bool { return value == "" })
	for _, name := range slices.Sorted(maps.Keys(v.Tags)) {
		if problem := cmp.Or(columnProblem(name), textProblem(v.Tags[name])); problem != "" {
			c.refuseKey("tags", "%s", problem)
		}
	}
	return v
}

// share is a factor above 0 and up to 1.
type share ratio.Fraction

func (s *share) UnmarshalText(text []byte) error {
	factor, err := ratio.ParseFraction(string(text))
	if err != nil || !factor.Numerator.IsPositive() || factor.Numerator.GreaterThan(factor.Denominator) {
		return fmt.Errorf(`%.50q is not a share above 0 and up to 1, such as 0.3, "30%%" or "1/3"`, text)
	}
	*s = share(factor)
	return nil
}

// member returns the index of the virtual meter that a name in Add or Subtract stands for, or -1.
func (v VirtualMeter) member(name string, all []VirtualMeter) int {
	return slices.IndexFunc(all, func(other VirtualMeter) bool {
		return other.Name == name && other.Input == v.Input && other.Point == v.Point
	})
}

// memberProblem says why the meter cannot be computed from the virtual meters that it names, or returns "".
func (v VirtualMeter) memberProblem(all []VirtualMeter) string {
	for _, name := range slices.Concat(v.Add, v.Subtract) {
		if i := v.member(name, all); i >= 0 && name != v.Name && len(all[i].Per) > 0 {
			return fmt.Sprintf("%q is a consumption for each unit produced, which cannot be added or subtracted; name its devices instead", name)
		}
	}
	if path := v.pathTo(v.Name, all, map[string]bool{}); path != nil {
		return fmt.Sprintf("it is made of itself (%s); take one of these out of add or subtract", strings.Join(path, " → "))
	}
	return ""
}

// pathTo returns the names that lead from v through its members to the target, or nil.
func (v VirtualMeter) pathTo(target string, all []VirtualMeter, visited map[string]bool) []string {
	visited[v.Name] = true
	for _, name := range slices.Concat(v.Add, v.Subtract) {
		if name == target {
			return []string{v.Name, target}
		}
		i := v.member(name, all)
		if i < 0 || visited[name] {
			continue
		}
		if path := all[i].pathTo(target, all, visited); path != nil {
			return append([]string{v.Name}, path...)
		}
	}
	return nil
}
