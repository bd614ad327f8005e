package alert

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

type rule struct {
	*config.Rule
	fingerprint string
}

// watch is a rule at work on one device, or on one of its points.
type watch struct {
	*rule
	point  int
	firing bool
	// The limit has been broken for so long, and since then.
	broken bool
	held   time.Duration
	since  time.Time

	window outcomes // of a failure rate
	// blemished is set unless completeness is known to be faultless.
	blemished bool
	measured  time.Time
}

// watchesFor keeps the watches whose rules have not changed.
func (d *device) watchesFor(rules []*rule, firing func(Key) bool) (watches []*watch) {
	add := func(r *rule, point int) {
		w := &watch{point: point, blemished: true}
		for _, old := range d.watches {
			if old.point == point && old.fingerprint == r.fingerprint {
				w = old
			}
		}
		w.rule = r
		if r.Kind == config.FailureRate && w.window.bits == nil {
			w.window = newOutcomes(int(r.Window / d.source.Interval))
		}
		w.firing = firing(w.key(d))
		watches = append(watches, w)
	}
	for _, r := range rules {
		for _, point := range r.Selects(d.source) {
			add(r, point)
		}
	}
	return watches
}

func (w *watch) key(d *device) Key {
	if w.point == sdk.AllPoints {
		return Key{w.Name, d.subject}
	}
	return Key{w.Name, d.subject + "/" + d.source.Points[w.point].Name}
}

func (d *device) blemish() {
	d.blemishes++
	for _, w := range d.watches {
		w.blemished = true
	}
}

// unreachable reports whether another alert tells, or may be about to tell, that the device gives nothing.
func (d *device) unreachable() bool { return d.failures > 0 || d.down || d.link.down || d.ceded }

func (w *watch) judge(b *Board, d *device, reading *sdk.Reading, failed bool) {
	switch {
	case w.point != sdk.AllPoints:
		if v := reading.Values[w.point]; !v.IsZero() {
			w.step(b, d, v.Float(), reading.Slot, d.source.Interval)
		} else if value, found := outOfRange(reading, w.point); found && (value > w.Above || value < w.Below) {
			// The range check must not hide the very worst values. Being suspect, they never resolve an alert.
			w.step(b, d, value, reading.Slot, d.source.Interval)
		}
	case w.Kind != config.FailureRate:
	case failed && (d.down || d.link.down):
		// An outage has its own alert, and is no sign of a flaky device.
		w.window.forget(d.failures - 1)
	default:
		w.window.add(failed)
		// Until the window is full the rate is a lower bound, which can fire an alert and not resolve one.
		if w.firing && w.window.full() || !w.firing && !d.unreachable() {
			w.step(b, d, w.window.share(), reading.Slot, d.source.Interval)
		}
	}
}

// outOfRange returns a point's value if it was read and then failed the range check.
func outOfRange(reading *sdk.Reading, point int) (value float64, found bool) {
	for _, p := range reading.Problems {
		if p.Point == point && p.Quality == sdk.UncertainEngineeringUnitsExceeded && p.Suspect.Type().Numeric() {
			return p.Suspect.Float(), true
		}
	}
	return 0, false
}

// step takes the next value, which has come so long after the last.
func (w *watch) step(b *Board, d *device, value float64, at time.Time, elapsed time.Duration) {
	switch {
	case w.firing:
		if value <= w.Above-w.Hysteresis+w.slack() && value >= w.Below+w.Hysteresis-w.slack() {
			w.firing = false
			w.broken = false
			b.Resolve(w.key(d), w.describe(d, value)+", within its limit again")
		}
		return
	case value <= w.Above && value >= w.Below:
		w.broken = false
		return
	case w.broken:
		w.held += elapsed
	default:
		w.broken = true
		w.held = 0
		w.since = at
	}
	w.firing = w.held >= w.For
	if w.firing {
		b.Raise(w.alert(d, value))
	}
}

// slack makes up for rounding: 0.3 - 0.1 is less than 0.2.
func (w *watch) slack() float64 { return w.Hysteresis * 1e-9 }

func (w *watch) alert(d *device, value float64) Alert {
	side := "above"
	limit := w.Above
	if value < w.Below {
		side = "below"
		limit = w.Below
	}
	summary := fmt.Sprintf("%s, %s %s", w.describe(d, value), side, w.amount(d, limit))
	if w.For > 0 {
		summary += " for " + span(w.For)
	}
	details := map[string]sdk.Value{
		"rule":  sdk.StringValue(w.Kind),
		"value": sdk.FloatValue(value),
		"limit": sdk.FloatValue(limit),
	}
	if w.point != sdk.AllPoints {
		details["point"] = sdk.StringValue(d.source.Points[w.point].Name)
	}
	return d.alert(w.key(d), w.Severity, w.since, summary, details)
}

func (w *watch) describe(d *device, value float64) string {
	if w.point != sdk.AllPoints {
		return fmt.Sprintf("%s of %s is %s", d.source.Points[w.point].Name, d.subject, w.amount(d, value))
	}
	return fmt.Sprintf("the %s of %s over %s is %s", strings.ReplaceAll(w.Kind, "_", " "), d.subject, span(w.Window), w.amount(d, value))
}

func (w *watch) amount(d *device, value float64) string {
	if w.point == sdk.AllPoints {
		return strconv.FormatFloat(math.Round(value*1e5)/1e3, 'f', -1, 64) + " %"
	}
	return strings.TrimSpace(strconv.FormatFloat(value, 'f', -1, 64) + " " + d.source.Points[w.point].Unit)
}

// span writes 5m for 5m0s.
func span(d time.Duration) string {
	text := d.String()
	for _, zero := range []string{"m0s", "h0m"} {
		if strings.HasSuffix(text, zero) {
			text = text[:len(text)-2]
		}
	}
	return text
}

// outcomes is a ring with a bit for each of the latest polls, which is set if it failed.
type outcomes struct {
	bits                       []uint64
	size, next, filled, failed int
}

func newOutcomes(size int) outcomes {
	return outcomes{bits: make([]uint64, size/64+1), size: max(1, size)}
}

func (o *outcomes) add(failed bool) {
	o.take(o.next)
	if failed {
		o.bits[o.next/64] |= 1 << (o.next % 64)
		o.failed++
	}
	o.next++
	if o.next == o.size {
		o.next = 0
	}
	o.filled = min(o.filled+1, o.size)
}

// take clears a bit, and reports whether it was set.
func (o *outcomes) take(i int) bool {
	set := o.bits[i/64]&(1<<(i%64)) != 0
	if set {
		o.bits[i/64] &^= 1 << (i % 64)
		o.failed--
	}
	return set
}

// forget takes back the failures that came last, up to so many.
func (o *outcomes) forget(most int) {
	for ; most > 0 && o.take((o.next+o.size-1)%o.size); most-- {
		o.next = (o.next + o.size - 1) % o.size
		o.filled = o.filled - 1
	}
}

func (o *outcomes) full() bool     { return o.filled == o.size }
func (o *outcomes) share() float64 { return float64(o.failed) / float64(o.size) }
