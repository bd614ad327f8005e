package alert

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Device is a polled device whose readings are watched.
type Device struct {
	Source *sdk.Source
	// Link names its gateway or bus as alerts may show it, or is empty.
	Link string
	// DownAfterPolls is how many polls in a row must fail before it is down.
	DownAfterPolls int
}

// deviceChecker checks live readings. A reading that changes no alert costs only a map look-up and a few comparisons.
type deviceChecker struct {
	board *Board

	mu           sync.Mutex
	bySource     map[*sdk.Source]*deviceState
	measurements []measurement
	downAfter    time.Duration
	// readingNumber counts the readings, so that their order needs no clock.
	readingNumber uint64
	// clockTrusted is set once a reading has been given its slot.
	clockTrusted bool
}

// deviceState is what a device's readings have shown so far.
type deviceState struct {
	source         *sdk.Source
	subject        string
	link           *linkState
	downAfterPolls int
	ignored        bool
	released       bool // until its next reading
	heldElsewhere  bool // until its next reading

	failures int // in a row
	// graceFailures is how many further failures do not count, because its link has only just come back.
	graceFailures int
	// firstFailure and failingSince are the readingNumber and the slot of the first of the failed readings.
	firstFailure uint64
	failingSince time.Time
	down         bool // with an alert of its own
	// spikeCountdown is how many more readings must pass the rate check before its spike alert resolves.
	spikeCountdown int

	watches []*watch
	// badRecords counts its records that are not wholly Good.
	badRecords uint64
}

func (d *deviceState) downKey() Key { return Key{Name: config.DeviceDown, Subject: d.subject} }

func (d *deviceState) spikeKey() Key { return Key{Name: config.Spike, Subject: d.subject} }

// reset forgets the device's failures and spikes.
func (d *deviceState) reset() {
	d.failures = 0
	d.down = false
	d.spikeCountdown = 0
}

func (d *deviceState) countBadRecord() {
	d.badRecords++
	for _, w := range d.watches {
		w.mayBeIncomplete = true
	}
}

// isUnreachable reports whether the device is failing or released. Another alert then reports it, or may be about to.
func (d *deviceState) isUnreachable() bool {
	return d.failures > 0 || d.down || d.link.down || d.released
}

// describe adds the device to an alert, with its tags, which say where it is. The alert must have Details.
func (d *deviceState) describe(a Alert) Alert {
	a.Input = d.source.Input
	a.Device = d.source.Device
	for name, value := range d.source.Tags {
		a.Details["tag_"+name] = sdk.StringValue(value)
	}
	return a
}

// configure keeps what is known of the devices and rules that have not changed.
func (c *deviceChecker) configure(devices []Device, settings config.Alerting) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := setup{board: c.board, settings: settings, links: map[string]*linkState{}, watched: map[Key]bool{}}
	for _, r := range settings.Rules {
		s.rules = append(s.rules, &rule{Rule: r, fingerprint: r.Fingerprint()})
	}

	previous := c.bySource
	c.bySource = make(map[*sdk.Source]*deviceState, len(devices))
	c.measurements = nil
	c.downAfter = settings.DownAfter
	for _, device := range devices {
		d := previous[device.Source]
		if d == nil {
			d = &deviceState{source: device.Source, subject: device.Source.Input + "/" + device.Source.Device}
		}
		s.addDevice(d, device)
		c.bySource[device.Source] = d
		c.measurements = append(c.measurements, measurementsOf(d)...)
	}
	for _, l := range s.links {
		if len(l.devices) > 1 {
			l.down = s.adopt(l.key())
		}
	}

	c.board.withdraw("is no longer watched: the pipeline has changed", func(a Alert) bool {
		return isFromReadings(a) && !s.watched[a.Key]
	})
}

// isFromReadings reports whether an alert is of a kind that a deviceChecker raises.
func isFromReadings(a Alert) bool {
	isBuiltIn := a.Name == config.DeviceDown || a.Name == config.LinkDown || a.Name == config.Spike
	return isBuiltIn || !a.Details["rule"].IsZero()
}

// setup is the work of one call to configure.
type setup struct {
	board    *Board
	settings config.Alerting
	rules    []*rule
	links    map[string]*linkState
	// watched has the keys of all alerts that the new pipeline can raise.
	watched map[Key]bool
}

// adopt notes that an alert is watched, and reports whether it is firing.
func (s *setup) adopt(key Key) bool {
	s.watched[key] = true
	return s.board.adopt(key)
}

func (s *setup) addDevice(d *deviceState, device Device) {
	l := s.link(device.Link)
	if d.link != nil && d.link.name == l.name {
		l.lastAnswer = d.link.lastAnswer
	}
	d.link = l
	d.downAfterPolls = device.DownAfterPolls
	d.ignored = s.settings.Ignored != nil && s.settings.Ignored.Match(d.source.Device)
	d.watches = s.watchesFor(d)
	if d.ignored {
		d.reset()
		return
	}

	l.add(d)
	d.down = s.adopt(d.downKey())
	spiking := s.adopt(d.spikeKey())
	if spiking {
		d.spikeCountdown = spikeResolveAfter
	}
}

// link returns the link with a name. A device gets a link of its own if it names none, or if link_down is switched off.
func (s *setup) link(name string) *linkState {
	if l := s.links[name]; l != nil {
		return l
	}
	l := &linkState{name: name}
	if name != "" && !slices.Contains(s.settings.Off, config.LinkDown) {
		s.links[name] = l
	}
	return l
}

// watchesFor keeps the device's watches whose rules have not changed.
func (s *setup) watchesFor(d *deviceState) []*watch {
	var watches []*watch
	for _, r := range s.rules {
		for _, point := range r.Selects(d.source) {
			w := watchFor(d, r, point)
			w.firing = s.adopt(w.key())
			watches = append(watches, w)
		}
	}
	return watches
}

func (c *deviceChecker) observe(f *frame.Frame) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, outage := range f.Outages {
		if d := c.bySource[outage.Source]; d != nil {
			d.countBadRecord()
		}
	}
	for i := range f.Rows {
		row := &f.Rows[i]
		d := c.bySource[row.Source]
		if d != nil && row.Flags&(sdk.Backfilled|sdk.Imported) == 0 {
			c.checkReading(d, f, row)
		}
	}
}

// slotOf returns a reading's slot in UTC.
func slotOf(reading *frame.Row) time.Time { return time.Unix(0, reading.Slot).UTC() }

func (c *deviceChecker) checkReading(d *deviceState, f *frame.Frame, reading *frame.Row) {
	c.readingNumber++
	if d.released || d.heldElsewhere {
		// The device has come from another member, which may have missed slots.
		d.countBadRecord()
	}
	d.released = false
	d.heldElsewhere = false
	if reading.Flags&sdk.ClockSuspect == 0 {
		c.clockTrusted = true
	}

	var failure *sdk.Problem
	if len(reading.Problems) > 0 {
		d.countBadRecord()
		failure = pollFailure(reading)
	}
	if failure != nil && failure.Quality.IsAgentFailure() {
		return // The device was not asked.
	}
	if failure == nil || !failure.Quality.IsLinkFailure() {
		c.linkAnswered(d.link)
	}

	switch {
	case d.ignored:
	case failure != nil:
		c.deviceFailed(d, slotOf(reading), failure)
	default:
		c.deviceAnswered(d)
		c.checkSpike(d, reading)
	}
	for _, w := range d.watches {
		w.checkReading(c.board, f, reading, failure != nil)
	}
}

// isClockTrusted reports whether readings have shown that the clock is usable, if any can.
func (c *deviceChecker) isClockTrusted() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.clockTrusted || len(c.bySource) == 0
}

// release is [Monitor.Release].
func (c *deviceChecker) release(reason string, isReleased func(link string) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	keys := map[Key]bool{}
	for _, d := range c.bySource {
		if d.released || !isReleased(cmp.Or(d.link.name, d.subject)) {
			continue
		}
		keys[d.downKey()] = true
		keys[d.spikeKey()] = true
		keys[d.link.key()] = true
		for _, w := range d.watches {
			keys[w.key()] = true
			w.firing = false
			w.exceeded = false
		}
		d.released = true
		d.reset()
		d.link.failingDevices = 0
		d.link.down = false
	}
	if len(keys) > 0 {
		c.board.withdraw(reason, func(a Alert) bool { return keys[a.Key] })
	}
}
