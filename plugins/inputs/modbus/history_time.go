package modbus

import (
	"cmp"
	"fmt"
	"slices"
	"time"
	_ "time/tzdata" // gateways and containers often have no zone files

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/codec"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/devicelog"
)

// timeSettings say how registers hold a time.
type timeSettings struct {
	Type   string `help:"unix32 counts seconds; bytes and bcd have a byte for each part of the date and time, and registers a register" required:"true" choices:"unix32,bytes,bcd,registers"`
	Order  string `help:"for unix32, the order in which bytes arrive; ABCD unless given" choices:"ABCD,CDAB,BADC,DCBA"`
	Epoch  string `help:"for unix32, the date from which it counts; 1970-01-01 unless given"`
	Local  *bool  `help:"for unix32, whether it counts the device's local time rather than UTC; false unless given, and needed with an epoch"`
	Fields string `help:"for the other types, the parts in order, with - for one to skip; YMDhms unless given"`
}

type recordTime struct {
	At int `help:"its first register in the record, counted from 0" required:"true" min:"0" max:"999"`
	timeSettings
}

type clockSettings struct {
	Register literal `help:"its first register" required:"true"`
	timeSettings
}

// defaultMaxClockError is below the hour by which a wrong zone is mostly off.
const defaultMaxClockError = 30 * time.Minute

var stampForms = map[string]devicelog.Form{
	"unix32":    devicelog.Seconds,
	"bytes":     devicelog.Bytes,
	"bcd":       devicelog.BCD,
	"registers": devicelog.Registers,
}

// stamp returns a time of no registers if the type is not known.
func (s timeSettings) stamp(invalid complain) devicelog.Stamp {
	stamp := devicelog.Stamp{Form: stampForms[s.Type]}
	refuse := func(key string, given bool) {
		if given {
			invalid(key, "a time of type %s takes no %s", s.Type, key)
		}
	}
	switch stamp.Form {
	case 0:
		if s.Type != "" {
			invalid("type", "%q is not unix32, bytes, bcd or registers", s.Type)
		}
	case devicelog.Seconds:
		refuse("fields", s.Fields != "")
		stamp.Order = codec.Orders[s.Order]
		stamp.Local = s.Local != nil && *s.Local
		var err error
		stamp.Epoch, err = time.Parse(time.DateOnly, cmp.Or(s.Epoch, "1970-01-01"))
		switch {
		case err != nil || stamp.Epoch.Year() < 1900 || stamp.Epoch.Year() > 2100:
			invalid("epoch", `%q is not a date from 1900 to 2100, such as "2000-01-01"`, s.Epoch)
		case stamp.Epoch.Unix() != 0 && s.Local == nil:
			invalid("epoch", "makers count from such a date in local time as well as in UTC; say which with local = true or false")
		}
	default:
		refuse("order", s.Order != "")
		refuse("epoch", s.Epoch != "")
		refuse("local", s.Local != nil)
		stamp.Fields = cmp.Or(s.Fields, "YMDhms")
		stamp.Local = true
		if err := devicelog.CheckFields(stamp.Fields); err != nil {
			invalid("fields", "%w", err)
		}
	}
	return stamp
}

// under complains of the keys in one table of the history settings.
func (c *logCheck) under(table string) complain {
	return func(key, format string, args ...any) { c.invalid(table+"."+key, format, args...) }
}

func (c *logCheck) checkTime() {
	stamp := c.Time.stamp(c.under("time"))
	c.log.Stamp = stamp
	c.log.TimeAt = c.Time.At
	if end := c.Time.At + stamp.Words(); c.RecordLength > 0 && end > c.RecordLength {
		c.invalid("time.at", "the time ends at register %d, and a record has registers 0 to %d", end-1, c.RecordLength-1)
	}
	zone := "UTC"
	if stamp.Local {
		zone = cmp.Or(c.Timezone, "the site's zone")
	}
	c.say("the time is the %s at %d, in %s", c.Time.Type, c.Time.At, zone)

	localClock := c.checkClock()
	switch {
	case c.Timezone == "":
		if stamp.Local && c.log.Clock == nil {
			c.warnings = append(c.warnings, "the log's times are taken to be in the site's zone, daylight saving included, and no clock is read to confirm it; set history.timezone or history.clock")
		}
	case stamp.Form == devicelog.Seconds && !stamp.Local && !localClock:
		c.invalid("timezone", "unix32 counts in UTC, where a zone has no effect; if this device counts its local time, set local = true in `time`")
	default:
		var err error
		c.log.Zone, err = parseZone(c.Timezone)
		if err != nil {
			c.invalid("timezone", "%w", err)
		}
	}
}

func parseZone(name string) (*time.Location, error) {
	if t, err := time.Parse("-07:00", name); err == nil {
		_, offset := t.Zone()
		return time.FixedZone(name, offset), nil
	}
	// "Local" would make the data depend on the machine that collects it.
	if zone, err := time.LoadLocation(name); err == nil && name != "Local" {
		return zone, nil
	}
	return nil, fmt.Errorf(`%q is neither a zone such as "Europe/Berlin" nor an offset such as "+01:00"`, name)
}

// checkClock reports whether the clock tells local time.
func (c *logCheck) checkClock() (local bool) {
	clock := &devicelog.Clock{Resolution: time.Second, MaxError: defaultMaxClockError, Now: time.Now}
	live := c.device.layout.points
	switch i := slices.IndexFunc(live, func(p point) bool { return p.clock != 0 }); {
	case c.Clock != nil:
		stamp := c.Clock.stamp(c.under("clock"))
		if stamp.Form != 0 && stamp.Resolution() > time.Second {
			c.invalid("clock.fields", "a clock without seconds is too coarse to correct records by")
		}
		clock.Span = c.whole("clock.register", c.Clock.Register, stamp.Words())
		local = stamp.Local
		clock.Times = stamp.Times
	case i >= 0:
		p := &live[i]
		clock.Span, clock.Resolution = p.span, time.Second/time.Duration(p.clock)
		clock.Times = func(data []byte, _ *time.Location) []time.Time {
			v, err := p.codec.Decode(data)
			if t, ok := p.clock.Time(v); err == nil && ok {
				return []time.Time{t}
			}
			return nil
		}
	default:
		if c.MaxClockError != nil && c.device.layout.mistakes == nil {
			c.invalid("max_clock_error", "the device's clock is not read; set `clock`, or device_time on a point")
		}
		c.say("the device's clock is not read, and is taken to be right")
		return false
	}
	if c.MaxClockError != nil {
		clock.MaxError = *c.MaxClockError
	}
	c.log.Clock = clock
	c.say("correct times by the clock at %v, if it is within %v", clock.Span, clock.MaxError)
	return local
}
