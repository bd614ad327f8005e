package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/naming"
)

// The names of the built-in alerts.
const (
	DeviceDown         = "device_down"
	LinkDown           = "link_down"
	Spike              = "spike"
	OutputFailing      = "output_failing"
	DiskNearlyFull     = "disk_nearly_full"
	HistoryFull        = "history_full"
	StoreFailing       = "store_failing"
	DataLost           = "data_lost"
	PluginCrashing     = "plugin_crashing"
	ClockSuspect       = "clock_suspect"
	DeviceListStale    = "device_list_stale"
	MemberLost         = "member_lost"
	InputsDiffer       = "inputs_differ"
	ClocksDiffer       = "clocks_differ"
	MemberCutOff       = "member_cut_off"
	PinnedMemberAbsent = "pinned_member_absent"
	LinksPaused        = "links_paused"
	EtcdFailing        = "etcd_failing"
	EtcdNearlyFull     = "etcd_nearly_full"
	EtcdFull           = "etcd_full"
	HistoryAtRisk      = "history_at_risk"
)

// The kinds of rule.
const (
	Threshold    = "threshold"
	FailureRate  = "failure_rate"
	Completeness = "completeness"
)

// maxWindowSlots bounds a failure rate's window, which takes a bit for each slot of each device.
const maxWindowSlots = 100_000

const defaultWindow = time.Hour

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
	return fmt.Sprintln(r.Name, r.Kind, r.Severity, r.Inputs, r.Devices, r.Points,
		r.Above, r.Below, r.Hysteresis, r.For, r.Window)
}

// Selects returns the points of a device that the rule watches, or [sdk.AllPoints] for the device as a whole.
func (r *Rule) Selects(s *sdk.Source) []int {
	if !r.Inputs.Match(s.Input) || !r.Devices.Match(s.Device) {
		return nil
	}
	if r.Kind != Threshold {
		return []int{sdk.AllPoints}
	}
	var points []int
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

var (
	alertingKeys = settings.Describe[alertingTable]()
	ruleKeys     = settings.Describe[ruleTable]()
)

// limitKeys has the kind of rule that each key of a limit makes.
var limitKeys = []struct{ key, kind string }{
	{"above", Threshold},
	{"below", Threshold},
	{"failure_rate_above", FailureRate},
	{"completeness_below", Completeness},
}

func (l *loader) loadAlerting() {
	builtIn := l.vocabulary.builtInAlerts()
	c := l.doc.singleTable("alerting")
	var t alertingTable
	c.read(withChoices(alertingKeys, "off", builtIn), &t)

	alerting := Alerting{Off: t.Off, DownAfter: t.DownAfter, OutputAfter: t.OutputAfter, DiskFree: t.DiskFree}
	if len(t.IgnoreDevices) > 0 {
		alerting.Ignored = new(Select(t.IgnoreDevices...))
		if l.config.knowsAllDevices() {
			l.doc.add(alerting.Ignored.unmatched(c.Settings, "ignore_devices", "device", l.config.deviceNames()))
		}
	}

	names := usedNames{}
	for _, n := range l.doc.tableList("alerts", "alert") {
		rule := readRule(newNamedChecker(l.doc, n, "alert", "[[alerts]]"), names, builtIn)
		alerting.Rules = append(alerting.Rules, rule)
	}
	l.config.Alerting = alerting
}

// alertNames returns the name of every alert that can fire.
func (l *loader) alertNames() []string {
	names := l.vocabulary.builtInAlerts()
	for _, r := range l.config.Alerting.Rules {
		names = append(names, r.Name)
	}
	return names
}

func readRule(c checker, names usedNames, builtIn []string) *Rule {
	var t ruleTable
	c.read(ruleKeys, &t)
	invalidName := naming.Check(t.Name)
	if slices.Contains(builtIn, t.Name) {
		invalidName = errors.New("that is the name of a built-in alert, which needs no table; see [alerting] for its settings, or choose another name")
	}
	names.claim(c, t.Name, invalidName)

	r := &Rule{
		Name:     t.Name,
		Kind:     ruleKind(c),
		Severity: t.Severity,
		For:      t.For,
		Inputs:   Select(t.Inputs...),
		Devices:  Select(t.Devices...),
		Points:   Select(t.Points...),
		Above:    valueOr(cmp.Or(t.Above, t.FailureRateAbove), math.Inf(1)),
		Below:    valueOr(cmp.Or(t.Below, t.CompletenessBelow), math.Inf(-1)),
		settings: c.Settings,
	}
	switch r.Kind {
	case Threshold:
		r.Hysteresis = valueOr(t.Hysteresis, 0)
		r.checkThreshold(c)
	case FailureRate:
		r.readShare(c, t, shareLimit{key: "failure_rate_above", value: t.FailureRateAbove, faultless: 0})
	case Completeness:
		r.readShare(c, t, shareLimit{key: "completeness_below", value: t.CompletenessBelow, faultless: 1})
	}
	return r
}

// ruleKind derives the kind of a rule from the limit keys that are given, even if their values are refused. It returns
// "" after a mistake.
func ruleKind(c checker) string {
	var kind, firstKey string
	for _, limit := range limitKeys {
		if !c.node.mentions(limit.key) {
			continue
		}
		if kind == "" {
			kind = limit.kind
			firstKey = limit.key
		}
		if limit.kind != kind {
			c.refuseKey(limit.key, "cannot stand with %q; give each an [[alerts]] table of its own", firstKey)
			return ""
		}
	}
	if kind == "" {
		c.report(c.node, "", `it has no limit; give "above", "below", "failure_rate_above" or "completeness_below"`)
	}
	return kind
}

func (r *Rule) checkThreshold(c checker) {
	if r.Points.selectsAll() {
		c.refuseKey("points", `name the points that the limit is for, as in points = ["temperature"]`)
	}
	if c.node.has("window") {
		c.refuseKey("window", `is for a failure rate or completeness; to wait before the alert fires, use "for"`)
	}
	switch {
	case r.Below > r.Above:
		c.refuseKey("below", "%v is more than above, %v, so every value would fire it", r.Below, r.Above)
	case r.Below+r.Hysteresis > r.Above-r.Hysteresis:
		c.refuseKey("hysteresis", "is more than half the distance between below and above, so no value would resolve it")
	}
}

// shareLimit is a limit on a share of a window's slots.
type shareLimit struct {
	key   string
	value *float64 // nil if it was refused
	// faultless is the share of a device that never fails.
	faultless float64
}

// readShare sets the window and the hysteresis of a rule on a share, and checks its limit.
func (r *Rule) readShare(c checker, t ruleTable, limit shareLimit) {
	r.Window = valueOr(t.Window, defaultWindow)
	if r.Window == 0 {
		c.refuseKey("window", "must be longer than zero")
	}
	if c.node.has("points") {
		c.refuseKey("points", "is for above and below; %s is about whole devices", limit.key)
	}
	if limit.value == nil {
		return
	}

	const roundingError = 1e-9
	share := *limit.value
	margin := math.Abs(share - limit.faultless)
	r.Hysteresis = valueOr(t.Hysteresis, margin/2)
	switch {
	case share > 1 && share <= 100:
		c.refuseKey(limit.key, "is a share from 0 to 1; for %v %% write %.6g", share, share/100)
	case share < 0 || share > 1:
		c.refuseKey(limit.key, "must be a share from 0 to 1, not %v", share)
	case margin == 1:
		c.refuseKey(limit.key, "no share can pass %v, so it would never fire", share)
	case r.Hysteresis > margin+roundingError:
		c.refuseKey("hysteresis", "is a share too, and with more than %.6g the alert would never resolve", margin)
	}
}

// checkRule reports a rule that could never fire for a device or a point that it names.
func (c *Config) checkRule(r *Rule, layouts deviceLayouts) Mistakes {
	selectors := &Processor{Inputs: r.Inputs, Devices: r.Devices, Points: r.Points, Settings: r.settings}
	if mistakes := c.checkSelectors(selectors, layouts); len(mistakes) > 0 {
		return mistakes
	}

	watched := map[*layout]bool{}
	for _, in := range c.Inputs {
		for _, d := range in.Devices {
			if !r.Inputs.Match(in.Name) || !r.Devices.Match(d.Name) {
				continue
			}
			if err := r.checkWindow(in); err != nil {
				return r.settings.MistakesAt("window", err.Error())
			}
			if l := layouts[d]; l != nil {
				watched[l] = true
			}
		}
	}
	if r.Kind == Threshold && r.selectsOnlyTexts(watched) {
		return r.settings.MistakesAt("points", "they hold text, which is neither above nor below a number")
	}
	return nil
}

func (r *Rule) checkWindow(in *Input) error {
	if r.Window > 0 && r.Window < in.Interval {
		return fmt.Errorf("%v holds no slot of input %q, whose interval is %v", r.Window, in.Name, in.Interval)
	}
	if r.Kind == FailureRate && in.Interval > 0 && r.Window/in.Interval > maxWindowSlots {
		return fmt.Errorf("holds more than the limit of %d slots of input %q; use at most %v",
			maxWindowSlots, in.Name, maxWindowSlots*in.Interval)
	}
	return nil
}

// selectsOnlyTexts reports whether the rule selects some points of these layouts, and all of them hold text.
func (r *Rule) selectsOnlyTexts(layouts map[*layout]bool) bool {
	selectsAny := false
	for l := range layouts {
		for _, p := range l.points {
			if !r.Points.Match(p.Name) {
				continue
			}
			if p.Type != sdk.String {
				return false
			}
			selectsAny = true
		}
	}
	return selectsAny
}
