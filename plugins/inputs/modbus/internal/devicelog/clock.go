package devicelog

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Clock describes the registers that hold a device's current time.
type Clock struct {
	Span register.Span
	// Times returns each instant that the registers may mean.
	Times      func(data []byte, zone *time.Location) []time.Time
	Resolution time.Duration
	// MaxError is the largest clock error that is corrected. A larger error is probably a wrong zone or a
	// clock that was reset, and does not show what the error was when a record was written.
	MaxError time.Duration
	Now      func() time.Time
}

// The device read its clock at some moment between the request and the answer, so a slow answer is imprecise.
// The first request may have waited for a connection, so it is repeated once if it was slow.
const (
	promptAnswerTime = 500 * time.Millisecond
	maxAnswerTime    = 2 * time.Second
)

// measure returns how far the device's clock is ahead.
func (c *Clock) measure(ctx context.Context, port Port, zone *time.Location) (time.Duration, error) {
	var asked, answered time.Time
	var instants []time.Time
	for range 2 {
		asked = c.Now()
		data, err := port.Read(ctx, c.Span)
		if err != nil {
			return 0, err
		}
		answered = c.Now()
		instants = c.Times(data, zone)
		if answered.Sub(asked) <= promptAnswerTime {
			break
		}
	}

	switch {
	case answered.Sub(asked) > maxAnswerTime:
		return 0, sdk.Errorf(sdk.BadTimeout, "the answer takes more than %v, which is too long to tell the time by", maxAnswerTime)
	case len(instants) == 0:
		return 0, sdk.Errorf(sdk.BadConfigurationError, "%v does not hold a valid time", c.Span)
	}

	// The device truncates its time to its resolution, so our time is truncated too.
	now := asked.Add(answered.Sub(asked) / 2).Truncate(c.Resolution)
	near := slices.DeleteFunc(slices.Clone(instants), func(t time.Time) bool { return t.Sub(now).Abs() > c.MaxError })
	switch {
	case len(near) == 0:
		return 0, sdk.Errorf(sdk.BadConfigurationError,
			"it is off by about %v, which is more than history.max_clock_error; check history.timezone, or raise the limit if the clock has been this far off all along",
			instants[0].Sub(now).Abs().Round(time.Minute))
	case len(near) > 1:
		return 0, sdk.Errorf(sdk.BadSensorFailure, "it is in the hour that comes twice at the end of daylight-saving time")
	case !near[0].Before(asked.Truncate(c.Resolution)) && !near[0].After(answered):
		return 0, nil // a correct clock could have given this answer
	}
	return near[0].Sub(now), nil
}
