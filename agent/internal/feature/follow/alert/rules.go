package alert

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// roundingSlack is the share of a hysteresis that makes up for rounding: 0.3 - 0.1 is less than 0.2.
const roundingSlack = 1e-9

// rule is one of the pipeline's rules. Its fingerprint shows whether a reload has changed it.
type rule struct {
	*config.Rule
	fingerprint string
}

// watch is a rule at work on one device, or on one of its points.
type watch struct {
	*rule
	device *deviceState
	point  int // or sdk.AllPoints
	firing bool
	// mayBeIncomplete is for completeness. It stands with the other booleans, which keeps
	// a watch small, since every reading visits its device's watches.
	mayBeIncomplete bool

	// While the limit is exceeded, exceededSince and exceededFor say since when and for how long.
	exceeded      bool
	exceededSince time.Time
	exceededFor   time.Duration

	// polls is for a failure rate.
	polls pollWindow
	// measured is when completeness was last measured.
	measured time.Time
}

// watchFor returns the watch that a device has for an equal rule, or else a new one.
func watchFor(d *deviceState, r *rule, point int) *watch {
	for _, w := range slices.Backward(d.watches) {
		if w.point == point && w.fingerprint == r.fingerprint {
			w.rule = r
			return w
		}
	}
	w := &watch{rule: r, device: d, point: point, mayBeIncomplete: true}
	if r.Kind == config.FailureRate {
		w.polls = newPollWindow(int(r.Window / d.source.Interval))
	}
	return w
}

func (w *watch) key() Key {
	if w.point == sdk.AllPoints {
		return Key{Name: w.Name, Subject: w.device.subject}
	}
	return Key{Name: w.Name, Subject: w.device.subject + "/" + w.pointName()}
}

func (w *watch) pointName() string { return w.device.source.Points[w.point].Name }

// checkReading does nothing for completeness, which is measured from the ledger.
func (w *watch) checkReading(b *Board, f *frame.Frame, reading *frame.Row, pollFailed bool) {
	switch {
	case w.point == sdk.AllPoints:
		if w.Kind == config.FailureRate {
			w.checkFailureRate(b, slotOf(reading), pollFailed)
		}
	case f.Value(reading, w.point).IsZero():
		w.checkSuspectValue(b, reading)
	default:
		w.update(b, f.Value(reading, w.point).Float(), slotOf(reading), reading.Source.Interval)
	}
}

// checkSuspectValue checks a value that the range check has refused, since that check must not
// hide the very worst values. Being suspect, such a value never resolves an alert.
func (w *watch) checkSuspectValue(b *Board, reading *frame.Row) {
	suspect, ok := outOfRangeValue(reading, w.point)
	if ok && (suspect > w.Above || suspect < w.Below) {
		w.update(b, suspect, slotOf(reading), reading.Source.Interval)
	}
}

// outOfRangeValue returns a point's value if it was read and then failed the range check.
func outOfRangeValue(reading *frame.Row, point int) (float64, bool) {
	for _, p := range reading.Problems {
		if p.Point == point && p.Quality == sdk.UncertainEngineeringUnitsExceeded && p.Suspect.Type().Numeric() {
			return p.Suspect.Float(), true
		}
	}
	return 0, false
}

func (w *watch) checkFailureRate(b *Board, slot time.Time, pollFailed bool) {
	d := w.device
	if pollFailed && (d.down || d.link.down) {
		// An outage has its own alert, and is no sign of a flaky device.
		w.polls.removeLastFailures(d.failures - 1)
		return
	}
	w.polls.add(pollFailed)

	// Until the window is full the rate is a lower bound, which can fire an alert and not resolve one.
	canResolve := w.firing && w.polls.isFull()
	canFire := !w.firing && !d.isUnreachable()
	if canResolve || canFire {
		w.update(b, w.polls.failureRate(), slot, d.source.Interval)
	}
}

// update takes the next value, and fires or resolves the alert. elapsed is the time since the previous value.
func (w *watch) update(b *Board, value float64, at time.Time, elapsed time.Duration) {
	if w.firing {
		if w.isPastHysteresis(value) {
			w.firing = false
			w.exceeded = false
			b.Resolve(w.key(), w.describeValue(value)+", within its limit again")
		}
		return
	}
	if value <= w.Above && value >= w.Below {
		w.exceeded = false
		return
	}

	if w.exceeded {
		w.exceededFor += elapsed
	} else {
		w.exceeded = true
		w.exceededSince = at
		w.exceededFor = 0
	}
	if w.exceededFor >= w.For {
		w.firing = true
		b.Raise(w.alert(value))
	}
}

// isPastHysteresis reports whether a value is far enough within the limits to resolve the alert.
func (w *watch) isPastHysteresis(value float64) bool {
	slack := w.Hysteresis * roundingSlack
	return value <= w.Above-w.Hysteresis+slack && value >= w.Below+w.Hysteresis-slack
}

func (w *watch) alert(value float64) Alert {
	side := "above"
	limit := w.Above
	if value < w.Below {
		side = "below"
		limit = w.Below
	}
	summary := fmt.Sprintf("%s, %s %s", w.describeValue(value), side, w.formatValue(limit))
	if w.For > 0 {
		summary += " for " + formatDuration(w.For)
	}

	details := map[string]sdk.Value{
		"rule":  sdk.StringValue(w.Kind),
		"value": sdk.FloatValue(value),
		"limit": sdk.FloatValue(limit),
	}
	if w.point != sdk.AllPoints {
		details["point"] = sdk.StringValue(w.pointName())
	}
	return w.device.describe(Alert{
		Key:      w.key(),
		Severity: w.Severity,
		Since:    w.exceededSince,
		Summary:  summary,
		Details:  details,
	})
}

func (w *watch) describeValue(value float64) string {
	if w.point != sdk.AllPoints {
		return fmt.Sprintf("%s of %s is %s", w.pointName(), w.device.subject, w.formatValue(value))
	}
	kind := strings.ReplaceAll(w.Kind, "_", " ")
	return fmt.Sprintf("the %s of %s over %s is %s", kind, w.device.subject, formatDuration(w.Window), w.formatValue(value))
}

// formatValue writes a point's value with its unit, and a share as a percentage with up to three decimals.
func (w *watch) formatValue(value float64) string {
	if w.point == sdk.AllPoints {
		percent := math.Round(value*1e5) / 1e3
		return strconv.FormatFloat(percent, 'f', -1, 64) + " %"
	}
	unit := w.device.source.Points[w.point].Unit
	return strings.TrimSpace(strconv.FormatFloat(value, 'f', -1, 64) + " " + unit)
}
