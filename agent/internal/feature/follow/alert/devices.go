package alert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// spikeCalm is how many readings in a row must pass the rate check after a spike.
	spikeCalm = 5
	// linkPatience bounds how long a silent device waits to learn whether the others on its link are too.
	linkPatience = time.Minute
)

// roll judges live readings. One that changes nothing costs a lookup by pointer and a few comparisons.
type roll struct {
	board *Board

	// These belong to measure.
	corrections     completeness.Corrections
	correctionsRead time.Time

	mu           sync.Mutex
	devices      map[*sdk.Source]*device
	measurements []measurement
	downAfter    time.Duration
	seen         uint64 // numbers the readings, so that their order needs no clock
	trusted      bool   // a reading has been given its slot
}

type device struct {
	source  *sdk.Source
	subject string
	link    *link
	polls   int // that must fail in a row
	ignored bool
	ceded   bool // to another agent, until its next reading

	failures  int // in a row
	reprieve  int // failures that do not count
	failingAt uint64
	since     time.Time
	down      bool // with an alert of its own
	spiking   int  // the readings until the calm

	watches   []*watch
	blemishes uint64 // records that are not Good
}

// link is the devices behind one gateway or on one bus.
type link struct {
	name     string
	devices  []*device
	longest  time.Duration // of their intervals
	answered uint64        // the last reading that came through
	failing  int           // devices
	down     bool
}

// configure keeps what is known of the devices and rules that have not changed.
func (r *roll) configure(devices []poll.Device, c config.Alerting) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.devices
	links := map[string]*link{}
	watched := map[Key]bool{}
	firing := func(key Key) bool {
		watched[key] = true
		return r.board.adopt(key)
	}
	r.devices = make(map[*sdk.Source]*device, len(devices))
	r.measurements = nil
	r.downAfter = c.DownAfter
	rules := make([]*rule, len(c.Rules))
	for i, settings := range c.Rules {
		rules[i] = &rule{settings, settings.Fingerprint()}
	}
	for _, p := range devices {
		d := before[p.Source]
		l := links[p.Link]
		if d == nil {
			d = &device{source: p.Source, subject: p.Source.Input + "/" + p.Source.Device}
		}
		if l == nil {
			l = &link{name: p.Link}
			if p.Link != "" && !slices.Contains(c.Off, config.LinkDown) {
				links[p.Link] = l
			}
		}
		if d.link != nil && d.link.name == l.name {
			l.answered = d.link.answered
		}
		r.devices[p.Source], d.link, d.polls, d.ignored = d, l, p.DemoteAfter, c.Ignored != nil && c.Ignored.Match(p.Source.Device)
		d.watches = d.watchesFor(rules, firing)
		r.measurements = append(r.measurements, d.measurements()...)
		if d.ignored {
			d.failures = 0
			d.down = false
			d.spiking = 0
			continue
		}
		l.devices = append(l.devices, d)
		l.longest = max(l.longest, p.Source.Interval)
		if d.failures > 0 {
			l.failing++
		}
		d.down = firing(Key{config.DeviceDown, d.subject})
		if firing(Key{config.Spike, d.subject}) {
			d.spiking = spikeCalm
		}
	}
	for _, l := range links {
		l.down = len(l.devices) > 1 && firing(Key{config.LinkDown, l.name})
	}
	r.board.withdraw("is no longer watched: the pipeline has changed", func(a Alert) bool {
		own := a.Name == config.DeviceDown || a.Name == config.LinkDown || a.Name == config.Spike || !a.Details["rule"].IsZero()
		return own && !watched[a.Key]
	})
}

func (r *roll) observe(records []sdk.Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, record := range records {
		switch record := record.(type) {
		case *sdk.Reading:
			if d := r.devices[record.Source]; d != nil && record.Flags&(sdk.Backfilled|sdk.Imported) == 0 {
				r.judge(d, record)
			}
		case *sdk.Outage:
			if d := r.devices[record.Source]; d != nil {
				d.blemish()
			}
		}
	}
}

func (r *roll) judge(d *device, reading *sdk.Reading) {
	r.seen++
	d.ceded = false
	r.trusted = r.trusted || reading.Flags&sdk.ClockSuspect == 0
	var failure *sdk.Problem
	if len(reading.Problems) > 0 {
		d.blemish()
		failure = failureOf(reading)
		if failure != nil && failure.Quality.IsAgentFailure() {
			return // the device was not asked
		}
	}
	if failure == nil || !failure.Quality.IsLinkFailure() {
		r.cameThrough(d)
	}
	switch {
	case d.ignored:
	case failure != nil:
		r.failed(d, reading.Slot, failure)
	default:
		r.answered(d)
		r.judgeSpike(d, reading)
	}
	for _, w := range d.watches {
		w.judge(r.board, d, reading, failure != nil)
	}
}

// failureOf returns why a poll brought nothing at all, or nil. A value that failed a check, or
// a device's marker for a broken sensor, is an answer.
func failureOf(reading *sdk.Reading) *sdk.Problem {
	problems := reading.Problems
	if problems[0].Point != sdk.AllPoints && len(problems) < len(reading.Values) {
		return nil
	}
	for i := range problems {
		if !problems[i].Quality.IsPollFailure() {
			return nil
		}
	}
	return &problems[0]
}

func (r *roll) cameThrough(d *device) {
	l := d.link
	l.answered = r.seen
	if !l.down {
		return
	}
	l.down = false
	r.board.Resolve(Key{config.LinkDown, l.name}, fmt.Sprintf("link %s answers again", l.name))
	// Each has its polls anew, before it is down on its own account.
	for _, other := range l.devices {
		if other.failures > 0 {
			other.reprieve = other.polls
		}
	}
}

func (r *roll) answered(d *device) {
	if d.failures > 0 {
		d.failures = 0
		d.reprieve = 0
		d.link.failing--
	}
	if d.down {
		d.down = false
		r.board.Resolve(Key{config.DeviceDown, d.subject}, d.subject+" answers again")
	}
}

func (r *roll) failed(d *device, slot time.Time, why *sdk.Problem) {
	l := d.link
	d.failures++
	if d.failures == 1 {
		d.failingAt = r.seen
		d.since = slot
		l.failing++
	}
	if d.reprieve > 0 {
		d.reprieve--
		return
	}
	// By the polls, too, since the clock may have stepped back.
	lasted := max(slot.Sub(d.since), time.Duration(d.failures-1)*d.source.Interval)
	if l.down || d.failures < d.polls || lasted < r.downAfter {
		return
	}
	alone := len(l.devices) == 1 || l.answered >= d.failingAt
	switch {
	case d.down:
	case !alone && l.failing > 1:
		l.down = true
		r.board.Raise(l.alert(d.since, why))
	case alone || lasted >= min(2*l.longest, linkPatience):
		d.down = true
		r.board.Raise(d.alert(Key{config.DeviceDown, d.subject}, Critical, d.since,
			fmt.Sprintf("%s is down: %s", d.subject, why.Reason), map[string]sdk.Value{"quality": sdk.StringValue(why.Quality.String())}))
	}
}

func (l *link) alert(since time.Time, why *sdk.Problem) Alert {
	const named = 5
	a := Alert{
		Key:      Key{config.LinkDown, l.name},
		Severity: Critical,
		Since:    since,
		Input:    l.devices[0].source.Input,
		Details: map[string]sdk.Value{
			"devices": sdk.IntValue(int64(len(l.devices))),
			"quality": sdk.StringValue(why.Quality.String()),
		},
	}
	var names []string
	for i, d := range l.devices {
		if d.source.Input != a.Input {
			a.Input = ""
		}
		if i < named {
			names = append(names, d.source.Device)
		} else if i == named {
			names = append(names, "...")
		}
	}
	a.Summary = fmt.Sprintf("link %s is down, and none of its %d devices (%s) answers: %s", l.name, len(l.devices), strings.Join(names, ", "), why.Reason)
	return a
}

func (r *roll) judgeSpike(d *device, reading *sdk.Reading) {
	for _, p := range reading.Problems {
		switch {
		case p.Has(sdk.DeviceReported): // no check has seen this value
			continue
		case p.Quality == sdk.Uncertain: // so it is not known
			return
		case p.Quality != sdk.UncertainSensorNotAccurate || p.Point == sdk.AllPoints:
			continue
		case d.spiking == 0:
			point := d.source.Points[p.Point].Name
			details := map[string]sdk.Value{"point": sdk.StringValue(point)}
			if p.Suspect.Type().Numeric() {
				details["value"] = sdk.FloatValue(p.Suspect.Float())
			}
			r.board.Raise(d.alert(Key{config.Spike, d.subject}, Warning, reading.Slot, fmt.Sprintf("%s of %s changed too fast: %s", point, d.subject, p.Reason), details))
		}
		d.spiking = spikeCalm
		return
	}
	if d.spiking > 0 {
		d.spiking--
		if d.spiking == 0 {
			r.board.Resolve(Key{config.Spike, d.subject}, fmt.Sprintf("%s has passed the rate check %d times in a row", d.subject, spikeCalm))
		}
	}
}

// alert adds the device's tags, which say where it is.
func (d *device) alert(key Key, severity string, since time.Time, summary string, details map[string]sdk.Value) Alert {
	for name, value := range d.source.Tags {
		details["tag_"+name] = sdk.StringValue(value)
	}
	return Alert{
		Key:      key,
		Severity: severity,
		Summary:  summary,
		Since:    since,
		Input:    d.source.Input,
		Device:   d.source.Device,
		Details:  details,
	}
}

// clockTrusted reports whether readings have shown that the clock is usable, if any can.
func (r *roll) clockTrusted() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.trusted || len(r.devices) == 0
}

// cede forgets the devices that another agent polls now, and resolves their alerts.
func (r *roll) cede(elsewhere func(link string) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	gone := map[Key]bool{}
	for _, d := range r.devices {
		if d.ceded || !elsewhere(cmp.Or(d.link.name, d.subject)) {
			continue
		}
		for _, key := range []Key{{config.DeviceDown, d.subject}, {config.Spike, d.subject}, {config.LinkDown, d.link.name}} {
			gone[key] = true
		}
		for _, w := range d.watches {
			gone[w.key(d)] = true
			w.firing = false
			w.broken = false
		}
		d.ceded = true
		d.failures = 0
		d.down = false
		d.spiking = 0
		d.link.failing = 0
		d.link.down = false
	}
	if len(gone) > 0 {
		r.board.withdraw("is now watched by another member of the fleet", func(a Alert) bool { return gone[a.Key] })
	}
}
