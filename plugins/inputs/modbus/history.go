package modbus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/devicelog"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

type logSettings struct {
	Log *historySettings `toml:"history" help:"the device's own log, from which gaps are filled"`

	log     *devicelog.Log
	logged  []int // the indexes of the points that the log holds
	logPlan []string
}

type historySettings struct {
	Method       string             `help:"ring reads ordinary registers, file uses function 20, and window writes to choose the records that it reads" required:"true" choices:"ring,file,window" example:"\"ring\""`
	Register     literal            `help:"where the ring or the window starts" example:"\"holding:1000\""`
	Records      int                `help:"how many records the log holds" required:"true" min:"1" max:"100000000" example:"96"`
	RecordLength int                `help:"the registers in one record" required:"true" min:"1" max:"1000" example:"4"`
	Time         recordTime         `help:"where and how a record holds its time" required:"true" example:"{ at = 0, type = \"unix32\" }"`
	Points       []logPointSettings `help:"the values in a record" required:"true" example:"[{ name = \"energy\", at = 2, type = \"uint32\" }]"`

	Head        *counterSettings `help:"the pointer to the newest record, or to the one after it; with it, only the records that are wanted are read"`
	Sorted      string           `help:"which record comes first, in a log that is in order and has no head" choices:"oldest_first,newest_first"`
	File        *fileSettings    `help:"which file holds the log, for the method file"`
	Window      *windowSettings  `help:"how records are chosen, for the method window"`
	AllowWrites bool             `help:"let the method window write to window.select; nothing else is ever written" default:"false"`

	Timezone      string         `help:"the zone of the device's local times, such as Europe/Berlin, or +01:00 for a clock without daylight saving; by default the site's"`
	Clock         *clockSettings `help:"where the device tells its present time, to correct records for its error; by default the point with device_time, if any"`
	MaxClockError *time.Duration `help:"the log is not read while the device's clock is further off than this; 30m unless given"`
	Tolerance     time.Duration  `help:"how far from a slot a record may lie and still fill it; by default, and at most, half the interval"`
	Settle        time.Duration  `help:"the pause before records are read again to confirm them, and after a write; longer than the device takes to write a record" default:"100ms"`
}

// logBuilder turns one device's history settings into a log, a plan and warnings. It continues after a
// mistake, so that all independent mistakes are reported at once.
type logBuilder struct {
	*historySettings
	device   *device
	log      *devicelog.Log
	plan     []string
	warnings []string
	mistakes []error
}

func (b *logBuilder) invalid(key, format string, args ...any) {
	b.mistakes = append(b.mistakes, sdk.Invalid("history."+key, format, args...))
}

// addPlan adds a line to what `rollcall check` prints for the device.
func (b *logBuilder) addPlan(format string, args ...any) {
	b.plan = append(b.plan, "log: "+fmt.Sprintf(format, args...))
}

// span returns the registers that start where a setting says.
func (b *logBuilder) span(key string, text literal, words int) register.Span {
	span, err := register.Parse(string(text), b.device.Addressing == "modicon")
	span.Count = words
	switch {
	case text == "":
		b.invalid(key, `a register is needed here, such as "holding:1000"`)
	case err != nil:
		b.invalid(key, "%w", err)
	case span.Table.Bits():
		b.invalid(key, "a log is read from holding or input registers, not from bits")
	case span.End() > register.TableSize:
		b.invalid(key, "the %d registers from %v:%d run past the last address, 65535", words, span.Table, span.Start)
	}
	return span
}

// singleRequestSpan is span for registers that must come in one request.
func (b *logBuilder) singleRequestSpan(key string, text literal, words int) register.Span {
	if words > b.device.MaxRegisters {
		b.invalid(key, "these %d registers must come in one request, and max_registers is %d", words, b.device.MaxRegisters)
	}
	return b.span(key, text, words)
}

// describeLog checks the history settings, if any, and adds the log to described.
func (d *device) describeLog(described *sdk.Device) error {
	s := d.Log
	if s == nil {
		return nil
	}
	b := &logBuilder{
		historySettings: s,
		device:          d,
		log: &devicelog.Log{
			Records:      s.Records,
			Length:       s.RecordLength,
			MaxRegisters: d.MaxRegisters,
			Settle:       s.Settle,
		},
	}

	b.checkSource()
	b.checkTime()
	logged := b.checkPoints()
	if len(b.mistakes) > 0 {
		return errors.Join(b.mistakes...)
	}

	d.log = b.log
	d.logged = logged
	d.logPlan = b.plan
	described.Logged = logged
	described.LogTolerance = s.Tolerance
	// Both slices may be shared with other devices.
	described.Plan = slices.Concat(described.Plan, b.plan)
	described.Warnings = slices.Concat(described.Warnings, b.warnings)
	return nil
}

// History takes one step through the device's log.
func (d *device) History(ctx context.Context, step *sdk.HistoryStep) error {
	if d.log == nil {
		return sdk.Errorf(sdk.BadConfigurationError, "the device has no history settings")
	}
	if !d.KeepOpen {
		defer d.link.Close()
	}
	return d.log.Step(ctx, logPort{device: d}, step)
}

// logPort is the link, with one device's options.
type logPort struct{ device *device }

func (p logPort) Read(ctx context.Context, span register.Span) ([]byte, error) {
	return p.device.link.Read(ctx, p.device.options, span)
}

func (p logPort) Exchange(ctx context.Context, function byte, data []byte) ([]byte, error) {
	return p.device.link.Exchange(ctx, p.device.options, function, data)
}
