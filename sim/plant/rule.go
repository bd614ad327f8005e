package plant

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/internal/settings"
)

// Rule gives a fault to some devices, for good or on a schedule.
type Rule struct {
	text    string
	devices string
	fault   Fault
	schedule
}

// schedule is when a fault is on. A zero length never ends, and a zero period does not recur.
type schedule struct{ start, length, period time.Duration }

// ParseRule reads "DEVICES=FAULT [for TIME] [every TIME] [after TIME]", such
// as "th-001..th-020=delay:400ms,600ms for 20s every 60s".
func ParseRule(text string) (Rule, error) {
	devices, rest, _ := strings.Cut(text, "=")
	words := strings.Fields(rest)
	r := Rule{text: text, devices: strings.TrimSpace(devices)}
	if r.devices == "" || len(words) == 0 {
		return r, errors.New("give DEVICES=FAULT, as in th-007=silent")
	}
	var err error
	r.fault, err = parseFault(words[0])
	if err != nil {
		return r, err
	}
	r.schedule, err = parseSchedule(words[1:])
	if err != nil {
		return r, err
	}
	if r.fault.kind == faultSpike && r.length == 0 { // one that never ends would be a step
		r.length = time.Second
		r.period = 10 * time.Second
	}
	return r, nil
}

func parseSchedule(words []string) (schedule, error) {
	var s schedule
	unset := map[string]*time.Duration{"after": &s.start, "for": &s.length, "every": &s.period}
	for pair := range slices.Chunk(words, 2) {
		target := unset[pair[0]]
		if target == nil || len(pair) < 2 {
			return s, fmt.Errorf("%q does not fit; a schedule reads like \"for 20s every 60s after 5s\"", strings.Join(pair, " "))
		}
		delete(unset, pair[0])
		var err error
		*target, err = settings.ParseDuration(pair[1])
		if err != nil {
			return s, err
		}
		if *target == 0 && pair[0] != "after" {
			return s, fmt.Errorf("%q needs a time above zero", pair[0])
		}
	}
	if s.period > 0 && (s.length == 0 || s.length >= s.period) {
		return s, errors.New(`"every" needs a "for" that is shorter, as in "for 20s every 60s"`)
	}
	return s, nil
}

// at says whether the fault is on, and how long until that changes: 0 for never.
func (s schedule) at(elapsed time.Duration) (on bool, left time.Duration) {
	offset := elapsed - s.start
	if offset < 0 {
		return false, -offset
	}
	if s.period > 0 {
		offset %= s.period
	}
	switch {
	case s.length == 0:
		return true, 0
	case offset < s.length:
		return true, s.length - offset
	case s.period == 0:
		return false, 0
	}
	return false, s.period - offset
}

// deviceFault is one kind of fault in one device.
type deviceFault struct {
	device *Device
	kind   faultKind
}

// Follow obeys a rule from now until Close. A fault that is due at once is on
// when it returns. Two rules would switch each other's fault off, so only one
// may give a device each kind.
func (p *Plant) Follow(r Rule) error {
	devices, err := p.Select(r.devices)
	if err != nil {
		return err
	}
	if err := p.claim(devices, r.fault.kind); err != nil {
		return err
	}
	began := time.Now()
	on, left := r.at(0)
	if on {
		p.apply(r, devices, true)
	}
	p.workers.Go(func() {
		for left > 0 {
			if !sleep(p.ctx, left) {
				return
			}
			on, left = r.at(time.Since(began))
			p.apply(r, devices, on)
		}
	})
	return nil
}

// claim gives a rule charge of one kind of fault in some devices, unless another rule has it.
func (p *Plant) claim(devices []*Device, k faultKind) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, d := range devices {
		if p.ruled[deviceFault{device: d, kind: k}] {
			return fmt.Errorf("%s is given this kind of fault twice", d.Name)
		}
	}
	for _, d := range devices {
		p.ruled[deviceFault{device: d, kind: k}] = true
	}
	return nil
}

func (p *Plant) apply(r Rule, devices []*Device, on bool) {
	change := (*Device).Clear
	message := "fault off"
	if on {
		change = (*Device).Set
		message = "fault on"
	}
	for _, d := range devices {
		if err := change(d, r.fault); err != nil {
			p.config.Log.Error("cannot switch a fault", "device", d.Name, "error", err)
		}
	}
	p.config.Log.Debug(message, "rule", r.text)
}

// Select returns the devices in a list of names, globs (th-00?) and ranges
// (th-001..th-020), separated by commas. Every item must match a device.
func (p *Plant) Select(list string) ([]*Device, error) {
	chosen := map[*Device]bool{}
	for item := range strings.SplitSeq(list, ",") {
		matches, err := p.match(strings.TrimSpace(item))
		if err != nil {
			return nil, err
		}
		for _, d := range matches {
			chosen[d] = true
		}
	}
	return slices.DeleteFunc(p.Devices(), func(d *Device) bool { return !chosen[d] }), nil
}

func (p *Plant) match(item string) ([]*Device, error) {
	if from, to, isRange := strings.Cut(item, ".."); isRange {
		first := slices.Index(p.devices, p.Device(from))
		last := slices.Index(p.devices, p.Device(to))
		switch {
		case first < 0:
			return nil, p.noDevice(from)
		case last < 0:
			return nil, p.noDevice(to)
		case last < first:
			return nil, fmt.Errorf("the range %s runs backwards", item)
		}
		return p.devices[first : last+1], nil
	}

	var matches []*Device
	for _, d := range p.devices {
		ok, err := path.Match(item, d.Name)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", item, err)
		}
		if ok {
			matches = append(matches, d)
		}
	}
	if len(matches) == 0 {
		return nil, p.noDevice(item)
	}
	return matches, nil
}

func (p *Plant) noDevice(name string) error {
	var have []string
	for _, m := range []*Model{Transmitter, Meter, Blank} {
		if all := p.DevicesOf(m); len(all) > 0 {
			have = append(have, all[0].Name+".."+all[len(all)-1].Name)
		}
	}
	return fmt.Errorf("no device matches %q; the plant has %s", name, strings.Join(have, " and "))
}
