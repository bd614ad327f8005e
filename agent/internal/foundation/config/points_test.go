package config

import (
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// withPoints gives every device these points, but fails the device called "failed".
func withPoints(names ...string) func(*Input, *Device) []sdk.Point {
	points := []sdk.Point{}
	for _, name := range names {
		points = append(points, sdk.Point{Name: name, Type: sdk.Float})
	}
	return func(_ *Input, d *Device) []sdk.Point {
		if d.Name == "failed" {
			return nil
		}
		return points
	}
}

func TestPointNames(t *testing.T) {
	// The points stand on lines 8 to 13.
	c := mustLoad(t, manyDevices(3)+`points = [
  { name = "clock", register = 0 },
  { name = "value", register = 1 },
  { name = "Quality", register = 2 },
  { name = "value", register = 3 },
  { name = "room", register = 4 },
  { name = "a\tb", register = 5 },
]`)
	expectMistakes(t, c.CheckPoints(withPoints("value", "Quality", "value", "room", "a\tb", "")),
		`p.toml:7: input "meter": points: the name is empty`,
		`p.toml:10: input "meter": points[2].name: "Quality" is reserved`,
		`p.toml:11: input "meter": points[3].name: there is already a point called "value"`,
		`p.toml:12: input "meter": points[4].name: "room" is also the name of a tag`,
		`p.toml:13: input "meter": points[5].name: "a\tb" holds a line break`)
}

func TestNoPointsIsOneMistake(t *testing.T) {
	expectMistakes(t, mustLoad(t, manyDevices(3)).CheckPoints(withPoints()), `p.toml:1: input "meter": points: there is no point to read`)
}

func TestPointsThatWereReportedStayQuiet(t *testing.T) {
	c, _ := load(t, oneMeter+"pionts = []")
	expectMistakes(t, c.CheckPoints(withPoints()))

	c, _ = load(t, oneMeter+"points = [7, { naem = 'a', register = 1 }]\n[[processors.rate]]\npoints = ['a']")
	expectMistakes(t, c.CheckPoints(withPoints("", "")))
}

func TestProcessorsMustSelectSomething(t *testing.T) {
	const inputs = oneMeter + "[[inputs.meter]]\nname = 'power'\ndevices = [{ name = 'main', address = 'x' }]\n[[processors.range]]\n"
	for selectors, want := range map[string][]string{
		"inputs = ['e*']\ndevices = ['a']\npoints = ['temp*', 'volts']": nil,
		"inputs = ['evn']\ndevices = ['a']":                             {`inputs[0]: "evn" matches no input; did you mean "env"?`},
		"devices = ['main']\ninputs = ['env']":                          {`devices[0]: "main" matches no device; there are a`},
		"points = ['volts', 'temprature']":                              {`points[1]: "temprature" matches no point; did you mean "temperature"?`},
		"points = ['']":                                                 {`points[0]: "" matches no point`},
		"inputs = ['']":                                                 {`inputs[0]: "" matches no input`},
	} {
		for i := range want {
			want[i] = `p.toml:8: processor "range": ` + want[i]
		}
		expectMistakes(t, mustLoad(t, inputs+selectors).CheckPoints(withPoints("temperature", "volts")), want...)
	}

	withFailed := strings.Replace(inputs, "main", "failed", 1)
	expectMistakes(t, mustLoad(t, withFailed+"points = ['its own']").CheckPoints(withPoints("volts")))

	c, _ := load(t, inputs+"inputs = [1]\npoints = ['volts']")
	expectMistakes(t, c.CheckPoints(withPoints("volts")))
}

func TestSelector(t *testing.T) {
	for _, c := range []struct {
		patterns []string
		name     string
		want     bool
	}{
		{nil, "anything", true},
		{[]string{"a", "b"}, "b", true},
		{[]string{"temp"}, "temperature", false},
		{[]string{"temp"}, "Temp", false},
		{[]string{"hall*"}, "hall/2/a", true},
		{[]string{"th-0?[1-3]"}, "th-002", true},
		{[]string{"{volts,amps}_l?"}, "amps_l1", true},
		{[]string{"温度?"}, "温度一", true},
		{[]string{"flow[1]"}, "flow[1]", true},
		{[]string{"flow["}, "flow[", true},
		{[]string{"flow["}, "flow", false},
	} {
		if got := Select(c.patterns...).Match(c.name); got != c.want {
			t.Errorf("%q matches %q: got %v", c.patterns, c.name, got)
		}
	}
}
