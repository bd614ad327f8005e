package config

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The names of the built-in alerts.
const (
	DeviceDown     = "device_down"
	LinkDown       = "link_down"
	Spike          = "spike"
	OutputFailing  = "output_failing"
	DiskNearlyFull = "disk_nearly_full"
	StoreFailing   = "store_failing"
	DataLost       = "data_lost"
	PluginCrashing = "plugin_crashing"
	ClockSuspect   = "clock_suspect"
	MemberLost     = "member_lost"
	InputsDiffer   = "inputs_differ"
	ClocksDiffer   = "clocks_differ"
	EtcdFailing    = "etcd_failing"
)

// The kinds of rule.
const (
	Threshold    = "threshold"
	FailureRate  = "failure_rate"
	Completeness = "completeness"
)

// windowSlots bounds a failure rate's window, which takes a bit for each slot of each device.
const windowSlots = 100_000

// Alerting is the [alerting] table and the [[alerts]] tables.
type Alerting struct {
	Off                    []string
	Ignored                *Selector // devices; nil for none
	DownAfter, OutputAfter time.Duration
	DiskFree               int64
	Rules                  []*Rule
}

// Rule is one [[alerts]] table. It fires outside [Below, Above], and resolves
// Hysteresis inside. A bound that it does not have is infinite.
type Rule struct {
	Name, Kind, Severity     string
	Inputs, Devices, Points  Selector
	Above, Below, Hysteresis float64
	For, Window              time.Duration

	settings *Settings
}

// Fingerprint changes with all that the rule says.
func (r *Rule) Fingerprint() string {
	return fmt.Sprintln(r.Name, r.Kind, r.Severity, r.Inputs, r.Devices, r.Points, r.Above, r.Below, r.Hysteresis, r.For, r.Window)
}

// Selects returns the points of a device that the rule watches, or [sdk.AllPoints] for the device as a whole.
func (r *Rule) Selects(s *sdk.Source) (points []int) {
	switch {
	case !r.Inputs.Match(s.Input) || !r.Devices.Match(s.Device):
		return nil
	case r.Kind != Threshold:
		return []int{sdk.AllPoints}
	}
	for i, p := range s.Points {
		if p.Type != sdk.String && r.Points.Match(p.Name) {
			points = append(points, i)
		}
	}
	return points
}

type alertingTable struct {
	Off           []string      `example:"[\"spike\"]" help:"built-in alerts that never fire"`
	IgnoreDevices []string      `example:"[\"spare-*\"]" help:"names or globs of devices that raise no built-in alert"`
	DownAfter     time.Duration `default:"0s" help:"how long a device must have failed to be down, besides its input's demote_after polls"`
	OutputAfter   time.Duration `default:"10s" help:"how long an output must have failed"`
	DiskFree      int64         `type:"size" default:"200MB" help:"the disk is nearly full with less free space than this"`
}

type ruleTable struct {
	Name              string         `required:"true" example:"\"too-hot\"" help:"names the alert in its events"`
	Severity          string         `default:"warning" choices:"warning,critical" help:"how urgent it is"`
	Inputs            []string       `example:"[\"env\"]" help:"names or globs of the inputs to watch; by default all"`
	Devices           []string       `example:"[\"th-*\"]" help:"names or globs of the devices to watch; by default all"`
	Points            []string       `example:"[\"temperature\"]" help:"names or globs of the points that above and below are for"`
	Above             *float64       `example:"30" help:"fires for a Good value above this"`
	Below             *float64       `example:"5" help:"fires for a Good value below this"`
	FailureRateAbove  *float64       `example:"0.2" help:"fires when more than this share of the window's polls have failed"`
	CompletenessBelow *float64       `example:"0.99" help:"fires when less than this share of the window's slots are Good"`
	Window            *time.Duration `example:"\"1h\"" help:"the time over which a failure rate or completeness is taken; by default 1h"`
	For               time.Duration  `default:"0s" help:"how long the limit must stay broken before the alert fires"`
	Hysteresis        *float64       `min:"0" example:"1" help:"how far back inside the limit it resolves; by default 0 for a value, and for a share half the way to faultless"`
}

var alertingKeys, ruleKeys = settings.Describe[alertingTable](), settings.Describe[ruleTable]()

func (l *loader) alerting() Alerting {
	c := l.checker(l.singleTable("alerting"), "", "[alerting]")
	var t alertingTable
	c.decode(c.split(withChoices(alertingKeys, "off", l.vocabulary.builtInAlerts()), &wire.Description{}), &t)
	a := Alerting{Off: t.Off, DownAfter: t.DownAfter, OutputAfter: t.OutputAfter, DiskFree: t.DiskFree}
	if len(t.IgnoreDevices) > 0 {
		a.Ignored = new(Select(t.IgnoreDevices...))
		if devices, whole := l.config.deviceNames(); whole {
			l.mistakes = append(l.mistakes, a.Ignored.unmatchedAs(c.Settings, "ignore_devices", "device", devices)...)
		}
	}
	taken := names{}
	for _, n := range l.tableList("alerts", "alert") {
		a.Rules = append(a.Rules, l.rule(n, taken))
	}
	return a
}

// alertNames returns the name of every alert that can fire.
func (l *loader) alertNames() []string {
	list := l.vocabulary.builtInAlerts()
	for _, r := range l.config.Alerting.Rules {
		list = append(list, r.Name)
	}
	return list
}

func (c *Config) deviceNames() (list []string, whole bool) {
	whole = !c.partial
	for _, in := range c.Inputs {
		whole = whole && !in.partial
		for _, d := range slices.Concat(in.Devices, in.Disabled) {
			list = append(list, d.Name)
		}
	}
	return list, whole
}

func (l *loader) rule(n *node, taken names) *Rule {
	c := l.checker(n, "alert", "[[alerts]]")
	var t ruleTable
	values := c.split(ruleKeys, &wire.Description{})
	c.require(n, ruleKeys, "")
	c.decode(values, &t)
	problem := nameProblem(t.Name)
	if slices.Contains(l.vocabulary.builtInAlerts(), t.Name) {
		problem = "that is the name of a built-in alert, which needs no table; see [alerting] for its settings, or choose another name"
	}
	taken.claim(c, t.Name, problem)

	r := &Rule{
		Name:     t.Name,
		Kind:     c.ruleKind(),
		Severity: t.Severity,
		For:      t.For,
		settings: c.Settings,
		Inputs:   Select(t.Inputs...),
		Devices:  Select(t.Devices...),
		Points:   Select(t.Points...),
		Above:    *cmp.Or(t.Above, t.FailureRateAbove, new(math.Inf(1))),
		Below:    *cmp.Or(t.Below, t.CompletenessBelow, new(math.Inf(-1))),
	}
	switch r.Kind {
	case Threshold:
		r.Hysteresis = *cmp.Or(t.Hysteresis, new(0.0))
		c.checkThreshold(r)
	case FailureRate:
		c.checkShare(r, t, "failure_rate_above", t.FailureRateAbove, 0)
	case Completeness:
		c.checkShare(r, t, "completeness_below", t.CompletenessBelow, 1)
	}
	return r
}

// ruleKind goes by the keys that are given, even with a value that is refused.
func (c checker) ruleKind() (kind string) {
	first := ""
	for _, pair := range [][2]string{{"above", Threshold}, {"below", Threshold}, {"failure_rate_above", FailureRate}, {"completeness_below", Completeness}} {
		switch key := pair[0]; {
		case !c.node.mentions(key):
		case kind == "":
			first = key
			kind = pair[1]
		case kind != pair[1]:
			c.refuseKey(key, "cannot stand with %q; give each an [[alerts]] table of its own", first)
			return ""
		}
	}
	if kind == "" {
		c.report(c.node, "", `it has no limit; give "above", "below", "failure_rate_above" or "completeness_below"`)
	}
	return kind
}

func (c checker) checkThreshold(r *Rule) {
	if len(r.Points.patterns) == 0 {
		c.refuseKey("points", `name the points that the limit is for, as in points = ["temperature"]`)
	}
	if c.node.fields["window"] != nil {
		c.refuseKey("window", `is for a failure rate or completeness; to wait before the alert fires, use "for"`)
	}
	if r.Below > r.Above {
		c.refuseKey("below", "%v is more than above, %v, so every value would fire it", r.Below, r.Above)
	} else if r.Below+r.Hysteresis > r.Above-r.Hysteresis {
		c.refuseKey("hysteresis", "is more than half the distance between below and above, so no value would resolve it")
	}
}

// checkShare is for a limit on a share, which is faultless at best.
func (c checker) checkShare(r *Rule, t ruleTable, key string, limit *float64, best float64) {
	r.Window = *cmp.Or(t.Window, new(time.Hour))
	if r.Window == 0 {
		c.refuseKey("window", "must be longer than zero")
	}
	if c.node.fields["points"] != nil {
		c.refuseKey("points", "is for above and below; %s is about whole devices", key)
	}
	if limit == nil {
		return
	}
	room := math.Abs(*limit - best)
	r.Hysteresis = *cmp.Or(t.Hysteresis, new(room/2))
	switch {
	case *limit > 1 && *limit <= 100:
		c.refuseKey(key, "is a share from 0 to 1; for %v %% write %.6g", *limit, *limit/100)
	case *limit < 0 || *limit > 1:
		c.refuseKey(key, "must be a share from 0 to 1, not %v", *limit)
	case room == 1:
		c.refuseKey(key, "no share can pass %v, so it would never fire", *limit)
	case r.Hysteresis > room+1e-9:
		c.refuseKey("hysteresis", "is a share too, and with more than %.6g the alert would never resolve", room)
	}
}

// checkRule reports a rule that could never fire for a device or a point that it names.
func (c *Config) checkRule(r *Rule, layouts map[*Device]*layout) Mistakes {
	found := c.checkSelectors(&Processor{
		Inputs:   r.Inputs,
		Devices:  r.Devices,
		Points:   r.Points,
		Settings: r.settings,
	}, layouts)
	numbers := false
	texts := false
	for _, in := range c.Inputs {
		for _, d := range in.Devices {
			switch {
			case len(found) > 0 || !r.Inputs.Match(in.Name) || !r.Devices.Match(d.Name):
			case r.Window > 0 && r.Window < in.Interval:
				return r.settings.MistakesAt("window", fmt.Sprintf("%v holds no slot of input %q, whose interval is %v", r.Window, in.Name, in.Interval))
			case r.Kind == FailureRate && in.Interval > 0 && r.Window/in.Interval > windowSlots:
				return r.settings.MistakesAt("window", fmt.Sprintf("holds more than the limit of %d slots of input %q; use at most %v", windowSlots, in.Name, windowSlots*in.Interval))
			case r.Kind == Threshold && !numbers && layouts[d] != nil:
				for _, p := range layouts[d].points {
					if r.Points.Match(p.Name) {
						numbers = numbers || p.Type != sdk.String
						texts = true
					}
				}
			}
		}
	}
	if texts && !numbers {
		return r.settings.MistakesAt("points", "they hold text, which is neither above nor below a number")
	}
	return found
}
