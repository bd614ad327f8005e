package alert

import (
	"fmt"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// maxLinkWait bounds how long the alert for a silent device is held back to see whether its whole link is down.
	maxLinkWait = time.Minute
	// maxNamedDevices is how many of its devices the alert of a link names.
	maxNamedDevices = 5
)

// linkState is the devices behind one gateway or on one bus. If they all fail, that is one alert.
type linkState struct {
	name        string
	devices     []*deviceState
	maxInterval time.Duration
	// lastAnswer is the number of the last reading that came through.
	lastAnswer     uint64
	failingDevices int
	down           bool
}

func (l *linkState) key() Key { return Key{Name: config.LinkDown, Subject: l.name} }

func (l *linkState) add(d *deviceState) {
	l.devices = append(l.devices, d)
	l.maxInterval = max(l.maxInterval, d.source.Interval)
	if d.failures > 0 {
		l.failingDevices++
	}
}

func (l *linkState) downAlert(since time.Time, failure *sdk.Problem) Alert {
	input := l.devices[0].source.Input
	var names []string
	for _, d := range l.devices {
		if d.source.Input != input {
			input = ""
		}
		names = append(names, d.source.Device)
	}
	if len(names) > maxNamedDevices {
		names = append(names[:maxNamedDevices], "...")
	}

	return Alert{
		Key:      l.key(),
		Severity: Critical,
		Since:    since,
		Input:    input,
		Summary: fmt.Sprintf("link %s is down, and none of its %d devices (%s) answers: %s",
			l.name, len(l.devices), strings.Join(names, ", "), failure.Reason),
		Details: map[string]sdk.Value{
			"devices": sdk.IntValue(int64(len(l.devices))),
			"quality": sdk.StringValue(failure.Quality.String()),
		},
	}
}

// pollFailure returns the problem that explains why a poll brought no value at all, or nil. The reading must have at
// least one problem. A value that failed a check, or a device's marker for a broken sensor, counts as an answer.
func pollFailure(reading *frame.Row) *sdk.Problem {
	problems := reading.Problems
	if problems[0].Point != sdk.AllPoints && len(problems) < reading.Points() {
		return nil
	}
	for i := range problems {
		if !problems[i].Quality.IsPollFailure() {
			return nil
		}
	}
	return &problems[0]
}

func (c *deviceChecker) linkAnswered(l *linkState) {
	l.lastAnswer = c.readingNumber
	if !l.down {
		return
	}
	l.down = false
	c.board.Resolve(l.key(), fmt.Sprintf("link %s answers again", l.name))

	// A device that is still failing gets downAfterPolls more polls before it has an alert of its own.
	for _, d := range l.devices {
		if d.failures > 0 {
			d.graceFailures = d.downAfterPolls
		}
	}
}

func (c *deviceChecker) deviceAnswered(d *deviceState) {
	if d.failures > 0 {
		d.failures = 0
		d.graceFailures = 0
		d.link.failingDevices--
	}
	if d.down {
		d.down = false
		c.board.Resolve(d.downKey(), d.subject+" answers again")
	}
}

func (c *deviceChecker) deviceFailed(d *deviceState, slot time.Time, failure *sdk.Problem) {
	l := d.link
	d.failures++
	if d.failures == 1 {
		d.firstFailure = c.readingNumber
		d.failingSince = slot
		l.failingDevices++
	}
	if d.graceFailures > 0 {
		d.graceFailures--
		return
	}

	// The time is counted by the polls too, since the clock may have stepped back.
	lasted := max(slot.Sub(d.failingSince), time.Duration(d.failures-1)*d.source.Interval)
	if l.down || d.down || d.failures < d.downAfterPolls || lasted < c.downAfter {
		return
	}

	// The link is not to blame if it has no other device, or if an answer has come through it since.
	failsAlone := len(l.devices) == 1 || l.lastAnswer >= d.firstFailure
	switch {
	case !failsAlone && l.failingDevices > 1:
		l.down = true
		c.board.Raise(l.downAlert(d.failingSince, failure))
	case failsAlone || lasted >= min(2*l.maxInterval, maxLinkWait):
		d.down = true
		c.board.Raise(d.describe(Alert{
			Key:      d.downKey(),
			Severity: Critical,
			Since:    d.failingSince,
			Summary:  fmt.Sprintf("%s is down: %s", d.subject, failure.Reason),
			Details:  map[string]sdk.Value{"quality": sdk.StringValue(failure.Quality.String())},
		}))
	}
}
