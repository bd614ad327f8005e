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
	"github.com/rollcall-agent/rollcall/plugins/sdk/naming"
)

// VirtualMeter is one [[virtual_meters]] table. Its consumption is
// (Add − Subtract) × Share, divided by what the devices in Per produced.
type VirtualMeter struct {
	Name, Input, Point string
	// Add and Subtract hold names or globs of the input's devices, or the exact
	// names of other virtual meters with the same input and point.
	Add, Subtract []string
	Share         ratio.Fraction // the zero Fraction is all of it
	// Per holds names or globs of devices of PerInput. With it, PerInput and PerPoint are never empty.
	Per                []string
	PerInput, PerPoint string
	Tags               map[string]string
	// From and To are the half-open dates on which it counts. The zero Date leaves that end open.
	From, To tariff.Date
}

// ExactShare returns the share as a number, which is 1 if none is given.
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

// readVirtualMeters returns the tables that have no mistake.
func readVirtualMeters(doc *document, inputs []*Input) []VirtualMeter {
	type series struct{ input, point string }
	names := map[series]usedNames{}
	var meters []VirtualMeter
	var checkers []checker
	for _, n := range doc.tableList("virtual_meters", "virtual meter") {
		mistakesBefore := len(doc.mistakes)
		c := newNamedChecker(doc, n, "virtual meter", "[[virtual_meters]]")
		v := readVirtualMeter(c)

		key := series{input: v.Input, point: v.Point}
		if names[key] == nil {
			names[key] = usedNames{}
		}
		claimed := names[key].claim(c, v.Name, naming.Check(v.Name))
		if claimed && hasDevice(inputs, v.Input, v.Name) {
			c.refuseKey("name", "the input %q has a device of that name; give the virtual meter a name of its own", v.Input)
		}
		if len(doc.mistakes) == mistakesBefore {
			meters = append(meters, v)
			checkers = append(checkers, c)
		}
	}

	// A meter can name one that comes after it, so its terms are checked once all are read.
	var valid []VirtualMeter
	for i, v := range meters {
		if err := v.checkTerms(meters); err != nil {
			checkers[i].report(checkers[i].node, "", err.Error())
			continue
		}
		valid = append(valid, v)
	}
	return valid
}

func hasDevice(inputs []*Input, input, name string) bool {
	return slices.ContainsFunc(inputs, func(in *Input) bool {
		return in.Name == input && slices.ContainsFunc(in.Devices, func(d *Device) bool { return d.Name == name })
	})
}

func readVirtualMeter(c checker) VirtualMeter {
	timesAsText(c.node, "from", "to")
	var t virtualMeterTable
	c.read(virtualMeterKeys, &t)

	const whyNoTime = "a virtual meter changes when the day starts"
	v := VirtualMeter{
		Name:     t.Name,
		Input:    t.Input,
		Point:    t.Point,
		Add:      t.Add,
		Subtract: t.Subtract,
		Share:    ratio.Fraction(t.Share),
		Per:      t.Per,
		Tags:     t.Tags,
		From:     readOptionalDate(c, "from", t.From, whyNoTime),
		To:       readOptionalDate(c, "to", t.To, whyNoTime),
	}
	if v.To != 0 && v.To <= v.From {
		c.refuseKey("to", `must be after "from", since it is the first date on which the meter no longer counts`)
	}
	if len(t.Add) == 0 {
		c.refuseKey("add", "is empty; name at least one device")
	}
	v.PerInput, v.PerPoint = t.production(c)

	maps.DeleteFunc(v.Tags, func(_, value string) bool { return value == "" })
	for _, name := range sortedKeys(v.Tags) {
		if err := checkTag(name, v.Tags[name]); err != nil {
			c.refuseKey("tags", "%v", err)
		}
	}
	return v
}

// production returns the input and the counter by which the meter is divided, which are empty if it is not.
func (t virtualMeterTable) production(c checker) (input, point string) {
	if len(t.Per) == 0 {
		if c.node.mentions("per") || t.PerInput != "" || t.PerPoint != "" {
			c.refuseKey("per", `to divide by production, "per" must name the devices that count it`)
		}
		return "", ""
	}
	if t.PerPoint == "" {
		c.refuseKey("per_point", `"per" needs "per_point", the counter of what those devices produce`)
		return "", ""
	}
	return cmp.Or(t.PerInput, t.Input), t.PerPoint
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

// terms returns the names and globs that the meter adds or subtracts.
func (v VirtualMeter) terms() []string { return slices.Concat(v.Add, v.Subtract) }

// sibling returns the virtual meter that has this name and the same input and point, or nil.
func (v VirtualMeter) sibling(name string, all []VirtualMeter) *VirtualMeter {
	for i, other := range all {
		if other.Name == name && other.Input == v.Input && other.Point == v.Point {
			return &all[i]
		}
	}
	return nil
}

// checkTerms refuses a meter that cannot be computed from the virtual meters that it names.
func (v VirtualMeter) checkTerms(all []VirtualMeter) error {
	for _, name := range v.terms() {
		if term := v.sibling(name, all); term != nil && name != v.Name && len(term.Per) > 0 {
			return fmt.Errorf("%q is a consumption for each unit produced, which cannot be added or subtracted; name its devices instead", name)
		}
	}
	if path := v.pathTo(v.Name, all, map[string]bool{}); path != nil {
		return fmt.Errorf("it is made of itself (%s); take one of these out of add or subtract", strings.Join(path, " → "))
	}
	return nil
}

// pathTo returns the names that lead from v through its terms to the target, or nil.
func (v VirtualMeter) pathTo(target string, all []VirtualMeter, visited map[string]bool) []string {
	visited[v.Name] = true
	for _, name := range v.terms() {
		if name == target {
			return []string{v.Name, target}
		}
		term := v.sibling(name, all)
		if term == nil || visited[name] {
			continue
		}
		if path := term.pathTo(target, all, visited); path != nil {
			return append([]string{v.Name}, path...)
		}
	}
	return nil
}
